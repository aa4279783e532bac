"""Collapsed Gibbs sampling (Griffiths and Steyvers 2004), with a dense and a sparse sampler.

Each block samples against a private copy of the word counts, and sees the other blocks' changes in the next sweep
(AD-LDA: Newman, Asuncion, Smyth and Welling 2009).
"""

import sys
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.engine.state_serialization import register_record
from topicweave.engine.statistics import TokenAssignments
from topicweave.inference.base import EMPTY_MATRIX, BlockState, DocumentTopicPrior, TopicWordCounts
from topicweave.inference.blocks import CountBlock
from topicweave.inference.cvb0 import CollapsedInference
from topicweave.kernels.gibbs import accumulate_token_counts, run_gibbs_sweep, sample_initial_topics
from topicweave.kernels.matrices import compute_dot_product, gather_table_rows
from topicweave.kernels.simd import LANES, allocate_aligned
from topicweave.kernels.sparse_gibbs import (
    accumulate_sparse_prior_draws,
    build_topic_lists,
    build_word_topic_csr,
    run_sparse_gibbs_sweep,
)
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array, UInt16Array

N_AVERAGED_SAMPLES = 20  # approximately; they are evenly spaced after the burn-in
INTERLEAVED_DOCUMENTS, MIN_TOKENS_TO_INTERLEAVE = 16, 10_000
MAX_DENSE_TOPICS = 256


