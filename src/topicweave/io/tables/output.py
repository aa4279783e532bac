"""Writing tables as CSV, TSV, JSON Lines, Parquet or xlsx, so that spreadsheets and the readers get the same values."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl
lazy from polars.io.plugins import register_io_source

from topicweave.io.atomic import open_atomic
from topicweave.io.files import PathLike
from topicweave.io.tables.cells import cast_to_text, escape_formulas
from topicweave.io.tables.mapped_columns import release_mapped_pages
from topicweave.io.tables.xlsx import validate_sheet_shape, write_workbook
from topicweave.utils.messages import InputError

_CELLS_PER_SLICE = 1_000_000


@dataclass(frozen=True)
class StreamedTable:
    """A table that may not fit in memory. ``empty_frame`` has its schema, and ``frames`` can be iterated once."""

    empty_frame: pl.DataFrame
    height: int
    frames: Iterable[pl.DataFrame]

    @staticmethod
    def from_table(table: pl.DataFrame | StreamedTable) -> StreamedTable:
        return table if isinstance(table, StreamedTable) else StreamedTable(table.clear(), table.height, [table])

    def read_head(self, n_rows: int) -> pl.DataFrame:
        """Consume ``frames`` until ``n_rows`` rows are collected, and return those rows."""
        head = self.empty_frame
        for frame in self.frames:
            head = pl.concat([head, frame.head(n_rows - head.height)])
            if head.height == n_rows:
                break
        return head

    def iter_slices(self) -> Iterator[pl.DataFrame]:
        """Yield the rows in slices of about ``_CELLS_PER_SLICE`` cells, which bounds the memory for serialization."""
        for frame in self.frames:
            yield from frame.iter_slices(1 + _CELLS_PER_SLICE // max(frame.width, 1))
            release_mapped_pages()


def write_table(table: pl.DataFrame | StreamedTable, path: PathLike) -> None:
    """Write a table atomically, in the format that the suffix of ``path`` selects.

    Parameters
    ----------
    table : polars.DataFrame
    path : str or path-like
        Ends in ``.csv``, ``.tsv``, ``.jsonl``, ``.parquet`` or ``.xlsx``. An existing file is unchanged until the
        new one is complete.

    Raises
    ------
    InputError
        If the suffix is unknown, the format cannot hold the table, or ``path`` is not writable or holds a file of
        another type.
    """
    write, streamed = get_table_writer(path), StreamedTable.from_table(table)
    with open_atomic(Path(path), streamed.empty_frame.columns) as stream:
        write(streamed, stream)


def get_table_writer(path: PathLike) -> Callable[[StreamedTable, IO[bytes]], None]:
    """Return the writer for the suffix of ``path``. Call this before a long computation, to reject a suffix early."""
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f"Unknown output format for {path}: expected one of the suffixes {', '.join(_WRITERS)}.")
    return _WRITERS[suffix]


def write_csv(table: pl.DataFrame | StreamedTable, stream: IO[bytes], *, separator: str = ",") -> None:
    """Write UTF-8 CSV, with an apostrophe before text that a spreadsheet would run as a formula."""
    table = StreamedTable.from_table(table)
    names = escape_formulas(pl.Series(table.empty_frame.columns, dtype=pl.String))
    # Python does the writing, so that a closed pipe raises BrokenPipeError and a full disk OSError.
    stream.write(pl.DataFrame(schema=names.to_list()).write_csv(separator=separator).encode())
    for frame in table.iter_slices():
        columns = flatten_columns(frame)
        escaped = [escape_formulas(column) if column.dtype == pl.String else column for column in columns]
        stream.write(pl.DataFrame(escaped).write_csv(separator=separator, include_header=False).encode())


def flatten_columns(frame: pl.DataFrame) -> list[pl.Series]:
    """Return the columns of ``frame``, with every dtype other than numeric and boolean cast to text."""
    return [
        column if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean) else cast_to_text(column)
        for column in frame
    ]


def _write_parquet(table: StreamedTable, stream: IO[bytes]) -> None:
    try:
        register_io_source(lambda *_: table.iter_slices(), schema=table.empty_frame.schema).sink_parquet(stream)
    except pl.exceptions.ComputeError as error:
        if os_error := re.search(r"IO error: .*\(os error (\d+)\)", str(error)):  # as when the disk is full
            raise OSError(int(os_error[1]), os.strerror(int(os_error[1]))) from error
        raise


def _write_xlsx(table: StreamedTable, stream: IO[bytes]) -> None:
    validate_sheet_shape(table.height, table.empty_frame.width)
    write_workbook(flatten_columns(table.read_head(table.height)), stream)


_WRITERS: dict[str, Callable[[StreamedTable, IO[bytes]], None]] = {
    ".csv": write_csv,
    ".tsv": lambda table, stream: write_csv(table, stream, separator="\t"),
    ".jsonl": lambda table, stream: stream.writelines(frame.write_ndjson().encode() for frame in table.iter_slices()),
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
