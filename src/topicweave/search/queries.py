"""Query documents for link prediction, and their partition into blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix
from topicweave.utils.array_types import Float64Array

PAIRS_PER_BLOCK = 120_000  # The arrays of a block should fit in the CPU cache.
# The block size is a multiple of QUERIES_PER_PASS, which one SIMD pass over the network serves, unless a block
# would then exceed MAX_PAIRS_PER_BLOCK.
QUERIES_PER_PASS, MAX_PAIRS_PER_BLOCK = 4, 2_000_000


@dataclass(frozen=True)
class LinkQueries:
    """Documents to score against the ``n_documents`` training documents."""

    counts: CountMatrix  # (n_queries, n_words); in memory after indexing
    proportions: Float64Array  # (n_queries, n_topics)
    training_rows: NDArray[np.intp]  # each query's row among the training documents, or -1
    known_links: sparse.csr_array  # (n_queries, n_documents), boolean

    @classmethod
    def from_counts(cls, counts: CountMatrix, proportions: Float64Array, n_documents: int) -> Self:
        """Build queries that are not training documents and have no known links."""
        n_queries = counts.shape[0]
        return cls(counts, proportions, np.full(n_queries, -1), sparse.csr_array((n_queries, n_documents), dtype=bool))

    @property
    def known_link_counts(self) -> NDArray[np.integer]:
        return np.diff(self.known_links.indptr)

    def get_excluded_pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the query and document indices of the pairs that are not candidates: self links and known links."""
        training_queries = np.flatnonzero(self.training_rows >= 0)
        queries = np.append(training_queries, np.repeat(np.arange(len(self)), self.known_link_counts))
        return queries, np.append(self.training_rows[training_queries], self.known_links.indices)

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> LinkQueries:
        return LinkQueries(self.counts[rows], self.proportions[rows], self.training_rows[rows], self.known_links[rows])


def split_query_blocks(n_queries: int, n_documents: int) -> list[slice]:
    """Partition the queries into blocks, so that no (n_queries, n_documents) array is needed."""
    size = QUERIES_PER_PASS * max(PAIRS_PER_BLOCK // (QUERIES_PER_PASS * n_documents), 1)
    size = max(min(size, MAX_PAIRS_PER_BLOCK // n_documents), 1)
    return [slice(start, start + size) for start in range(0, n_queries, size)]
