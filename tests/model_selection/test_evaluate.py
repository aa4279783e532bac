import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from support.synthetic_networks import make_label_links, to_dense_adjacency

import topicweave as tw
from topicweave.measures.links import link_measures, mean_measures
from topicweave.model_selection import baselines, experiment
from topicweave.model_selection.measure_registry import MEASURES
from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.utils.messages import progress_listener


class ReversingWrapper(BaseEstimator):
    """Wraps a topic model, and reverses its link ranking."""

    def __init__(self, topic_model=None):
        self.topic_model = topic_model

    def fit(self, X, y=None, *, links=None):
        self.topic_model_ = clone(self.topic_model).fit(X, links=links)
        return self

    def link_scores(self, X):
        return -self.topic_model_.link_scores(X)


def get_means(result):
    return {row.pop("model"): row for row in result.wide().iter_rows(named=True)}


@pytest.fixture(scope="module")
def evaluation(corpus, links):
    return tw.evaluate(corpus, links, tw.RTM(4), folds=3, gold="class", measures="all", n_jobs=1)


def test_model_beats_random_baseline_on_planted_data(evaluation):
    values = get_means(evaluation)
    assert list(values) == ["RTM", "LDA", "neighbour", "tf-idf", "random"]
    assert [name for name, value in values["RTM"].items() if value is not None] == list(MEASURES)
    for name, chance in values["random"].items():
        if chance is not None:
            assert (values["RTM"][name] < chance) == MEASURES[name].lower_is_better, name
    assert (values["random"]["link_rank"], values["random"]["auc"]) == pytest.approx((50.5, 0.5))
    assert min(values["RTM"][name] for name in ("purity", "nmi", "stability")) > 0.7
    assert evaluation.links_within_class > 0.6


def test_summary_aggregates_the_folds(evaluation):
    values = evaluation.folds.filter(model="RTM", measure="link_rank")["value"].to_numpy()
    deviation = values.std(ddof=1)
    row = evaluation.summary.filter(model="RTM", measure="link_rank").drop("model", "measure").row(0)
    assert row == pytest.approx((values.mean(), deviation, deviation / 3**0.5, 3))


def test_fold_values_match_a_manual_fit(corpus, links, evaluation):
    train, test = split_random_folds(150, 3)[1]
    model = tw.RTM(4, random_state=0).fit(corpus.texts[train], links=links[train])
    ranks = link_measures(model.link_scores(corpus.texts[test]), links.between(test, train))["rank"]
    values = dict(evaluation.folds.filter(model="RTM", fold=1).select("measure", "value").iter_rows())
    assert values["link_rank"] == pytest.approx(np.nanmean(ranks))
    assert values["perplexity"] == pytest.approx(model.perplexity(corpus.texts[test]))
    assert values["c_v"] == pytest.approx(tw.coherence(model)["c_v"].mean())


def test_random_baseline_predicts_the_training_density(links, evaluation):
    train, test = split_random_folds(150, 3)[1]
    truth, density = links.between(test, train).toarray(), links[train].n_links / (100 * 99 / 2)
    value = evaluation.folds.filter(model="random", measure="pair_likelihood", fold=1)["value"].item()
    assert value == pytest.approx(np.log(np.where(truth, density, 1 - density)).sum() / truth.sum())


def test_result_is_independent_of_thread_count(corpus, links, evaluation):
    result = tw.evaluate(corpus, links, tw.RTM(4), folds=3, gold="class", measures="all", n_jobs=5)
    assert result.folds.equals(evaluation.folds)


def test_result_is_independent_of_block_size(corpus, links, evaluation, monkeypatch):
    monkeypatch.setattr(baselines, "CELLS_PER_BLOCK", 700)
    result = tw.evaluate(corpus, links, tw.RTM(4), folds=3, gold="class", measures="all")
    assert_frame_equal(result.folds, evaluation.folds, rel_tol=1e-4)


def test_links_are_aligned_by_id(corpus, links):
    reversed_links = tw.Links.from_matrix(to_dense_adjacency(links)[::-1, ::-1], ids=corpus.ids[::-1])
    expected, actual = (
        tw.evaluate(corpus, network, tw.RTM(4), folds=2, measures="auc") for network in (links, reversed_links)
    )
    assert actual.folds.equals(expected.folds)


