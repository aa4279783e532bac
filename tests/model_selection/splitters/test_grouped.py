import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicweave import Corpus, InputError
from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.model_selection.splitters.grouped import (
    drop_leaked_documents,
    group_duplicate_documents,
    split_grouped_folds,
    split_temporal_folds,
)


def test_duplicates_are_grouped_unless_empty():
    texts = Corpus.from_texts(["a b", "", "c", "a b", ""])
    counts = Corpus.from_counts([[1, 2], [0, 0], [2, 1], [1, 2], [0, 0]])
    assert group_duplicate_documents(texts).tolist() == group_duplicate_documents(counts).tolist() == [0, 1, 2, 0, 3]


@given(st.lists(st.integers(0, 12), max_size=40), st.integers(2, 6))
def test_grouped_folds_partition_whole_groups(values, n_folds):
    groups = np.unique([0, 1, *values], return_inverse=True)[1]
    folds = split_grouped_folds(groups, n_folds, 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert len(train) + len(test) == len(groups)
        assert not set(groups[train]) & set(groups[test])


def test_singleton_groups_give_random_folds():
    np.testing.assert_equal(split_grouped_folds(np.arange(23), 4, 7), split_random_folds(23, 4, 7))


@given(st.lists(st.integers(0, 8), max_size=40), st.integers(1, 6))
def test_temporal_folds_train_on_all_earlier_documents(values, n_folds):
    times = np.array([0, 1, *values])
    folds = split_temporal_folds(times, n_folds)
    assert 1 <= len(folds) <= n_folds
    for train, test in folds:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
    assert sum(len(fold.test) for fold in folds) == len(times) - len(folds[0].train)


def test_later_duplicate_of_a_training_document_is_dropped():
    groups = np.array([0, 1, 2, 3, 0, 4, 4, 5])
    folds = [drop_leaked_documents(fold, groups) for fold in split_temporal_folds(np.arange(8), 2)]
    assert [fold.test.tolist() for fold in folds] == [[5], [7]]


def test_temporal_folds_reject_a_single_time():
    with pytest.raises(InputError, match="2 different times"):
        split_temporal_folds(np.zeros(5), 2)
