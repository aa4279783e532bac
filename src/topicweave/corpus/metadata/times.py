"""Parsing of document times from years, dates in common formats, or plain numbers."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.io.tables.cells import cast_to_text
from topicweave.utils.messages import InputError, format_name_list, log_warning

#: ``datetime64[us]`` for years and dates, or float64 for other numbers. The dtype is known only at run time.
type TimeArray = NDArray[Any]

_YEAR_RANGE, _COMPACT_MONTH_RANGE, _COMPACT_DATE_RANGE = (1000, 2999), (1000_01, 2999_12), (1000_01_01, 2999_12_31)
_MAX_NUMERIC_TIME = 1e100  # Differences of times must stay finite.
# Spreadsheets count days from this date. The range is 1927 to 2118.
_SERIAL_ORIGIN, _SERIAL_DAY_RANGE = np.datetime64("1899-12-30", "us"), (10_000, 80_000)
_VALID_SERIAL_DAYS = 0, 2_958_465  # A spreadsheet's last date is 9999-12-31.
_MICROSECONDS_PER_DAY = 86_400e6
_DATE_REMEDY = "Write the dates as in 2008-03-24."

_DAY_AND_MONTH_PATTERN = r"^([0-9]{1,2})([-/.]) ?([0-9]{1,2})[-/.] ?(?:[0-9]{2}|[0-9]{4})\b"
_TIME_OF_DAY_PATTERN = (
    r"(?i)[ T,]+((?:[01]?[0-9]|2[0-4]):[0-5][0-9](?::[0-6][0-9](?:\.[0-9]+)?)?)"
    r" ?([ap]m)? ?(z|utc|gmt|[+-][01][0-9](?::?[0-5][0-9])?)?$"
)
_WEEKDAY_PATTERN = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_DATE_FORMATS = "%Y-%m-%d", "%Y-%m", "%Y", "%Y%m", "%Y%m%d", "%d-%B-%Y", "%B-%d-%Y", "%B-%Y", "%m-%Y", "%d-%B-%y"
_REQUIRED_FIELDS = {"%m": "%[mB]", "%d": "%d"}  # Each with a pattern of the directives that provide it.


class TimeFormat(NamedTuple):
    """How a column of times was parsed. A field is None if the column did not determine it."""

    is_dated: bool | None = None
    is_serial: bool | None = None  # Numbers are a spreadsheet's day numbers.
    is_day_first: bool | None = None


def parse_times(column: pl.Series, ids: Sequence[str], time_format: TimeFormat | None = None) -> TimeArray:
    """Parse ``column`` as ``datetime64[us]`` if it has years or dates, and as floats if it has other numbers.

    A year or a month is parsed as its first day, and a time with a zone is converted to UTC. ``ids`` identify the
    documents in error messages. To parse new documents, pass the ``time_format`` of the training column.
    """
    return parse_times_with_format(column, ids, time_format)[0]


def parse_times_with_format(
    column: pl.Series, ids: Sequence[str], time_format: TimeFormat | None = None
) -> tuple[TimeArray, TimeFormat]:
    """Return the result of ``parse_times`` and the format, which is inferred if ``time_format`` is None."""
    expected, is_serial, is_day_first = time_format or TimeFormat(), False, None
    if column.dtype in (pl.Date, pl.Datetime):
        times = _mask_years_out_of_range(column.cast(pl.Datetime("us"), strict=False), (1, 9999)).to_numpy()
    else:
        text = cast_to_text(column)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            times, is_serial = _parse_numbers(numbers.to_numpy(), text, expected)
        else:
            text = _normalize_dates(text)
            is_day_first = _resolve_day_order(text, time_format)
            times = _parse_text_times(text, bool(is_day_first))
    is_dated = times.dtype.kind == "M"
    is_valid = ~np.isnat(times) if is_dated else np.abs(times) <= _MAX_NUMERIC_TIME
    if len(invalid_rows := np.flatnonzero(~is_valid)):
        cell = cast_to_text(column[invalid_rows[:1]])[0]
        problem = "is empty" if cell is None else f"is {format_name_list([cell])}, which is not a time"
        raise InputError(
            f"{column.name!r} of document {format_name_list([ids[invalid_rows[0]]])} {problem}. "
            "Every document needs a year, a date such as 2008-03-24, or a number."
        )
    if len(times) and expected.is_dated not in (None, is_dated):
        actual, required = ("years or dates", "plain numbers") if is_dated else ("plain numbers", "years or dates")
        raise InputError(f"{column.name!r} has {actual}, but the model's times are {required}.")
    return times, TimeFormat(is_dated, is_serial, is_day_first)


def check_day_order(training_column: pl.Series, new_column: pl.Series) -> None:
    """Raise if the dates of one text column can only be day-first and those of the other only month-first."""
    day_first, month_first, _ = _find_day_order_examples(_normalize_dates(cast_to_text(training_column)))
    if (day_first is None) != (month_first is None):
        new_dates = _normalize_dates(cast_to_text(new_column))
        _resolve_day_order(new_dates, TimeFormat(is_day_first=day_first is not None))


def _parse_numbers(numbers: NDArray[np.float64], text: pl.Series, expected: TimeFormat) -> tuple[TimeArray, bool]:
    """Return the times, and whether the numbers were parsed as a spreadsheet's day numbers."""

    def is_within(*limits: tuple[int, int]) -> NDArray[np.bool_]:
        return np.any([(low <= numbers) & (numbers <= high) for low, high in limits], axis=0)

    if expected.is_dated is False:
        return numbers, False
    is_calendar = is_within(_YEAR_RANGE, _COMPACT_MONTH_RANGE, _COMPACT_DATE_RANGE) & (numbers == np.floor(numbers))
    if expected.is_serial and is_calendar.any():
        raise InputError(
            f"{text.name!r} has {text.filter(is_calendar)[0]!r}, but the model's times are a spreadsheet's "
            f"day numbers. {_DATE_REMEDY}"
        )
    if expected.is_serial is None and is_within(_SERIAL_DAY_RANGE).all():
        log_warning(f"Read {text.name!r} as a spreadsheet's dates, which count the days since 1900.", "serial_dates")
    elif not expected.is_serial:
        if not is_calendar.all():
            return numbers, False
        dates = _parse_text_times(pl.Series(numbers.astype(np.int64)).cast(pl.String))
        return numbers if np.isnat(dates).any() else dates, False
    days = np.where(is_within(_VALID_SERIAL_DAYS), numbers, np.nan)
    return _SERIAL_ORIGIN + np.round(days * _MICROSECONDS_PER_DAY).astype("timedelta64[us]"), True


