"""The Gram matrix product that the Lanczos iterations of a truncated SVD repeat."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.utils.array_types import Float32Array, Int32Array


@compile_kernel
def add_gram_product(
    indptr: Int32Array, columns: Int32Array, values: Float32Array, vector: Float32Array, result: Float32Array
) -> None:
    """Add ``A.T @ (A @ vector)`` to ``result``, reading each row of A from memory once.

    A is the CSR matrix (``indptr``, ``columns``, ``values``), where ``indptr`` may be a slice that selects a range of
    rows. ``vector`` and ``result`` have shape (n_columns,).
    """
    for row in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        projection = np.float32(0)
        for entry in range(start, stop):
            projection += values[entry] * vector[np.uint32(columns[entry])]
        for entry in range(start, stop):
            result[np.uint32(columns[entry])] += values[entry] * projection
