"""Delimited text: CSV, TSV, other single-character separators, and whitespace-separated edge lists."""

import _csv
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
lazy import clevercsv

from topicweave.io.files import InputFile, warn_guessed_encodings
from topicweave.io.tables.cells import unescape_formulas
from topicweave.io.tables.table import Table
from topicweave.readers.grid import HEADER_SEARCH_ROWS, CellGrid, find_header, parse_grid
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.messages import InputError

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # the ASCII unit separator, with which a line of ordinary text is one cell

_QUOTED_CELL_PATTERN = r'"[^"]*(?:""[^"]*)*"'
_SAMPLE_CHARACTERS = 1 << 20
_MAX_CELL_LENGTH = 2**31 - 1
_MAX_FAST_PATH_COLUMNS = 300
_ZLIB_MAGIC_PREFIXES = "x^", "x\x01"  # Polars would try to decompress a text with this prefix.


def read_delimited(file: InputFile, options: TableReadOptions) -> Table:
    return next(read_delimited_chunks([file], options)).prepend_warnings(warn_guessed_encodings(file))


def read_delimited_chunks(chunks: Iterable[InputFile], options: TableReadOptions) -> Iterator[Table]:
    """Parse consecutive chunks of one file, with the separator and the header that are detected in the first."""
    separator, header = None, None
    for chunk in chunks:
        if header is None:
            separator = detect_separator(chunk)
            if not options.split_on_spaces and (separator is None or _has_one_column(chunk, separator, options)):
                separator = _NO_SEPARATOR
        grid = _read_grid(chunk, separator) if separator else _split_on_spaces(chunk)
        table, header = parse_grid(grid, options, header)
        yield table


def detect_separator(file: InputFile) -> str | None:
    """Return the character that separates the cells, or None if there is none."""
    # CleverCSV is slow on long texts and misled by their punctuation, so each cell is replaced by "x".
    sample = re.sub(r"\A(?:[#%] .*\n)+(?=.)", "", file.text[:_SAMPLE_CHARACTERS])  # leading comments
    sample = re.sub(rf'(?m)(?<![^{SEPARATORS}\n]) *"[^"]*(?:""[^"]*)*(?:"|\Z)', "x", sample)  # quoted cells
    sample = re.sub(r"(?m)^([^{\n]*) \{.*\}$", r"\1x", sample)  # NetworkX edge attributes
    lines = [line for line in sample.split("\n") if line.strip()][: 2 * HEADER_SEARCH_ROWS]
    layout = re.sub(f"[^{SEPARATORS}\n]+", "x", "\n".join(lines))
    if not (candidates := [separator for separator in SEPARATORS if separator in layout]):
        return None
    if (dialect := clevercsv.Detector().detect(layout, delimiters=candidates)) is None:
        raise InputError(
            f"Cannot tell whether {' or '.join(map(repr, candidates))} separates the cells of {file.name}. "
            "Start the file with a header row, or put the cells in double quotes."
        )
    return dialect.delimiter or None


def find_row_boundary(text: str, separator: str | None, max_rows: int | None = None) -> int:
    """Return the offset just after the last complete row, or after ``max_rows`` rows.

    ``text`` starts at a row boundary and may end inside a row.
    """
    if max_rows is None and '"' not in text:
        return text.rfind("\n") + 1
    escaped = re.escape(separator or _NO_SEPARATOR)
    # A quote opens a cell only at its start, and is a literal character elsewhere, as in 5".
    cell = rf'(?> *(?:"[^"]*+(?:""[^"]*+)*+"|(?![ "]))[^\n{escaped}]*)'
    match = re.match(rf"(?>{cell}(?:{escaped}{cell})*+\n){{0,{max_rows or ''}}}+", text)
    return match.end() if match else 0


def _has_one_column(file: InputFile, separator: str, options: TableReadOptions) -> bool:
    """Return whether the header is a single cell, in which case separators below it are punctuation."""
    text = file.text.lstrip("\n")
    reader = _make_csv_reader(io.StringIO(text[: find_row_boundary(text, separator, HEADER_SEARCH_ROWS)]), separator)
    rows = [row for row in reader if row[1:] or "".join(row).strip()]
    return any(map(any, rows)) and len(rows[find_header(rows, replace(options, is_data_row=None))[0]]) == 1


