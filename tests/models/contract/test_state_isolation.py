"""Nothing that a fitted model returns, or was given, lets a caller corrupt it."""

import pickle
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from support.synthetic_networks import make_planted_corpus, make_planted_links

import topicweave as tw

PLANTED = make_planted_corpus(80)


def make_corpus():
    return tw.Corpus.from_texts(PLANTED.texts, metadata=pl.DataFrame({"year": 2000 + np.arange(80) % 3}))


def make_links():
    return make_planted_links(PLANTED.means, intercept=-4.5)


def fit_model(model_type, corpus, links):
    arguments = {
        tw.RTM: {"links": links},
        tw.LinkRecommender: {"links": links},
        tw.DynamicCTM: {"times": "year"},
    }
    parameters = {} if model_type is tw.LSI else {"max_iter": 5}
    return model_type(n_components=3, random_state=0, **parameters).fit(corpus, **arguments.get(model_type, {}))


@pytest.fixture
def recommender():
    return fit_model(tw.LinkRecommender, make_corpus(), make_links())


def get_attributes(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_") and name != "topic_model_"]
    return {name: getattr(model, name) for name in sorted(names) if hasattr(model, name)}


def serialize_attributes(model):
    def serialize_value(value):
        if isinstance(value, tw.Links):
            return value.directed.toarray().tolist(), list(value.ids), value.degrees.tolist()
        if isinstance(value, pl.DataFrame):
            return value.rows()
        return np.asarray(value).tolist() if isinstance(value, np.ndarray | pl.Series) else repr(value)

    return {name: serialize_value(value) for name, value in get_attributes(model).items()}


def mutate_value(value):
    match value:
        case np.ndarray():
            with suppress(ValueError):
                value[...] = 0
        case list() | dict():
            with suppress(TypeError):
                value.clear()
        case pl.DataFrame():
            value.drop_in_place(value.columns[0])
        case pl.Series():
            value[0] = None
        case tw.Links():
            for part in (value.directed.data, value.degrees, value.ids):
                mutate_value(part)


@pytest.mark.parametrize("model_type", [tw.LDA, tw.PLSI, tw.LSI, tw.CTM, tw.DynamicCTM, tw.RTM, tw.LinkRecommender])
@pytest.mark.parametrize("is_loaded", [False, True])
def test_mutating_attributes_and_inputs_leaves_the_model_unchanged(model_type, is_loaded, tmp_path):
    corpus, links = make_corpus(), make_links()
    model = fit_model(model_type, corpus, links)
    if is_loaded:
        model.save(tmp_path / "model.tw")
        model = tw.load(tmp_path / "model.tw")
    expected = serialize_attributes(model)
    values = [*get_attributes(model).values(), corpus.metadata, corpus.vocabulary, corpus.texts, links]
    if model_type is tw.DynamicCTM:
        values += get_attributes(model.at(2001)).values()
    for value in values:
        mutate_value(value)
    assert serialize_attributes(model) == expected


def test_refitting_the_model_of_one_time_leaves_the_dynamic_model_unchanged():
    model = fit_model(tw.DynamicCTM, make_corpus(), None)
    expected = serialize_attributes(model), serialize_attributes(model.at(2001))
    model.at(2001).name_topics({0: "Health"}).set_params(max_iter=2).fit(PLANTED.texts[:20])
    assert (serialize_attributes(model), serialize_attributes(model.at(2001))) == expected


def test_topic_model_of_a_recommender_cannot_be_updated(recommender):
    expected = recommender.link_scores(PLANTED.texts[:3])
    for method in ("fit", "partial_fit", "fit_transform"):
        with pytest.raises(tw.InputError, match="topic_model_ is read-only"):
            getattr(recommender.topic_model_, method)(PLANTED.texts[:20])
    with pytest.raises(tw.InputError, match="set_params is not allowed"):
        recommender.topic_model_.set_params(method="gibbs")
    recommender.topic_model_.set_output(transform="polars")
    assert isinstance(recommender.topic_model_.transform(PLANTED.texts[:3]), np.ndarray)
    np.testing.assert_array_equal(recommender.link_scores(PLANTED.texts[:3]), expected)


def test_copies_of_the_topic_model_are_independent(recommender, tmp_path):
    recommender.topic_model_.save(tmp_path / "topics.tw")
    assert len(tw.load(tmp_path / "topics.tw").partial_fit(PLANTED.texts[:20]).ids_) == 100
    assert len(clone(recommender.topic_model_).fit(PLANTED.texts[:20]).ids_) == 20
    assert pickle.loads(pickle.dumps(recommender.topic_model_)).ids_ == recommender.ids_
    assert len(recommender.ids_) == 80


def test_names_given_to_the_topic_model_are_saved_with_the_recommender(recommender, tmp_path):
    recommender.topic_model_.name_topics({1: "Health"})
    recommender.save(tmp_path / "model.tw")
    assert tw.load(tmp_path / "model.tw").topic_names_ == [None, "Health", None]
