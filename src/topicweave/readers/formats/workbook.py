"""Spreadsheet workbooks: xlsx, xlsm, xls and ods."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from topicweave.io.files import FILE_TOO_LARGE_HINT, InputFile
from topicweave.io.tables.cells import format_cell
from topicweave.io.tables.table import Table, count_matching_names, normalize_column_name
from topicweave.readers.grid import HEADER_SEARCH_ROWS, CellGrid, parse_grid
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, log_warning

type _SheetRows = Sequence[Sequence[object]]

_BYTES_PER_CELL = 64
_SHEET_HINT = "`sheet` (for links, `read_links(sheet)`)"


def is_workbook(file: InputFile) -> bool:
    return file.suffix in (".xlsx", ".xlsm", ".xls", ".ods") or file.content.startswith(b"PK\x03\x04")


def read_workbook(file: InputFile, options: TableReadOptions) -> Table:
    """Read ``options.sheet``, or else the only visible sheet that has data, or that has an expected column name."""
    sheets, warnings = _read_nonempty_sheets(file, options.sheet), []
    names = list(sheets)
    if len(sheets) > 1:
        names = [name for name in sheets if _has_expected_header(sheets[name], options)]
        if len(names) != 1:
            raise InputError(
                f"{file.name} has data on several sheets: {', '.join(sheets)}. "
                f"Choose one with {_SHEET_HINT}, or save it as a separate file."
            )
        message = f"Read only the sheet {names[0]!r} of {file.name}. Choose another with {_SHEET_HINT}."
        warnings.append(log_warning(message, "guessed_sheet", sheet=names[0]))
    rows = sheets[names[0]] if names else []
    cells = [format_cell(cell) for row in rows for cell in row]
    grid = CellGrid.from_cells(cells, list(map(len, rows)), range(1, len(rows) + 1), file.name)
    return parse_grid(replace(grid, row_widths=None, row_unit="row"), options)[0].prepend_warnings(warnings)


def _read_nonempty_sheets(file: InputFile, requested_name: str | None) -> dict[str, _SheetRows]:
    """Read the sheets that match ``requested_name``, or all visible sheets if it is None."""
    try:
        if file.content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
                xml_bytes = sum(member.file_size for member in archive.infolist() if member.filename.endswith(".xml"))
            require_memory(xml_bytes, f"Reading {file.name} whole", FILE_TOO_LARGE_HINT)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if requested_name is not None:
            key, all_names = normalize_column_name(requested_name), workbook.sheet_names
            if not (names := [name for name in all_names if normalize_column_name(name) == key]):
                raise InputError(f"{file.name} has no sheet {requested_name!r}. Its sheets are {', '.join(all_names)}.")
        sheets = {name: _read_sheet_rows(workbook, name, file) for name in names}
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, OSError, UnicodeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read the workbook {file.name}, which may be damaged: {cause}.") from None
    return {name: rows for name, rows in sheets.items() if any(cell != "" for row in rows for cell in row)}


def _read_sheet_rows(workbook: CalamineWorkbook, name: str, file: InputFile) -> _SheetRows:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    height, width = (last_index + 1 for last_index in sheet.end or (0, 0))
    task = f"Reading the sheet {name!r} of {file.name}, with {height:,} rows and {width:,} columns,"
    require_memory(_BYTES_PER_CELL * height * width, task, "Clear any cells that are far outside its table.")
    return sheet.to_python(skip_empty_area=False)


def _has_expected_header(rows: _SheetRows, options: TableReadOptions) -> bool:
    text_rows = (list(map(format_cell, row)) for row in rows[:HEADER_SEARCH_ROWS])
    return any(count_matching_names(row, options.expected_columns) for row in text_rows)
