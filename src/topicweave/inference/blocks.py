"""Partitioning of a count matrix into blocks and minibatches. It depends on the data and K, never on the machine."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.disk_counts import CountMatrix, DiskCounts
from topicweave.kernels.matrices import factorize_word_ids
from topicweave.kernels.simd import LANES
from topicweave.utils.array_types import Float32Array, Int32Array
from topicweave.utils.batching import split_at_costs

# The unit of cost is one non-zero count times one SIMD vector of topics, which takes a few nanoseconds.
MIN_BLOCK_COST = 40_000  # below this, dispatching a block to a thread costs more than it saves
MAX_BLOCK_COST = 30_000_000  # bounds the latency of Ctrl-C, which waits for one block
MAX_PARALLEL_BLOCKS = 64
# Minibatches consist of runs of consecutive documents, as one disk read costs as much as inferring a few documents.
MIN_RUNS_PER_BATCH, MAX_RUN_LENGTH = 128, 32


@dataclass(frozen=True)
class CountBlock:
    """The word counts of some documents in CSR form. ``words`` indexes the block's ``vocabulary``."""

    documents: Int32Array  # the corpus row of each document
    lengths: Float32Array  # the token count of each document
    indptr: Int32Array
    words: Int32Array
    counts: Float32Array
    vocabulary: Int32Array  # the corpus column of each of the block's words

    @classmethod
    def from_row_range(cls, counts: CountMatrix, start: int, stop: int) -> CountBlock:
        """Build a block whose vocabulary is the corpus's, so ``words`` holds corpus columns."""
        documents = np.arange(start, stop, dtype=np.int32)
        if isinstance(counts, DiskCounts):
            counts, start, stop = counts.rows(start, stop), 0, stop - start
        entries = slice(counts.indptr[start], counts.indptr[stop])
        indptr = counts.indptr[start : stop + 1] - entries.start
        words, values = _ensure_writable(counts.indices[entries]), _ensure_writable(counts.data[entries])
        lengths, nonempty_rows = np.zeros(stop - start, np.float32), (indptr[1:] > indptr[:-1]).nonzero()[0]
        lengths[nonempty_rows] = np.add.reduceat(values, indptr[nonempty_rows])
        return cls(documents, lengths, indptr, words, values, _get_identity_vocabulary(counts.shape[1]))

    @classmethod
    def from_row_range_compact(cls, counts: CountMatrix, start: int, stop: int) -> CountBlock:
        """Build a block whose vocabulary has only the words that occur in it."""
        block = cls.from_row_range(counts, start, stop)
        one_based_codes, words = np.zeros(counts.shape[1], np.int32), np.empty_like(block.words)
        vocabulary = np.empty(factorize_word_ids(block.words, one_based_codes, words), np.int32)
        columns = np.flatnonzero(one_based_codes)
        vocabulary[one_based_codes[columns] - 1] = columns
        return replace(block, words=words, vocabulary=vocabulary)

    @classmethod
    def from_selected_rows(cls, counts: CountMatrix, documents: Int32Array) -> CountBlock:
        """Build a compact block from arbitrary rows."""
        return replace(cls.from_row_range_compact(counts[documents], 0, len(documents)), documents=documents)

    def select_document(self, position: int) -> CountBlock:
        """Return a view of one document, whose ``indptr`` still indexes the whole block's ``words`` and ``counts``."""
        rows, indptr = slice(position, position + 1), self.indptr[position : position + 2]
        return replace(self, documents=self.documents[rows], lengths=self.lengths[rows], indptr=indptr)


