"""Expectation propagation inside EM, with a point estimate of the topics."""

import numpy as np

from topicweave.inference.base import (
    FOLD_IN_PASSES,
    FOLD_IN_TOLERANCE,
    BlockState,
    DeterministicInference,
    DocumentTopicPrior,
    TopicWordCounts,
)
from topicweave.inference.blocks import CountBlock
from topicweave.kernels.expectation_propagation import SCRATCH_ROWS, run_expectation_propagation
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array

# Storing the site parameters would take a float for each non-zero count and topic, so every sweep recomputes them.
PASSES_PER_SWEEP = 5


class ExpectationPropagation(DeterministicInference):
    """Expectation propagation, whose objective is the log probability of each token under its cavity distribution."""

    minibatch_passes = 1, 1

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
        _run_passes(topics.point_estimate, block, state, prior.pseudo_counts, PASSES_PER_SWEEP, workspace)
        return state.compute_log_likelihood(block)

    def fold_in(self, probabilities: Float32Array, prior: Float64Array, block: CountBlock) -> Float32Array:
        width = probabilities.shape[1]
        state = BlockState.allocate_for_block(block, width)
        _run_passes(probabilities, block, state, pad_to_lanes(prior), FOLD_IN_PASSES, allocate_aligned(0, width))
        return state.document_topics


def _run_passes(
    probabilities: Float32Array,
    block: CountBlock,
    state: BlockState,
    pseudo_counts: Float32Array,
    max_passes: int,
    word_topics: Float32Array,
) -> None:
    """Update ``state``, and add to ``word_topics`` unless it has no rows."""
    sites = allocate_aligned(np.diff(block.indptr).max() + SCRATCH_ROWS, probabilities.shape[1])
    csr = block.indptr, block.words, block.counts, block.vocabulary
    outputs = state.document_topics, word_topics, state.likelihoods
    run_expectation_propagation(*csr, probabilities, pseudo_counts, max_passes, FOLD_IN_TOLERANCE, *outputs, sites)
