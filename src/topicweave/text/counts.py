"""Validation of count matrices, and their conversion to the CSR format that the kernels expect."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.text.segmentation import is_missing
from topicweave.utils.input_types import MatrixLike, SparseMatrix
from topicweave.utils.messages import InputError

# Far above any real count, and low enough that sums and squares stay finite in single precision.
MAX_COUNT = 1e9
MAX_INDEX = np.iinfo(np.int32).max


def to_count_matrix(matrix: MatrixLike) -> sparse.csr_array:
    """Return ``matrix`` as canonical CSR: float32 data, sorted int32 indices, and no duplicate or zero entries.

    Counts may be fractional. The input is never modified, and is not copied if it already has this format.
    """
    # Constructing a csr_array takes as long as inference for one document, so a valid one is reused.
    counts: sparse.csr_array = matrix if _has_kernel_dtypes(matrix) else sparse.csr_array(_to_numeric_matrix(matrix))
    if max(counts.nnz, *counts.shape) > MAX_INDEX:
        raise InputError(f"The count matrix has over {MAX_INDEX:,} rows, columns or entries. Use a subset.")
    _validate_csr_indices(counts)
    min_count = _validate_count_values(counts)
    if not _has_kernel_dtypes(counts):
        data = np.ascontiguousarray(counts.data, np.float32)
        indices, indptr = (np.ascontiguousarray(index, np.int32) for index in (counts.indices, counts.indptr))
        counts = sparse.csr_array((data, indices, indptr), shape=counts.shape)
    if np.float32(min_count) == 0 or not counts.has_canonical_format:
        counts = counts.copy()
        counts.sum_duplicates()
        counts.eliminate_zeros()
    return counts


def _has_kernel_dtypes(matrix: SparseMatrix) -> bool:
    if type(matrix) is not sparse.csr_array or matrix.ndim != 2 or matrix.shape[1] == 0:
        return False
    expected_dtypes = (matrix.data, np.float32), (matrix.indices, np.int32), (matrix.indptr, np.int32)
    is_compact = len(matrix.data) == len(matrix.indices) == matrix.indptr[-1] and matrix.indptr[0] == 0
    return is_compact and all(array.dtype == dtype and array.flags.c_contiguous for array, dtype in expected_dtypes)


def _to_numeric_matrix(source: MatrixLike) -> SparseMatrix | NDArray[np.number]:
    # scikit-learn's estimator checks match on parts of these messages.
    matrix: SparseMatrix = source
    if not sparse.issparse(source):
        try:
            matrix = np.asarray(source)
            if matrix.dtype.kind == "O":  # pandas.NA cannot be cast to float.
                matrix = np.where(np.vectorize(is_missing, [bool])(matrix), np.nan, matrix)
            if matrix.dtype.kind not in "biuc" and matrix.dtype != np.float32:
                matrix = matrix.astype(np.float64, copy=False)
        except ValueError as error:
            raise InputError("Counts must be numbers, in rows of one length. Pass texts as a flat list.") from error
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported: counts must be real numbers.")
    if matrix.ndim != 2:
        raise InputError(
            f"Counts must be a matrix of documents by words, but their shape is {matrix.shape}. "
            "Reshape your data: one document is counts.reshape(1, -1)."
        )
    if matrix.shape[1] == 0:
        raise InputError(
            f"The count matrix has no words: 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    return matrix


def _validate_csr_indices(counts: sparse.csr_array) -> None:
    """Check the index bounds, which neither SciPy nor the kernels do."""
    is_in_bounds = counts.nnz == 0 or 0 <= counts.indices.min() <= counts.indices.max() < counts.shape[1]
    if not is_in_bounds or (counts.indptr[1:] < counts.indptr[:-1]).any():
        raise InputError(f"The sparse count matrix has indices that are out of bounds for its shape {counts.shape}.")


def _validate_count_values(counts: sparse.csr_array) -> float:
    """Raise ``InputError`` for the first entry outside ``[0, MAX_COUNT]``, and return the minimum entry."""
    if counts.nnz == 0:
        return 1.0
    min_count = float(counts.data.min())
    if min_count >= 0 and counts.data.max() <= MAX_COUNT:
        return min_count
    entry = np.argmin((counts.data >= 0) & (counts.data <= MAX_COUNT))
    value = float(counts.data[entry])
    row = np.searchsorted(counts.indptr, entry, side="right") - 1
    prefix = "Negative values in data" if value < 0 else "Invalid count"
    value_text = "NaN or missing" if np.isnan(value) else f"{value:g}"
    raise InputError(
        f"{prefix}: row {row}, column {counts.indices[entry]} is {value_text}. "
        f"Counts must be numbers from 0 to {MAX_COUNT:,.0f}."
    )
