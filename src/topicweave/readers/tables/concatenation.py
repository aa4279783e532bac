"""Concatenation of a table's chunks."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import polars as pl

from topicweave.io.tables.cells import cast_to_text
from topicweave.io.tables.table import Table


@dataclass(frozen=True)
class ConcatenatedTable(Table):
    """A table of several chunks, whose messages refer to the file and the line of the original chunk."""

    row_offsets: Sequence[int] = ()
    chunks: Sequence[Table] = ()  # with empty frames

    @classmethod
    def from_chunks(cls, chunks: Sequence[Table], name: str) -> ConcatenatedTable:
        """Concatenate ``chunks``. A column that is numeric in one chunk and text in another becomes text."""
        dtypes_by_name: dict[str, set[pl.DataType]] = {}
        for column in (column for chunk in chunks for column in chunk.frame):
            if column.null_count() < len(column):
                dtypes_by_name.setdefault(column.name, set()).add(column.dtype)

        def cast_to_common_dtype(column: pl.Series) -> pl.Series:
            dtypes = dtypes_by_name.get(column.name, set())
            if dtypes and column.null_count() == len(column):
                return pl.Series(column.name, [None] * len(column))
            is_mixed = len(dtypes) > 1 and not all(dtype.is_numeric() for dtype in dtypes)
            return cast_to_text(column) if is_mixed else column

        frames = [pl.DataFrame([cast_to_common_dtype(column) for column in chunk.frame]) for chunk in chunks]
        frame, row_offsets = pl.concat(frames, how="diagonal_relaxed"), [0, *accumulate(map(len, chunks))]
        empty_chunks = [replace(chunk, frame=pl.DataFrame()) for chunk in chunks]
        return cls(frame, name, index_column=chunks[0].index_column, row_offsets=row_offsets, chunks=empty_chunks)

    def format_row_number(self, row: int) -> str:
        chunk, chunk_row = self._locate_row(row)
        return chunk.format_row_number(chunk_row) + ("" if chunk.name == self.name else f" of {chunk.name}")

    def format_location(self, row: int) -> str:
        chunk, chunk_row = self._locate_row(row)
        return chunk.format_location(chunk_row)

    def _locate_row(self, row: int) -> tuple[Table, int]:
        index = bisect_right(self.row_offsets, row) - 1
        return self.chunks[index], row - self.row_offsets[index]
