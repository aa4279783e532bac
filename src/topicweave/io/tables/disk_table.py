"""A table that is stored on disk as concatenated Parquet chunks."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.io.disk_arrays import DiskArray, FileHandle
from topicweave.io.scratch import translate_disk_errors
from topicweave.io.tables.parquet import PARQUET_ERRORS, decode_parquet

CHUNKS_PER_PASS = 4
ROWS_PER_GROUP = 8192


class DiskTable:
    """A table whose chunks are read on demand.

    ``chunk_sizes`` has ``(rows, bytes in the file, bytes in memory)`` for each chunk, and at least one chunk.
    """

    def __init__(self, content: DiskArray, chunk_sizes: Sequence[Sequence[int]]) -> None:
        self._content, self.chunk_sizes = content, [list(sizes) for sizes in chunk_sizes]
        self._row_offsets, self._byte_offsets, memory_offsets = np.cumsum([(0, 0, 0), *chunk_sizes], axis=0).T
        self.shape, self.n_bytes = (int(self._row_offsets[-1]),), int(memory_offsets[-1])

    @classmethod
    def from_frames(cls, frames: Iterable[pl.DataFrame], directory: Path | None = None) -> DiskTable:
        """Write ``frames`` to an unnamed temporary file, which the operating system removes when the process ends."""
        directory, chunk_sizes = directory or Path(tempfile.gettempdir()), []
        with translate_disk_errors(directory), ExitStack() as on_failure:
            directory.mkdir(parents=True, exist_ok=True)
            file = FileHandle(directory, tempfile.TemporaryFile(dir=directory))  # noqa: SIM115 - FileHandle closes it
            on_failure.callback(file.stream.close)  # Closing retries a failed write, and so can raise too.
            for frame in frames:
                content = encode_parquet(frame)
                chunk_sizes.append((frame.height, file.stream.write(content), int(frame.estimated_size())))
            file.stream.flush()
            on_failure.pop_all()
        return cls(DiskArray(file, np.uint8), chunk_sizes)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def schema(self) -> pl.Schema:
        return self._read_chunk(0).schema

    def iter_parquet_chunks(self) -> Iterator[bytes]:
        return map(self._read_chunk_bytes, range(len(self.chunk_sizes)))

    def iter_frames(self) -> Iterator[pl.DataFrame]:
        return map(self._read_chunk, range(len(self.chunk_sizes)))

    def gather_rows(self, rows: NDArray[np.integer]) -> pl.DataFrame:
        """Read ``rows`` into memory, in the given order."""
        unique_rows, inverse = np.unique(rows, return_inverse=True)
        rows_by_chunk = enumerate(np.split(unique_rows, np.searchsorted(unique_rows, self._row_offsets[1:-1])))
        # Copy through Parquet, because a gathered string would keep its whole chunk in memory.
        encoded = [
            encode_parquet(self._read_chunk(index)[chunk_rows - self._row_offsets[index]])
            for index, chunk_rows in rows_by_chunk
            if len(chunk_rows)
        ]
        return pl.concat(map(pl.read_parquet, encoded))[inverse] if encoded else self._read_chunk(0).clear()

    def select_rows(self, rows: NDArray[np.integer]) -> DiskTable:
        """Copy ``rows`` to a new DiskTable, holding about ``CHUNKS_PER_PASS`` chunks in memory at a time."""
        n_passes = len(rows) * len(self.chunk_sizes) // (CHUNKS_PER_PASS * max(len(self), 1)) + 1
        return DiskTable.from_frames(map(self.gather_rows, np.array_split(rows, n_passes)))

    def __reduce__(self) -> tuple[Callable[[list[bytes]], DiskTable], tuple[list[bytes]]]:
        return _restore_disk_table, (list(self.iter_parquet_chunks()),)

    def _read_chunk_bytes(self, chunk_index: int) -> bytes:
        return self._content.read_range(*self._byte_offsets[chunk_index : chunk_index + 2].tolist()).tobytes()

    def _read_chunk(self, chunk_index: int) -> pl.DataFrame:
        try:
            frame = decode_parquet(self._read_chunk_bytes(chunk_index), str(self._content.file.path))
        except PARQUET_ERRORS as error:
            raise self._content.file.make_corruption_error() from error
        if frame.height != self.chunk_sizes[chunk_index][0] or (chunk_index and frame.schema != self.schema):
            raise self._content.file.make_corruption_error()
        return frame


def encode_parquet(frame: pl.DataFrame) -> bytes:
    """Serialize ``frame`` in memory, so that a full disk later raises OSError and not a Polars error."""
    content = io.BytesIO()
    frame.rechunk().write_parquet(content, compression_level=1, statistics=False, row_group_size=ROWS_PER_GROUP)
    return content.getvalue()


def _restore_disk_table(chunks: list[bytes]) -> DiskTable:
    return DiskTable.from_frames(map(pl.read_parquet, chunks))
