"""Formatting of Markdown tables, and replacement of the generated sections of a page."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
BENCHMARKS_PAGE = REPOSITORY_ROOT / "docs" / "benchmarks.md"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def format_grouped_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format a table whose first cell is blank where it repeats that of the previous row."""
    groups = groupby(rows, itemgetter(0))
    cells = (["" if index else key, *row[1:]] for key, group in groups for index, row in enumerate(group))
    return format_table(header, cells)


def format_seconds(seconds: float) -> str:
    """Round to three significant digits, or to an integer from 100."""
    return f"{seconds:#.3g}".rstrip(".") if seconds < 100 else f"{seconds:,.0f}"


def format_megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.0f}"


def replace_section(page: Path, name: str, content: str) -> None:
    """Replace the text between ``<!-- name -->`` and ``<!-- /name -->`` in ``page`` with ``content``."""
    start_marker, stop_marker = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, remainder = page.read_text(encoding="utf-8").partition(start_marker)
    _, separator, after = remainder.partition(stop_marker)
    if not separator:
        raise SystemExit(f"{page} has no section between {start_marker} and {stop_marker}.")
    page.write_text(f"{before}{start_marker}\n\n{content}\n\n{stop_marker}{after}", encoding="utf-8")
