"""L1 and L2 normalization of the rows of dense and sparse matrices."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.utils.array_types import Float64Array


def normalize_rows(weights: NDArray[np.number], min_sum: float = 0.0) -> Float64Array:
    """Convert ``weights`` to float64 and apply ``normalize_rows_l1``."""
    return normalize_rows_l1(np.asarray(weights, np.float64), min_sum)


def normalize_rows_l1[T: np.floating](weights: NDArray[T], min_sum: float = 0.0) -> NDArray[T]:
    """Divide the non-negative ``weights`` by ``max(sum, min_sum)`` along the last axis, preserving the dtype.

    With ``min_sum=0``, a row of zeros becomes NaN.
    """
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), min_sum)


def normalize_rows_l2[T: np.floating](vectors: NDArray[T], min_norm: float = 0.0) -> NDArray[T]:
    """Divide each row by ``max(Euclidean norm, min_norm)``, preserving the dtype. A row of zeros is unchanged."""
    norms = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), min_norm)
    return vectors / np.where(norms > 0, norms, 1)


def normalize_sparse_rows(matrix: sparse.csr_array, norm: Literal["l1", "l2"]) -> sparse.csr_array:
    """Scale each non-empty row of ``matrix``, whose stored entries are positive, to unit norm."""
    norms = matrix.sum(axis=1) if norm == "l1" else np.sqrt(replace_csr_data(matrix, matrix.data**2).sum(axis=1))
    return replace_csr_data(matrix, matrix.data / np.repeat(norms, np.diff(matrix.indptr)))


def replace_csr_data(matrix: sparse.csr_array, data: NDArray[np.number]) -> sparse.csr_array:
    """Return a matrix with the values ``data`` that shares the index arrays of ``matrix``."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
