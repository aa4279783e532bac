"""No fold trains and tests on the same source document or cluster."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, KFold
from support.random_labels import PARAGRAPH_COUNT, SOURCE_COUNT, make_random_label_table

import topicweave as tw
from topicweave.corpus.paragraphs import split_paragraphs
from topicweave.model_selection.splitters.stratified import find_balanced_classes, make_balanced_folds


def make_paragraph_corpus(table):
    return split_paragraphs(tw.Corpus.from_texts(table["text"], metadata=table.drop("id", "text")))


def record_folds(corpus, **options):
    """Return the training rows and the number of held-out documents of each fold that ``evaluate`` makes."""
    recorded = []

    class RecordingLDA(tw.LDA):
        def fit(self, X, y=None):
            self.rows_ = [corpus.ids.index(document_id) for document_id in X.ids]
            return super().fit(X)

        def perplexity(self, X):
            recorded.append((self.rows_, X.shape[0]))
            return super().perplexity(X)

    tw.evaluate(corpus, model=RecordingLDA(2, max_iter=2), measures="perplexity", n_jobs=1, **options)
    return recorded


def assert_clusters_are_whole(corpus, column, recorded):
    assert recorded
    for rows, _ in recorded:
        assert corpus.metadata[column].is_in(corpus.metadata[column][rows].to_list()).sum() == len(rows)


def test_tune_finds_no_signal_in_the_paragraphs_of_randomly_labelled_texts():
    corpus = make_paragraph_corpus(make_random_label_table())
    links = tw.Links.from_labels("area", corpus)
    summary = tw.tune(corpus, links, tw.RTM(), {"n_components": [3, 6]}, folds=3, measures="auc").summary
    assert summary.filter(measure="auc")["mean"].max() < 0.56


@pytest.mark.parametrize("folds", [3, GroupKFold(3)])
@pytest.mark.parametrize("cluster", [None, "author"])
def test_training_sets_contain_whole_clusters(folds, cluster):
    corpus = make_paragraph_corpus(make_random_label_table())
    recorded = record_folds(corpus, folds=folds, **({"cluster": cluster} if cluster else {}))
    assert_clusters_are_whole(corpus, cluster or "paragraph_of", recorded)
    assert sum(test_count for _, test_count in recorded) == len(corpus)


def test_boilerplate_paragraph_is_not_tested_and_does_not_merge_sources(caplog):
    corpus = make_paragraph_corpus(make_random_label_table("Thank you and good night"))
    recorded = record_folds(corpus, folds=3)
    assert_clusters_are_whole(corpus, "paragraph_of", recorded)
    assert [test_count for _, test_count in recorded] == [SOURCE_COUNT * PARAGRAPH_COUNT // 3] * 3
    assert "identical to a training document: 90 of 450" in caplog.text


def test_duplicate_source_documents_share_a_fold():
    table = make_random_label_table().head(12)
    corpus = make_paragraph_corpus(pl.concat([table, table]))
    recorded = record_folds(corpus, folds=3)
    assert_clusters_are_whole(corpus, "year", recorded)
    assert sum(test_count for _, test_count in recorded) == len(corpus)


def test_temporal_folds_drop_clusters_with_training_documents():
    table = make_random_label_table()
    corpus = tw.Corpus.from_texts(table["text"], metadata=table.select("year"))
    ((rows, test_count),) = record_folds(corpus, folds=1, time="year", cluster=np.arange(SOURCE_COUNT) // 10)
    assert (rows, test_count) == (list(range(45)), 40)
    with pytest.raises(tw.InputError, match="Every held-out document is in the cluster"):
        record_folds(corpus, folds=1, time="year", cluster=np.arange(SOURCE_COUNT) % 10)


@pytest.mark.parametrize("folds", [KFold(3, shuffle=True, random_state=0), [(range(2, 100), [0, 1])]])
def test_explicit_folds_that_split_a_source_document_raise(folds):
    with pytest.raises(tw.InputError, match="same source document"):
        record_folds(make_paragraph_corpus(make_random_label_table()), folds=folds)


def test_explicit_folds_drop_duplicates_of_training_documents():
    texts = make_random_label_table()["text"].to_list()[:20]
    corpus, folds = tw.Corpus.from_texts(texts + texts[:3]), [(range(15), range(15, 23))]
    assert record_folds(corpus, folds=folds)[0][1] == 5
    assert record_folds(corpus, folds=folds, plain_folds=True)[0][1] == 8


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("missing", "no column 'missing'"),
        ([1, 2], "one value for each document"),
        ([None] * 150, "No document has a cluster value"),
        (["same"] * 150, "at least 2 distinct documents"),
    ],
)
def test_invalid_clusters_raise(corpus, cluster, message):
    with pytest.raises(tw.InputError, match=message):
        tw.evaluate(corpus, cluster=cluster)


@pytest.mark.parametrize("use_paragraphs", [False, True])
@pytest.mark.parametrize("fold_count", [3, 10])
def test_balanced_class_sizes_do_not_leak_held_out_labels(use_paragraphs, fold_count):
    class SmallestClassModel(BaseEstimator):
        def fit(self, X, y=None, *, links=None):
            self.degrees_ = links.degrees
            return self

        def link_scores(self, X):
            return np.tile(-self.degrees_, (X.shape[0], 1))

    table = make_random_label_table().head(40).with_columns(area=pl.format("area{}", pl.col("id") % 10))
    corpus = make_paragraph_corpus(table) if use_paragraphs else tw.Corpus.from_texts(table["text"], metadata=table)
    links = tw.Links.from_labels("area", corpus)
    result = tw.evaluate(corpus, links, SmallestClassModel(), folds=fold_count, measures="auc")
    assert result.summary.filter(model="SmallestClassModel")["mean"].item() == pytest.approx(0.5)


def test_balanced_folds_test_each_group_once_and_omit_at_most_one_per_class():
    groups = np.arange(100) // 2
    labels = pl.DataFrame({"row": range(84), "label": [f"class{group % 6}" for group in groups[:84]]})
    classes = find_balanced_classes(labels, groups)
    assert classes.tolist() == [*(np.arange(42) % 6), *[-1] * 8]
    folds = make_balanced_folds(groups, classes, 5, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(100))
    for train, test in folds:
        assert set(groups[train]).isdisjoint(groups[test])
        assert np.bincount(classes[groups[train]] + 1)[1:].tolist() == [10] * 6
        assert set(range(84, 100)) <= {*train, *test}
    unequal = pl.DataFrame({"row": range(100), "label": ["large"] * 70 + ["small"] * 30})
    assert find_balanced_classes(unequal, groups) is None
