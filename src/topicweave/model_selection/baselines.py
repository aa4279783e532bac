"""Baselines without topics, for link ranking: random, TF-IDF cosine, and TF-IDF cosine with neighbourhoods."""

from functools import reduce
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import safe_sparse_dot

from topicweave.corpus import disk_counts
from topicweave.graph.links import EdgeLinks, Links
from topicweave.measures.perplexity import table_perplexity
from topicweave.text.idf import compute_idf
from topicweave.utils.array_types import Float64Array

CELLS_PER_BLOCK = 1 << 22
MAX_MATERIALIZED_LINKS_PER_DOCUMENT = 20


class RandomBaseline:
    """Predicts the network density for every link, and the corpus frequency for every word."""

    def fit(self, counts: disk_counts.CountMatrix, links: Links | None = None) -> Self:
        totals = disk_counts.compute_word_totals(counts)
        self._frequencies, self._n_documents = totals / totals.sum(), counts.shape[0]
        self.density = 0.0 if links is None else links.density
        return self

    def link_scores(self, counts: sparse.csr_array) -> Float64Array:
        return np.full((counts.shape[0], self._n_documents), self.density)

    def word_scores(self, links: sparse.csr_array) -> Float64Array:
        return np.tile(self._frequencies, (links.shape[0], 1))

    def perplexity(self, counts: sparse.csr_array) -> float:
        return table_perplexity(self._frequencies[None], counts)


class TfidfBaseline:
    """Scores a pair by the cosine of its TF-IDF vectors, with sublinear term frequencies."""

    def fit(self, counts: disk_counts.CountMatrix) -> Self:
        self._transformer = TfidfTransformer(sublinear_tf=True)
        # TfidfTransformer.fit cannot read counts on disk.
        self._transformer.idf_ = compute_idf(disk_counts.compute_document_frequencies(counts), counts.shape[0])
        self.postings = disk_counts.transpose_counts(disk_counts.map_row_blocks(self._compute_tfidf, counts))
        return self

    def link_scores(self, counts: sparse.csr_array) -> Float64Array:
        pairs = disk_counts.iter_matmul_blocks(self._compute_tfidf(counts), self.postings)
        return reduce(np.add, (safe_sparse_dot(*pair, dense_output=True) for pair in pairs))

    def _compute_tfidf(self, counts: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array(self._transformer.transform(counts))


class NeighbourBaseline:
    """Scores a pair by the query's cosine with the sum of the TF-IDF vectors of the candidate and its neighbours.

    Only the norms of the sums are stored: on a dense network the sums are a dense (n_documents, n_words) matrix.
    """

    def __init__(self, tfidf: TfidfBaseline, links: Links) -> None:
        self._links = links
        squares = None if isinstance(links, EdgeLinks) else self._compute_squared_norms_by_group(tfidf.postings)
        squares = self._compute_squared_norms(tfidf.postings) if squares is None else squares
        self._norms = np.sqrt(np.where(squares > 0, squares, 1))

    def aggregate_cosines(self, cosines: Float64Array) -> Float64Array:
        """Convert the (n_queries, n_documents) result of ``TfidfBaseline.link_scores`` to this baseline's scores."""
        sums = self._add_neighbour_sums(np.ascontiguousarray(cosines.T, np.float64))
        sums /= self._norms[:, None]
        # Documents with equal neighbourhoods must tie. Rounding to float32 hides differences in summation order.
        return np.ascontiguousarray(sums.T, np.float32)

    def _compute_squared_norms(self, postings: disk_counts.CountMatrix) -> Float64Array:
        """Return the squared norm of each neighbourhood's sum. ``postings`` is (n_words, n_documents)."""
        links = self._links
        squares, step = np.zeros(len(links)), max(CELLS_PER_BLOCK // len(links), 1)
        for start in range(0, postings.shape[0], step):
            vectors = postings[start : start + step].astype(np.float64).T
            sums = self._add_neighbour_sums(vectors.tocsr() if isinstance(links, EdgeLinks) else vectors.toarray("C"))
            squares += (sums * sums).sum(axis=1)
        return squares

    def _compute_squared_norms_by_group(self, postings: disk_counts.CountMatrix) -> Float64Array | None:
        """Compute the squared norms once per distinct neighbourhood, or return None if these have too many links."""
        links, all_rows = self._links, np.arange(len(self._links))
        # Sums of integers are exact, so equal neighbourhoods get equal hashes.
        hashes = self._add_neighbour_sums(np.random.default_rng(0).integers(1 << 24, size=(len(links), 3)) * 1.0)
        _, rows, group_indices = np.unique(hashes, return_index=True, return_inverse=True, axis=0)
        if links.degrees[rows].sum() > MAX_MATERIALIZED_LINKS_PER_DOCUMENT * len(links):
            return None
        members = (sparse.eye_array(len(links), format="csr")[rows] + links.between(rows, all_rows)).T.tocsr()
        squares, step = np.zeros(len(rows)), max(CELLS_PER_BLOCK // len(rows), 1)
        for block in disk_counts.iter_row_blocks(postings):
            for start in range(0, block.shape[0], step):
                squares += (block[start : start + step] @ members).power(2).sum(axis=0)
        return squares[group_indices]

    def _add_neighbour_sums(self, matrix: Float64Array | sparse.csr_array) -> Float64Array | sparse.csr_array:
        return matrix + self._links.neighbour_sums(matrix)
