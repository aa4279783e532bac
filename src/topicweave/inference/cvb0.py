"""Zero-order collapsed variational Bayes (Asuncion, Welling, Smyth and Teh 2009).

The topics' word counts are frozen during a sweep, so blocks are independent.
"""

from dataclasses import replace

import numpy as np

from topicweave.inference.base import (
    FOLD_IN_PASSES,
    FOLD_IN_TOLERANCE,
    BlockState,
    DeterministicInference,
    DocumentTopicPrior,
    InferenceMethod,
    TopicWordCounts,
)
from topicweave.inference.blocks import CountBlock
from topicweave.kernels.cvb0 import SCRATCH_ROWS, fold_in_cvb0, run_approximate_passes, run_cvb0_sweep
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array

# Above this size, the responsibilities are recomputed from the counts instead of being stored.
MAX_RESPONSIBILITY_BYTES = 768 << 20
APPROXIMATE_PASSES = 8


class CollapsedInference[State: BlockState](InferenceMethod[State]):
    """An inference method that integrates out the topics. It folds in new documents by CVB0."""

    def prepare_topics(self, topics: TopicWordCounts) -> TopicWordCounts:
        return topics  # Collapsed methods read the counts, not a point estimate.

    def fold_in(self, probabilities: Float32Array, prior: Float64Array, block: CountBlock) -> Float32Array:
        width, max_entries = probabilities.shape[1], (block.indptr[1:] - block.indptr[:-1]).max()
        document_topics = allocate_aligned(len(block.documents), width)
        csr, limits = (block.indptr, block.vocabulary[block.words], block.counts), (FOLD_IN_PASSES, FOLD_IN_TOLERANCE)
        scratch = allocate_aligned(max_entries + 2, width, zero_fill=False)
        fold_in_cvb0(*csr, probabilities, pad_to_lanes(prior), *limits, document_topics, scratch)
        return document_topics


class CVB0(CollapsedInference[BlockState], DeterministicInference):
    """CVB0, whose objective is the leave-one-out log probability of the tokens."""

    momentum = 0.9
    minibatch_passes = 1, 1

    def __init__(self, stores_responsibilities: bool = True) -> None:
        self.stores_responsibilities = stores_responsibilities

    @staticmethod
    def from_corpus_size(n_entries: int, width: int) -> CVB0:
        """Create the variant that fits in memory, for a corpus with ``n_entries`` non-zero counts."""
        return CVB0(stores_responsibilities=2 * n_entries * width <= MAX_RESPONSIBILITY_BYTES)

    def to_minibatch_variant(self) -> CVB0:
        return CVB0(stores_responsibilities=False)

    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> BlockState:
        n_rows = len(block.counts) if self.stores_responsibilities else 1
        responsibilities = allocate_aligned(n_rows, topics.padded_width, np.uint16)
        return replace(super().initialize_state(topics, block, rng), responsibilities=responsibilities)

    def warm_start_documents(
        self, topics: TopicWordCounts, block: CountBlock, state: BlockState, prior: DocumentTopicPrior
    ) -> None:
        csr = block.indptr, block.words, block.counts, block.vocabulary
        table = topics.counts, np.float32(topics.prior), topics.smoothed_sizes
        scratch = allocate_aligned(2, topics.padded_width)
        run_approximate_passes(*csr, *table, prior.pseudo_counts, APPROXIMATE_PASSES, state.document_topics, scratch)

    def update_block(
        self,
        topics: TopicWordCounts,
        block: CountBlock,
        state: BlockState,
        prior: DocumentTopicPrior,
        workspace: Float32Array,
        rng: np.random.Generator,
    ) -> float:
        assert state.responsibilities is not None
        csr = block.indptr, block.words, block.counts, block.lengths, block.vocabulary
        table = topics.counts, np.float32(topics.prior), topics.smoothed_sizes
        weights = prior.pseudo_counts, prior.compute_tilts(topics.n_topics)
        outputs = state.document_topics, workspace, state.likelihoods
        scratch = allocate_aligned(SCRATCH_ROWS, topics.padded_width)
        run_cvb0_sweep(*csr, *table, *weights, state.responsibilities, self.stores_responsibilities, *outputs, scratch)
        return state.compute_log_likelihood(block)
