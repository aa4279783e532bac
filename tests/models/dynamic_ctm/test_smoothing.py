"""The smoothers over time, against dense linear algebra and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special

from topicweave.inference.base import TopicWordCounts
from topicweave.inference.priors.logistic_normal import (
    LogitMoments,
    center_covariance,
    normalize_covariance_shift,
    shrink_covariance,
)
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.dynamic_ctm import prior_drift
from topicweave.models.dynamic_ctm.trends import interpolate_topic_words
from topicweave.models.dynamic_ctm.word_drift import WordDrift, compute_transition_precisions

GAPS = np.array([1.0, 3.0, 0.5])


def fit_drift(counts, variance, prior=0.1):
    _, n_slices, n_topics = counts.shape
    drift = WordDrift.create_zero_drift(
        TopicWordCounts.from_counts(pad_to_lanes(counts.sum(axis=1)), n_topics, prior), n_slices
    )
    for _ in range(300):
        drift = drift.update_drifts(
            pad_to_lanes(counts.reshape(-1, n_topics)), compute_transition_precisions(GAPS, variance)
        )
    return drift


def test_word_drift_converges_to_stationary_point():
    counts = np.random.default_rng(0).gamma(0.4, 10, (6, 4, 2))
    drift, sizes = fit_drift(counts, 2.0), counts.sum(axis=0)
    pooled = np.log(counts.sum(axis=1, keepdims=True) + 0.1)

    def compute_roughness(drifts):
        return np.sum(np.diff(drifts, axis=1) ** 2 * (GAPS.sum() / (2.0 * GAPS))[:, None]) / 2

    def compute_objective(drifts):
        observed = counts + 0.1 * sizes / sizes.sum(axis=0)
        return np.sum(observed * special.log_softmax(pooled + drifts, axis=0)) - compute_roughness(drifts)

    actual = drift.drifts[:, :2].reshape(counts.shape).astype(float)
    offsets = 1e-5 * np.eye(actual.size).reshape(-1, *actual.shape)
    assert_allclose(
        [(compute_objective(actual + d) - compute_objective(actual - d)) / 2e-5 for d in offsets], 0, atol=5e-3
    )
    assert_allclose(drift.compute_probabilities(), special.softmax(pooled + actual, axis=0), rtol=1e-4)
    assert drift.log_density == pytest.approx(-compute_roughness(actual), rel=1e-4)
    assert np.abs(actual).max() > 0.5


def test_drift_variance_limits_give_pooled_and_per_slice_topics():
    counts = np.random.default_rng(0).gamma(4, 100, (6, 4, 2))
    pooled = counts.sum(axis=1, keepdims=True) + 0.1
    assert_allclose(
        fit_drift(counts, 1e-7).compute_probabilities(), np.tile(pooled / pooled.sum(axis=0), (1, 4, 1)), rtol=1e-3
    )
    assert_allclose(fit_drift(counts, 1e3).compute_probabilities(), counts / counts.sum(axis=0), rtol=1e-3)


def test_kalman_smoother_equals_dense_posterior():
    rng, documents = np.random.default_rng(0), np.array([5.0, 0, 40, 2])
    precision = np.linalg.inv(normalize_covariance_shift(np.cov(rng.normal(size=(3, 9)))))
    observed = rng.normal(size=(4, 3))
    observed -= observed.mean(axis=1, keepdims=True)
    moments = LogitMoments(documents, documents[:, None] * observed, np.zeros((4, 3, 3)), np.zeros((4, 3, 3)))
    initial_walk = prior_drift.RandomWalkPosterior(np.zeros((4, 3)), None, 0.7)
    walk = prior_drift.smooth_means_kalman(initial_walk, moments, np.tile(precision, (4, 1, 1)), GAPS)

    differences = np.diff(np.eye(4), axis=0)
    walk_precision = np.kron(differences.T * (GAPS.sum() / (0.7 * GAPS)) @ differences, np.eye(3))
    information = linalg.block_diag(*(size * precision for size in documents))
    covariance = np.linalg.inv(information + walk_precision)
    assert_allclose(walk.means.ravel(), covariance @ information @ observed.ravel(), atol=3e-3)
    marginals = np.array([covariance[3 * t : 3 * t + 3, 3 * t : 3 * t + 3] for t in range(4)])
    assert_allclose(center_covariance(walk.covariances), center_covariance(marginals), atol=1e-3)
    prior_fraction = np.trace(np.kron(np.eye(4), center_covariance(np.eye(3))) @ covariance @ walk_precision)
    roughness = walk.means.ravel() @ walk_precision @ walk.means.ravel()
    assert walk.variance == pytest.approx(0.7 * np.clip(roughness / (3 * 2 - prior_fraction), 1 / 3, 3), rel=1e-2)


def test_smoothed_covariances_are_weighted_averages():
    rng, documents = np.random.default_rng(0), np.array([5.0, 0, 40, 2])
    scatters = np.array([size * np.cov(rng.normal(size=(3, 9))) for size in documents])
    times = np.append(0, GAPS.cumsum()) / GAPS.mean()
    weights = 0.6 ** np.abs(times[:, None] - times)
    total = np.tensordot(weights, scatters, 1) + 7 * shrink_covariance(scatters.sum(axis=0), 47)
    actual = prior_drift.smooth_covariances(scatters, documents, GAPS, prior_drift.CovarianceSmoothing(0.6, 7))
    assert_allclose(center_covariance(actual), center_covariance(total / (weights @ documents + 7)[:, None, None]))


def test_interpolates_and_clamps_topic_words():
    tables = np.array([[[0.9, 0.1]], [[0.1, 0.9]]], np.float32)
    actual = [
        interpolate_topic_words(tables, np.array([0.2, 0.6]), position)[0, 0] for position in (0, 0.2, 0.3, 0.4, 1)
    ]
    assert_allclose(actual, [0.9, 0.9, 0.75, 0.5, 0.1], rtol=1e-6)
