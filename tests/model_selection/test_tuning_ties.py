"""``tune`` measures the model that ``fit`` saves, and reports statistical ties."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import topicweave as tw
from topicweave.model_selection.ties import find_ties


def tune_perplexities(corpus, perplexities, grid=None):
    """Tune a model whose perplexity in fold ``f`` is ``perplexities[K][f]``."""
    fold_count = len(perplexities[5])

    class TabulatedModel(BaseEstimator):
        def __init__(self, n_components=5, rho=1):
            self.n_components, self.rho = n_components, rho

        def fit(self, X, y=None):
            return self

        def perplexity(self, X):
            return self.rho * perplexities[self.n_components][X.shape[0] - 1]

    # Fold f holds out f + 1 documents, from which the model recovers f.
    folds = [(range(20, 40), range(index + 1)) for index in range(fold_count)]
    grid = {"n_components": list(perplexities)} | (grid or {})
    return tw.tune(corpus, model=TabulatedModel(), grid=grid, folds=folds, measures="perplexity")


def test_tie_reports_no_best_point_and_no_edge_warning(corpus, caplog):
    result = tune_perplexities(corpus, {5: [100, 110, 120], 10: [100.01, 110.01, 120.01]})
    assert "K makes no difference to perplexity" in result.advice
    assert "best" not in result.advice
    assert "edge" not in caplog.text
    assert result.recommended == {"n_components": 5}
    assert result.tied == {"perplexity": [{"n_components": 5}, {"n_components": 10}]}


def test_partial_tie_lists_its_points(corpus, caplog):
    result = tune_perplexities(corpus, {5: [200, 210, 220], 10: [101, 111, 121], 20: [100, 110, 120]})
    assert result.advice.startswith("Recommended: K = 10. K = 10 and K = 20 tie on perplexity.")
    assert "best" not in result.advice
    assert "edge" not in caplog.text


def test_significant_difference_reports_the_best_point(corpus, caplog):
    result = tune_perplexities(corpus, {5: [200, 210, 220], 10: [100, 110, 120]})
    assert result.advice == "Recommended: K = 10. It has the best perplexity."
    assert "Try larger values" in caplog.text


def test_edge_warning_names_only_the_influential_parameter(corpus, caplog):
    result = tune_perplexities(corpus, {5: [101, 111, 121], 10: [100, 110, 120]}, {"rho": [1, 2]})
    assert result.advice.startswith("Recommended: K = 5, rho = 1. K makes no difference")
    assert [" at rho = 1." in message for message in caplog.messages if "edge" in message] == [True]


def test_single_fold_reports_no_best_point(corpus, caplog):
    result = tune_perplexities(corpus, {5: [101], 10: [100]})
    assert "may be chance" in result.advice
    assert "best" not in result.advice + caplog.text


@pytest.mark.parametrize("setting_count", [2, 5])
@pytest.mark.parametrize("fold_count", [2, 3, 10])
def test_false_positive_rate_on_noise_is_near_nominal(setting_count, fold_count):
    losses = np.random.default_rng(0).normal(size=(2000, setting_count, fold_count))
    assert np.mean([not find_ties(matrix).all() for matrix in losses]) < 0.07


def test_random_links_fall_back_to_text_criteria(corpus):
    links = tw.Links.from_edges(*np.random.default_rng(0).integers(150, size=(2, 600)), 150)
    result = tw.tune(corpus, links, tw.RTM(), {"n_components": [2, 4]}, folds=5)
    assert "K makes no difference to link_rank" in result.advice
    assert result.recommended == {"n_components": 4}


def test_default_model_is_the_recommender(corpus, links):
    result = tw.tune(corpus[:60], links[:60], grid={"n_components": [2, 4]}, folds=2, measures="link_rank")
    assert isinstance(result.model, tw.LinkRecommender)
    assert set(result.summary.filter("recommended")["model"]) == {"LinkRecommender"}


def test_every_fold_uses_the_default_topic_count_of_the_whole_corpus(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    corpus, links = corpus[:48], links[:48]
    expected_count = len(tw.LDA(max_iter=2).fit(corpus).components_)
    result = tw.evaluate(corpus, links, SpyRTM(), folds=2, measures="perplexity")
    assert [len(fit.components_) for fit in fits] == [expected_count] * 2 == [12, 12]
    expected = tw.evaluate(corpus, model=tw.LDA(expected_count), folds=2, measures="perplexity")
    assert result.folds.filter(model="LDA").equals(expected.folds.filter(model="LDA"))


def test_text_measures_skip_cross_fitting_with_equal_values(corpus, links, monkeypatch):
    options = {"model": tw.LinkRecommender(n_components=4), "folds": 2}
    expected = tw.evaluate(corpus, links, measures=["auc", "perplexity"], **options).folds
    monkeypatch.setattr(tw.LinkRecommender, "fit", lambda *_, **__: pytest.fail("The recommender was fitted."))
    actual = tw.evaluate(corpus, links, measures="perplexity", **options).folds
    assert sorted(actual.rows()) == sorted(expected.filter(measure="perplexity").rows())
