"""Header detection: the conversion of a grid of text cells, from a delimited file or a sheet, to a Table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from topicweave.io.tables.cells import cast_to_text
from topicweave.io.tables.table import BYTES_PER_CELL, CellRow, Table, build_frame, count_matching_names
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, WarningMessage, format_count, log_warning

HEADER_SEARCH_ROWS = 30
MAX_COLUMNS = 16_384  # the limit of an xlsx sheet


@dataclass(frozen=True)
class GridHeader:
    """The column names and the cell count of a table's first row. ``names`` is empty if that row is data."""

    names: CellRow
    width: int


@dataclass(frozen=True)
class CellGrid:
    """The text cells of the file ``name``, including any title rows and the header.

    ``line_numbers`` and ``row_widths`` have shape (n_rows,): the line on which each row starts, and its cell count
    before padding. ``row_widths`` is None if no row was padded. ``row_unit`` is "line" or "row", for messages.
    """

    cells: pl.DataFrame
    name: str
    line_numbers: NDArray[np.int64]
    row_widths: NDArray[np.int64] | None = None
    row_unit: str = "line"

    @staticmethod
    def from_cells(cells: CellRow | pl.Series, widths: ArrayLike, line_numbers: ArrayLike, name: str) -> CellGrid:
        """Split flat ``cells`` into rows of ``widths``. Polars converts a flat list far faster than a nested one."""
        flat_cells, widths = pl.Series(cells, dtype=pl.String), np.asarray(widths, np.int64)
        starts = np.cumsum(widths) - widths
        # A spreadsheet may save thousands of empty trailing columns.
        nonempty = (flat_cells.str.len_bytes() > 0).arg_true().to_numpy()
        n_columns = int((nonempty - starts.repeat(widths)[nonempty]).max(initial=0)) + 1
        check_table_size(len(widths), n_columns, name)
        indices = (pl.Series(starts + column).set(pl.Series(widths <= column), None) for column in range(n_columns))
        columns = {str(column): flat_cells.gather(cell_indices) for column, cell_indices in enumerate(indices)}
        return CellGrid(pl.DataFrame(columns), name, np.asarray(line_numbers, np.int64), widths)

    def format_row_number(self, row: int) -> str:
        return f"{self.row_unit} {self.line_numbers[row]}"


def check_table_size(n_rows: int, n_columns: int, name: str) -> None:
    """Raise InputError if the padded table is too large. One wide row adds cells to every other row."""
    remedy = "Put double quotes around long texts, and remove the columns that are not needed."
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. {remedy}")
    task = f"Reading {format_count(n_rows, 'row')} of {format_count(n_columns, 'column')} from {name}"
    require_memory(2 * BYTES_PER_CELL * n_rows * n_columns, task, remedy)


