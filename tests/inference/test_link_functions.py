import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit
from support.synthetic_networks import make_planted_corpus, make_planted_links, sample_links, to_dense_adjacency

from topicweave.inference.link_functions import ExponentialLink, SigmoidLink
from topicweave.kernels.link_function import compute_sigmoid_log_likelihood
from topicweave.kernels.simd import pad_to_lanes

WEIGHTS = np.array([3.0, -1.0, 5.0, -2.0])


@pytest.fixture(scope="module")
def network():
    means = make_planted_corpus(40, n_topics=3, alpha=0.5).means
    return pad_to_lanes(means), make_planted_links(means, 2, -3)


def approximate_gradient(function, point, step=1e-5):
    """Approximate the gradient by central differences."""
    offsets = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.array([(function(point + offset) - function(point - offset)) / (2 * step) for offset in offsets])


def compute_likelihood(network, weights):
    means, links = network
    gradient, hessian = np.zeros(4), np.zeros((4, 4))
    return (
        compute_sigmoid_log_likelihood(*next(links.edge_blocks()), means, weights, gradient, hessian),
        gradient,
        hessian,
    )


@pytest.mark.parametrize("scale", [1, 1000])
def test_sigmoid_likelihood_equals_scipy(network, scale):
    means = network[0][:, :3].astype(float)
    linear = ((means * WEIGHTS[:3]) @ means.T + WEIGHTS[3])[np.triu(to_dense_adjacency(network[1]))]
    value, gradient, hessian = compute_likelihood(network, scale * WEIGHTS)
    assert value == pytest.approx(log_expit(scale * linear).sum())
    assert np.isfinite([*gradient, *hessian.flat]).all()


def test_sigmoid_gradient_and_hessian_equal_finite_differences(network):
    _, gradient, hessian = compute_likelihood(network, WEIGHTS)
    assert_allclose(gradient, approximate_gradient(lambda w: compute_likelihood(network, w)[0], WEIGHTS), rtol=1e-6)
    assert_allclose(-hessian, approximate_gradient(lambda w: compute_likelihood(network, w)[1], WEIGHTS), rtol=1e-6)


@pytest.mark.parametrize(("link_class", "log_psi"), [(ExponentialLink, np.positive), (SigmoidLink, log_expit)])
def test_mean_gradients_equal_finite_differences(network, monkeypatch, link_class, log_psi):
    monkeypatch.setattr("topicweave.graph.links.EDGES_PER_BLOCK", 7)
    means, links = network
    eta, nu, pairs = WEIGHTS[:3], WEIGHTS[3], np.triu(to_dense_adjacency(links))
    expected = approximate_gradient(lambda z: log_psi((z * eta) @ z.T + nu)[pairs].sum(), means[:, :3].astype(float))
    assert_allclose(
        (link_class(eta, nu).compute_mean_gradients(links, means)[:, :3] * eta).ravel(), expected, atol=1e-4
    )


def test_exponential_fit_equals_empirical_link_rates():
    labels = np.arange(90) % 3
    same = np.equal.outer(labels, labels)
    links = sample_links(np.where(same, np.array([0.1, 0.3, 0.6])[labels], 0.02))
    function = ExponentialLink.fit_with_unlinked_pairs(links, pad_to_lanes(np.eye(3)[labels]), 3, links.n_unlinked)
    linked = to_dense_adjacency(links)
    rates = [linked[np.ix_(labels == k, labels == k)].sum() / (30 * 29) for k in range(3)]
    assert_allclose(np.exp(function.coefficients + function.intercept), rates, rtol=1e-5)
    assert np.exp(function.intercept) == pytest.approx(linked[~same].mean(), rel=1e-5)


def test_sigmoid_fit_recovers_planted_weights():
    means, eta = make_planted_corpus(600, n_topics=3).means, np.array([1.0, 2.5, 4.0])
    links = sample_links(expit((means * eta) @ means.T - 4))
    function = SigmoidLink.fit_with_unlinked_pairs(links, pad_to_lanes(means), 3, links.n_unlinked)
    assert_allclose([*function.coefficients, function.intercept], [*eta, -4], atol=0.25)
