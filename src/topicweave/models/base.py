"""The base classes of the estimators, composed of the core class and the mixins."""

import numpy as np

from topicweave.models.mixins.groups import GroupComparisonMixin
from topicweave.models.mixins.output import OutputMixin
from topicweave.models.mixins.sampling import SamplingMixin
from topicweave.models.mixins.similarity import SimilarityMixin
from topicweave.models.mixins.words import WordTopicsMixin
from topicweave.models.persistence.schema import FitHistory, TopicDistributions
from topicweave.search.similarity import compute_hellinger_similarity
from topicweave.utils.array_types import Float64Array
from topicweave.utils.read_only import protect_value


class TextModel(SimilarityMixin, OutputMixin):
    """The base class of every model.

    Documents ``X`` are a ``Corpus``, a list of texts, a data frame, or a sparse or dense count matrix, whose
    columns are used unchanged. Tables are Polars data frames. Topics are numbered from 0 by decreasing share.
    """


class TopicModel(WordTopicsMixin, GroupComparisonMixin, SamplingMixin, TextModel):
    """A probabilistic model: topics are distributions over words, and documents are mixtures of topics."""

    @property
    def components_(self) -> Float64Array:
        """Each topic's word probabilities, with shape (n_topics, n_words)."""
        return protect_value(self._state[TopicDistributions].topic_words)

    @property
    def objective_(self) -> Float64Array:
        """The objective after each sweep, in nats per token or region."""
        return protect_value(self._state[FitHistory].objective)

    @property
    def n_iter_(self) -> int:
        """The number of sweeps that the fit made."""
        return self._state[FitHistory].summary.n_sweeps

    @property
    def converged_(self) -> bool:
        """Whether the relative change of the objective fell below ``tol``."""
        return self._state[FitHistory].summary.converged

    @property
    def _seed(self) -> int:
        return self._state[FitHistory].summary.seed

    @property
    def _document_prior(self) -> Float64Array:
        return self._state[TopicDistributions].document_prior

    def _to_unit_vectors(self, vectors: Float64Array) -> Float64Array:
        return np.sqrt(vectors)

    def _convert_to_similarity(self, products: Float64Array) -> Float64Array:
        return compute_hellinger_similarity(products)
