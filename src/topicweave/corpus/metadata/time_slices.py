"""Discretization of document times into consecutive slices."""

import re
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.corpus.metadata.times import TimeArray
from topicweave.utils.messages import InputError
from topicweave.utils.validation import make_parameter_error

MAX_SLICES = 2_000
# The default is the finest slicing within both limits.
MAX_DEFAULT_SLICES, MIN_DOCUMENTS_PER_SLICE = 30, 8

_MAX_UNIT_MULTIPLE = 2_000  # More centuries would overflow a date.

# Each calendar unit as a datetime64 base unit and a multiple of it.
_CALENDAR_UNITS = {
    "hour": ("h", 1),
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
    "decade": ("Y", 10),
    "century": ("Y", 100),
}
_DEFAULT_UNIT_CANDIDATES = (
    *("hour", "6 hours", "day", "week", "month", "quarter", "6 months"),
    *("year", "2 years", "5 years", "decade", "25 years", "century", "1000 years"),
)
_FINER_UNITS = {"h": "m", "D": "h", "M": "D", "Y": "M"}
# NumPy's epoch is Thursday 1970-01-01. These offsets align weeks to Mondays, and months and years to the year 0.
_EPOCH_OFFSETS = {"h": 0, "D": 3, "M": 1970 * 12, "Y": 1970}


@dataclass(frozen=True)
class TimeSlices:
    """Consecutive time intervals. ``table`` has the ``label``, ``start`` and central ``time`` of each."""

    table: pl.DataFrame

    @classmethod
    def from_times(cls, times: TimeArray, rule: str | int | None = None) -> TimeSlices:
        """Slice ``times`` by ``rule``: a calendar unit such as "5 years", a number of equal slices, or None."""
        if isinstance(rule, str) and re.fullmatch(r"\s*\d{1,9}\s*", rule):
            rule = int(rule)
        if isinstance(rule, Integral) and not isinstance(rule, bool) and 1 <= int(rule) <= MAX_SLICES:
            return _build_equal_slices(times, int(rule))
        if rule is None:
            return _choose_default_slices(times)
        unit = _parse_calendar_unit(rule)
        if times.dtype.kind != "M":
            raise InputError(f"`slices` is {rule!r}, but the times are plain numbers. Pass a number of slices.")
        if (n_slices := _count_periods(times, *unit)) > MAX_SLICES:
            start, stop = np.datetime_as_string(np.array([times.min(), times.max()], "datetime64[D]"))
            raise InputError(
                f"Slices of a {rule} from {start} to {stop} would be "
                f"{n_slices:,}, and the limit is {MAX_SLICES:,}. Choose longer `slices`, or correct the times."
            )
        return _build_calendar_slices(times, *unit)

    @property
    def is_dated(self) -> bool:
        return self.table["time"].dtype == pl.Datetime

    @property
    def normalized_times(self) -> NDArray[np.float64]:
        """The central times, scaled to the range from 0 to 1."""
        offsets = self.table["time"].to_physical().to_numpy().astype(np.float64)
        offsets = offsets - offsets[0]
        return offsets / (offsets[-1] or 1)

    def assign_slices(self, times: TimeArray) -> NDArray[np.intp]:
        """Return the slice index of each time. Times out of range are assigned to the first or the last slice."""
        return np.searchsorted(self.table["start"].to_numpy()[1:], times, side="right")

    def __len__(self) -> int:
        return len(self.table)


def is_valid_slice_table(table: pl.DataFrame, n_filled: object) -> bool:
    """Return whether a stored ``table`` describes sorted slices, of which ``n_filled`` have documents."""
    dtype = pl.Float64 if table.schema.get("time") == pl.Float64 else pl.Datetime("us")
    schema = {"label": pl.String, "start": dtype, "time": dtype, "documents": pl.Int64}
    if dict(table.schema) != schema or any(column.has_nulls() for column in table):
        return False
    return table["start"].is_sorted() and table["time"].is_sorted() and (table["documents"] > 0).sum() == n_filled


def _parse_calendar_unit(rule: object) -> tuple[str, int]:
    """Return the datetime64 base unit and its multiple for a rule such as "5 years"."""
    match = re.fullmatch(r"(\d{1,6})?[ -]*([a-z]+?)s?", str(rule).strip().lower().replace("centuries", "century"))
    if not match or match[2] not in _CALENDAR_UNITS or not 0 < int(match[1] or 1) <= _MAX_UNIT_MULTIPLE:
        expected = f"a number from 1 to {MAX_SLICES:,}, or a unit as in '5 years' ({', '.join(_CALENDAR_UNITS)})"
        raise make_parameter_error("slices", rule, expected)
    base, size = _CALENDAR_UNITS[match[2]]
    return base, size * int(match[1] or 1)