def _split_on_spaces(file: InputFile) -> CellGrid:
    """Split lines at whitespace, skipping comments. A quoted string or NetworkX's ``{'weight': 2}`` is one cell."""
    lines = pl.Series([file.text]).str.split("\n").explode().str.replace(r"^[#%](\s.*)?$", "")
    rows = lines.str.extract_all(r'"[^"]*"|\{.*\}|\S+')
    line_indices = (rows.list.len() > 0).arg_true()
    rows = rows.gather(line_indices)
    cells = rows.explode().str.strip_chars('"')
    return CellGrid.from_cells(cells, rows.list.len(), line_indices + 1 + file.line_offset, file.name)


def _read_grid(file: InputFile, separator: str) -> CellGrid:
    grid = _parse_with_polars(file, separator) or _parse_with_csv_module(file, separator)
    cells = pl.DataFrame([unescape_formulas(column) for column in grid.cells])
    return replace(grid, cells=cells, line_numbers=grid.line_numbers + file.line_offset)


def _parse_with_polars(file: InputFile, separator: str) -> CellGrid | None:
    """Parse ``file`` if all rows have the same cell count and valid quoting, and otherwise return None.

    Polars is several times as fast as the csv module, but silently pads short rows and joins the rows between
    unbalanced quotes.
    """
    first_row = re.match(rf'(?:{_QUOTED_CELL_PATTERN}|[^"\n]+)*', file.text)
    width = re.sub(_QUOTED_CELL_PATTERN, "", first_row[0] if first_row else "").count(separator) + 1
    if not 1 < width <= _MAX_FAST_PATH_COLUMNS or file.text.startswith(_ZLIB_MAGIC_PREFIXES):
        return None
    escaped = f"\\x{ord(separator):02x}"
    cell_pattern = f'(?:{_QUOTED_CELL_PATTERN}|[^"\\n{escaped}]*)'
    file_pattern = rf"\A(?:{cell_pattern}(?:{escaped}{cell_pattern}){{{width - 1}}}(?:\n+|\z))*\z"
    content = file.text.encode()
    if not pl.Series([content]).cast(pl.String).str.contains(file_pattern).item():
        return None
    cells = pl.read_csv(content, has_header=False, separator=separator, infer_schema=False)
    newline_counts = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)))
    line_counts = newline_counts.to_series().to_numpy().astype(np.int64) + 1
    return CellGrid(cells, file.name, np.cumsum(line_counts) - line_counts + 1)


def _parse_with_csv_module(file: InputFile, separator: str) -> CellGrid:
    """Parse ragged rows and irregular quoting. The reader restarts after each line with an unbalanced quote."""
    # The appended empty line makes an unclosed quote on the last line span lines too, so that it is detected.
    lines = [line + "\n" for line in (*file.text.split("\n"), "")]
    cells: list[str] = []
    widths, line_numbers, start = [], [], 0
    while start < len(lines):
        reader, reader_offset = _make_csv_reader(map(lines.__getitem__, range(start, len(lines))), separator), start
        for row in reader:
            stop = reader_offset + reader.line_num
            # An unbalanced quote is harmless within one line, but across lines it would merge rows.
            if has_unbalanced_quote := stop > start + 1 and not _is_well_quoted(lines[start:stop], separator):
                row, stop = _split_unquoted_row(file, lines, start, separator), start + 1
            if row and not lines[start].isspace():
                cells += row
                widths.append(len(row))
                line_numbers.append(start + 1)
            start = stop
            if has_unbalanced_quote:
                break
    return CellGrid.from_cells(cells, widths, line_numbers, file.name)


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    try:
        return bool(next(_make_csv_reader(lines, separator, strict=True)))
    except csv.Error:
        return False


def _split_unquoted_row(file: InputFile, lines: list[str], index: int, separator: str) -> list[str]:
    """Split a line of a TSV file that uses no quoting, in which adjacent lines have the same number of tabs."""
    tab_counts = {line.count("\t") for line in lines[max(index - 1, 0) : index + 2] if not line.isspace()}
    if separator != "\t" or len(tab_counts) > 1 or tab_counts == {0}:
        raise InputError(
            f"{file.name}, line {file.line_offset + index + 1}: a double quote opens a cell and does "
            'not close it. Close it, and write a quote inside a quoted cell as "".'
        )
    return lines[index].removesuffix("\n").split("\t")


def _make_csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> _csv.Reader:
    csv.field_size_limit(_MAX_CELL_LENGTH)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
