"""Conversion of pandas frames to Polars, through Python values so that pyarrow is not required."""

import polars as pl
lazy import pandas as pd

from topicweave.io.tables.cells import build_column
from topicweave.io.tables.table import Table, build_frame


def convert_pandas_frame(frame: pd.DataFrame) -> Table:
    """Convert ``frame`` to a Table. An index other than the default row numbers becomes one column per level."""
    columns, index = convert_pandas_columns(frame), frame.index
    if index.nlevels == 1 and index.name is None and index.tolist() == list(range(len(index))):
        return Table(build_frame(columns))
    columns += [
        _convert_column(str(name or "index"), index.get_level_values(level))
        for level, name in enumerate(index.names)
        if name is None or name not in frame.columns
    ]
    converted = build_frame(columns)
    index_column = converted.columns[-1] if len(columns) > frame.shape[1] else str(index.name)
    return Table(converted, index_column=index_column if index.nlevels == 1 else None)


def convert_pandas_columns(frame: pd.DataFrame) -> list[pl.Series]:
    return [_convert_column(str(name), column) for name, column in frame.items()]


def _convert_column(name: str, column: pd.Series | pd.Index) -> pl.Series:
    if column.dtype.kind in "iufb" and not column.hasnans:
        return pl.Series(name, column.to_numpy())
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return build_column(name, [None if is_missing else value for value, is_missing in cells])