class GibbsSampler[State: BlockState](CollapsedInference[State]):
    """The base of both samplers. The objective is the leave-one-out log probability of the tokens."""

    entries_per_word = 12  # Blocks see each other's counts one sweep late, so there should be few blocks.
    averages_samples = True
    n_unmonitored_sweeps = sys.maxsize  # The objective does not indicate convergence, so all sweeps are run.

    def __init__(self, n_sweeps: int, burn_in: int) -> None:
        self._retained_sweeps = range(n_sweeps - 1, burn_in - 1, -max((n_sweeps - burn_in) // N_AVERAGED_SAMPLES, 1))

    def is_retained_sweep(self, sweep: int) -> bool:
        return sweep in self._retained_sweeps

    def is_initialization_sweep(self, sweep: int) -> bool:
        return sweep == 0  # It makes the word counts consistent with the initial assignments.


def create_gibbs_sampler(n_topics: int, has_links: bool, n_sweeps: int, burn_in: int) -> GibbsSampler:
    """Choose a sampler. Links give each document a dense prior, which only the dense sampler supports."""
    return (DenseGibbsSampler if has_links or n_topics <= MAX_DENSE_TOPICS else SparseGibbsSampler)(n_sweeps, burn_in)


@register_record(
    "dense_gibbs_state",
    "document_topics likelihoods responsibilities workspace token_indptr words columns assignments topic_sizes",
)
@dataclass(frozen=True, kw_only=True)
class _DenseState(BlockState):
    """The assignments of a block's tokens, in document order."""

    token_indptr: Int32Array
    words: Int32Array  # each token's index in the block's vocabulary
    columns: Int32Array  # each token's column in the corpus
    assignments: UInt16Array
    topic_sizes: Float32Array

    def select_document(self, position: int) -> Self:
        return replace(super().select_document(position), token_indptr=self.token_indptr[position : position + 2])


class DenseGibbsSampler(GibbsSampler[_DenseState]):
    """The sampler that evaluates all K topics for each token. Its workspace is its private copy of the word counts."""

    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> _DenseState:
        words, documents, token_indptr = _expand_tokens(block)
        columns = block.vocabulary[words]
        assignments = _sample_initial_assignments(topics, columns, rng)
        document_topics = allocate_aligned(len(block.documents), topics.padded_width)
        accumulate_token_counts(documents, assignments, document_topics)
        return _DenseState(
            document_topics,
            np.empty(len(words), np.float32),
            token_indptr=token_indptr,
            words=words,
            columns=columns,
            assignments=assignments,
            topic_sizes=np.ones(topics.padded_width, np.float32),
        )

    def prepare_workspace(self, topics: TopicWordCounts, block: CountBlock, state: _DenseState) -> Float32Array:
        state.topic_sizes[: topics.n_topics] = topics.sizes
        workspace = allocate_aligned(len(block.vocabulary), topics.padded_width, zero_fill=False)
        gather_table_rows(topics.counts, block.vocabulary, workspace)
        return workspace

    def update_block(
        self,
        topics: TopicWordCounts,
        block: CountBlock,
        state: _DenseState,
        prior: DocumentTopicPrior,
        workspace: Float32Array,
        rng: np.random.Generator,
    ) -> float:
        n_interleaved = INTERLEAVED_DOCUMENTS if len(state.words) >= MIN_TOKENS_TO_INTERLEAVE else 1
        tilts = prior.compute_tilts(topics.n_topics)
        # The kernel reads a uniform variate for each token, and replaces it by the sum of the token's topic weights.
        token_values = state.likelihoods[state.token_indptr[0] : state.token_indptr[-1]]
        rng.random(dtype=np.float32, out=token_values)
        run_gibbs_sweep(
            state.token_indptr,
            state.words,
            state.assignments,
            state.document_topics.ravel(),
            workspace.ravel(),
            np.float32(topics.prior),
            state.topic_sizes,
            np.float32(topics.n_words * topics.prior),
            prior.pseudo_counts,
            tilts,
            topics.n_topics,
            (0,) * (topics.padded_width // LANES),
            n_interleaved,
            allocate_aligned(n_interleaved + 1, topics.padded_width + LANES).ravel(),
            state.likelihoods,
        )
        normalizers = np.maximum(block.lengths - 1, 0) + np.einsum("dk->d", prior.pseudo_counts)
        if prior.log_tilts is not None:
            weights = state.document_topics + prior.pseudo_counts
            normalizers *= np.einsum("dk,dk->d", weights, tilts) / np.einsum("dk->d", weights)
        return _compute_log_likelihood(token_values, block, normalizers)

    def collect_word_topic_counts(
        self, topics: TopicWordCounts, block: CountBlock, state: _DenseState, workspace: Float32Array
    ) -> TokenAssignments:
        return TokenAssignments(state.columns, state.assignments, (topics.n_words, topics.padded_width))


@register_record(
    "sparse_gibbs_state",
    "document_topics likelihoods responsibilities workspace word_indptr documents assignments list_positions "
    "document_indptr document_order topic_lists",
)
@dataclass(frozen=True, kw_only=True)
class _SparseState(BlockState):
    """The assignments of a block's tokens, in word order.

    ``topic_lists``, which kernels/sparse_gibbs.py describes, replaces the dense ``document_topics``.
    """

    word_indptr: Int32Array
    documents: Int32Array
    assignments: UInt16Array
    list_positions: Int32Array
    document_indptr: Int32Array
    document_order: Int32Array
    topic_lists: tuple[Int32Array, Int32Array, UInt16Array, Float32Array]

    def rebuild_topic_lists(self, n_topics: int) -> None:
        tokens = self.document_indptr, self.document_order, self.assignments, n_topics, *self.topic_lists
        build_topic_lists(*tokens, self.list_positions)


class SparseGibbsSampler(GibbsSampler[_SparseState]):
    """The sampler for large K. Its statistics are sparse too, as merging dense tables would cost more than a sweep."""

    def get_effective_width(self, width: int) -> int:
        return MAX_DENSE_TOPICS

    def initialize_state(self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator) -> _SparseState:
        words, documents, token_indptr = _expand_tokens(block)
        columns, n_tokens, lengths = block.vocabulary[words], len(words), np.diff(token_indptr)
        word_order, document_order = np.argsort(columns, kind="stable"), np.empty(n_tokens, np.int32)
        document_order[word_order] = np.arange(n_tokens)
        # During a sweep, a document's list can grow by one entry for each of its tokens.
        list_indptr = _compute_indptr((np.minimum(lengths, topics.n_topics) + lengths + LANES - 1) // LANES * LANES)
        list_topics, list_counts = np.zeros(list_indptr[-1], np.uint16), allocate_aligned(1, list_indptr[-1])[0]
        state = _SparseState(
            EMPTY_MATRIX,
            np.empty(n_tokens, np.float32),
            word_indptr=_compute_indptr(np.bincount(columns, minlength=topics.n_words)),
            documents=documents[word_order],
            assignments=_sample_initial_assignments(topics, columns[word_order], rng),
            list_positions=np.empty(n_tokens, np.int32),
            document_indptr=token_indptr,
            document_order=document_order,
            topic_lists=(list_indptr, list_indptr[:-1].copy(), list_topics, list_counts),
        )
        state.rebuild_topic_lists(topics.n_topics)
        return state

    def prepare_workspace(self, topics: TopicWordCounts, block: CountBlock, state: _SparseState) -> Float32Array:
        return EMPTY_MATRIX

    def update_block(
        self,
        topics: TopicWordCounts,
        block: CountBlock,
        state: _SparseState,
        prior: DocumentTopicPrior,
        workspace: Float32Array,
        rng: np.random.Generator,
    ) -> float:
        counts: sparse.csr_array = topics.counts
        alpha = prior.pseudo_counts[0, : topics.n_topics].astype(np.float64)
        tokens = state.word_indptr, state.documents, state.assignments, state.list_positions, *state.topic_lists
        table = counts.indptr, counts.indices, counts.data, topics.prior, topics.sizes + topics.n_words * topics.prior
        scratch = allocate_aligned(1, np.diff(state.topic_lists[0]).max() + LANES)[0]
        rng.random(dtype=np.float32, out=state.likelihoods)
        run_sparse_gibbs_sweep(*tokens, *table, alpha, scratch, state.likelihoods)
        state.rebuild_topic_lists(topics.n_topics)
        normalizers = np.maximum(block.lengths - 1, 0) + np.float32(alpha.sum())
        return _compute_log_likelihood(state.likelihoods, block, normalizers)

    def collect_word_topic_counts(
        self, topics: TopicWordCounts, block: CountBlock, state: _SparseState, workspace: Float32Array
    ) -> sparse.csr_array:
        indptr, n_tokens = np.zeros(topics.n_words + 1, np.int32), len(state.assignments)
        indices, counts = np.empty(n_tokens, np.int32), np.zeros(n_tokens, np.float32)
        build_word_topic_csr(state.word_indptr, state.assignments, topics.padded_width, indptr, indices, counts)
        return sparse.csr_array((counts[: indptr[-1]], indices[: indptr[-1]], indptr), topics.counts.shape)

    def get_document_topic_counts(self, state: _SparseState, width: int) -> Float32Array:
        counts = allocate_aligned(len(state.document_indptr) - 1, width)
        accumulate_token_counts(state.documents, state.assignments, counts)
        return counts

    def compute_prior_draws(self, state: _SparseState, alpha: Float64Array) -> Float64Array:
        draws = np.zeros(len(alpha))
        accumulate_sparse_prior_draws(*state.topic_lists, alpha, draws)
        return draws


def _expand_tokens(block: CountBlock) -> tuple[Int32Array, Int32Array, Int32Array]:
    """Expand counts to tokens. Return each token's word and document, and the documents' token offsets."""
    counts = block.counts.astype(np.int32)
    token_indptr = _compute_indptr(counts)[block.indptr]
    documents = np.repeat(np.arange(len(block.documents), dtype=np.int32), np.diff(token_indptr))
    return np.repeat(block.words, counts), documents, token_indptr


def _compute_indptr(lengths: NDArray[np.integer]) -> Int32Array:
    return np.append(0, np.cumsum(lengths)).astype(np.int32)


def _sample_initial_assignments(topics: TopicWordCounts, columns: Int32Array, rng: np.random.Generator) -> UInt16Array:
    assignments = np.empty(len(columns), np.uint16)
    sample_initial_topics(columns, topics.counts, topics.n_topics, rng.random(len(columns), np.float32), assignments)
    return assignments


def _compute_log_likelihood(weight_sums: Float32Array, block: CountBlock, normalizers: Float32Array) -> float:
    """Sum ``log(weight_sum / normalizer of the document)`` over the tokens, overwriting ``weight_sums``."""
    return float(np.log(weight_sums, out=weight_sums).sum()) - compute_dot_product(block.lengths, np.log(normalizers))
