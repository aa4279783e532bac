"""Mean-field variational EM (Blei, Ng and Jordan 2003), with a point estimate of the topics."""

import math

import numpy as np

from topicweave.inference.base import (
    FOLD_IN_PASSES,
    FOLD_IN_TOLERANCE,
    BlockState,
    DeterministicInference,
    DocumentTopicPrior,
    TopicWordCounts,
    sum_columns,
)
from topicweave.inference.blocks import CountBlock
from topicweave.kernels.mean_field import run_mean_field_sweep
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array

# Documents are warm-started from the previous sweep. Running each to convergence in every sweep would overfit it to
# the early, random topics.
PASSES_PER_SWEEP = 1


class MeanField(DeterministicInference):
    """Mean-field inference, whose objective is the evidence lower bound plus the log prior density of the topics."""

    # exp(digamma(n)) is about n - 1/2, so a smaller alpha permanently excludes topics from a document.
    initial_document_prior = 0.6
    exponent = 0.0  # if positive, a topic's weight is its proportion to this power, as in tempered pLSI

    def update_block(
        self,
        topics: TopicWordCounts,
        block: CountBlock,
        state: BlockState,
        prior: DocumentTopicPrior,
        workspace: Float32Array,
        rng: np.random.Generator,
    ) -> float:
        assert topics.point_estimate is not None
        bound = self._run_passes(
            topics.point_estimate, topics.n_topics, block, state, prior, PASSES_PER_SWEEP, workspace
        )
        return bound + state.compute_log_likelihood(block)

    def compute_topic_objective(self, topics: TopicWordCounts) -> float:
        if topics.prior == 0:
            return 0.0
        assert topics.point_estimate is not None
        log_normalizer = math.lgamma(topics.n_words * topics.prior) - topics.n_words * math.lgamma(topics.prior)
        log_probability_sum = sum_columns(np.log(topics.point_estimate))[: topics.n_topics].sum()
        return topics.n_topics * log_normalizer + topics.prior * log_probability_sum

    def fold_in(self, probabilities: Float32Array, prior: Float64Array, block: CountBlock) -> Float32Array:
        n_topics, width = len(prior), probabilities.shape[1]
        state, document_prior = BlockState.allocate_for_block(block, width), DocumentTopicPrior(pad_to_lanes(prior))
        state.document_topics[:, :n_topics] = block.lengths[:, None] / n_topics
        no_word_topics = allocate_aligned(0, width)
        self._run_passes(probabilities, n_topics, block, state, document_prior, FOLD_IN_PASSES, no_word_topics)
        return state.document_topics

    def _run_passes(
        self,
        probabilities: Float32Array,
        n_topics: int,
        block: CountBlock,
        state: BlockState,
        prior: DocumentTopicPrior,
        max_passes: int,
        word_topics: Float32Array,
    ) -> float:
        """Update ``state``, add to ``word_topics`` unless it has no rows, and return the bound's document terms."""
        width, csr = probabilities.shape[1], (block.indptr, block.words, block.counts, block.vocabulary)
        log_tilts = allocate_aligned(1, width) if prior.log_tilts is None else prior.log_tilts
        inputs = *csr, probabilities, n_topics, self.exponent, prior.pseudo_counts, log_tilts
        outputs = state.document_topics, word_topics, state.likelihoods
        scratch = allocate_aligned(2, width), np.empty(n_topics)
        return run_mean_field_sweep(*inputs, max_passes, FOLD_IN_TOLERANCE, *outputs, *scratch)
