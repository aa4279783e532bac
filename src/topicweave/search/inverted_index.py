"""An inverted index for the cosine similarities of queries with all documents, under a given term weighting.

``frequencies`` is a (n_documents, n_words) matrix of sublinear term frequencies. A document's unit vector is its row
of ``frequencies``, multiplied by the term weights and divided by its Euclidean norm.
"""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import (
    CountMatrix,
    iter_matmul_blocks,
    iter_row_blocks,
    map_row_blocks,
    map_rows_to_dense,
    materialize_counts,
    transpose_counts,
)
from topicweave.graph.links import Links
from topicweave.kernels.link_features import accumulate_posting_scores
from topicweave.search.term_weights import compute_idf_weights
from topicweave.utils.array_types import Float32Array, Int32Array, get_csr_arrays
from topicweave.utils.arrays import replace_csr_data

N_SKETCHES, SKETCH_WIDTH = 4, 64
# Queries take twice as long with an index on disk, and an index of this size needs only about 100 MB of memory.
MAX_IN_MEMORY_ENTRIES = 6_000_000


def apply_sublinear_tf(counts: sparse.csr_array) -> sparse.csr_array:
    """Replace each count above 1 by ``1 + log(count)``."""
    return replace_csr_data(counts, np.minimum(counts.data, 1) + np.log(np.maximum(counts.data, 1)))


@dataclass(frozen=True)
class TermWeighting:
    """A weight for each word, and the resulting norms of the documents. The inverse of a zero norm is 0."""

    term_weights: Float32Array
    inverse_norms: Float32Array
    inverse_neighbourhood_norms: Float32Array  # of the sum of the unit vectors of a document and its neighbours

    @classmethod
    def from_term_weights(cls, frequencies: CountMatrix, term_weights: Float32Array, links: Links) -> Self:
        inverse_norms = map_rows_to_dense(lambda block: _compute_inverse_norms(block, term_weights), frequencies)
        neighbourhood_norms = _estimate_neighbourhood_norms(frequencies, term_weights, inverse_norms, links)
        return cls(term_weights, inverse_norms, _invert_or_zero(neighbourhood_norms))

    @classmethod
    def from_idf(cls, frequencies: CountMatrix) -> Self:
        """Build the TF-IDF weighting of documents without links, where a neighbourhood is one document."""
        idf = compute_idf_weights(frequencies)
        inverse_norms = map_rows_to_dense(lambda block: _compute_inverse_norms(block, idf), frequencies)
        return cls(idf, inverse_norms, (inverse_norms > 0).astype(np.float32))

    def compute_unit_vectors(self, frequencies: sparse.csr_array) -> sparse.csr_array:
        scales = np.repeat(_compute_inverse_norms(frequencies, self.term_weights), np.diff(frequencies.indptr))
        return replace_csr_data(frequencies, frequencies.data * self.term_weights[frequencies.indices] * scales)


