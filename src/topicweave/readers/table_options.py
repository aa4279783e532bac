"""The options that every table format receives."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from topicweave.io.tables.table import CellRow


@dataclass(frozen=True)
class TableReadOptions:
    """Options for reading a table. A format ignores those that do not apply to it.

    Attributes
    ----------
    encoding, sheet : str or None
        Detected from the file if None.
    expected_columns : collection of str
        Likely column names, which distinguish the header from title rows above it.
    is_data_row : callable or None
        Tests whether a row of cells is data. If it is set, the file may have no header.
    split_on_spaces : bool
        Whether whitespace separates the cells of a file that has no other separator.
    """

    encoding: str | None = None
    sheet: str | None = None
    expected_columns: Collection[str] = ()
    is_data_row: Callable[[CellRow], bool] | None = None
    split_on_spaces: bool = False
