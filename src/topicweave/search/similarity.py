"""Topic similarity of documents, and the ranking of the documents that are typical of a topic.

Documents are unit vectors: the square roots of their topic proportions, or their normalized LSI coordinates.
"""

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.disk_counts import CountMatrix, map_rows_to_dense
from topicweave.utils.array_types import Float64Array

WILSON_Z_SCORE = 2


def compute_hellinger_similarity(dot_products: Float64Array) -> Float64Array:
    """Return 1 minus the Hellinger distance, from the dot products of the square roots of proportions."""
    return 1 - np.sqrt(np.maximum(1 - dot_products, 0))


def compute_wilson_lower_bounds(unit_vectors: Float64Array, token_counts: Float64Array) -> Float64Array:
    """Return the Wilson lower bounds (n_documents, n_topics) of the topic proportions. They penalize short texts."""
    proportions, scales = np.maximum(unit_vectors, 0) ** 2, WILSON_Z_SCORE**2 / token_counts[:, None]
    margins = np.sqrt(scales * np.maximum(proportions * (1 - proportions), 0) + scales**2 / 4)
    return proportions**2 / (proportions + scales / 2 + margins)  # The textbook form suffers from cancellation.


def find_distinct_rows(counts: CountMatrix) -> NDArray[np.intp]:
    """Return the index of the first occurrence of each non-empty row. Rows are compared by a random projection."""
    projection = 1 + np.random.default_rng(0).random(counts.shape[1])
    fingerprints, rows = np.unique(map_rows_to_dense(lambda block: block @ projection, counts), return_index=True)
    return np.sort(rows[fingerprints > 0])
