"""Inverse document frequency (IDF)."""

import numpy as np
from numpy.typing import NDArray

from topicweave.utils.array_types import Float64Array


def compute_idf(document_frequencies: NDArray[np.integer], n_documents: int, *, smooth: bool = True) -> Float64Array:
    """Return the IDF of each word from its document frequency ``df`` among ``N = n_documents`` documents.

    With ``smooth=True`` it is scikit-learn's ``1 + log((N + 1) / (df + 1))``, which is at least 1. Otherwise it is
    ``log((N + 1) / max(df, 1))``, which is near 0 for a word that occurs in every document.
    """
    if smooth:
        return 1 + np.log((n_documents + 1) / (document_frequencies + 1))
    return np.log((n_documents + 1) / np.maximum(document_frequencies, 1))
