"""Polars string columns whose bytes are memory-mapped from a temporary file.

Such a column behaves like any other, but takes 16 bytes of memory per row: the operating system reads its
pages on access and can evict them. Polars copies the files that it reads, so the columns are built as Arrow
arrays over the mapping.
"""

import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy import nanoarrow

from topicweave.io.disk_arrays import FileHandle
from topicweave.io.scratch import translate_disk_errors
from topicweave.io.tables.disk_table import DiskTable, encode_parquet

LONG_CELL_BYTES = 300  # on average; titles are shorter
CHUNK_BYTES = 1 << 24

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


class _SpooledColumn(NamedTuple):
    name: str
    file_offset: int
    cell_offsets: NDArray[np.int64]
    validity_bitmap: NDArray[np.uint8]


class ColumnSpool:
    """Writes the long string columns of a sequence of frames to a file, and then maps them back."""

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory or Path(tempfile.gettempdir())
        self._file: FileHandle | None = None
        self._columns_by_frame: list[list[_SpooledColumn]] = []

    def write(self, columns: Iterable[pl.Series]) -> list[str]:
        """Write those of one frame's ``columns`` that are long strings, and return their names."""
        with translate_disk_errors(self._directory):
            spooled = [self._write_column(column) for column in columns if is_long_string_column(column)]
        self._columns_by_frame.append(spooled)
        return [column.name for column in spooled]

    def restore(self, frames: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
        """Put the columns of each call of ``write`` into the corresponding frame, replacing placeholders."""
        if self._file is None:
            return list(frames)
        mapping = mmap.mmap(self._file.stream.fileno(), 0, access=mmap.ACCESS_READ)
        _mappings.add(mapping)
        return [
            frame.with_columns(_map_column(mapping, column) for column in columns)
            for frame, columns in zip(frames, self._columns_by_frame, strict=True)
        ]

    def _write_column(self, column: pl.Series) -> _SpooledColumn:
        if self._file is None:
            # Unbuffered, so that closing does not repeat a write that failed on a full disk.
            stream = tempfile.TemporaryFile(buffering=0, dir=self._directory)  # noqa: SIM115
            self._file = FileHandle(self._directory, stream)
        file_offset = self._file.stream.tell()
        content = memoryview(column.str.join("").cast(pl.Binary).item())
        while content:
            content = content[self._file.stream.write(content) :]
        lengths = column.str.len_bytes().fill_null(0).to_numpy()
        cell_offsets = np.insert(lengths.cumsum(dtype=np.int64), 0, 0)
        validity_bitmap = np.packbits(column.is_not_null().to_numpy(), bitorder="little")
        return _SpooledColumn(column.name, file_offset, cell_offsets, validity_bitmap)


def is_long_string_column(column: pl.Series) -> bool:
    return column.dtype == pl.String and _count_bytes(column) > LONG_CELL_BYTES * len(column)


def release_mapped_pages() -> None:
    """Drop the mapped pages that have been read from the resident set. They are read again on access."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)


def spill_large_table(frame: pl.DataFrame) -> pl.DataFrame | DiskTable:
    """Return ``frame`` as a ``DiskTable`` if its long columns exceed ``CHUNK_BYTES``, and otherwise as it is."""
    long_columns = list(filter(is_long_string_column, frame))
    chunk_count = sum(map(_count_bytes, long_columns)) // CHUNK_BYTES + 1
    if chunk_count == 1:
        return frame

    def iter_chunks() -> Iterator[pl.DataFrame]:
        for chunk in frame.iter_slices(frame.height // chunk_count + 1):
            yield chunk
            release_mapped_pages()

    return DiskTable.from_frames(iter_chunks())


def map_disk_table(table: DiskTable) -> pl.DataFrame:
    """Return ``table`` as one frame whose long columns are memory-mapped."""
    spool = ColumnSpool()
    frames = [copy_with_placeholders(frame, spool.write(frame)) for frame in table.iter_frames()]
    return pl.concat(spool.restore(frames))


def copy_with_placeholders(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Return a deep copy with the columns ``names`` set to null. A shallow one would retain shared buffers."""
    placeholders = [pl.lit(None, pl.String).alias(name) for name in names]
    return pl.read_parquet(encode_parquet(frame.with_columns(placeholders)))


def _count_bytes(column: pl.Series) -> int:
    return int(column.str.len_bytes().cast(pl.Int64).sum())


def _map_column(mapping: mmap.mmap, column: _SpooledColumn) -> pl.Series:
    content = memoryview(mapping)[column.file_offset : column.file_offset + column.cell_offsets[-1]]
    buffers = [column.validity_bitmap, column.cell_offsets, content]
    array = nanoarrow.c_array_from_buffers(nanoarrow.large_string(), len(column.cell_offsets) - 1, buffers)
    series = pl.Series(array).alias(column.name)
    release_mapped_pages()  # Polars has read the prefix of every cell.
    return series
