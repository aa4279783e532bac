"""The reductions over count tables: expected draws from a Dirichlet prior, and column sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from topicweave.inference.base import sum_columns
from topicweave.kernels.matrices import accumulate_prior_draws
from topicweave.kernels.simd import pad_to_lanes


def compute_prior_draws(counts, prior):
    draws = np.zeros(len(prior))
    accumulate_prior_draws(counts, prior, draws)
    return draws


@pytest.mark.parametrize("prior", [1e-4, 0.1, 1.0, 30.0, 1e3])
def test_prior_draws_match_digamma_difference(prior):
    counts = np.array([0, 1, 2, 3, 4, 5, 9, 100, 1e4, 1e9])
    draws = compute_prior_draws(pad_to_lanes(counts), np.full(len(counts), prior))
    expected = prior * (special.digamma(counts + prior) - special.digamma(prior))
    assert_allclose(draws[:5], expected[:5], rtol=1e-9)
    assert_allclose(draws[5:], expected[5:], rtol=1e-3)


def test_prior_draws_interpolate_fractional_counts():
    assert_allclose(compute_prior_draws(pad_to_lanes(np.array([0.25, 1.5])), np.array([1.0, 1.0])), [0.25, 1.25])


@pytest.mark.parametrize("n_rows", [1, 16, 17, 100])
def test_prior_draws_sum_over_rows_without_overflow(n_rows):
    counts = 10 ** np.random.default_rng(0).uniform([-1, 11], [3, 12], (n_rows, 2))
    prior = np.array([0.5, 0.01])
    assert_allclose(
        compute_prior_draws(pad_to_lanes(counts), prior),
        sum(compute_prior_draws(pad_to_lanes(row), prior) for row in counts),
    )


def test_column_sums_are_accurate_over_many_rows():
    table = pad_to_lanes(np.full((100_001, 17), 0.1))
    assert_allclose(sum_columns(table), table.sum(axis=0, dtype=float), rtol=1e-5)
