"""Degenerate documents, networks and parameters give valid results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support.contract import (
    COUNTS,
    IDS,
    LINKS,
    TEXTS,
    assert_raises_input_error,
    assert_valid_outputs,
    fit_clone,
    get_empty_document_result,
    is_sampler,
    replace_first_row,
    supports_links,
)
from support.corruption import assert_loadable
from support.synthetic_networks import make_label_links, to_dense_adjacency

import topicweave as tw


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        pytest.param(COUNTS, {"n_components": 1}, id="one topic"),
        pytest.param(COUNTS, {"n_components": 50}, id="more topics than documents"),
        pytest.param(COUNTS, {"doc_topic_prior": 1e-10, "topic_word_prior": 1e-10}, id="tiny priors"),
        pytest.param(np.eye(36), {"doc_topic_prior": 1e-10, "topic_word_prior": 1e-10}, id="lone words"),
        pytest.param(COUNTS, {"doc_topic_prior": 1e6, "topic_word_prior": 1e6}, id="huge priors"),
        pytest.param(COUNTS, {"max_iter": 1}, id="one sweep"),
        pytest.param(COUNTS[:1], {}, id="one document"),
        pytest.param(np.ones((36, 1)), {}, id="one word"),
        pytest.param(np.ones((36, 5)), {}, id="equal documents"),
        pytest.param(COUNTS / 700, {}, id="fractions"),
        pytest.param((COUNTS > 0) * 1e9, {}, id="huge counts"),
        pytest.param(replace_first_row((COUNTS[0] > 0) * 1e9), {}, id="one huge document"),
        pytest.param(replace_first_row(COUNTS[0] * 1e-42), {}, id="one vanishing document"),
    ],
)
def test_degenerate_documents_and_extreme_parameters(model, X, parameters):
    if is_sampler(model) and X.max() > 1e6:
        with assert_raises_input_error("Gibbs sampling supports at most"):
            fit_clone(model, X)
    else:
        assert_valid_outputs(fitted := fit_clone(model, X, LINKS[: len(X)], **parameters), X)
        assert_loadable(fitted)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "links",
    [
        pytest.param(make_label_links(np.zeros(36)), id="every pair"),
        pytest.param(tw.Links.from_edges([0] * 36, range(36), 36), id="hub"),
        pytest.param(tw.Links.from_edges([0], [1], 36), id="one link"),
    ],
)
@pytest.mark.parametrize("rho", [None, 1e-6, 1e18])
def test_degenerate_networks(link_model, links, rho):
    assert_valid_outputs(fitted := fit_clone(link_model, links=links, rho=rho), COUNTS)
    assert_loadable(fitted)


@pytest.mark.parametrize("links", [None, sparse.csr_array((36, 36))])
def test_no_links_give_topics_but_no_suggestions(link_model, links, caplog):
    fitted = fit_clone(link_model, links=links)
    assert "There are no links" in caplog.text
    assert_valid_outputs(fitted, COUNTS)
    with pytest.raises(tw.InputError, match="without any link"):
        fitted.suggest(COUNTS)
    with pytest.raises(tw.InputError, match="without any link"):
        fitted.predict_words([["0"]])


def test_empty_documents_keep_their_rows_and_get_the_prior(model, caplog):
    fitted = fit_clone(model, tw.Corpus.from_texts(["", "the and of", None, *TEXTS[3:]], ids=IDS))
    assert "3 documents with no words" in caplog.text
    assert fitted.ids_ == IDS
    assert_allclose(fitted.document_topics_[:3], [get_empty_document_result(fitted)] * 3)
    if supports_links(model):
        assert_array_equal(to_dense_adjacency(fitted.links_), to_dense_adjacency(LINKS))


def test_whole_block_of_empty_documents(model, monkeypatch):
    X = COUNTS * (np.arange(36) >= 20)[:, None]
    expected = fit_clone(model, X)
    monkeypatch.setattr("topicweave.inference.blocks.MAX_BLOCK_COST", 20)
    actual = fit_clone(model, X)
    if is_sampler(model):  # Other blocks draw other random numbers.
        assert_valid_outputs(actual, X)
        assert actual.score(X) == pytest.approx(expected.score(X), rel=0.05)
    else:
        assert_allclose(actual.components_, expected.components_, atol=1e-3)


def test_new_document_with_no_known_word_gets_the_prior(model, caplog):
    fitted = fit_clone(model, TEXTS)
    assert_allclose(fitted.transform(["unheard vocabulary", ""]), [get_empty_document_result(fitted)] * 2)
    assert "2 documents with no word that the model knows" in caplog.text
    with pytest.raises(tw.InputError, match="too few words in the model"):
        fitted.score(["unheard vocabulary"])


def test_unseen_column_is_retained_but_ignored(model):
    fitted = fit_clone(model, np.column_stack([COUNTS, np.zeros(36)]))
    without_word, with_word = (np.column_stack([COUNTS, np.full(36, count)]) for count in (0, 5))
    assert fitted.components_.shape == (3, 41)
    assert_array_equal(fitted.transform(with_word), fitted.transform(without_word))
    assert fitted.score(with_word) == fitted.score(without_word)


def test_no_new_documents(model):
    assert fit_clone(model, TEXTS).transform([]).shape == (0, 3)


def test_repeated_test_set_has_the_same_perplexity(topic_model):
    fitted = fit_clone(topic_model)
    assert fitted.perplexity(np.tile(COUNTS, (10, 1))) == pytest.approx(fitted.perplexity(COUNTS), rel=1e-12)
