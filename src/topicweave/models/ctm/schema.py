"""The fitted state of the correlated topic model."""

from dataclasses import dataclass

from topicweave.models.persistence.fields import StateComponent, stored
from topicweave.models.persistence.validators import require_array, require_covariances, require_distributions
from topicweave.utils.array_types import Float64Array


@dataclass(frozen=True, eq=False)
class LogisticNormalParameters(StateComponent):
    """The prior of the logits, and the training documents' topic proportions."""

    mean: Float64Array = stored("logit_mean", require_array("K", -1e6, 1e6))
    covariance: Float64Array = stored("logit_covariance", require_covariances("KK"))
    document_topics: Float64Array = stored("document_topics", require_distributions("DK"))
