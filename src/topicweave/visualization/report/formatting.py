"""Conversion of arrays and table cells to compact JSON values."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

type JsonObject = dict[str, object]


def round_for_json(values: ArrayLike, decimals: int = 3) -> list[Any]:
    """Round an array and return it as nested lists, with None in place of NaN and infinity."""
    numbers = np.round(np.asarray(values, np.float64), decimals)
    return np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()


def truncate_cells(cells: pl.Series, max_length: int) -> list[str]:
    """Format cells of any dtype as single lines of at most ``max_length`` characters. A null becomes ""."""
    if cells.dtype != pl.String:
        cells = pl.Series([_format_cell(cell) for cell in cells.to_list()], dtype=pl.String)
    lines = cells.fill_null("").str.head(4 * max_length).str.replace_all(r"\s+", " ").str.strip_chars()
    return [line if len(line) <= max_length else line[: max_length - 1].rstrip() + "…" for line in lines]


def _format_cell(cell: object) -> str:
    return "; ".join(map(_format_cell, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)
