"""The decision rules' mathematics, against SciPy, numerical integration and finite differences."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import beta, dirichlet_multinomial, multinomial

from topicweave.engine.executors.threads import ThreadPool
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.scene import decision
from topicweave.text.counts import to_count_matrix


def test_polya_likelihood_matches_scipy():
    counts, prior = np.array([[3.0, 0, 2], [1, 1, 3]]), np.array([0.3, 2, 1])
    log_permutations = multinomial.logpmf(counts, 5, [1 / 3] * 3) + 5 * np.log(3)
    assert_allclose(
        decision.compute_polya_log_likelihood(counts, prior),
        dirichlet_multinomial.logpmf(counts, prior, 5) - log_permutations,
    )


def test_class_elbo_is_slightly_below_integrated_likelihood():
    topics, words = np.array([[0.7, 0.25, 0.05], [0.05, 0.15, 0.8]]), np.array([[6, 2, 3], [0, 1, 9]])
    grid = (np.arange(4000) + 0.5) / 4000
    exact = np.log(np.exp(words @ np.log(topics.T @ [grid, 1 - grid])) @ beta.pdf(grid, 2, 3) / 4000)
    bound = decision.compute_class_elbo(to_count_matrix(words), pad_to_lanes(topics.T), np.array([2.0, 3]))
    assert ((exact - 0.4 < bound) & (bound < exact)).all()


def test_loss_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    loss = decision.make_classification_loss(
        rng.gamma(1, 9, (12, 4)), np.arange(12) % 3, rng.gamma(2, 1, (3, 4)), ThreadPool(1)
    )
    log_ratios = rng.normal(size=12)
    assert_allclose(loss(log_ratios)[1], approx_fprime(log_ratios, lambda point: loss(point)[0]), atol=1e-4)