class BlockPartition(NamedTuple):
    """Groups of documents, such as minibatches, each split into blocks."""

    documents: Int32Array  # the corpus rows of all groups, concatenated
    bounds: list[tuple[int, int]]  # the (start, stop) range of each block in ``documents``
    group_blocks: list[range]  # the block indices of each group

    @classmethod
    def from_groups(
        cls, groups: list[Int32Array], costs: NDArray[np.floating], width: int, min_entries: int
    ) -> BlockPartition:
        """Split each group. ``costs`` has a value for every document of the corpus."""
        partition, offset = cls(np.concatenate(groups), [], []), 0
        for group in groups:
            bounds = _compute_bounds_from_costs(costs[group], width, min_entries)
            partition.group_blocks.append(range(len(partition.bounds), len(partition.bounds) + len(bounds)))
            partition.bounds.extend((offset + start, offset + stop) for start, stop in bounds)
            offset += len(group)
        return partition


def compute_block_bounds(
    counts: CountMatrix, width: int, entries_per_word: int = 6, extra_cost: NDArray[np.floating] | float = 0
) -> list[tuple[int, int]]:
    """Compute the (start, stop) rows of training blocks of about equal cost.

    ``extra_cost`` is a document's cost beyond its words, in non-zero counts. See also
    ``InferenceMethod.entries_per_word``.
    """
    costs = np.diff(counts.indptr) + 1.0 + extra_cost
    return _compute_bounds_from_costs(costs, width, entries_per_word * counts.shape[1])


def compute_fold_in_bounds(counts: CountMatrix, width: int) -> list[tuple[int, int]]:
    """Compute the (start, stop) rows of blocks for fold-in, which makes many passes and merges no statistics."""
    if (counts.nnz + counts.shape[0]) * (width // LANES) < MIN_BLOCK_COST:
        return [(0, counts.shape[0])]
    cumulative_costs = np.cumsum((np.diff(counts.indptr) + 1.0) * (width // LANES))
    return _split_evenly_by_cost(cumulative_costs, int(cumulative_costs[-1] // MIN_BLOCK_COST) + 1)


def split_into_minibatches(documents: Int32Array, batch_size: int) -> list[Int32Array]:
    """Split ``documents`` into stratified samples of about ``batch_size``, which are representative in any order.

    Each stratum is a range of the corpus, and gives every minibatch one run of consecutive documents.
    """
    n_documents, n_batches = len(documents), -(-len(documents) // batch_size)
    run_length = min(max(n_documents // (n_batches * MIN_RUNS_PER_BATCH), 1), MAX_RUN_LENGTH)
    strata = np.tile(np.arange(n_batches, dtype=np.int32), (-(-n_documents // (run_length * n_batches)), 1))
    batch_indices = np.random.default_rng(0).permuted(strata, axis=1).repeat(run_length)[:n_documents]
    return np.split(documents[np.argsort(batch_indices, kind="stable")], np.cumsum(np.bincount(batch_indices))[:-1])


def _compute_bounds_from_costs(costs: NDArray[np.floating], width: int, min_entries: int) -> list[tuple[int, int]]:
    """Split documents by ``costs``, in non-zero counts. A block needs ``min_entries`` to amortize its merge."""
    cumulative_costs = np.cumsum(costs * (width // LANES))
    total_cost = cumulative_costs[-1]
    n_blocks = min(total_cost / MIN_BLOCK_COST, max(total_cost * LANES / width / min_entries, 2), MAX_PARALLEL_BLOCKS)
    # A power of two divides evenly among common core counts.
    return _split_evenly_by_cost(cumulative_costs, 2 ** int(np.log2(max(n_blocks, 2 * total_cost / MAX_BLOCK_COST, 1))))


def _split_evenly_by_cost(cumulative_costs: NDArray[np.floating], n_blocks: int) -> list[tuple[int, int]]:
    thresholds = cumulative_costs[-1] * np.arange(1, n_blocks) / n_blocks
    return split_at_costs(cumulative_costs, thresholds, len(cumulative_costs))


@functools.lru_cache(4)
def _get_identity_vocabulary(n_words: int) -> Int32Array:
    return np.arange(n_words, dtype=np.int32)


def _ensure_writable[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    """Copy ``array`` if it is read-only, for which Numba would compile another specialization."""
    return array if array.flags.writeable else array.copy()
