"""Conventions that the models share with each other and with scikit-learn."""

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.synthetic_networks import make_planted_corpus, make_planted_links, to_dense_adjacency

import topicweave as tw

PLANTED = make_planted_corpus(36, 40, 3, length=20, word_prior=0.1)
TEXTS, LINKS = PLANTED.texts, make_planted_links(PLANTED.means, 3, -4)
REGIONS = [np.random.default_rng(row).normal(label, size=(3, 4)) for row, label in enumerate(PLANTED.labels)]
SMALL_PARAMETERS = {"n_components": 3, "max_iter": 5, "tol": 0, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("model_class", [tw.RTM, tw.LinkRecommender])
def test_links_are_routed_by_default(model_class):
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(model_class(**SMALL_PARAMETERS), tw.LSI(2)).fit(TEXTS, links=LINKS)
    assert steps[0].links_.n_links == LINKS.n_links


def test_times_are_routed_to_fit_and_score():
    times, (train, test) = 2000 + np.arange(36) // 12, (np.arange(0, 36, 2), np.arange(1, 36, 2))
    search = GridSearchCV(tw.DynamicCTM(**SMALL_PARAMETERS), {}, cv=[(train, test)], refit=False, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(PLANTED.counts, times=times)
    model = tw.DynamicCTM(**SMALL_PARAMETERS).fit(PLANTED.counts[train], times=times[train])
    assert search.best_score_ == model.score(PLANTED.counts[test], times=times[test])


def test_regions_and_captions_are_not_metadata():
    assert str(tw.CorrLDA().get_metadata_routing()) == "{}"


@pytest.mark.parametrize("frames", ["pandas", "polars"])
def test_data_frame_output_does_not_change_results(frames):
    def compute_results():
        model = tw.LinkRecommender(**SMALL_PARAMETERS).fit(TEXTS, links=LINKS)
        scores = np.append(model.link_scores(TEXTS), model.main_topics(TEXTS)["share"])
        summary = tw.evaluate(TEXTS, LINKS, tw.LSI(3), measures="link_rank", folds=2, n_jobs=1).summary
        return np.append(scores, summary["mean"])

    expected = compute_results()
    with sklearn.config_context(transform_output=frames):
        assert_array_equal(compute_results(), expected)


def test_unseeded_model_uses_numpy_global_state(monkeypatch):
    def fit_topics(seed):
        monkeypatch.setattr("numpy.random.bytes", np.random.RandomState(seed).bytes)
        return tw.LDA(**SMALL_PARAMETERS | {"random_state": None}).fit(TEXTS).components_

    assert_array_equal(fit_topics(1), fit_topics(1))
    assert not np.array_equal(fit_topics(1), fit_topics(2))


def test_warns_about_burn_in_without_gibbs(caplog):
    tw.LDA(**SMALL_PARAMETERS, burn_in=2).fit(TEXTS)
    assert "no effect on 'cvb0'" in caplog.text


def test_set_as_a_parameter_can_be_saved(tmp_path):
    tw.LinkRecommender(ignore={"direction"}, **SMALL_PARAMETERS).fit(TEXTS, links=LINKS).save(tmp_path / "model.tw")
    assert tw.load(tmp_path / "model.tw").ignore == ["direction"]


def test_recommender_rejects_image_model():
    with pytest.raises(tw.InputError, match="models of texts"):
        tw.LinkRecommender(tw.SceneModel()).fit(TEXTS, links=LINKS)


def test_training_table_rows_are_excluded_from_their_results():
    table = pl.DataFrame({"id": [f"doc-{row}" for row in range(36)], "text": TEXTS})
    model = tw.RTM(**SMALL_PARAMETERS).fit(table, links=LINKS)
    for actual in (model.similar(table, 36), model.suggest(table, 36)):
        assert len(actual) == 36 * 35
        assert not (actual["document"] == actual[:, 2]).any()


def test_rtm_missing_links_lists_all_non_links():
    actual = tw.RTM(**SMALL_PARAMETERS).fit(TEXTS, links=LINKS).missing_links(top=36)
    is_listed = np.eye(36)
    is_listed[actual["document"].cast(int), actual["suggestion"].cast(int)] = 1
    assert_array_equal(is_listed, 1 - to_dense_adjacency(LINKS))


def test_image_without_regions_has_no_similar_images(caplog):
    model = tw.CorrLDA(**SMALL_PARAMETERS, tempering=1, doc_topic_prior=0.1, topic_word_prior=0.1).fit(REGIONS, TEXTS)
    assert model.similar([np.zeros((0, 4)), REGIONS[0]], top=2)["document"].to_list() == ["1", "1"]
    assert "1 image with no regions: '0'. No image is listed as similar" in caplog.text
