"""Cell and column conversions that give the same values for every table format."""

import datetime
import json
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from topicweave.utils.messages import InputError

_MAX_EXACT_FLOAT_INTEGER = 2**53
_FORMULA_PREFIX_PATTERN = r"[=+\-@\t\r]"


def format_cell(value: object) -> str | None:
    """Format ``value`` as a spreadsheet shows it: 7.0 is ``7``, midnight is omitted, and None and NaN give None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        if value != value:
            return None
        if value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT_INTEGER:
            return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def build_column(name: str, values: Sequence[object]) -> pl.Series:
    """Build a column from Python values. Integers and mixed types become text, so that no value is altered."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types in ({str}, {bool}, {float}):
        return pl.Series(name, values)
    if list_types := tuple(filter(_is_list_type, value_types)):
        # A scalar in a list column becomes a list of one item.
        rows = (value if type(value) in list_types and isinstance(value, Iterable) else [value] for value in values)
        lists = [[text for text in map(format_cell, row) if text is not None] for row in rows]
        return pl.Series(name, lists, dtype=pl.List(pl.String))
    return pl.Series(name, [format_cell(value) for value in values], dtype=pl.String)


def cast_to_text(column: pl.Series) -> pl.Series:
    """Cast ``column`` to stripped strings, with null for an empty cell. List items are joined by semicolons."""
    column = _cast_integral_floats(column)
    if is_list_column(column):
        column = cast_to_text_lists(column).list.join("; ")
    elif not (column.dtype == pl.String or column.dtype.is_integer()):
        column = pl.Series(column.name, list(map(format_cell, _to_python_list(column))), dtype=pl.String)
    trimmed = column.cast(pl.String).str.strip_chars()
    return trimmed.set(trimmed == "", None)


def is_list_column(column: pl.Series) -> bool:
    return column.dtype in (pl.List, pl.Array)


def cast_to_text_lists(column: pl.Series) -> pl.Series:
    """Cast a list column to lists of strings, with the items formatted by :func:`format_cell`."""
    inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else pl.Null()
    if inner == pl.String or inner.is_integer():
        return column.cast(pl.List(pl.String))
    lists = [None if items is None else list(map(format_cell, items)) for items in _to_python_list(column)]
    return pl.Series(column.name, lists, dtype=pl.List(pl.String))


def infer_column_dtype(column: pl.Series) -> pl.Series:
    """Cast a text column to numbers or booleans if that is lossless, which it is not for ``007`` or ``1.10``."""
    if column.dtype != pl.String:
        return _cast_integral_floats(column)
    column = cast_to_text(column)
    non_null = column.drop_nulls()
    if non_null.is_empty():
        return column
    if non_null.str.contains("^(?i:true|false)$").all():
        return column.str.to_lowercase() == "true"
    # An integer column with missing values is often saved as 7.0.
    stripped = column.str.strip_suffix(".0")
    integers = stripped.cast(pl.Int64, strict=False)
    if integers.cast(pl.String).equals(stripped):
        return integers
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count() or not numbers.is_finite().all():
        return column
    # Python and Polars format small numbers differently.
    round_trips = (cast_to_text(numbers) == stripped) | (numbers.cast(pl.String) == column)
    return numbers if round_trips.all() else column


def escape_formulas(column: pl.Series) -> pl.Series:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula, except negative numbers."""
    if not column.str.contains(f"^'*{_FORMULA_PREFIX_PATTERN}").any():
        return column
    escaped = column.str.replace(f"^('*{_FORMULA_PREFIX_PATTERN})", "'$1")
    return column.zip_with(column.str.contains(r"^-[0-9]+(\.[0-9]+)?$").fill_null(True), escaped)


def unescape_formulas(column: pl.Series) -> pl.Series:
    """Invert :func:`escape_formulas`."""
    if not column.str.starts_with("'").any():
        return column
    return column.str.replace(f"^'('*{_FORMULA_PREFIX_PATTERN})", "$1")


def _to_python_list(column: pl.Series) -> list[Any]:
    try:
        return column.to_list()
    except (ValueError, OverflowError, pl.exceptions.PanicException) as error:
        raise InputError(f"The column {column.name!r} has a date out of range. Correct or drop it.") from error


def _cast_integral_floats(column: pl.Series) -> pl.Series:
    """Cast a float column that holds only integers to Int64. pandas stores integers with missing values as floats."""
    if not column.dtype.is_float():
        return column
    column = column.fill_nan(None)
    is_integral = (column == column.floor()) & (column.abs() <= _MAX_EXACT_FLOAT_INTEGER)
    return column.cast(pl.Int64) if is_integral.all() else column


def _is_list_type(value_type: type) -> bool:
    return value_type in (list, tuple, set, frozenset) or value_type.__name__ == "ndarray"
