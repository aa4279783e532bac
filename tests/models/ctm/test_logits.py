"""One document's logits, against plain NumPy and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from topicweave.inference.priors.correlated import LogitPosteriors
from topicweave.inference.priors.logistic_normal import LogisticNormalPrior, normalize_covariance_shift
from topicweave.kernels.simd import pad_to_lanes


def make_problem(n_topics, length, seed=0):
    rng = np.random.default_rng(seed)
    factors, mean = rng.normal(size=(n_topics, 3)), rng.normal(size=n_topics)
    prior = LogisticNormalPrior.from_covariance(
        mean - mean.mean(), normalize_covariance_shift(factors @ factors.T + np.eye(n_topics))
    )
    counts = pad_to_lanes(length * rng.dirichlet(np.full(n_topics, 0.3)))
    logits = LogitPosteriors.from_dirichlet(pad_to_lanes(rng.uniform(0.5, 2, n_topics)), n_topics)
    return prior, counts, logits


def compute_log_posterior(x, counts, prior):
    offset = x - prior.mean
    return counts @ special.log_softmax(x) - offset @ np.linalg.solve(prior.covariance, offset) / 2


def compute_bound(mean, variances, counts, prior):
    """Compute Blei and Lafferty's bound at the optimal zeta."""
    precision, offset = np.linalg.inv(prior.covariance), mean - prior.mean
    words = counts @ mean - counts.sum() * special.logsumexp(mean + variances / 2)
    divergence = offset @ precision @ offset + np.diag(precision) @ variances - len(mean)
    return words - (divergence - np.log(variances).sum() - np.linalg.slogdet(precision)[1]) / 2


def approximate_gradient(function, point, step=1e-4):
    return np.array([function(point + d) - function(point - d) for d in step * np.eye(len(point))]) / (2 * step)


def get_first_row(array, n_topics):
    return array[0, :n_topics].astype(float)


@pytest.mark.parametrize("n_topics", [2, 5, 19])
def test_laplace_step_equals_published_update(n_topics):
    prior, counts, logits = make_problem(n_topics, 2)
    m, precision = get_first_row(counts, n_topics), np.linalg.inv(prior.covariance)
    for _ in range(2):  # The first steps may be damped.
        logits.update_posteriors(counts, prior, uses_laplace=True)
    x = get_first_row(logits.values, n_topics)
    g = special.softmax(x)
    curvature = m.sum() * (np.diag(g) - np.outer(g, g))
    covariance = np.linalg.inv(precision + curvature)
    logits.update_posteriors(counts, prior, uses_laplace=True)
    expected = covariance @ (precision @ prior.mean + curvature @ x + m - m.sum() * g)
    assert_allclose(get_first_row(logits.values, n_topics), expected, atol=1e-4)
    assert_allclose(logits.covariance_sums[:, :n_topics], covariance, atol=1e-4)


@pytest.mark.parametrize("length", [1, 100, 10_000])
def test_laplace_converges_to_mode_with_inverse_hessian_covariance(length):
    prior, counts, logits = make_problem(7, length)

    def compute_objective(x):
        return compute_log_posterior(x, get_first_row(counts, 7), prior)

    objectives = [compute_objective(get_first_row(logits.values, 7))]
    for _ in range(25):
        value = logits.update_posteriors(counts, prior, uses_laplace=True)
        objectives.append(compute_objective(get_first_row(logits.values, 7)))
    mode = get_first_row(logits.values, 7)
    hessian = np.array(
        [
            approximate_gradient(lambda x, k=k: approximate_gradient(compute_objective, x)[k], mode, 1e-3)
            for k in range(7)
        ]
    )
    assert np.diff(objectives).min() > -1e-5
    assert_allclose(approximate_gradient(compute_objective, mode), 0, atol=1e-4 + 1e-6 * length)
    assert_allclose(logits.covariance_sums[:, :7], np.linalg.inv(-hessian), atol=5e-3)
    laplace = objectives[-1] - np.linalg.slogdet(-hessian @ prior.covariance)[1] / 2
    assert value + get_first_row(counts, 7) @ special.log_softmax(mode) == pytest.approx(laplace, abs=5e-3)


@pytest.mark.parametrize("length", [1, 100, 3000])
def test_mean_field_bound_increases_to_stationary_point(length):
    prior, counts, logits = make_problem(7, length)

    def compute_objective(parameters):
        return compute_bound(parameters[:7], parameters[7:], get_first_row(counts, 7), prior)

    objectives = []
    for _ in range(300):
        value = logits.update_posteriors(counts, prior, uses_laplace=False)
        x, variances = get_first_row(logits.values, 7), get_first_row(logits.variances, 7)
        objectives.append(compute_objective(point := np.append(x - variances / 2, variances)))
        assert value + get_first_row(counts, 7) @ special.log_softmax(x) == pytest.approx(objectives[-1], abs=2e-3)
    assert np.diff(objectives).min() > -1e-5
    assert_allclose(approximate_gradient(compute_objective, point, 1e-7), 0, atol=5e-3)


@pytest.mark.parametrize("uses_laplace", [True, False])
def test_leave_one_out_weights_approximate_refit(uses_laplace):
    prior, counts, logits = make_problem(7, 30)
    dominant_topic = counts.argmax()

    def run_to_convergence():
        for _ in range(200):
            logits.update_posteriors(counts, prior, uses_laplace)
        return get_first_row(logits.proportions, 7)

    with_token, topic_prior = run_to_convergence(), logits.to_topic_prior(counts)
    assert_allclose(
        get_first_row((topic_prior.pseudo_counts + counts) * np.exp(topic_prior.log_tilts), 7), with_token, rtol=1e-5
    )
    counts[0, dominant_topic] -= 1
    approximation = get_first_row((topic_prior.pseudo_counts + counts) * np.exp(topic_prior.log_tilts), 7)
    exact = run_to_convergence()
    assert np.abs(approximation / approximation.sum() - exact).sum() < 0.7 * np.abs(with_token - exact).sum()