@pytest.mark.parametrize("as_groups", [False, True])
def test_tfidf_baselines_match_dense_reference(planted, corpus, as_groups, monkeypatch):
    monkeypatch.setattr(baselines, "CELLS_PER_BLOCK", 1000)
    links = make_label_links(planted.labels)
    if as_groups:
        links = tw.Links.from_labels(pl.DataFrame({"document": corpus.ids, "label": planted.labels}), corpus)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(corpus.counts).toarray()
    tfidf = baselines.TfidfBaseline().fit(corpus.counts)
    cosines = tfidf.link_scores(corpus.counts[:7])
    np.testing.assert_allclose(cosines, cosine_similarity(vectors[:7], vectors), atol=1e-5)
    expected = cosine_similarity(vectors[:7], vectors + to_dense_adjacency(links) @ vectors)
    np.testing.assert_allclose(
        baselines.NeighbourBaseline(tfidf, links).aggregate_cosines(cosines), expected, atol=1e-5
    )


def test_wrapper_and_topic_model_share_one_fit(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    values = get_means(tw.evaluate(corpus, links, ReversingWrapper(SpyRTM(4)), folds=2))
    assert [(fit.n_jobs, fit.random_state) for fit in fits] == [(1, 0)] * 2
    assert values["ReversingWrapper"]["auc"] == pytest.approx(1 - values["SpyRTM"]["auc"])
    assert values["ReversingWrapper"]["perplexity"] == values["SpyRTM"]["perplexity"] > 1


def test_grid_sets_nested_topic_model_parameters(corpus, links):
    result = tw.tune(corpus, links, ReversingWrapper(), {"n_components": [2, 4], "alpha0": [1]}, folds=2)
    direct = tw.tune(corpus, links, tw.RTM(), {"n_components": [2, 4], "alpha0": [1]}, folds=2)
    assert result.folds.filter(pl.col("model") != "ReversingWrapper").equals(direct.folds)
    assert direct.recommended == {"n_components": 4, "alpha0": 1}
    # The selection uses the wrapper's measures, and it reverses the ranking.
    assert result.recommended == {"n_components": 2, "alpha0": 1}


def test_recommender_is_the_default_and_is_selected_on_its_measures(corpus, links):
    assert list(get_means(tw.evaluate(corpus[:40], links[:40], folds=2)))[:3] == ["LinkRecommender", "RTM", "LDA"]
    result = tw.tune(corpus, links, tw.LinkRecommender(n_components=4), {"ignore": [(), ("words",)]}, folds=2)
    assert set(result.summary.filter("recommended")["model"]) == {"LinkRecommender"}


@pytest.mark.parametrize("model", [NMF(4, max_iter=1000), TruncatedSVD(4)])
def test_accepts_sklearn_estimators(corpus, links, model):
    values = get_means(tw.evaluate(corpus, links, model, folds=2))[type(model).__name__]
    assert values["auc"] > 0.65
    assert values["perplexity"] is None
    assert (values["table_perplexity"] is None) == isinstance(model, TruncatedSVD)


def test_pipeline_routes_links_to_its_consumer(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    for last in (SpyRTM(4, max_iter=3, tol=0), TruncatedSVD(4)):
        tw.evaluate(corpus, links, make_pipeline(TfidfTransformer(), last), folds=2, measures="auc", n_jobs=1)
    assert [fit.links_.n_links > 0 for fit in fits] == [True, True]


def test_default_lda_is_not_duplicated_as_a_baseline(corpus):
    assert list(get_means(tw.evaluate(corpus, model=tw.LDA(3, n_jobs=2), folds=2))) == ["LDA", "random"]
    variational = tw.LDA(3, method="variational")
    assert list(get_means(tw.evaluate(corpus, model=variational, folds=2))) == ["LDA", "default LDA", "random"]


def test_external_reference_changes_only_coherence(corpus):
    internal, external = (
        get_means(tw.evaluate(corpus, model=tw.LDA(4), folds=2, reference=reference))["LDA"]
        for reference in (None, corpus.texts[:40])
    )
    assert {name for name in internal if internal[name] != external[name]} == {"npmi", "pmi", "umass", "c_v"}


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_time_and_gold_accept_arrays(corpus, container):
    columns = {"time": "year", "gold": "class"}
    values = {option: container(corpus.metadata[name].to_list()) for option, name in columns.items()}
    expected, actual = (
        tw.evaluate(corpus, None, tw.LDA(4), folds=2, measures="nmi", **options) for options in (columns, values)
    )
    assert actual.folds.equals(expected.folds)


def test_splitter_receives_normalized_gold_classes(corpus, planted):
    options = {"model": tw.LDA(4, max_iter=5, tol=0), "measures": "purity"}
    splits = list(StratifiedKFold(2).split(planted.labels, planted.labels))
    spellings = [f"CLASS {label} " if row % 2 else f"Class {label}" for row, label in enumerate(planted.labels)]
    assert_frame_equal(
        tw.evaluate(corpus, folds=StratifiedKFold(2), gold=spellings, **options).folds,
        tw.evaluate(corpus, folds=splits, gold="class", **options).folds,
    )
    with pytest.raises(tw.InputError, match="pairs of non-empty"):
        tw.evaluate(corpus, folds=[*splits, ([0], [1], [2])])
    with pytest.raises(tw.InputError, match="No document has a gold class"):
        tw.evaluate(corpus, gold=[None] * len(corpus))


def test_stratified_splitter_without_gold_raises(corpus):
    with pytest.raises(tw.InputError, match="gets `gold` as its y"):
        tw.evaluate(corpus, folds=StratifiedKFold(2))


def test_dynamic_model_ranks_links_at_document_times(corpus, links):
    train, test, years = np.arange(0, 150, 2), np.arange(1, 150, 2), corpus.metadata["year"]
    counts = corpus.counts[:, corpus.counts[train].sum(axis=0) > 0]  # A fold drops the other words.
    model = tw.DynamicCTM(4, max_iter=3, tol=0, random_state=0)
    result = tw.evaluate(counts, links, model, folds=[(train, test)], time=years, measures="auc")
    model.fit(counts[train], times=years[train])
    scores = model.transform(counts[test], times=years[test]) @ model.document_topics_.T
    expected = mean_measures([link_measures(scores, links.between(test, train), 10)])["auc"]
    assert get_means(result)["DynamicCTM"]["auc"] == pytest.approx(expected)


def test_repeated_warnings_are_merged_by_code(corpus, links, caplog):
    tw.evaluate(corpus, links, tw.RTM(4, max_iter=2), folds=3, n_jobs=2)
    assert [record.code for record in caplog.records] == ["not_converged"]
    assert caplog.messages[0].endswith("(3 such warnings)")


def test_network_without_links_is_tuned_on_text_measures(corpus, caplog):
    result = tw.tune(corpus, tw.Links.from_edges([], [], 150), grid={"n_components": [2, 4]}, folds=2)
    assert list(result.best) == ["perplexity", "npmi"]
    assert "links could not be ranked" in caplog.text


def test_progress_reports_fits_but_not_sweeps(corpus):
    reports = []
    token = progress_listener.set(lambda *step: reports.append(step))
    try:
        tw.evaluate(corpus, model=tw.LDA(2), folds=2, n_jobs=1)
    finally:
        progress_listener.reset(token)
    fit_reports = [step for step in reports if step[0] != "Counting words"]
    assert fit_reports == [("Fitting and scoring", done, 4) for done in range(5)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measures": "rank"}, "Unknown measure 'rank'"),
        ({"measures": "recall"}, "needs links"),
        ({"measures": "nmi"}, "needs gold"),
        ({"folds": 1}, "`folds` .* 2"),
        ({"folds": [([0, 1], [1, 2])]}, "disjoint"),
        ({"folds": [([0, 1], [150])]}, "row indices from 0 to 149"),
        ({"time": "date"}, "no column 'date'"),
        ({"gold": [1, 2]}, "one value for each document"),
        ({"model": "rtm"}, "must be an estimator"),
        ({"model": tw.LDA(0)}, "n_components"),
        ({"links": np.zeros((3, 3))}, "150 documents"),
    ],
)
def test_rejects_invalid_arguments(corpus, options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.evaluate(corpus, **options)


def test_large_fold_measures_links_on_a_sample(corpus, planted, monkeypatch, caplog):
    links, rows = make_label_links(planted.labels), np.arange(len(corpus))
    options = {"model": tw.RTM(4), "measures": ["link_rank", "word_rank", "pair_likelihood"], "n_jobs": 1}
    with monkeypatch.context() as patched:
        patched.setattr(experiment, "MAX_LINKED_QUERIES", 20)
        sampled = tw.evaluate(corpus, links, folds=[(rows[:100], rows[100:])], **options)
        unsampled = tw.evaluate(corpus, links, folds=[(rows[:100], rows[100:])], all_queries=True, **options)
    whole = tw.evaluate(corpus, links, folds=[(rows[:100], rows[100:])], **options)
    assert_frame_equal(unsampled.summary, whole.summary)
    assert "a random 20 or more" in caplog.text
    sampled_rows = 100 + np.random.default_rng(0).permutation(50)[:20]
    expected = tw.evaluate(corpus, links, folds=[(rows[:100], sampled_rows)], **options)
    assert_frame_equal(sampled.summary, expected.summary)
