"""Parquet files, read whole or in chunks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from topicweave.io.file_access import record_input
from topicweave.io.files import InputFile
from topicweave.io.tables.parquet import PARQUET_ERRORS, decode_parquet
from topicweave.io.tables.table import BYTES_PER_CELL, Table
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.messages import InputError

_MAGIC = b"PAR1\x15"
_UNNAMED_PANDAS_INDEX = "__index_level_0__"
_SAMPLE_ROWS = 1000


def is_parquet(file: InputFile) -> bool:
    return file.suffix == ".parquet" or file.content.startswith(_MAGIC)


def read_parquet(file: InputFile, options: TableReadOptions) -> Table:
    with _translate_parquet_errors(file.path):
        return _build_table(decode_parquet(file.content, file.name), file.path)


def is_scannable_parquet(path: Path) -> bool:
    """Return whether ``path`` is a regular, uncompressed Parquet file, of which Polars can read a range of rows."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def estimate_parquet_size(path: Path) -> tuple[int, float]:
    """Return the row count, and the in-memory bytes per row as estimated from the first rows."""
    with _translate_parquet_errors(path):
        sample = _scan_parquet(path).head(_SAMPLE_ROWS).collect()
        return _scan_parquet(path).select(pl.len()).collect().item(), _estimate_row_bytes(sample)


def iter_parquet_chunks(path: Path, chunk_bytes: int) -> Iterator[Table]:
    """Yield the rows in order, in at least one chunk of about ``chunk_bytes`` in memory."""
    (n_rows, row_bytes), start = estimate_parquet_size(path), 0
    while True:
        with _translate_parquet_errors(path):
            frame = _scan_parquet(path).slice(start, int(chunk_bytes / row_bytes) + 1).collect()
        yield _build_table(frame, path, start)
        start, row_bytes = start + frame.height, _estimate_row_bytes(frame)
        if start >= n_rows or not frame.height:
            return


def _build_table(frame: pl.DataFrame, path: Path, row_offset: int = 0) -> Table:
    index_column = _UNNAMED_PANDAS_INDEX if _UNNAMED_PANDAS_INDEX in frame.columns else None
    return Table(frame, str(path), index_column=index_column, row_offset=row_offset)


@contextmanager
def _translate_parquet_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except PARQUET_ERRORS as error:
        cause = "".join(str(error).splitlines()[:1])
        raise InputError(f"Cannot read {path} as Parquet. It may be truncated: {cause}.") from None


def _scan_parquet(path: Path) -> pl.LazyFrame:
    record_input(path)
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False, low_memory=True)


def _estimate_row_bytes(frame: pl.DataFrame) -> float:
    return frame.estimated_size() / max(frame.height, 1) + BYTES_PER_CELL * max(frame.width, 1)
