"""The tables that every estimator gives."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support.contract import IDS, PLANTED, TEXTS, fit_clone, make_corpus

import topicweave as tw


def test_topics_table(model):
    fitted = fit_clone(model, TEXTS)
    table = fitted.topics(top=2)
    if not isinstance(fitted, tw.LSI):
        assert_allclose(table["token_fraction"], fitted.topic_shares_)
        assert_allclose(table["mean_proportion"], fitted.document_topics_.mean(axis=0), atol=1e-6)
        table = table.drop("token_fraction", "mean_proportion")
    assert table.columns == ["topic", "share", "words"]
    top_words = np.array(fitted.vocabulary_)[np.argsort(-fitted.components_, kind="stable")[:, :2]]
    assert table.rows() == [(k, fitted.topic_shares_[k], ", ".join(top_words[k])) for k in range(3)]


def test_document_is_most_similar_to_its_own_words(model):
    table = fit_clone(model, make_corpus()).similar(TEXTS[:6], top=36)
    assert table.columns == ["document", "rank", "similar", "score"]
    for row in range(6):
        assert table.filter(document=str(row), similar=IDS[row])["score"].item() > 0.75


def test_names_are_shown_and_saved(model, tmp_path):
    fit_clone(model).name_topics({1: "007"}).save(tmp_path / "model.tw")
    loaded = tw.load(tmp_path / "model.tw")
    assert loaded.topics()["name"].to_list() == [None, "007", None]
    assert loaded.typical_documents(1)["name"].to_list() == [None, "007", None]


def test_words_of_texts_groups_and_samples(topic_model):
    fitted = fit_clone(topic_model, make_corpus(metadata={"class": PLANTED.labels}))
    assert fitted.word_topics(TEXTS[:2])["probability"].is_between(1 / 3, 1).all()
    assert not set(fitted.further_words(TEXTS[:1], top=3)["word"]) & set(TEXTS[0].split())
    assert_allclose(fitted.topics_by("class")["share"].to_numpy().reshape(3, 3).sum(axis=1), 1)
    assert fitted.sample(4, length=9, random_state=0).counts.sum(axis=1).tolist() == [9] * 4


def test_suggestions_are_the_best_link_scores(link_model, monkeypatch):
    monkeypatch.setattr("topicweave.search.queries.PAIRS_PER_BLOCK", 80)
    fitted = fit_clone(link_model, make_corpus(metadata={"score": range(36)}))
    scores, table = fitted.link_scores(TEXTS[:5]), fitted.suggest(TEXTS[:5], top=4, keep=["score", "text"])
    assert table.columns == ["document", "rank", "suggestion", "score", "score_kept", "text"]
    assert table["rank"].to_list() == [1, 2, 3, 4] * 5
    assert_allclose(table["score"], -np.sort(-scores)[:, :4].ravel())
    for document, _, suggestion, score, row, text in table.rows():
        assert (suggestion, text, score) == (IDS[row], TEXTS[row], pytest.approx(scores[int(document), row]))
    assert fitted.suggest([]).shape == (0, 4)


def test_training_document_is_not_suggested_to_itself(link_model):
    fitted = fit_clone(link_model, make_corpus())
    table = fitted.suggest(make_corpus()[:3], top=100)
    assert len(table) == 3 * 35
    assert not (table["document"] == table["suggestion"]).any()
    same_id_corpus = tw.Corpus.from_texts(TEXTS[1:2], ids=IDS[:1])
    assert len(fitted.suggest(same_id_corpus, top=100)) == 36


def test_suggest_returns_no_rows_for_a_query_without_known_words(link_model, caplog):
    table = fit_clone(link_model, TEXTS).suggest(["unheard vocabulary"], top=3)
    assert "unheard" in caplog.text
    assert table.is_empty()


def test_words_are_predicted_from_links(link_model):
    fitted = fit_clone(link_model, max_iter=40)
    groups = [np.flatnonzero(PLANTED.means[:, topic] > 0.9).tolist() for topic in range(3)]
    scores, table = fitted.word_scores(groups), fitted.predict_words(groups, top=2)
    assert (PLANTED.topics @ np.log(scores).T).argmax(axis=1).tolist() == [0, 1, 2]
    assert table.columns == ["document", "rank", "word", "probability"]
    assert table["word"].cast(int).to_list() == np.argsort(-scores)[:, :2].ravel().tolist()
    matrix = np.array([np.isin(range(36), group) for group in groups])
    for links in (matrix, sparse.coo_array(2 * matrix), pd.Series(groups), pl.Series(groups)):
        assert_array_equal(fitted.word_scores(links), scores)
