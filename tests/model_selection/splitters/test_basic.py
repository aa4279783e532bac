import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_score

from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.utils.messages import InputError


def test_folds_are_strides_of_one_permutation():
    shuffled = np.random.default_rng(0).permutation(103)
    held_out = [fold.test.tolist() for fold in split_random_folds(103)]
    assert held_out == [sorted(shuffled[start::10]) for start in range(10)]


@given(st.integers(2, 12), st.integers(0, 50), st.integers(0, 1000))
def test_folds_partition_the_documents(n_folds, extra, seed):
    documents = list(range(n_folds + extra))
    result = split_random_folds(len(documents), n_folds, seed)
    assert sorted(np.concatenate([fold.test for fold in result])) == documents
    assert np.ptp([len(fold.test) for fold in result]) <= 1
    for train, test in result:
        assert train.tolist() == sorted(set(documents) - set(test))


def test_folds_depend_on_the_seed():
    assert split_random_folds(100, seed=1)[0].test.tolist() != split_random_folds(100)[0].test.tolist()


def test_folds_are_a_valid_sklearn_cv():
    assert len(cross_val_score(DummyRegressor(), np.zeros((20, 1)), np.arange(20), cv=split_random_folds(20, 4))) == 4


@pytest.mark.parametrize(("n_documents", "n_folds"), [(9, 10), (0, 2), (10, 1), (10, 0), (10, -2)])
def test_rejects_invalid_fold_count(n_documents, n_folds):
    with pytest.raises(InputError, match="`n_folds` must be from 2"):
        split_random_folds(n_documents, n_folds)
