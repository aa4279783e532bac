"""Writing an xlsx workbook in which every cell keeps its value. XlsxWriter alone truncates and rounds."""

import io
import math
from decimal import Decimal
from typing import IO

import polars as pl
lazy import xlsxwriter
lazy from xlsxwriter.utility import xl_rowcol_to_cell

from topicweave.utils.messages import InputError

_MAX_ROWS, _MAX_COLUMNS, _MAX_UTF16_UNITS = 1_048_576, 16_384, 32_767
_MAX_DIGITS = 15
_SURROGATE_PAIR = r"[\x{10000}-\x{10FFFF}]"
# xlsx escapes a character as _xHHHH_. XlsxWriter misses a literal one that overlaps the next escape.
_AMBIGUOUS_ESCAPE = r"_x[0-9A-Fa-f]{4}(?:_x[0-9A-Fa-f]{4}_|[\x00-\x08\x0b-\x1f\uFFFE\uFFFF])"
_REMEDY = "Write .csv or .parquet instead."


class _RoundTripFloat(float):
    """XlsxWriter formats numbers with 16 significant digits, and a float64 needs up to 17."""

    def __format__(self, format_spec: str) -> str:
        return repr(float(self)).upper()


def validate_sheet_shape(row_count: int, column_count: int) -> None:
    if row_count >= _MAX_ROWS or column_count > _MAX_COLUMNS:
        raise InputError(
            f"A sheet holds {_MAX_ROWS - 1:,} rows and {_MAX_COLUMNS:,} columns, and this table has "
            f"{row_count:,} and {column_count:,}. {_REMEDY}"
        )


def write_workbook(columns: list[pl.Series], stream: IO[bytes]) -> None:
    """Write ``columns`` of numbers, booleans or strings as one sheet with a header row."""
    for column_index, column in enumerate(columns):
        _validate_strings(column, column_index)
    content = io.BytesIO()  # A zip that fails on a full disk prints a traceback when it is dropped.
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet, header_format = workbook.add_worksheet(), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for column_index, column in enumerate(columns):
            sheet.write_string(0, column_index, column.name, header_format)
            for row_index, value in enumerate(column, 1):
                # The general write() converts strings to formulas and hyperlinks.
                if _is_string_cell(value):
                    sheet.write_string(row_index, column_index, str(value))
                elif isinstance(value, float):
                    sheet.write_number(row_index, column_index, _RoundTripFloat(value))
                else:
                    sheet.write(row_index, column_index, value)
    stream.write(content.getbuffer())


def _is_string_cell(value: object) -> bool:
    """Return whether ``value`` is a string, or a number that a numeric cell cannot represent."""
    if isinstance(value, float):
        return not math.isfinite(value)
    if isinstance(value, int):
        return abs(value) >= 10**_MAX_DIGITS
    if isinstance(value, Decimal):
        return len("".join(map(str, value.as_tuple().digits)).rstrip("0")) > _MAX_DIGITS
    return isinstance(value, str)


def _validate_strings(column: pl.Series, column_index: int) -> None:
    """Raise ``InputError`` for the first cell of ``column``, header included, that would be altered."""
    cells = pl.Series([column.name])
    if column.dtype == pl.String:
        cells.append(column)
    lengths = cells.str.len_chars() + cells.str.count_matches(_SURROGATE_PAIR)
    invalid_rows = ((lengths > _MAX_UTF16_UNITS) | cells.str.contains(_AMBIGUOUS_ESCAPE)).arg_true()
    if invalid_rows.is_empty():
        return
    row_index = invalid_rows[0]
    cause = (
        f"has {lengths[row_index]:,} UTF-16 code units, and an xlsx cell holds {_MAX_UTF16_UNITS:,}"
        if lengths[row_index] > _MAX_UTF16_UNITS
        else "has text of the form _xHHHH that xlsx would decode as another character"
    )
    location = f"column {column.name!r}" if row_index else "the header"
    raise InputError(f"Cell {xl_rowcol_to_cell(row_index, column_index)} ({location}) {cause}. {_REMEDY}")
