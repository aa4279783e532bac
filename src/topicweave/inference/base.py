"""The ``InferenceMethod`` interface, and the tables that a method reads and writes.

K is the number of topics. Kernels need rows padded to a multiple of the SIMD width; ``width`` is K after padding.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from topicweave.engine.state_serialization import register_record
from topicweave.engine.statistics import SparseRowUpdate, TokenAssignments
from topicweave.inference import dirichlet
from topicweave.inference.blocks import CountBlock
from topicweave.kernels import matrices
from topicweave.kernels.simd import allocate_aligned
from topicweave.utils.array_types import FixedPointArray, Float32Array, Float64Array

# Keeps an unseen word possible, and its product with a topic weight within the range of float32.
MIN_PROBABILITY = 1e-18
# Fold-in of a document stops when a pass reassigns less than this fraction of its tokens, or after this many passes.
FOLD_IN_TOLERANCE, FOLD_IN_PASSES = 1e-3, 200
MIN_LOG_TILT = -20.0
# A smaller workspace is reused: allocating it in every sweep causes page faults, which do not scale with threads.
MAX_CACHED_WORKSPACE_CELLS = 1 << 20
EMPTY_MATRIX = np.empty((0, 0), np.float32)

#: Shape (n_words, width). It is sparse only between the sweeps of the sparse Gibbs sampler.
type WordTopicTable = Float32Array | sparse.csr_array
type WordTopicStatistic = SparseRowUpdate | TokenAssignments | sparse.csr_array


def sum_columns(table: Float32Array) -> Float64Array:
    """Sum each column of a padded table, accumulating in float64."""
    sums = np.zeros(table.shape[1])
    matrices.accumulate_column_sums(table, sums, np.empty(table.shape[1], np.float32))
    return sums


@register_record("topic_word_counts", "counts sizes prior point_estimate")
@dataclass(frozen=True)
class TopicWordCounts:
    """The expected count of each word in each topic, with the symmetric Dirichlet ``prior`` on a topic's words."""

    counts: WordTopicTable
    sizes: Float64Array  # (K,) the token count of each topic
    prior: float
    point_estimate: Float32Array | None = None  # (n_words, width), set by InferenceMethod.prepare_topics

    @classmethod
    def from_counts(cls, counts: WordTopicTable, n_topics: int, prior: float) -> TopicWordCounts:
        sizes = (
            sum_columns(counts)
            if isinstance(counts, np.ndarray)
            else np.bincount(counts.indices, counts.data, n_topics)
        )
        return cls(counts, np.asarray(sizes[:n_topics], np.float64), prior)

    @property
    def n_words(self) -> int:
        return self.counts.shape[0]

    @property
    def n_topics(self) -> int:
        return len(self.sizes)

    @property
    def padded_width(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def smoothed_sizes(self) -> Float32Array:
        """``sizes + n_words * prior``, padded with ones because kernels divide by it."""
        sizes = np.ones(self.padded_width, np.float32)
        sizes[: self.n_topics] = np.maximum(self.sizes + self.n_words * self.prior, MIN_PROBABILITY)
        return sizes

    @cached_property
    def probabilities(self) -> Float32Array:
        """The posterior mean of P(word | topic), of shape (n_words, width)."""
        table = np.add(self.counts, np.float32(self.prior), out=allocate_aligned(*self.counts.shape, zero_fill=False))
        table /= self.smoothed_sizes
        return np.maximum(table, np.float32(MIN_PROBABILITY), out=table)

    def optimize_prior(self) -> TopicWordCounts:
        """Return a copy after one fixed-point update of ``prior``."""
        table = self.counts
        if not isinstance(table, np.ndarray):  # The prior is symmetric and zeros add no draws, so layout is irrelevant.
            table = np.pad(table.data, (0, -table.nnz % self.n_topics)).reshape(-1, self.n_topics)
        draws = dirichlet.compute_expected_draws(table, np.full(self.n_topics, self.prior)).sum()
        total_draws = dirichlet.compute_total_draws(self.sizes.astype(np.float32), self.n_words * self.prior)
        max_prior = dirichlet.MAX_WORD_PRIOR_RATIO * self.sizes.mean() / self.n_words
        prior = dirichlet.update_dirichlet_prior(np.array(self.prior), np.array(draws), total_draws, max_prior)
        return replace(self, prior=float(prior))

    def blend_minibatch(
        self, minibatch_counts: Float32Array, word_totals: Float32Array, word_masses: Float64Array, step_size: float
    ) -> TopicWordCounts:
        """Take a stochastic step. It overwrites ``counts`` and ``word_masses``, which invalidates this object.

        A word's total count is known, so only its distribution over topics is estimated, as a ratio of two running
        means. A rare word's count then neither decays between its minibatches nor spikes in them.
        """
        matrices.blend_minibatch_rows(self.counts, minibatch_counts, word_totals, word_masses, step_size)
        return TopicWordCounts.from_counts(self.counts, self.n_topics, self.prior)

    def apply_momentum(self, previous: TopicWordCounts, momentum: float) -> TopicWordCounts:
        """Return ``max(counts + momentum * (counts - previous.counts), 0)``."""
        counts = allocate_aligned(*self.counts.shape, zero_fill=False)
        matrices.extrapolate_counts(self.counts, previous.counts, np.float32(momentum), counts)
        return TopicWordCounts.from_counts(counts, self.n_topics, self.prior)


@register_record("block_state", "document_topics likelihoods responsibilities workspace")
@dataclass(frozen=True)
class BlockState:
    """An inference method's state for one block, which persists between sweeps."""

    document_topics: Float32Array  # (n_documents, width) expected token counts
    likelihoods: Float32Array  # a buffer with one value for each non-zero count, or for each token in a sampler
    responsibilities: FixedPointArray | None = None  # (n_nonzeros, width), CVB0 only
    workspace: Float32Array | None = None  # see InferenceMethod.prepare_workspace

    @staticmethod
    def allocate_for_block(block: CountBlock, width: int) -> BlockState:
        return BlockState(allocate_aligned(len(block.documents), width), np.empty(len(block.counts), np.float32))

    def select_document(self, position: int) -> Self:
        """Return the view that matches ``CountBlock.select_document``."""
        return replace(self, document_topics=self.document_topics[position : position + 1])

    def release_buffers(self) -> Self:
        """Return a copy without the buffers whose size is proportional to the non-zero counts."""
        return replace(self, likelihoods=np.empty(0, np.float32), workspace=None)

    def restore_buffers(self, block: CountBlock) -> Self:
        return replace(self, likelihoods=np.empty(len(block.counts), np.float32))

    def compute_log_likelihood(self, block: CountBlock) -> float:
        """Compute the count-weighted sum of ``log(likelihoods)``, overwriting ``likelihoods``."""
        entries = slice(block.indptr[0], block.indptr[-1])
        log_likelihoods = np.log(self.likelihoods[entries], out=self.likelihoods[entries])
        return matrices.compute_dot_product(block.counts[entries], log_likelihoods)


@dataclass(frozen=True)
class DocumentTopicPrior:
    """A topic prior in the form that kernels read: a topic's weight is ``(count + pseudo_count) * exp(log_tilt)``.

    Each array has shape (n_documents in the block, width), or (1, width) if all documents have the same values.
    """

    pseudo_counts: Float32Array
    log_tilts: Float32Array | None = None

    def compute_tilts(self, n_topics: int) -> Float32Array:
        """Compute ``exp(log_tilts)``, scaled so that each document's maximum is 1."""
        if self.log_tilts is None:
            return np.ones((1, self.pseudo_counts.shape[1]), np.float32)
        shifted = self.log_tilts - self.log_tilts[:, :n_topics].max(axis=1, keepdims=True)
        return np.exp(np.clip(shifted, MIN_LOG_TILT, 0))


@register_record("sample_sums", "n_samples word_topics topic_means")
class SampleSums(NamedTuple):
    """Sums over the sweeps that a sampler has retained."""

    n_samples: int
    word_topics: WordTopicTable
    topic_means: Float32Array

    def add_sample(self, word_topics: WordTopicTable, topic_means: Float32Array) -> SampleSums:
        return SampleSums(self.n_samples + 1, word_topics + self.word_topics, topic_means + self.topic_means)


class InferenceMethod[State: BlockState](ABC):
    """An algorithm that infers the topics of tokens, given the topics' word counts and a ``DocumentTopicPrior``.

    A local step calls ``prepare_workspace``, ``update_block`` and ``collect_word_topic_counts``. A new method must
    implement ``initialize_state``, ``update_block`` and ``fold_in``.
    """

    initial_document_prior = 0.1  # the initial value of a learned alpha
    momentum = 0.0  # see TopicWordCounts.apply_momentum
    # The minimum ratio of a block's non-zero counts to the vocabulary size, which amortizes merging its word table.
    entries_per_word = 6
    n_unmonitored_sweeps = dirichlet.PRIOR_UPDATE_START + 2 * dirichlet.PRIOR_UPDATE_INTERVAL
    averages_samples = False  # whether the result is the mean of the retained sweeps instead of the last sweep
    minibatch_passes = 8, 2  # passes over a minibatch in the first sweep, and in each later sweep

    @abstractmethod
    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> State:
        """Create the state of ``block`` before its first update."""

    @abstractmethod
    def update_block(
        self,
        topics: TopicWordCounts,
        block: CountBlock,
        state: State,
        prior: DocumentTopicPrior,
        workspace: Float32Array,
        rng: np.random.Generator,
    ) -> float:
        """Update ``state`` and ``workspace`` in place, and return the block's term of the objective."""

    @abstractmethod
    def fold_in(self, probabilities: Float32Array, prior: Float64Array, block: CountBlock) -> Float32Array:
        """Infer the expected topic counts of new documents independently, as an (n_documents, width) array.

        ``probabilities`` is the result of ``build_word_table``, and ``prior`` is alpha.
        """

    def is_retained_sweep(self, sweep: int) -> bool:
        """Return whether the sweep may contribute to the result."""
        return True

    def is_initialization_sweep(self, sweep: int) -> bool:
        """Return whether the sweep only reports the counts of ``initialize_state``, without an update."""
        return False

    def to_minibatch_variant(self) -> InferenceMethod[State]:
        """Return the variant of this method whose state does not grow with the non-zero counts."""
        return self

    def get_effective_width(self, width: int) -> int:
        """Return the effective topic count per token, used to estimate the cost of a block."""
        return width

    def prepare_topics(self, topics: TopicWordCounts) -> TopicWordCounts:
        """Precompute the table that all blocks of the next sweep read."""
        return replace(topics, point_estimate=self.build_word_table(topics.probabilities))

    def build_word_table(self, probabilities: Float32Array) -> Float32Array:
        """Convert P(word | topic) to the table that the method's kernel reads."""
        return probabilities

    def prepare_workspace(self, topics: TopicWordCounts, block: CountBlock, state: State) -> Float32Array:
        """Return the (len(block.vocabulary), width) table in which ``update_block`` counts words by topic."""
        if state.workspace is None:
            return allocate_aligned(len(block.vocabulary), topics.padded_width)
        state.workspace.fill(0)
        return state.workspace

    def warm_start_documents(  # noqa: B027
        self, topics: TopicWordCounts, block: CountBlock, state: State, prior: DocumentTopicPrior
    ) -> None:
        """Optionally approximate the documents' topic counts cheaply, before the first update of a minibatch."""

    def collect_word_topic_counts(
        self, topics: TopicWordCounts, block: CountBlock, state: State, workspace: Float32Array
    ) -> WordTopicStatistic:
        """Return the block's counts of words by topic, as a statistic that the engine can merge."""
        return SparseRowUpdate(block.vocabulary, workspace, topics.n_words)

    def get_document_topic_counts(self, state: State, width: int) -> Float32Array:
        """Return the expected topic counts of the block's documents, of shape (n_documents, width)."""
        return state.document_topics

    def compute_prior_draws(self, state: State, alpha: Float64Array) -> Float64Array:
        """Compute the block's expected draws from ``alpha`` in each topic: see ``inference.dirichlet``."""
        return dirichlet.compute_expected_draws(state.document_topics, alpha)

    def compute_topic_objective(self, topics: TopicWordCounts) -> float:
        """Compute the term of the objective that depends only on the topics."""
        return 0.0


class DeterministicInference(InferenceMethod[BlockState]):
    """An inference method that updates expected counts instead of sampling assignments."""

    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> BlockState:
        state, n_words = BlockState.allocate_for_block(block, topics.padded_width), len(block.vocabulary)
        if n_words * topics.padded_width > MAX_CACHED_WORKSPACE_CELLS:
            return state
        return replace(state, workspace=allocate_aligned(n_words, topics.padded_width))
