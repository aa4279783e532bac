"""Arrays and CSR matrices whose entries stay on disk.

Each access maps one range of the file, copies from it and unmaps it, which bounds the resident memory.
"""

import mmap
import weakref
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse

from topicweave.utils.batching import partition_by_offsets
from topicweave.utils.messages import InputError

ENTRIES_PER_BLOCK = 1 << 21
MIN_ROW_LENGTH_FOR_SLICING = 100  # From this mean row length, slicing is faster than fancy indexing.


class FileHandle:
    """An open file that stays readable while it is referenced, even if its path is deleted or replaced."""

    def __init__(self, path: Path, stream: IO[bytes] | None = None) -> None:
        self.path, self.stream = path, stream or path.open("rb")
        weakref.finalize(self, self.stream.close)

    def make_corruption_error(self) -> InputError:
        return InputError(f"{self.path} is damaged, or was modified while in use. Recreate it.")


class DiskArray:
    """A one-dimensional array that starts ``offset`` bytes into a file."""

    def __init__(self, file: FileHandle, dtype: DTypeLike, offset: int = 0) -> None:
        self.file, self.dtype, self.offset = file, np.dtype(dtype), offset

    def read_range(self, start: int, stop: int) -> np.ndarray:
        """Return a copy of the entries ``[start:stop]``."""
        return self.map_range(start, stop).copy()

    def map_range(self, start: int, stop: int) -> np.ndarray:
        """Return a read-only view of the entries ``[start:stop]``, which is unmapped when it is garbage-collected."""
        if stop <= start:
            return np.empty(0, self.dtype)
        byte_offset = self.offset + start * self.dtype.itemsize
        padding = byte_offset % mmap.ALLOCATIONGRANULARITY
        size = padding + (stop - start) * self.dtype.itemsize
        try:
            mapping = mmap.mmap(self.file.stream.fileno(), size, access=mmap.ACCESS_READ, offset=byte_offset - padding)
        except ValueError:
            raise self.file.make_corruption_error() from None
        return np.frombuffer(mapping, self.dtype, offset=padding)


class DiskMatrix:
    """A float32 CSR matrix whose ``data`` and ``indices`` are on disk. Only ``indptr`` is in memory.

    Attributes
    ----------
    shape : tuple of int
    nnz : int
        The number of stored entries.
    """

    def __init__(self, data: DiskArray, indices: DiskArray, indptr: NDArray[np.integer], n_columns: int) -> None:
        self.arrays = {"data": data, "indices": indices}
        self.indptr = np.asarray(indptr, np.int64)
        self.shape = (len(indptr) - 1, int(n_columns))
        self.nnz = int(indptr[-1])

    def rows(self, first: int, end: int) -> sparse.csr_array:
        """Read a range of rows into memory.

        Parameters
        ----------
        first, end : int
            The range of rows, with ``end`` excluded.

        Returns
        -------
        scipy.sparse.csr_array of shape (end - first, n_columns)
        """
        indptr = self.indptr[first : end + 1]
        data, indices = (array.read_range(int(indptr[0]), int(indptr[-1])) for array in self.arrays.values())
        return self._build_csr(data, indices, indptr - indptr[0])

    def __getitem__(self, key: slice | ArrayLike) -> sparse.csr_array:
        """Read the rows that a slice, a boolean mask or an array of indices selects into memory."""
        if isinstance(key, slice) and len(span := range(self.shape[0])[key]) and span.step == 1:
            return self.rows(span.start, span.stop)
        requested = np.arange(self.shape[0])[key] if isinstance(key, slice) else np.atleast_1d(key)
        requested = np.flatnonzero(requested) if requested.dtype == bool else requested.astype(np.intp)
        rows, inverse = np.unique(np.where(requested < 0, requested + self.shape[0], requested), return_inverse=True)
        starts, stops = self.indptr[:-1][rows], self.indptr[1:][rows]
        indptr = np.concatenate([[0], np.cumsum(stops - starts)])
        data, indices = np.empty(indptr[-1], np.float32), np.empty(indptr[-1], np.int32)
        # Map the file once for each group of rows that start in the same block.
        boundaries = np.flatnonzero(np.diff(starts // ENTRIES_PER_BLOCK)) + 1
        for low, high in pairwise(sorted({0, *boundaries.tolist(), len(rows)})):
            indexers = _build_range_indexers(starts[low:high] - starts[low], stops[low:high] - starts[low])
            for output, array in zip((data, indices), self.arrays.values(), strict=True):
                mapped = array.map_range(int(starts[low]), int(stops[high - 1]))
                np.concatenate([mapped[indexer] for indexer in indexers], out=output[indptr[low] : indptr[high]])
        matrix = self._build_csr(data, indices, indptr)
        return matrix if np.array_equal(rows, requested) else matrix[inverse]

    def blocks(self) -> Iterator[sparse.csr_array]:
        """Iterate over all rows in order, in blocks with a bounded number of entries.

        Returns
        -------
        iterator of scipy.sparse.csr_array
        """
        return (self.rows(start, stop) for start, stop in partition_csr_rows(self.indptr))

    def _build_csr(self, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> sparse.csr_array:
        # Kernels do no bounds checks. The unsigned view makes negative indices fail the test too.
        if len(indices) and indices.view(np.uint32).max() >= self.shape[1]:
            raise self.arrays["indices"].file.make_corruption_error()
        index_dtype = sparse.get_index_dtype(maxval=len(indices))
        return sparse.csr_array((data, indices, indptr.astype(index_dtype)), (len(indptr) - 1, self.shape[1]))


def _build_range_indexers(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> list[slice] | list[NDArray[np.int64]]:
    """Return indexers whose results, concatenated, are the ranges ``[starts[i]:stops[i]]`` of an array."""
    sizes = stops - starts
    if sizes.mean() >= MIN_ROW_LENGTH_FOR_SLICING:
        return list(map(slice, starts.tolist(), stops.tolist(), strict=False))
    return [np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)]


def partition_csr_rows(indptr: NDArray[np.integer], n_entries: int | None = None) -> list[tuple[int, int]]:
    """Return ``(start, stop)`` row ranges with about ``n_entries`` entries each. There is at least one range."""
    return partition_by_offsets(indptr, n_entries or ENTRIES_PER_BLOCK) or [(0, 0)]
