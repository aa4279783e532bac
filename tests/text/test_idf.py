import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

from topicweave.text.idf import compute_idf


def test_smoothed_idf_matches_sklearn():
    counts = np.random.default_rng(0).poisson(0.3, (10, 50))
    assert compute_idf(np.count_nonzero(counts, axis=0), 10) == pytest.approx(TfidfTransformer().fit(counts).idf_)


def test_unsmoothed_idf_is_finite_for_absent_words():
    assert compute_idf(np.array([0, 1, 9]), 9, smooth=False) == pytest.approx(np.log([10, 10, 10 / 9]))
