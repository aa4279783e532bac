"""The fitted priors that only some probabilistic models have."""

import numpy as np

from topicweave.models.core import CoreModel
from topicweave.models.persistence.schema import FitHistory, TopicDistributions
from topicweave.utils.array_types import Float64Array
from topicweave.utils.read_only import protect_value


class WordPriorMixin(CoreModel):
    """A model with a Dirichlet prior on each topic's words."""

    @property
    def topic_word_prior_(self) -> float:
        """The pseudo-count of a word in a topic, as used in the fit. For a caption model, its mean over words."""
        return self._state[FitHistory].summary.word_prior


class DirichletPriorMixin(CoreModel):
    """A model with a Dirichlet prior on each document's topic proportions."""

    @property
    def doc_topic_prior_(self) -> Float64Array:
        """The Dirichlet's alpha, as used in the fit, with shape (n_topics,)."""
        return protect_value(self._state[TopicDistributions].document_prior)

    def _sample_proportions(self, n_documents: int, rng: np.random.Generator) -> Float64Array:
        return rng.dirichlet(self.doc_topic_prior_, n_documents)
