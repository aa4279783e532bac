import numpy as np
import pytest

import topicweave as tw
from topicweave.corpus.metadata.time_slices import TimeSlices


def make_dates(*texts):
    return np.array(texts, "datetime64[us]")


@pytest.mark.parametrize(
    ("rule", "first_label", "last_label", "n_slices"),
    [
        ("year", "1999", "2001", 3),
        ("Decades", "1990s", "2000s", 2),
        ("5 years", "1995 to 1999", "2000 to 2004", 2),
        ("quarter", "1999 Q4", "2001 Q1", 6),
        ("month", "1999-12", "2001-02", 15),
        ("week", "1999-12-27 to 2000-01-02", "2001-01-29 to 2001-02-04", 58),
        ("century", "1900 to 1999", "2000 to 2099", 2),
        ("2", "1999-12-31 to 2000-07-17", "2000-07-17 to 2001-02-01", 2),
    ],
)
def test_units_and_labels(rule, first_label, last_label, n_slices):
    times = make_dates("1999-12-31", "2000-01-01", "2001-02-01")
    slices = TimeSlices.from_times(times, rule)
    assert (slices.table["label"][0], slices.table["label"][-1], len(slices)) == (first_label, last_label, n_slices)
    assert slices.assign_slices(times)[[0, 2]].tolist() == [0, n_slices - 1]
    assert slices.assign_slices(make_dates("1066", "2999")).tolist() == [0, n_slices - 1]
    assert slices.assign_slices(slices.table["start"].to_numpy()).tolist() == list(range(n_slices))


@pytest.mark.parametrize(
    ("times", "first_label", "n_slices"),
    [
        (np.arange("1790", "2021", dtype="datetime64[Y]"), "1790s", 24),
        (np.arange("2015", "2023", dtype="datetime64[Y]"), "2015", 8),
        (np.arange("2015", "2023", dtype="datetime64[D]"), "2015-01 to 2015-06", 16),
        (np.arange("2020-01", "2021-07", dtype="datetime64[D]"), "2020-01", 18),
        (
            np.append(np.datetime64("1900"), np.arange("2010", "2020", dtype="datetime64[D]")),
            "1900-01 to 1900-06",
            240,
        ),
        (make_dates("2020-05-06T07:08"), "2020-05-06 07:00", 1),
    ],
)
def test_default_unit_for_dates(times, first_label, n_slices):
    slices = TimeSlices.from_times(np.repeat(times.astype("datetime64[us]"), 20))
    assert (slices.table["label"][0], len(slices)) == (first_label, n_slices)


def test_few_distinct_numbers_get_one_slice_per_value():
    slices = TimeSlices.from_times(np.repeat([1.0, 2, 5], 10))
    assert slices.table["label"].to_list() == ["1", "2", "5"]
    assert slices.normalized_times.tolist() == [0, 0.25, 1]
    assert slices.assign_slices(np.array([3.4, 3.6])).tolist() == [1, 2]
    assert len(TimeSlices.from_times(np.linspace(0, 1, 1000))) == 30


@pytest.mark.parametrize(
    ("times", "rule", "message"),
    [
        (np.arange(3.0), "year", "plain numbers"),
        (make_dates("1900", "2000"), "day", "would be 36,525"),
        *(
            (make_dates("1900", "2000"), rule, "must be a number from 1")
            for rule in ("fortnight", 0, "0 years", 2.5, True)
        ),
    ],
)
def test_rejects_invalid_rules(times, rule, message):
    with pytest.raises(tw.InputError, match=message):
        TimeSlices.from_times(times, rule)