def find_header(rows: Sequence[CellRow], options: TableReadOptions) -> tuple[int, bool]:
    """Return the index of the first row below any title rows, and whether that row is a header.

    A title row has few non-empty cells, and fewer of ``options.expected_columns`` than the header has.
    """
    # Count an empty top-left cell too: the column of row names often has no name.
    left = min(column for row in rows for column, cell in enumerate(row) if cell)
    widths = [sum(map(bool, row)) + (any(row) and not any(row[left : left + 1])) for row in rows]
    median_width = sorted(widths)[len(widths) // 2]
    first_wide_row = next(index for index, width in enumerate(widths) if width > median_width / 2)
    match_counts = [count_matching_names(row, options.expected_columns) for row in rows]
    # Later rows need two matches, since one may be a value, such as "abstract" in a column of document types.
    candidates = [index for index, count in enumerate(match_counts) if count > (index > first_wide_row)]
    start = max(candidates, key=match_counts.__getitem__, default=first_wide_row)
    for index in range(start + 1):
        if options.is_data_row and options.is_data_row(rows[index]):
            return index, False
    return start, True


def parse_grid(grid: CellGrid, options: TableReadOptions, header: GridHeader | None = None) -> tuple[Table, GridHeader]:
    """Convert ``grid`` to a Table, without title rows and empty rows.

    For a later chunk of a file, pass the ``header`` that the first chunk returned.
    """
    grid = replace(grid, cells=pl.DataFrame([cast_to_text(column) for column in grid.cells]))
    rows = np.flatnonzero(grid.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy())
    first_data_row, warnings = 0, []
    if header is None:
        if not len(rows):
            raise InputError(f"{grid.name} is empty.")
        n_titles, has_header = find_header(grid.cells[rows[:HEADER_SEARCH_ROWS]].rows(), options)
        start = rows[n_titles]
        width = grid.cells.width if grid.row_widths is None else int(grid.row_widths[start])
        header, first_data_row = GridHeader(grid.cells.row(start) if has_header else (), width), start + has_header
        if n_titles:
            message = f"The table in {grid.name} starts on {grid.format_row_number(start)}: skipped"
            warnings.append(log_warning(f"{message} {format_count(n_titles, 'title row')}.", "title_rows_skipped"))
    if header.width == 1 and grid.row_widths is not None:
        rows = np.arange(grid.cells.height)  # In a single column, "" is an empty cell and not an empty line.
    return _build_table(grid, rows[rows >= first_data_row], header).prepend_warnings(warnings), header


def _build_table(grid: CellGrid, rows: NDArray[np.intp], header: GridHeader) -> Table:
    """Build the table of ``rows``, without the columns that have neither a name nor a value."""
    rows, warnings = _drop_repeated_headers(grid, rows, header.names)
    table = Table(grid.cells[rows], grid.name, grid.line_numbers[rows], grid.row_unit, has_header=bool(header.names))
    widths = np.full(len(rows), grid.cells.width) if grid.row_widths is None else grid.row_widths[rows]
    warnings += _check_row_widths(table, widths, header.width)
    nulls = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    columns = [
        (name, (nulls if cells is None else cells).alias(name or f"column_{number}"))
        for number, (name, cells) in enumerate(zip_longest(header.names, table.frame), 1)
        if name or (cells is not None and cells.null_count() < len(cells))
    ]
    frame = build_frame(cells for _, cells in columns)
    index_column = frame.columns[0] if header.names and columns and not columns[0][0] else None
    return replace(table, frame=frame, index_column=index_column, warnings=tuple(warnings))


def _drop_repeated_headers(
    grid: CellGrid, rows: NDArray[np.intp], names: CellRow
) -> tuple[NDArray[np.intp], list[WarningMessage]]:
    """Drop the copies of the header that concatenated files contain, with or without a byte order mark."""
    named_columns = [(index, name) for index, name in enumerate(names) if name]
    if len(named_columns) < 2 or named_columns[-1][0] >= grid.cells.width:
        return rows, []
    repeats = rows
    for index, name in reversed(named_columns):
        cells = grid.cells.to_series(index).gather(repeats)
        if not len(repeats := repeats[cells.is_in([name, f"\ufeff{name}"]).arg_true().to_numpy()]):
            return rows, []
    count, position = format_count(len(repeats), "repeat"), grid.format_row_number(repeats[0])
    message = f"Skipped {count} of the header in {grid.name}, first on {position}."
    return np.setdiff1d(rows, repeats), [log_warning(message, "repeated_header")]


def _check_row_widths(table: Table, widths: NDArray[np.int64], expected_width: int) -> list[WarningMessage]:
    """Raise InputError for a value beyond ``expected_width``, and warn about rows with fewer cells."""
    if table.frame.width > expected_width:
        has_extra_cells = pl.any_horizontal(pl.nth(range(expected_width, table.frame.width)).is_not_null())
        if len(long_rows := table.frame.select(has_extra_cells).to_series().arg_true()):
            raise InputError(
                f"{table.format_location(long_rows[0])}: this row has {widths[long_rows[0]]} cells, and the first has "
                f"{expected_width}. Put double quotes around a cell that contains the separator."
            )
    if not len(short_rows := np.flatnonzero(widths < expected_width)):
        return []
    message = (
        f"{table.name} has {format_count(len(short_rows), 'row')} with fewer than {expected_width} cells, first on "
        f"{table.format_row_number(int(short_rows[0]))}. The missing cells are read as empty; a text that spans "
        "several lines needs double quotes."
    )
    return [log_warning(message, "short_rows")]
