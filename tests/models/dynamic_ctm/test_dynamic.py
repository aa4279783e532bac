import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.synthetic_logits import (
    compute_centered_correlation,
    make_correlated_corpus,
    make_drifting_corpus,
    make_paired_covariance,
)
from support.synthetic_networks import match_topics

import topicweave as tw
from topicweave.io.archive import Archive, write_archive

PHASE = np.linspace(-1, 1, 10)
MEANS = np.column_stack([1.2 * PHASE, -1.2 * PHASE, np.cos(3 * PHASE), *np.zeros((3, 10))])
COVARIANCES = [make_paired_covariance(6, [(3, 4)], 0.85 * phase) for phase in PHASE]
SIZES = [400, 400, 400, 400, 0, 400, 15, 400, 400, 400]
PLANTED, SLICES = make_drifting_corpus(MEANS, COVARIANCES, SIZES, word_variance=0.1)
YEARS = 2000 + SLICES


@pytest.fixture(scope="module")
def fitted():
    corpus = tw.Corpus.from_counts(PLANTED.counts, metadata={"year": YEARS})
    return tw.DynamicCTM(6, random_state=0).fit(corpus, times="year")


@pytest.fixture(scope="module")
def order(fitted):
    return match_topics(PLANTED.topics.mean(axis=0), fitted.components_)[0]


def get_slice_matrix(table, column):
    return table[column].to_numpy().reshape(10, -1)


def test_recovers_trends_within_intervals(fitted, order):
    expected = np.array(
        [
            make_correlated_corpus(c, 20_000, mean=m, length=0).proportions.mean(axis=0)
            for m, c in zip(MEANS, COVARIANCES, strict=True)
        ]
    )
    estimate, low, high = (get_slice_matrix(fitted.trends(), name)[:, order] for name in ("share", "low", "high"))
    assert np.abs(estimate - expected).mean() < 0.012
    assert ((low <= expected) & (expected <= high)).mean() >= 0.85
    widths = (high - low).mean(axis=1)
    assert widths[[4, 6]].min() > 1.5 * widths[[3, 5, 7]].max()
    assert widths[3] < 0.05


def test_recovers_word_drift_and_variance(fitted, order):
    def compute_error(tables):
        return np.abs(tables - PLANTED.topics).sum(axis=2).mean() / 2

    drifting = np.array([fitted.at(year).components_[order] for year in range(2000, 2010)])
    assert compute_error(drifting) < 0.4 * compute_error(fitted.components_[order])
    assert fitted.smoothing_["words"] == pytest.approx(0.9, rel=0.5)


def test_recovers_changing_correlation(fitted, order):
    one, other = sorted(order[[3, 4]].tolist())
    actual = fitted.correlations_over_time(one).filter(topic=one, other=other)["correlation"].to_numpy()
    expected = np.array([compute_centered_correlation(item)[3, 4] for item in COVARIANCES])
    assert np.abs(actual - expected).mean() < 0.13
    assert actual[-1] - actual[0] > 1
    assert fitted.at(2009).correlation_[one, other] == actual[-1]


def test_stationary_corpus_has_little_drift():
    stationary, slices = make_drifting_corpus(np.zeros((8, 5)), [2 * np.eye(5)] * 8, [100] * 8)
    model = tw.DynamicCTM(5, random_state=0).fit(stationary.counts, times=slices)
    assert model.smoothing_["words"] < 0.02
    assert model.smoothing_["popularity"] < 0.1
    assert np.abs(model.at(0).correlation_ - model.at(7).correlation_).max() < 0.1


def test_correct_times_lower_perplexity(fitted, caplog):
    new = tw.Corpus.from_counts(make_correlated_corpus(COVARIANCES[9], 200, PLANTED.topics[9], MEANS[9]).counts)
    matching, wrong, later = (fitted.perplexity(new, times=[year] * 200) for year in (2009, 2000, 2500))
    assert matching < 0.95 * fitted.perplexity(new) < wrong
    assert "have no times" in caplog.text
    assert later == matching == pytest.approx(fitted.at("2009-06-30").perplexity(new))
    assert fitted.table_perplexity(new, times=[2009] * 200) == pytest.approx(matching, rel=0.03)


def test_transform_is_independent_of_other_documents(fitted):
    rows = np.random.default_rng(0).permutation(len(YEARS))[:50]
    batch = fitted.transform(tw.Corpus.from_counts(PLANTED.counts[rows], metadata={"year": YEARS[rows]}))
    assert_array_equal(batch[[7]], fitted.transform(PLANTED.counts[rows[[7]]], times=[dt.date(YEARS[rows[7]], 5, 1)]))
    assert_allclose(batch, fitted.document_topics_[rows], atol=0.05)


