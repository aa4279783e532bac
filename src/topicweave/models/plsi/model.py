"""Probabilistic latent semantic indexing by tempered EM (Hofmann 1999)."""

import numpy as np

from topicweave.corpus.disk_counts import CountMatrix
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import BlockState, TopicWordCounts
from topicweave.inference.blocks import CountBlock
from topicweave.inference.mean_field import MeanField
from topicweave.kernels.simd import allocate_aligned
from topicweave.utils.array_types import Float32Array

# pLSI has no priors. These only keep every word's probability positive, and define an empty document's proportions.
DOCUMENT_PRIOR, WORD_PRIOR = 1e-6, 1e-6


class TemperedEM(MeanField):
    """EM with responsibilities proportional to ``(P(topic | document) * P(word | topic)) ** exponent``.

    The objective is the negative free energy, which never decreases. For ``exponent=1`` it is the log likelihood.
    """

    def __init__(self, exponent: float) -> None:
        self.exponent = exponent

    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> BlockState:
        state = super().initialize_state(topics, block, rng)
        state.document_topics[:, : topics.n_topics] = block.lengths[:, None] / topics.n_topics
        return state

    def build_word_table(self, probabilities: Float32Array) -> Float32Array:
        if self.exponent == 1:
            return probabilities
        return np.power(probabilities, np.float32(self.exponent), out=allocate_aligned(*probabilities.shape))

    def compute_topic_objective(self, topics: TopicWordCounts) -> float:
        return 0.0


def create_plsi_model(counts: CountMatrix, n_topics: int, exponent: float) -> LDAModel:
    """Compose pLSI from tempered EM and negligible, fixed priors."""
    return LDAModel(counts, n_topics, TemperedEM(exponent), np.full(n_topics, DOCUMENT_PRIOR), WORD_PRIOR)