def _choose_default_slices(times: TimeArray) -> TimeSlices:
    """Choose the slicing with the most non-empty slices within the default limits."""
    max_slices, distinct = int(np.clip(len(times) // MIN_DOCUMENTS_PER_SLICE, 3, MAX_DEFAULT_SLICES)), np.unique(times)
    if times.dtype.kind != "M":
        has_few_values = len(distinct) <= max_slices
        return _build_slice_per_value(distinct) if has_few_values else _build_equal_slices(times, max_slices)
    # Empty slices are cheap, so only non-empty ones count. Otherwise one outlying date would coarsen every slice.
    nonempty_counts = {
        unit: len(np.unique(_compute_period_indices(distinct, *unit)))
        for unit in map(_parse_calendar_unit, _DEFAULT_UNIT_CANDIDATES)
        if _count_periods(distinct, *unit) <= 10 * MAX_DEFAULT_SLICES
    }
    counts = nonempty_counts.values()
    best_count = max((count for count in counts if count <= max_slices), default=min(counts))
    tied_units = [unit for unit, count in nonempty_counts.items() if count == best_count]
    # Prefer the coarsest base unit that represents the times exactly, and otherwise the finest unit.
    exact_units = [unit for unit in tied_units if (distinct == distinct.astype(f"datetime64[{unit[0]}]")).all()]
    unit = next((unit for unit in exact_units if unit[0] == exact_units[-1][0]), tied_units[0])
    return _build_calendar_slices(times, *unit)


def _compute_period_indices(times: TimeArray, base: str, size: int) -> NDArray[np.int64]:
    return (times.astype(f"datetime64[{base}]").astype(np.int64) + _EPOCH_OFFSETS[base]) // size


def _count_periods(times: TimeArray, base: str, size: int) -> int:
    return int(np.ptp(_compute_period_indices(np.array([times.min(), times.max()]), base, size))) + 1


def _build_calendar_slices(times: TimeArray, base: str, size: int) -> TimeSlices:
    first_period = _compute_period_indices(times.min(keepdims=True), base, size)
    periods = first_period + np.arange(_count_periods(times, base, size) + 1)
    edges = (periods * size - _EPOCH_OFFSETS[base]).astype(f"datetime64[{base}]")
    step = np.ones(1, f"timedelta64[{base}]")
    starts, ends = (np.datetime_as_string(bounds).tolist() for bounds in (edges[:-1], edges[1:] - step))
    if base == "h":
        labels = [f"{start.replace('T', ' ')}:00" for start in starts]
    elif (base, size) == _CALENDAR_UNITS["decade"]:
        labels = [f"{start}s" for start in starts]
    elif (base, size) == _CALENDAR_UNITS["quarter"]:
        labels = [f"{start[:-3]} Q{int(start[-2:]) // 3 + 1}" for start in starts]
    else:
        labels = starts if size == 1 else [f"{start} to {end}" for start, end in zip(starts, ends, strict=True)]
    # Months differ in length, so midpoints are rounded to the next finer unit.
    return _build_slices_from_edges(edges.astype(f"datetime64[{_FINER_UNITS[base]}]"), labels)


def _build_equal_slices(times: TimeArray, n_slices: int) -> TimeSlices:
    min_time, span = times.min(), times.max() - times.min()
    edges = np.unique(min_time + span * np.linspace(0, 1, n_slices + 1))
    if len(edges) == 1:
        return _build_slice_per_value(edges)
    names = _format_distinct_times(edges)
    return _build_slices_from_edges(edges, [f"{start} to {stop}" for start, stop in pairwise(names)])


def _build_slice_per_value(values: TimeArray) -> TimeSlices:
    starts = np.append(values[0], values[:-1] + np.diff(values) / 2)
    return TimeSlices(pl.DataFrame({"label": _format_distinct_times(values), "start": starts, "time": values}))


def _build_slices_from_edges(edges: TimeArray, labels: list[str]) -> TimeSlices:
    dtype = "datetime64[us]" if edges.dtype.kind == "M" else float
    starts, midpoints = edges[:-1].astype(dtype), (edges[:-1] + np.diff(edges) / 2).astype(dtype)
    return TimeSlices(pl.DataFrame({"label": labels, "start": starts, "time": midpoints}))


def _format_distinct_times(values: TimeArray) -> list[str]:
    """Format ``values`` at the lowest precision that keeps them distinct."""
    if values.dtype.kind == "M":
        spellings = (np.datetime_as_string(values.astype(f"datetime64[{unit}]")).tolist() for unit in ("D", "m", "us"))
    else:
        spellings = ([f"{value:.{digits}g}" for value in values] for digits in (6, 12, 17))
    return next(names for names in spellings if len(set(names)) == len(names))
