"""The Table that every reader returns, and the matching of column names."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.io.tables.cells import cast_to_text, infer_column_dtype
from topicweave.utils.input_types import PandasFrame
from topicweave.utils.messages import InputError, WarningMessage, format_name_list

type CellRow = Sequence[str | None]

BYTES_PER_CELL = 16  # the size of a Polars string view, even for an empty cell
_MAX_COLUMN_NAME_LENGTH = 1000
_POLARS_SELECTOR_PATTERN = re.compile(r"(?s)\*|\^.*\$")


@dataclass(frozen=True)
class Table:
    """A data frame with the source locations that error messages need.

    Attributes
    ----------
    frame : polars.DataFrame
        Delimited files and workbooks give stripped strings, with null for an empty cell.
    name : str
        The path of the file, or a description such as "the table".
    line_numbers : ndarray of shape (n_rows,) or None
        The line of the file, or the row of the sheet, on which each row starts.
    row_unit : str
        The noun that precedes a row's number in messages.
    index_column : str or None
        The column that holds a pandas index or row names, which may serve as ids.
    has_header : bool
        False if the column names were generated.
    warnings : tuple of WarningMessage
        The warnings from reading the table.
    row_offset : int
        The number of preceding rows, if this is a chunk without ``line_numbers``.
    """

    frame: pl.DataFrame
    name: str = "the table"
    line_numbers: NDArray[np.int64] | None = None
    row_unit: str = "row"
    index_column: str | None = None
    has_header: bool = True
    warnings: tuple[WarningMessage, ...] = ()
    row_offset: int = 0

    def __post_init__(self) -> None:
        # Polars would interpret these names as selectors. Column lookups ignore the added underscore.
        if any(map(is_selector := _POLARS_SELECTOR_PATTERN.fullmatch, self.frame.columns)):
            columns = (column.alias(column.name + "_") if is_selector(column.name) else column for column in self.frame)
            object.__setattr__(self, "frame", build_frame(columns))

    def __len__(self) -> int:
        return self.frame.height

    def prepend_warnings(self, warnings: Iterable[WarningMessage]) -> Table:
        """Return a copy whose warnings start with ``warnings``."""
        return replace(self, warnings=(*warnings, *self.warnings))

    def format_row_number(self, row: int) -> str:
        """Return the 1-based position of ``row``: ``line 7`` in a text file, and otherwise ``row 7``."""
        return f"{self.row_unit} {self.row_offset + row + 1 if self.line_numbers is None else self.line_numbers[row]}"

    def format_location(self, row: int) -> str:
        """Return the prefix of a message about ``row``, such as ``links.csv, line 7``."""
        return f"{self.name}, {self.format_row_number(row)}"

    def find_columns(self, *names: str) -> list[str]:
        """Return the columns that match any of ``names`` after :func:`normalize_column_name`, in table order."""
        keys = {normalize_column_name(name) for name in names}
        return [column for column in self.frame.columns if normalize_column_name(column) in keys]

    def resolve_column(self, name: str, option: str | None = None) -> str:
        """Return the one column that matches ``name``, or raise InputError.

        ``option`` is the parameter that selects the column, as it should appear in the message.
        """
        matches = [name] if name in self.frame.columns else self.find_columns(str(name))
        if len(matches) == 1:
            return matches[0]
        problem = "several columns like" if matches else "no column"
        remedy = f" Name one with {option}." if option else ""
        raise InputError(f"{self.name} has {problem} {name!r}. {self.describe_columns()}{remedy}")

    def describe_columns(self) -> str:
        return f"Its columns are {format_name_list(self.frame.columns)}." if self.frame.width else "It has no columns."

    def get_text_column(self, column: str) -> pl.Series:
        """Return ``column`` as stripped strings, with null for an empty cell. The number 7.0 becomes ``7``."""
        return cast_to_text(self.frame[column])

    def to_typed_frame(self, exclude: Collection[str | None] = ()) -> pl.DataFrame:
        """Return the columns that are not in ``exclude``, with their dtypes inferred."""
        return pl.DataFrame([infer_column_dtype(column) for column in self.frame if column.name not in exclude])


def normalize_column_name(name: str) -> str:
    """Return ``name`` case-folded and without whitespace, underscores, periods and hyphens."""
    return re.sub(r"[\s_.\-]+", "", name).casefold()


def count_matching_names(row: CellRow, names: Collection[str]) -> int:
    """Count the distinct column ``names`` that occur as cells of ``row``."""
    cells = {normalize_column_name(cell) for cell in row if cell and len(cell) < _MAX_COLUMN_NAME_LENGTH}
    return len(cells.intersection(map(normalize_column_name, names)))


def is_pandas(source: object, class_name: str = "DataFrame") -> TypeGuard[PandasFrame]:
    """Return whether ``source`` is an instance of that pandas class, without importing pandas."""
    return "pandas" in sys.modules and isinstance(source, getattr(sys.modules["pandas"], class_name))


def is_data_frame(source: object) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or is_pandas(source)


def build_frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Build a frame, appending underscores to duplicate names. A lookup then matches both and reports the ambiguity."""
    unique_columns: dict[str, pl.Series] = {}
    last_alias: dict[str, str] = {}
    for column in columns:
        name = last_alias.get(column.name, column.name)
        while name in unique_columns:
            name += "_"
        unique_columns[name], last_alias[column.name] = column.alias(name), name
    return pl.DataFrame(unique_columns)
