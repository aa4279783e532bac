"""Performance targets, the CSV file that records them, and the summary of missed targets in the docs."""

import csv
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

lazy from matplotlib.figure import Figure

from benchmarks.harness.tables import BENCHMARKS_PAGE, format_table, replace_section

TARGETS_FILENAME = "benchmark-targets.csv"
COLUMNS = ("Benchmark", "Measure", "Target", "Measured", "Result")
RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "at least": operator.ge,
    "at most": operator.le,
    "under": operator.lt,
    "within": lambda value, bound: abs(value) <= bound,
}


@dataclass(frozen=True)
class Target:
    """A measured value and its bound. ``measured`` is None if it depends on a peer that is not installed."""

    name: str
    measured: float | None
    relation: Literal["at least", "at most", "under", "within"]
    bound: float
    value_format: str = "{:.2f}"

    def format_value(self) -> str:
        return "" if self.measured is None else self.value_format.format(self.measured)

    def format_cells(self) -> list[str]:
        """Return the measure, the bound, the value and the result: met, missed or not measured."""
        result = "not measured"
        if self.measured is not None:
            result = "met" if RELATIONS[self.relation](self.measured, self.bound) else "missed"
        return [self.name, f"{self.relation} {self.value_format.format(self.bound)}", self.format_value(), result]


class BenchmarkResult(NamedTuple):
    """The tables and paragraphs of a benchmark's section in the docs, its targets, and its plots by file name."""

    markdown_blocks: Sequence[str]
    targets: Sequence[Target] = ()
    plots: Mapping[str, Figure] = frozendict()


def format_target_table(targets: Iterable[Target]) -> str:
    return format_table(COLUMNS[1:], (target.format_cells() for target in targets))


def format_measurement_table(targets: Iterable[Target]) -> str:
    """Format the values of ``targets`` without their bounds, for figures that no other table shows."""
    return format_table(["Measure", "Value"], ([target.name, target.format_value()] for target in targets))


def record_targets(benchmark: str, targets: Iterable[Target], page: Path = BENCHMARKS_PAGE) -> None:
    """Replace the rows of ``benchmark`` in the CSV file beside ``page``, and update the summary on ``page``."""
    path = page.with_name(TARGETS_FILENAME)
    rows = [row for row in read_target_rows(path) if row[0] != benchmark]
    rows += ([benchmark, *target.format_cells()] for target in targets)
    rows.sort(key=operator.itemgetter(0))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])
    replace_section(page, "summary", summarize_targets(rows))


def read_target_rows(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:]


def summarize_targets(rows: Sequence[Sequence[str]]) -> str:
    """Return Markdown that counts the targets that are met and lists the others."""
    unmet = [row for row in rows if row[-1] != "met"]
    count = f"{len(rows) - len(unmet)} of [{len(rows)} targets]({TARGETS_FILENAME}) are met."
    if not unmet:
        return count
    cells = ([*row[:3], row[3] or row[4]] for row in unmet)
    return f"{count} These are not:\n\n{format_table(COLUMNS[:-1], cells)}"
