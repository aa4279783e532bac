"""Every estimator works with scikit-learn's tools."""

import copy
import pickle

import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator
from support.contract import (
    COUNTS,
    LINKS,
    PLANTED,
    TEXTS,
    assert_same_outputs,
    clone_with_parameters,
    fit_clone,
    get_link_arguments,
    make_corpus,
    set_sweep_count,
)

import topicweave as tw


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(model):
    check_estimator(set_sweep_count(model, 5))


def test_clone_is_unfitted_and_fitting_changes_no_parameter(model):
    fitted = fit_clone(model)
    assert repr(fitted) == repr(clone(fitted)) == repr(clone_with_parameters(model))
    with pytest.raises(NotFittedError):
        clone(fitted).topics()


def test_pickle_and_copy(model):
    fitted = fit_clone(model, TEXTS)
    assert_same_outputs(fitted, pickle.loads(pickle.dumps(fitted)), TEXTS)
    assert_same_outputs(fitted, copy.deepcopy(fitted), TEXTS)


def test_pipeline_from_texts_to_a_classifier(model):
    set_sweep_count(model, 40)
    steps = Pipeline([("count", CountVectorizer()), ("topics", model), ("classifier", LogisticRegression())])
    steps.fit(TEXTS, PLANTED.labels, **{f"topics__{name}": LINKS for name in get_link_arguments(model)})
    assert steps.score(TEXTS, PLANTED.labels) > 0.85
    assert steps[:2].get_feature_names_out().tolist() == ["topic_0", "topic_1", "topic_2"]


@pytest.mark.parametrize("X", [COUNTS, make_corpus()], ids=["counts", "corpus"])
def test_grid_search_splits_links_with_the_documents(model, X):
    search = GridSearchCV(model, {"n_components": [1, 3]}, cv=2, error_score="raise")
    search.fit(X, **get_link_arguments(model))
    assert search.best_params_ == {"n_components": 3}
    assert search.cv_results_["split0_test_score"][1] == fit_clone(model, X[18:], LINKS[18:]).score(X[:18])


def test_grid_search_rejects_a_row_sliced_link_matrix(link_model):
    search = GridSearchCV(link_model, {"n_components": [3]}, cv=2, error_score="raise")
    with pytest.raises(tw.InputError, match=r"Links\.from_matrix"):
        search.fit(COUNTS, links=LINKS.directed)
