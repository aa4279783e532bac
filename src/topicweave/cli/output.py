"""Output of the commands: tables go to stdout or a file, and status messages to stderr."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

lazy import polars as pl
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from topicweave.cli.process import is_stdout_disconnected
from topicweave.io.file_access import check_not_output, record_output
from topicweave.io.file_types import FileType, get_output_type
from topicweave.utils.messages import InputError
lazy from topicweave.io.atomic import check_replaceable, check_writable
lazy from topicweave.io.tables.output import StreamedTable, get_table_writer, write_csv, write_table
lazy from topicweave.readers.tables.shards import find_shards
lazy from topicweave.visualization.plots.figures import get_figure_format

MAX_DISPLAYED_ROWS, MAX_DISPLAYED_CELL_LENGTH = 200, 200
RESERVED_WIDTH = 12  # Terminal columns that a table leaves free for text cells.
# Control characters in a user's text could inject terminal escape sequences.
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def print_status(message: str) -> None:
    print(_CONTROL_CHARACTER_PATTERN.sub(" ", message), file=sys.stderr)


def validate_output_path(
    out: Path | None,
    inputs: Iterable[Path | list[Path] | None],
    *,
    table: bool = True,
    file_type: FileType | None = None,
) -> None:
    """Raise ``InputError`` early if ``out`` is not writable, is one of ``inputs``, or has another file type.

    Files that are read later need not be in ``inputs``: the readers check them against ``out``.
    ``file_type`` defaults to the type that the suffix of ``out`` selects.
    """
    if out is None:
        return

    file_type = file_type or get_output_type(out)
    record_output(out, file_type)
    if out.exists():
        for source in filter(None, inputs):
            for path in source if isinstance(source, list) else [source]:
                for file in _expand_input_paths(path):
                    check_not_output(file)
    if table:
        get_table_writer(out)
    check_writable(out)
    check_replaceable(out, file_type)


def validate_plot_path(plot: Path | None, inputs: Iterable[Path | list[Path] | None]) -> None:
    if plot is not None:
        get_figure_format(plot)
        validate_output_path(plot, inputs, table=False)


def _expand_input_paths(source: Path) -> list[Path]:
    with suppress(InputError):  # The reader reports invalid shards.
        return find_shards(source) or [source]
    return [source]


def emit_table(table: pl.DataFrame | StreamedTable, out: Path | None = None) -> None:
    """Write ``table`` to ``out`` if it is set, and otherwise to stdout: formatted for a terminal, or as CSV."""
    if out is not None:
        write_table(table, out)
    elif is_terminal_output(out):
        print_formatted_table(table)
    else:
        sys.stdout.flush()
        table = StreamedTable.from_table(table)
        frames = takewhile(lambda _: not is_stdout_disconnected(), table.iter_slices())
        write_csv(StreamedTable(table.empty_frame, table.height, frames), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def is_terminal_output(out: Path | None) -> bool:
    """Return whether the table goes to a terminal. Only then may its columns differ from the documented ones."""
    return out is None and sys.stdout.isatty()


def print_formatted_table(table: pl.DataFrame | StreamedTable) -> None:
    table = table if isinstance(table, StreamedTable) else StreamedTable.from_table(_rename_share_column(table))
    columns = table.empty_frame.columns
    console = Console(width=None if sys.stdout.isatty() else 120)
    # Omit the columns that do not fit, because wrapping would split numbers.
    widths = [max(len(name), 6) + 2 for name in columns]
    visible_columns = [
        name for stop, name in enumerate(columns, 1) if sum(widths[:stop]) + RESERVED_WIDTH <= console.width
    ]
    head = table.read_head(MAX_DISPLAYED_ROWS).select(visible_columns or columns[:1])
    rich_table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in head.schema.items():
        is_numeric = dtype.is_numeric()
        rich_table.add_column(
            Text(_format_cell(name)), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold"
        )
    for row in head.iter_rows():
        rich_table.add_row(*(Text(_format_cell(value)) for value in row))
    console.print(rich_table)
    if head.shape != (table.height, len(columns)):
        print_status(
            f"Showing {head.height:,} of {table.height:,} rows and {head.width} of {len(columns)} columns. "
            "--out FILE or a pipe gives all of them."
        )


def _rename_share_column(table: pl.DataFrame) -> pl.DataFrame:
    """Replace ``share`` by the column that repeats it under a specific name, to save a column's width."""
    for name in ("token_fraction", "mean_proportion"):
        if {"share", name} <= {*table.columns} and table["share"].equals(table[name]):
            return table.drop(name).rename({"share": name})
    return table


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        magnitude = abs(value)
        return format(value, ".1f" if magnitude >= 100 else ".0e" if 0 < magnitude < 5e-5 else ".4f")
    if isinstance(value, datetime):
        value = str(value).removesuffix(" 00:00:00")
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    text = "" if value is None else _CONTROL_CHARACTER_PATTERN.sub(" ", str(value))
    return text if len(text) <= MAX_DISPLAYED_CELL_LENGTH else text[: MAX_DISPLAYED_CELL_LENGTH - 1] + "…"
