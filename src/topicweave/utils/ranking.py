"""Top-k selection."""

import numpy as np
from numpy.typing import NDArray


def select_top_k(scores: NDArray[np.number], top: int) -> NDArray[np.intp]:
    """Return each row's ``top`` highest-scoring columns in descending order. Ties go to the lower column index."""
    top = min(top, scores.shape[1])
    top_columns = np.empty((len(scores), top), np.intp)
    for row, row_scores in enumerate(scores):
        candidates = np.flatnonzero(row_scores >= np.partition(row_scores, -top)[-top])
        top_columns[row] = candidates[np.argsort(-row_scores[candidates], kind="stable")[:top]]
    return top_columns
