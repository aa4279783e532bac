"""Binomial thinning of counts, through ``split_tokens``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from topicweave.measures.perplexity import split_tokens
from topicweave.text.counts import to_count_matrix


@pytest.mark.parametrize("scale", [1, 0.3])
def test_split_preserves_tokens_and_is_independent_of_batch(scale):
    counts = to_count_matrix(np.random.default_rng(0).poisson(2, (200, 30)) * scale)
    observed, held_out = split_tokens(counts, 0.25)
    assert_allclose((observed + held_out).toarray(), counts.toarray(), rtol=1e-6)
    assert observed.sum() / counts.sum() == pytest.approx(0.25, abs=0.02)
    assert_array_equal(split_tokens(to_count_matrix(counts[::-3]), 0.25)[0].toarray(), observed[::-3].toarray())


@pytest.mark.parametrize("count", [1023, 4095, 65_535, 1e7])
def test_split_of_large_count_is_binomial(count):
    observed = split_tokens(to_count_matrix(np.full((1, 400), count)))[0].toarray().astype(float)
    deviations = (observed - count / 2) / np.sqrt(count / 4)
    assert abs(deviations.mean()) < 0.2
    assert deviations.std() == pytest.approx(1, abs=0.15)
