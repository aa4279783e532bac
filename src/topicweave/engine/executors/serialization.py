"""Pickling with out-of-band buffers, for the mutually trusted processes of one cluster."""

import os
import pickle
from io import BufferedRandom
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicweave.kernels.simd import allocate_aligned, copy_aligned


class SerializedObject[Content]:
    """A pickled object whose arrays are referenced, and not copied into the pickle."""

    def __init__(self, content: Content) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._pickle_bytes = pickle.dumps(content, 5, buffer_callback=buffers.append)
        self._buffers: list[NDArray[np.uint8]] = [np.asarray(buffer.raw()) for buffer in buffers]

    def deserialize(self) -> Content:
        buffers = [buffer if _is_kernel_compatible(buffer) else copy_aligned(buffer) for buffer in self._buffers]
        return pickle.loads(self._pickle_bytes, buffers=buffers)

    def spill_to_file(self, file: BufferedRandom) -> SpilledObject:
        """Append the buffers to ``file``."""
        offset = file.seek(0, os.SEEK_END)
        file.writelines(buffer.data for buffer in self._buffers)
        return SpilledObject(self._pickle_bytes, file, offset, list(map(len, self._buffers)))

    def __sizeof__(self) -> int:
        return len(self._pickle_bytes) + sum(map(len, self._buffers))


class SpilledObject(NamedTuple):
    """A pickled object whose buffers are stored consecutively in ``file``, from byte ``offset``."""

    pickle_bytes: bytes
    file: BufferedRandom
    offset: int
    buffer_sizes: list[int]

    def load_from_file(self) -> object:
        """Read the object. This moves the file position, so the caller must exclude other threads."""
        self.file.seek(self.offset)
        buffers = [allocate_aligned(1, size, np.uint8, zero_fill=False)[0] for size in self.buffer_sizes]
        for buffer in buffers:
            self.file.readinto(buffer)
        return pickle.loads(self.pickle_bytes, buffers=buffers)


def _is_kernel_compatible(buffer: NDArray[np.uint8]) -> bool:
    """Test for a writable, aligned buffer. Numba would compile another specialization for any other."""
    return buffer.flags.writeable and buffer.ctypes.data % np.dtype(np.float64).itemsize == 0
