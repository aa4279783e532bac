"""Array type aliases for kernel arguments. Callers pass C-contiguous arrays, so that each kernel compiles once."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
FixedPointArray = NDArray[np.uint16]
UInt16Array = NDArray[np.uint16]
Int32Array = NDArray[np.int32]


def get_csr_arrays(matrix: sparse.csr_array) -> tuple[Int32Array, Int32Array, Float32Array]:
    """Return ``indptr``, ``indices`` and ``data`` as writable arrays: Numba would recompile for read-only ones."""
    indptr, indices = (np.require(array, np.int32, ["C", "W"]) for array in (matrix.indptr, matrix.indices))
    return indptr, indices, np.require(matrix.data, np.float32, ["C", "W"])
