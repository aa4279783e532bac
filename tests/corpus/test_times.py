from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corruption import suppress_input_error

from topicweave import InputError
from topicweave.corpus.metadata.time_slices import TimeSlices
from topicweave.corpus.metadata.times import parse_times


def parse_values(*values):
    return parse_times(pl.Series("when", values), ["a", "b", "c"])


@pytest.mark.parametrize(
    "values",
    [
        ("2008-03-24", " 2009-01-02 "),
        ("2008/3/24", "2009/1/2"),
        ("2008-03-24T00:00:00Z", "2009-01-01 18:30-05:30"),
        (date(2008, 3, 24), date(2009, 1, 2)),
        (datetime(2008, 3, 24), datetime(2009, 1, 2)),
        ("3/24/2008", "1/2/2009 12:00 AM"),
        ("24/03/08", "02/01/09"),
        ("24.3.2008", "2. 1. 2009"),
        ("24 March 2008", "Jan 2, 2009"),
        ("24-Mar-08", "2-Jan-09"),
        ("Monday, March 24th, 2008", "Fri, 2 Jan 2009 00:00:00 GMT"),
        ("2008-03-24 01:00:00+01", "２００９/1/2"),
        (20080324, 20090102),
        (39531, 39815),
    ],
)
def test_parses_equivalent_date_formats(values, caplog):
    assert parse_values(*values).tolist() == [datetime(2008, 3, 24), datetime(2009, 1, 2)]
    assert "swapped" not in caplog.text


@pytest.mark.parametrize(
    "values",
    [
        (1790, 2009),
        (1790.0, 2009.0),
        ("1790", "2009-01"),
        ("Jan 1790", "1/2009"),
        (179001, 200901),
        (1790, 20090101),
    ],
)
def test_year_or_month_parses_as_first_day(values):
    assert parse_values(*values).tolist() == [datetime(1790, 1, 1), datetime(2009, 1, 1)]


def test_preserves_time_of_day():
    assert parse_values("2008-03-24 1:05:30 PM").tolist() == [datetime(2008, 3, 24, 13, 5, 30)]


@pytest.mark.parametrize("values", [(110, 113), (2008.5, 2009.0), ("-3", "0.5")])
def test_other_numbers_remain_numeric(values):
    assert parse_values(*values).tolist() == list(map(float, values))


@pytest.mark.parametrize(("value", "day", "leading_field"), [("3/4/2008", 4, "month"), ("3.4.2008", 3, "day")])
def test_warns_about_ambiguous_day_and_month(value, day, leading_field, caplog):
    assert parse_values(value).item().day == day
    assert f"could be swapped in 'when', as in '{value}'. Assumed that the {leading_field}" in caplog.text


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (("24/3/2008", "3/24/2008"), "day first in '24/3/2008' and the month first"),
        (("2008", "soon"), "document 'b' is 'soon'"),
        (("2008-02-30",), "document 'a' is '2008-02-30'"),
        (("2008-03-24 99:99",), "document 'a' is '2008-03-24 99:99'"),
        (("2008,5",), "document 'a' is '2008,5'"),
        ((1.0, 1e308), "document 'b' is"),
        ((2008, None), "document 'b' is empty"),
        ((date(2008, 1, 1), None), "document 'b' is empty"),
        ((1.0, np.inf), "document 'b' is 'inf'"),
    ],
)
def test_rejects_invalid_times(values, message):
    with pytest.raises(InputError, match=message):
        parse_values(*values)


def test_warns_about_two_digit_years(caplog):
    assert [time.year for time in parse_values("3/24/69", "3/24/70").tolist()] == [2069, 1970]
    assert "as in '3/24/69', as 1970 to 2069" in caplog.text


TOKENS = "2008", "1000", "3", "24", "May", "pm", "e99", "２", "12:30", *"-/.,: T+"
SLICE_RULES = st.sampled_from([None, 1, 7, "hour", "decade", "2000 centuries"])


def assert_valid_slices(times, rule):
    slices = TimeSlices.from_times(times, rule)
    assert np.isfinite(slices.normalized_times).all()
    assert (slices.table["start"].to_numpy()[slices.assign_slices(times)] <= times).all()


@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=7).map("".join), min_size=1, max_size=3), SLICE_RULES)
def test_arbitrary_cells_give_valid_slices_or_input_error(cells, rule):
    with suppress_input_error():
        assert_valid_slices(parse_values(*cells), rule)


@given(
    st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), min_size=2, max_size=3, unique=True),
    st.sampled_from(["%Y-%m-%d", " %Y/%m/%d ", "%d %B %Y"]),
)
def test_valid_dates_are_parsed_and_sliced(dates, date_format):
    times = parse_values(*(day.strftime(date_format) for day in dates))
    assert [time.date() for time in times.tolist()] == dates
    assert_valid_slices(times, None)