def test_result_tables(fitted):
    assert fitted.slices_["label", "documents"].rows() == [(str(2000 + n), size) for n, size in enumerate(SIZES)]
    assert fitted.trends([2, 0]).columns == [
        "slice",
        "label",
        "time",
        "topic",
        "share",
        "low",
        "high",
        "token_fraction",
        "mean_proportion",
    ]
    assert_allclose(get_slice_matrix(fitted.trends(), "share").sum(axis=1), 1)
    words = fitted.words_over_time(1, top=3).filter(label="2004")
    assert ", ".join(words["word"]) == fitted.at(2004).topics(3)["words"][1]
    assert fitted.correlations_over_time().height == 10 * 15
    with pytest.raises(tw.InputError, match=r"topic.* 0 .* 5"):
        fitted.trends(6)


def test_model_and_slice_model_round_trip(fitted, tmp_path):
    fitted.save(tmp_path / "all.tw")
    loaded = tw.load(tmp_path / "all.tw")
    assert loaded.trends().equals(fitted.trends())
    assert_array_equal(
        loaded.transform(PLANTED.counts[:3], times=[2004] * 3), fitted.at(2004).transform(PLANTED.counts[:3])
    )
    loaded.at(2003).save(tmp_path / "one.tw")
    assert_array_equal(tw.load(tmp_path / "one.tw").components_, fitted.at(2003).components_)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("slice_words", lambda words: words[:, :, 1:]),
        ("slice_covariances", lambda covariances: -covariances),
        ("slices", lambda slices: slices.with_columns(documents=pl.lit(1, pl.Int64))),
    ],
)
def test_rejects_corrupt_sections(fitted, tmp_path, name, corrupt):
    fitted.save(tmp_path / "whole.tw")
    archive = Archive(tmp_path / "whole.tw")
    sections = {item: archive[item] for item in archive} | {name: corrupt(archive[name])}
    write_archive(tmp_path / "damaged.tw", archive.header, sections)
    with pytest.raises(tw.InputError, match="section"):
        tw.load(tmp_path / "damaged.tw").at(2003)


def fit_small_model(times, rows=slice(None, None, 25), **parameters):
    parameters = {"n_components": 3, "max_iter": 6, "tol": 0, "random_state": 0} | parameters
    return tw.DynamicCTM(**parameters).fit(PLANTED.counts[rows], times=times[rows])


def test_result_is_independent_of_time_format_and_thread_count():
    expected = fit_small_model(YEARS, n_jobs=1)
    dates = [f"{year}-01-01" for year in YEARS]
    serial = (np.array(dates, "datetime64[D]") - np.datetime64("1899-12-30")).astype(int)
    for model in (
        fit_small_model(dates, n_jobs=3),
        fit_small_model(serial),
        fit_small_model(np.array(dates, "datetime64[ns]")),
    ):
        assert model.trends().equals(expected.trends())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("times", "parameters"),
    [
        (np.zeros(len(YEARS)), {}),
        (np.arange(len(YEARS)) * 1e-9, {"slices": 300}),
        (np.where(SLICES == 9, 1e12, SLICES), {}),
        (YEARS, {"slices": "month", "n_components": 1}),
        (YEARS, {"slices": 1, "n_components": 40}),
    ],
)
def test_degenerate_times(times, parameters):
    model = fit_small_model(times, **parameters)
    assert np.isfinite(model.trends()["share", "low", "high"].to_numpy()).all()
    assert_allclose(model.transform(PLANTED.counts[:2], times=times[[0, -1]]).sum(axis=1), 1)


def test_rejects_mismatched_times(fitted):
    numbered = fit_small_model(YEARS + 0.5)
    assert_array_equal(numbered.at(2003).mean_, numbered.at(2003.4).mean_)
    with pytest.raises(tw.InputError, match="the model's times are plain numbers"):
        numbered.at("2003-01-01")
    with pytest.raises(tw.InputError, match="the model's times are years or dates"):
        fitted.at(3)
    with pytest.raises(tw.InputError, match="one value for each document"):
        fitted.transform(PLANTED.counts[:2], times=[2000])


def test_time_column_is_case_insensitive_and_slice_model_pickles(fitted):
    new = tw.Corpus.from_counts(PLANTED.counts[:2], metadata={"Year": [2001, 2001]})
    assert_array_equal(fitted.transform(new), pickle.loads(pickle.dumps(fitted.at(2001))).transform(new))
