"""Explanations of suggested links: the topics, words and neighbours that a query and a suggestion have in common."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.recommender.features.extractor import LinkFeatureExtractor
from topicweave.search.inverted_index import apply_sublinear_tf
from topicweave.search.queries import LinkQueries

MAX_EXPLANATION_TOPICS, MAX_EXPLANATION_WORDS, MAX_EXPLANATION_NEIGHBOURS = 2, 5, 3
MIN_COMMON_PROPORTION = 0.1
MIN_NEIGHBOUR_Z_SCORE = 2.0  # standard deviations above the query's mean cosine


class LinkExplanations(NamedTuple):
    """For each pair, the indices of topics, words and training documents, in descending order of importance."""

    topics: list[NDArray[np.intp]]
    words: list[NDArray[np.intp]]
    neighbours: list[NDArray[np.intp]]  # of the suggestion: the query's known links, then documents similar to it


def explain_links(
    extractor: LinkFeatureExtractor, queries: LinkQueries, query_rows: NDArray[np.intp], documents: NDArray[np.intp]
) -> LinkExplanations:
    """Explain the link from query ``query_rows[i]`` to training document ``documents[i]``, for each ``i``."""
    query_words = apply_sublinear_tf(queries.counts)[query_rows]
    document_words, (idf, lift) = extractor.inverted_index.term_frequencies[documents], extractor.weightings
    words = query_words.multiply(document_words).tocsr()
    words.data *= idf.term_weights[words.indices] * lift.term_weights[words.indices]

    overlaps = np.minimum(queries.proportions[query_rows], extractor.topics.sqrt_proportions[:, documents].T ** 2)
    # The proportions of an empty document are the prior mean, which explains nothing.
    overlaps[(np.diff(query_words.indptr) == 0) | (np.diff(document_words.indptr) == 0)] = 0
    topics = sparse.csr_array(overlaps * (overlaps >= MIN_COMMON_PROPORTION))

    cosines = extractor.compute_cosines(queries, idf)
    thresholds = cosines.mean(axis=1) + MIN_NEIGHBOUR_Z_SCORE * cosines.std(axis=1)
    weights = cosines * (cosines > thresholds[:, None]) + queries.known_links.toarray()
    neighbours = extractor.links.between(documents, np.arange(len(extractor.links))).astype(np.float32)
    neighbours.data = weights[np.repeat(query_rows, np.diff(neighbours.indptr)), neighbours.indices]
    limits = MAX_EXPLANATION_TOPICS, MAX_EXPLANATION_WORDS, MAX_EXPLANATION_NEIGHBOURS
    return LinkExplanations(*map(_find_top_sparse_columns, (topics, words, neighbours), limits, strict=True))


def _find_top_sparse_columns(matrix: sparse.csr_array, max_count: int) -> list[NDArray[np.intp]]:
    """Return the columns of up to ``max_count`` positive entries of each row, in descending order of value."""
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    columns = matrix.indices[np.lexsort((matrix.indices, -matrix.data, rows))]
    return [columns[start:stop][:max_count] for start, stop in pairwise(matrix.indptr.tolist())]
