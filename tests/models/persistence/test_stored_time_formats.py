"""New documents' times are parsed in the format of the training documents."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from topicweave.io.archive import Archive, write_archive

COUNTS = make_planted_corpus(40).counts
DAY_FIRST_DATES = ["25/01/2020", "20/03/2020", "15/06/2020", "14/10/2020"]
ISO_DATES = ["2020-01-25", "2020-03-20", "2020-06-15", "2020-10-14"]
SERIAL_DATES = [43855, 43910, 43997, 44118]


def make_training_corpus(times):
    return tw.Corpus.from_counts(COUNTS, metadata={"date": times * 10})


def make_new_corpus(time):
    return tw.Corpus.from_counts(COUNTS[:1], ids=["new"], metadata={"date": [time]})


def fit_rtm(times):
    links = tw.Links.from_matrix(np.eye(40, k=4, dtype=bool))
    return tw.RTM(4, max_iter=10, random_state=0).fit(make_training_corpus(times), links=links)


def fit_dynamic(times):
    return tw.DynamicCTM(4, max_iter=6, random_state=0).fit(make_training_corpus(times), times="date")


@pytest.mark.parametrize(
    ("times", "new_time", "earlier_count"),
    [
        (DAY_FIRST_DATES, "11/02/2020", 1),
        (DAY_FIRST_DATES, "2020-04-01", 2),
        (["01-25-2020", "03-20-2020", "06-15-2020", "10-14-2020"], "02-11-2020", 1),
        ([100, 2000, 3000, 4000], 2500, 2),
        ([100, 2000, 3000, 90_000], 40_000, 3),
        ([10_000, 20_000, 30_000, 80_000], 85_000, 4),
        (SERIAL_DATES, "2020-04-01", 2),
    ],
)
def test_earlier_uses_the_training_format(times, new_time, earlier_count, tmp_path):
    fit_rtm(times).save(tmp_path / "model.tw")
    table = tw.load(tmp_path / "model.tw").suggest(make_new_corpus(new_time), 40, earlier="date", keep="date")
    assert set(table["date"]) == set(times[:earlier_count])


@pytest.mark.parametrize(
    ("times", "new_time", "message"),
    [
        (
            DAY_FIRST_DATES,
            "02/25/2020",
            "month first in '02/25/2020', but the model's dates have the day first",
        ),
        (ISO_DATES, "11/02/2020", "the model's dates do not determine their order"),
        (SERIAL_DATES, 2500, "has '2500', but the model's times are a spreadsheet's day numbers"),
        ([1990, 2000, 2010, 2020], 43855, "has plain numbers, but the model's times are years or dates"),
    ],
)
def test_times_that_contradict_the_training_format_are_rejected(times, new_time, message):
    with pytest.raises(tw.InputError, match=message):
        fit_rtm(times).suggest(make_new_corpus(new_time), earlier="date")
    with pytest.raises(tw.InputError, match=message):
        fit_dynamic(times).transform(make_new_corpus(new_time))


@pytest.mark.parametrize("missing_entry", ["format", "metadata"])
def test_dynamic_model_uses_the_training_format(missing_entry, tmp_path):
    fit_dynamic(DAY_FIRST_DATES).save(tmp_path / "complete.tw")
    archive = Archive(tmp_path / "complete.tw")
    sections = {name: archive[name] for name in archive if name != missing_entry}
    sections["timing"].pop(missing_entry, None)
    write_archive(tmp_path / "model.tw", archive.header, sections)
    model, new, expected = tw.load(tmp_path / "model.tw"), *map(make_new_corpus, ("11/02/2020", "2020-02-11"))
    assert_array_equal(model.transform(new), model.transform(expected))
    assert model.perplexity(new) == model.perplexity(expected)
    assert_array_equal(model.at("11/02/2020").components_, model.at("2020-02-11").components_)


def test_at_accepts_a_year_after_a_fit_on_serial_dates():
    model = fit_dynamic(SERIAL_DATES)
    assert_array_equal(model.at(2020).components_, model.at(SERIAL_DATES[0]).components_)


def test_partial_fit_keeps_the_order_of_day_and_month():
    model = fit_rtm(DAY_FIRST_DATES)
    with pytest.raises(tw.InputError, match="the model's dates have the day first"):
        model.partial_fit(make_new_corpus("02/25/2020"))
    model.partial_fit(make_new_corpus("11/02/2020"))
    table = model.missing_links("new", 40, earlier="date", keep="date")
    assert set(table["date"]) == {"25/01/2020"}