class InvertedIndex:
    """Term frequencies by document and by word. They stay on disk if ``counts`` is on disk and large."""

    def __init__(self, counts: CountMatrix) -> None:
        if counts.nnz <= MAX_IN_MEMORY_ENTRIES:
            counts = materialize_counts(counts, "The inverted index")
        self.term_frequencies = map_row_blocks(apply_sublinear_tf, counts)
        self._postings = transpose_counts(self.term_frequencies)

    def combine_documents(self, weights: sparse.csr_array) -> sparse.csr_array:
        """Return ``weights @ term_frequencies``. ``weights`` is (n_queries, n_documents)."""
        return reduce(add, (left @ right for left, right in iter_matmul_blocks(weights, self.term_frequencies)))

    def compute_mean_cosines(self, weighting: TermWeighting) -> Float32Array:
        """Return each document's mean cosine with all documents."""
        frequencies = self.term_frequencies
        vector_sum = sum(weighting.compute_unit_vectors(block).sum(axis=0) for block in iter_row_blocks(frequencies))
        weighted_centroid = weighting.term_weights * vector_sum / np.float32(frequencies.shape[0])
        return map_rows_to_dense(lambda block: block @ weighted_centroid, frequencies) * weighting.inverse_norms

    def compute_cosines(
        self, frequencies: sparse.csr_array, weighting: TermWeighting, max_terms: int | None = None
    ) -> Float32Array:
        """Return the (n_queries, n_documents) cosines of queries with these term ``frequencies``.

        ``max_terms`` truncates the unit vector of each query to that many of its largest entries.
        """
        cosines = np.zeros((frequencies.shape[0], self.term_frequencies.shape[0]), np.float32)
        term_weights, indptr = weighting.term_weights[frequencies.indices], frequencies.indptr
        values, rows = frequencies.data * term_weights, np.repeat(np.arange(len(cosines)), np.diff(indptr))
        values *= _invert_or_zero(np.sqrt(np.bincount(rows, values * values, len(cosines))))[rows]
        if max_terms is not None:
            for vector in np.split(values, indptr[1:-1]):
                if len(vector) > max_terms:
                    vector[vector < np.partition(vector, -max_terms)[-max_terms]] = 0
        # The postings are unweighted, so the queries also carry the documents' factor of term_weights.
        queries = sparse.csr_array((values * term_weights, frequencies.indices, indptr), frequencies.shape, copy=True)
        queries.eliminate_zeros()
        for query_block, postings in iter_matmul_blocks(queries, self._postings):
            accumulate_posting_scores(*get_csr_arrays(query_block), *get_csr_arrays(postings), cosines)
        cosines *= weighting.inverse_norms
        return cosines


def _compute_inverse_norms(frequencies: sparse.csr_array, term_weights: Float32Array) -> Float32Array:
    return _invert_or_zero(np.sqrt(replace_csr_data(frequencies, frequencies.data**2) @ term_weights**2))


def _invert_or_zero(values: NDArray[np.floating]) -> Float32Array:
    return np.divide(1, values, out=np.zeros(len(values), np.float32), where=values > 1e-12)


def _estimate_neighbourhood_norms(
    frequencies: CountMatrix, term_weights: Float32Array, inverse_norms: Float32Array, links: Links
) -> NDArray[np.floating]:
    """Estimate the norm of the sum of the unit vectors of each document and its neighbours, by count sketches.

    The exact sums could be a dense (n_documents, n_words) matrix.
    """
    rng, (n_documents, n_words) = np.random.default_rng(0), frequencies.shape
    neighbourhood_squares, document_squares = np.zeros((2, n_documents))
    for _ in range(N_SKETCHES):
        buckets = rng.integers(SKETCH_WIDTH, size=n_words, dtype=np.int32)
        signed_weights = rng.choice(np.array([-1, 1], np.float32), n_words) * term_weights
        sketch = map_rows_to_dense(partial(_compute_count_sketch, buckets, signed_weights), frequencies)
        sketch *= inverse_norms[:, None]
        document_squares += np.einsum("ij,ij->i", sketch, sketch)
        sketch += links.neighbour_sums(sketch)
        neighbourhood_squares += np.einsum("ij,ij->i", sketch, sketch)
    # A ratio estimator: the exact norm of a unit vector is 1, which corrects most of the sketching error.
    squares = np.column_stack([document_squares, np.diff(frequencies.indptr) > 0]).astype(np.float32)
    estimated, exact = (squares + links.neighbour_sums(squares)).T
    return np.sqrt(neighbourhood_squares * exact * _invert_or_zero(estimated))


def _compute_count_sketch(buckets: Int32Array, signed_weights: Float32Array, block: sparse.csr_array) -> Float32Array:
    entries = block.data * signed_weights.take(block.indices), buckets.take(block.indices), block.indptr
    return sparse.csr_array(entries, (block.shape[0], SKETCH_WIDTH)).toarray()