def _normalize_dates(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.replace(_WEEKDAY_PATTERN, "")


def _parse_text_times(text: pl.Series, is_day_first: bool = False) -> NDArray[np.datetime64]:
    dates = text.str.replace(_TIME_OF_DAY_PATTERN, "").str.replace(r"([0-9])(?:st|nd|rd|th)\b", "$1")
    dates = dates.str.replace(r"(?i)\b(sep)t\b", "$1").str.replace(r"^[0-9]+,[0-9]+$", "")  # A decimal comma.
    # The parser takes spaces as optional, and would read "1 2009" as three numbers.
    dashed = dates.str.replace_all(r"[-/., ]+", "-")
    day_and_month = "%d-%m" if is_day_first else "%m-%d"
    days = pl.Series([None] * len(text), dtype=pl.Date)
    for date_format in (f"{day_and_month}-%Y", f"{day_and_month}-%y", *_DATE_FORMATS):
        # The parser requires a day and a month, so a missing one is set to 1.
        missing_fields = [field for field, pattern in _REQUIRED_FIELDS.items() if not re.search(pattern, date_format)]
        full_format = "-".join([date_format, *missing_fields])
        parsed = (dashed + "-1" * len(missing_fields)).str.to_date(full_format, strict=False)
        # %Y also accepts the 08 of 2008, as a year of the first century.
        parsed = _mask_years_out_of_range(parsed, _YEAR_RANGE)
        if "%y" in date_format and len(two_digit_dates := text.filter(days.is_null() & parsed.is_not_null())):
            message = f"Read two-digit years in {text.name!r}, as in {two_digit_dates[0]!r}, as 1970 to 2069."
            log_warning(f"{message} {_DATE_REMEDY}", "two_digit_years")
        days = days.fill_null(parsed)
    return days.cast(pl.Datetime("us")).to_numpy() + _parse_time_of_day(text)


def _mask_years_out_of_range(times: pl.Series, years: tuple[int, int]) -> pl.Series:
    """Replace each time whose year is outside the inclusive range ``years`` by null."""
    return pl.select(pl.when(times.dt.year().is_between(*years)).then(times)).to_series()


def _parse_time_of_day(text: pl.Series) -> NDArray[np.timedelta64]:
    clock, meridiem, zone = (text.str.extract(_TIME_OF_DAY_PATTERN, group).str.to_lowercase() for group in (1, 2, 3))
    fields = clock.str.split_exact(":", 2).struct.unnest().cast(pl.Float64).fill_null(0)
    hours, minutes, seconds = fields.to_numpy().T
    hours = np.where(meridiem.is_null(), hours, hours % 12 + 12 * meridiem.eq_missing("pm").to_numpy())
    offset = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0).to_numpy()
    minutes = minutes - np.sign(offset) * (abs(offset) // 100 * 60 + abs(offset) % 100)
    return np.round(((hours * 60 + minutes) * 60 + seconds) * 1e6).astype("timedelta64[us]")


def _find_day_order_examples(text: pl.Series) -> list[str | None]:
    """Return a date that must be day-first, one that must be month-first, and one whose order matters."""
    dates = text.filter(text.str.contains(_DAY_AND_MONTH_PATTERN))
    first_field, second_field = (dates.str.extract(_DAY_AND_MONTH_PATTERN, group).cast(pl.Int64) for group in (1, 3))
    masks = first_field > 12, second_field > 12, first_field != second_field
    return [next(iter(dates.filter(mask)[:1]), None) for mask in masks]


def _resolve_day_order(text: pl.Series, time_format: TimeFormat | None) -> bool | None:
    """Return whether dates such as 3/4/2008 start with the day, or None if no date depends on it."""
    day_first, month_first, swappable = _find_day_order_examples(text)
    if time_format is not None and time_format.is_day_first is not None:
        if conflict := month_first if time_format.is_day_first else day_first:
            fields = ("month", "day")
            raise InputError(
                f"{text.name!r} has the {fields[not time_format.is_day_first]} first in {conflict!r}, but the "
                f"model's dates have the {fields[time_format.is_day_first]} first. {_DATE_REMEDY}"
            )
        return time_format.is_day_first
    if day_first and month_first:
        examples = f"the day first in {day_first!r} and the month first in {month_first!r}"
        raise InputError(f"{text.name!r} has {examples}. {_DATE_REMEDY}")
    if day_first or month_first:
        return bool(day_first)
    if swappable is None:
        return None
    ambiguity = f"Day and month could be swapped in {text.name!r}, as in {swappable!r}"
    if time_format is not None:
        raise InputError(f"{ambiguity}, and the model's dates do not determine their order. {_DATE_REMEDY}")
    is_day_first = "/" not in swappable  # Month-first dates are conventionally written with slashes.
    first_field = "day" if is_day_first else "month"
    log_warning(f"{ambiguity}. Assumed that the {first_field} is first. {_DATE_REMEDY}", "ambiguous_day_order")
    return is_day_first
