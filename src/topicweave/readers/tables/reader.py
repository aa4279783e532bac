"""Reading a whole table from a file, a data frame or a list of records."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence

import polars as pl

from topicweave.io.files import InputFile, read_file
from topicweave.io.tables.pandas_conversion import convert_pandas_frame
from topicweave.io.tables.table import CellRow, Table, is_pandas
from topicweave.readers.formats.json_records import build_frame_from_records
from topicweave.readers.formats.registry import read_table_file
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.messages import InputError


def read_table(
    source: object,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    expected: Collection[str] = (),
    is_data_row: Callable[[CellRow], bool] | None = None,
) -> Table:
    """Read a table from a path, an InputFile, a Polars or pandas frame, or a list of mappings.

    The keyword arguments apply to files, and are described in :class:`TableReadOptions`.
    """
    if isinstance(source, str | os.PathLike):
        source = read_file(source, encoding)
    if isinstance(source, InputFile):
        return read_table_file(source, TableReadOptions(encoding, sheet, expected, is_data_row))
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table(source.lazy().collect())
    if is_pandas(source):
        return convert_pandas_frame(source)
    if isinstance(source, Sequence) and all(isinstance(record, Mapping) for record in source):
        return Table(build_frame_from_records(source, "the table"))
    raise InputError(f"A table must be a path or a data frame, not a {type(source).__name__}.")
