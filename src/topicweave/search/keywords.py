"""The keywords of a document, and those that two documents have in common."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import compute_document_frequencies
from topicweave.text.idf import compute_idf
from topicweave.utils.array_types import Float64Array

# TF-IDF alone ranks proper names and typos first, so it is multiplied by this power of the word's probability.
TOPIC_PROBABILITY_EXPONENT = 0.3


class KeywordExtractor:
    """Ranks a document's words by TF-IDF and by their probability under the document's topics."""

    def __init__(self, counts: sparse.csr_array, proportions: Float64Array, topic_words: Float64Array) -> None:
        self._counts, self._proportions, self._topic_words = counts, proportions, topic_words
        self._idf = compute_idf(compute_document_frequencies(counts), counts.shape[0], smooth=False)

    def rank_keywords(self, row: int) -> NDArray[np.integer]:
        """Return the word indices of document ``row``, by descending weight."""
        words, weights = self._compute_word_weights(row)
        return words[np.argsort(-weights, kind="stable")]

    def rank_shared_keywords(self, row: int, other_row: int) -> NDArray[np.integer]:
        """Return the indices of the words in both documents, by descending product of their two weights."""
        (words, weights), (other_words, other_weights) = map(self._compute_word_weights, (row, other_row))
        common_words, indices, other_indices = np.intersect1d(words, other_words, return_indices=True)
        return common_words[np.argsort(-weights[indices] * other_weights[other_indices], kind="stable")]

    def _compute_word_weights(self, row: int) -> tuple[NDArray[np.integer], Float64Array]:
        entries = slice(*self._counts.indptr[row : row + 2])
        words = self._counts.indices[entries]
        tfidf = np.log1p(self._counts.data[entries]) * self._idf[words]
        return words, tfidf * (self._proportions[row] @ self._topic_words[:, words]) ** TOPIC_PROBABILITY_EXPONENT
