"""Summaries of the training counts, which a redacted model file holds in place of the counts."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus import disk_counts
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import CountSummary, TrainingCorpus, TrainingCounts
from topicweave.search.similarity import find_distinct_rows
from topicweave.utils.array_types import Float64Array

#: A statistic of fewer source documents than this is treated as disclosing those documents.
MIN_SOURCE_DOCUMENTS = 5
_CHECKSUM_MODULUS = 251


def summarize_counts(state: FittedState) -> CountSummary:
    counts = state[TrainingCounts].matrix
    is_distinct = np.zeros(counts.shape[0], bool)
    is_distinct[find_distinct_rows(counts)] = True
    documents = pl.DataFrame({"is_distinct": is_distinct, "checksum": compute_checksums(counts)})
    return CountSummary(documents, count_word_sources(state))


def compute_checksums(counts: disk_counts.CountMatrix) -> NDArray[np.uint8]:
    """Return one byte per row: enough to detect an edited document, and too little to recover one."""
    weights = (np.arange(counts.shape[1]) * 97 % (_CHECKSUM_MODULUS - 1) + 1).astype(np.float64)
    return (disk_counts.map_rows_to_dense(lambda block: block @ weights, counts) % _CHECKSUM_MODULUS).astype(np.uint8)


def count_word_sources(state: FittedState) -> Float64Array:
    """Return the number of source documents that contain each word."""
    if TrainingCounts not in state:
        return state[CountSummary].word_source_counts
    counts, sources = state[TrainingCounts].matrix, state[TrainingCorpus].source_indices
    if sources.max() + 1 < len(sources):
        rows = np.arange(len(sources))
        membership = sparse.csr_array((np.ones(len(rows), np.float32), (sources, rows)))
        counts = sum(left @ right for left, right in disk_counts.iter_matmul_blocks(membership, counts))
    return disk_counts.compute_document_frequencies(counts).astype(np.float64)
