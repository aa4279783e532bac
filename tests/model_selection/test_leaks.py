"""Training does not depend on the held-out documents."""

import numpy as np
import pytest
from scipy import sparse
from support.synthetic_networks import to_dense_adjacency

import topicweave as tw
from topicweave.model_selection.splitters.basic import split_random_folds

FOLD = split_random_folds(150, 3)[0]


def assert_same_model(actual, expected):
    assert actual.vocabulary_ == expected.vocabulary_
    np.testing.assert_array_equal(actual.components_, expected.components_)
    np.testing.assert_array_equal(actual.link_coefficients_, expected.link_coefficients_)


@pytest.mark.parametrize("tokenizer_options", [{}, {"phrases": True}, {"min_df": 5, "max_df": 0.3}, {"max_words": 20}])
def test_held_out_texts_do_not_affect_vocabulary_or_model(planted, links, rtm_spy, tokenizer_options):
    SpyRTM, fits = rtm_spy
    changed = planted.texts
    for row in FOLD.test:
        changed[row] = f"novel wording {planted.texts[FOLD.train[0]]} novel wording {row}"
    results = []
    for texts in (planted.texts, changed):
        corpus = tw.Corpus.from_texts(texts, tokenizer=tw.Tokenizer(**tokenizer_options))
        assert corpus.vocabulary  # Vectorize the whole corpus first, as an earlier fit would.
        results.append(tw.evaluate(corpus, links, SpyRTM(4), folds=[FOLD]).wide().row(0, named=True))
    assert_same_model(*fits)
    assert results[0]["npmi"] == results[1]["npmi"]
    assert results[0]["perplexity"] != results[1]["perplexity"]


def test_columns_absent_from_training_are_dropped(planted, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    novel = np.isin(np.arange(150), FOLD.test)[:, None] * 3
    wider = sparse.hstack([novel, planted.counts])
    results = [tw.evaluate(counts, links, SpyRTM(4), folds=[FOLD]) for counts in (planted.counts, wider)]
    assert_same_model(*fits)
    assert results[0].summary.equals(results[1].summary)


def test_held_out_links_do_not_affect_the_model(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    changed = to_dense_adjacency(links)
    changed[FOLD.test] = ~changed[FOLD.test]
    for network in (links, changed):
        tw.evaluate(corpus, network, SpyRTM(4), folds=[FOLD], measures="link_rank")
    assert_same_model(*fits)
    assert fits[0].links_.n_links == links[FOLD.train].n_links


@pytest.mark.parametrize("plain", [False, True])
def test_identical_texts_share_a_fold_unless_folds_are_plain(planted, rtm_spy, plain):
    SpyRTM, fits = rtm_spy
    tw.evaluate(planted.texts[:30] * 2, model=SpyRTM(2), folds=3, plain_folds=plain, measures="diversity")
    trained_with_copy = [str((int(name) + 30) % 60) in fit.ids_ for fit in fits for name in fit.ids_]
    assert all(trained_with_copy) != plain


def test_temporal_folds_train_only_on_earlier_documents(corpus, links, rtm_spy):
    SpyRTM, fits = rtm_spy
    shuffled = np.random.default_rng(0).permutation(150)
    tw.evaluate(corpus[shuffled], links[shuffled], SpyRTM(4), folds=2, time="year", n_jobs=1)
    for fit, n_earlier in zip(fits, (70, 110), strict=True):
        assert sorted(map(int, fit.ids_)) == list(range(n_earlier))
        assert [time.year for time in fit.times_.tolist()] == [1990 + int(name) // 10 for name in fit.ids_]
