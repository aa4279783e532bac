import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from topicweave.utils.arrays import normalize_rows, normalize_rows_l1, normalize_rows_l2, normalize_sparse_rows

WEIGHTS = np.array([[3, 0, 4], [0, 0, 0], [0.25, 0, 0]], np.float32)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_sparse_normalization_matches_sklearn(norm):
    assert normalize_sparse_rows(sparse.csr_array(WEIGHTS), norm).toarray() == pytest.approx(normalize(WEIGHTS, norm))


def test_l2_normalization_preserves_zero_rows():
    assert normalize_rows_l2(WEIGHTS) == pytest.approx(normalize(WEIGHTS))


def test_divisor_is_clipped_to_minimum():
    assert normalize_rows_l1(WEIGHTS, min_sum=1).sum(axis=1) == pytest.approx([1, 0, 0.25])
    assert np.linalg.norm(normalize_rows_l2(WEIGHTS, min_norm=0.5), axis=1) == pytest.approx([1, 0, 0.5])


@pytest.mark.parametrize(
    ("function", "dtype"),
    [(normalize_rows, np.float64), (normalize_rows_l1, np.float32), (normalize_rows_l2, np.float32)],
)
def test_result_dtype(function, dtype):
    assert function(WEIGHTS[:1]).dtype == dtype
