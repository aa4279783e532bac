"""Link measures leave out unlabelled documents, and give no credit for a query without a known word."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator

import topicweave as tw

ROWS = np.arange(150)
FOLDS = [(ROWS[:100], ROWS[100:])]
IS_LABELLED = ROWS % 5 == 0
LINK_MEASURES = ["link_rank", "recall", "average_precision", "auc", "link_likelihood", "pair_likelihood"]


class SameClassModel(BaseEstimator):
    """Gives the probability 0.9 to pairs of one class and 0.1 to others. Word i marks class i."""

    def fit(self, X, y=None):
        self.classes_ = X.toarray()[:, :3].argmax(axis=1)
        return self

    def link_scores(self, X):
        return np.where(X.toarray()[:, :3].argmax(axis=1)[:, None] == self.classes_, 0.9, 0.1)


def make_corpus():
    counts = np.column_stack([5 * np.eye(3, dtype=int)[ROWS % 3], 1 + ROWS])
    return tw.Corpus.from_counts(counts)


def make_links(corpus, is_labelled=IS_LABELLED):
    return tw.Links.from_labels({str(row): f"class {row % 3}" for row in ROWS[is_labelled]}, corpus)


def evaluate_links(corpus, links, folds=FOLDS, **options):
    result = tw.evaluate(corpus, links, SameClassModel(), folds=folds, measures=LINK_MEASURES, **options)
    return {row.pop("model"): row for row in result.wide().iter_rows(named=True)}


@pytest.mark.parametrize("all_queries", [False, True])
def test_unlabelled_documents_are_neither_queries_nor_candidates(all_queries, caplog):
    corpus = make_corpus()
    links = make_links(corpus)
    values = evaluate_links(corpus, links, all_queries=all_queries)
    assert values["SameClassModel"]["average_precision"] == values["SameClassModel"]["auc"] == 1
    assert "among the 30 of 150 documents that have a label" in caplog.text
    assert "The folds are large" not in caplog.text
    expected = evaluate_links(corpus[IS_LABELLED], links[IS_LABELLED], [(range(20), range(20, 30))])
    for name in ("SameClassModel", "random"):
        assert values[name] == pytest.approx(expected[name])
    assert max(row["link_rank"] for row in values.values()) <= 20


def test_verdicts_count_only_between_labelled_documents():
    corpus = make_corpus()
    links = make_links(corpus)

    def evaluate_with_verdict(source, target):
        verdicts = pl.DataFrame({"source": [source], "target": [target], "verdict": ["accept"]})
        return evaluate_links(corpus, tw.apply_verdicts(links, verdicts, corpus))["SameClassModel"]

    expected = evaluate_links(corpus, links)["SameClassModel"]
    assert evaluate_with_verdict("100", "2") == evaluate_with_verdict("101", "0") == expected
    assert evaluate_with_verdict("100", "0")["auc"] < 1


@pytest.mark.parametrize("is_labelled", [ROWS >= 100, ROWS < 100])
def test_a_fold_with_labels_on_one_side_only_ranks_no_links(is_labelled, caplog):
    corpus = make_corpus()
    result = tw.evaluate(corpus, make_links(corpus, is_labelled), SameClassModel(), folds=FOLDS)
    assert set(LINK_MEASURES).isdisjoint(result.summary["measure"])
    assert "links could not be ranked" in caplog.text


def test_every_model_ranks_at_chance_for_a_query_without_a_known_word(planted, links):
    texts = [*planted.texts[:100], *(f"unseen{row}word" for row in range(50))]
    summary = tw.evaluate(texts, links, tw.LinkRecommender(n_components=4), folds=FOLDS, measures="auc").summary
    assert "LinkRecommender" in summary["model"]
    assert summary["mean"].to_list() == pytest.approx([0.5] * summary.height)
