"""Smoothing of the logistic normal prior's mean and covariance over time slices.

The first axis of every array is the slice, and ``gaps`` holds the n_slices - 1 time differences.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicweave.inference.priors.logistic_normal import (
    LogitMoments,
    center_covariance,
    normalize_covariance_shift,
    shrink_covariance,
)
from topicweave.utils.array_types import Float64Array

# Bounds on the variance of the mean's change from the first slice to the last, and on its factor in one update.
MIN_MEAN_VARIANCE, MAX_MEAN_VARIANCE, MAX_VARIANCE_GROWTH = 1e-4, 1e4, 3.0
# The candidates for CovarianceSmoothing, with pooled documents per topic. The strongest smoothing is first to win ties.
DECAY_GRID, POOLED_DOCUMENTS_GRID = (0.95, 0.85, 0.7, 0.45, 0.2, 0.01), (1e6, 128, 32, 8, 2)


class RandomWalkPosterior(NamedTuple):
    """The Gaussian posterior of the prior mean in each slice."""

    means: Float64Array  # (n_slices, K)
    covariances: Float64Array  # (n_slices, K, K)
    variance: float  # of the random walk, from the first slice to the last

    def compute_log_density(self, gaps: Float64Array) -> float:
        return -_compute_roughness(self.means, gaps) / (2 * self.variance)


class CovarianceSmoothing(NamedTuple):
    """The hyperparameters of ``smooth_covariances``."""

    decay: float  # the weight of a slice's scatter at a distance of one mean gap
    pooled_documents: float  # the weight of the covariance of all slices, in documents


def smooth_means_kalman(
    walk: RandomWalkPosterior, moments: LogitMoments, precisions: Float64Array, gaps: Float64Array
) -> RandomWalkPosterior:
    """Take a Newton step on the means with a Kalman smoother in information form, and a MacKay step on the variance.

    A slice's information matrix is that of its documents' words, which is less than that of observed logits.
    """
    n_slices, n_topics = walk.means.shape
    sizes, identity = moments.n_documents[:, None], np.eye(n_topics)
    information = center_covariance(sizes[..., None] * precisions - precisions @ moments.covariance_sums @ precisions)
    # Regularize: rounding can make the matrix indefinite, and a common shift of all logits is not identified.
    information += 1e-3 * sizes[..., None] * precisions + 1 / n_topics
    potentials = np.matvec(information, walk.means) + np.matvec(precisions, moments.logit_sums - sizes * walk.means)
    step_precisions, inverses = gaps.sum() / (walk.variance * gaps), np.empty_like(information)
    for t, step_precision in enumerate(step_precisions):
        inverses[t] = np.linalg.inv(information[t] + step_precision * identity)
        information[t + 1] += step_precision * inverses[t] @ information[t]
        potentials[t + 1] += step_precision * inverses[t] @ potentials[t]
    means, covariances, degrees_of_freedom = np.empty_like(potentials), np.empty_like(information), 0.0
    covariances[-1] = np.linalg.inv(information[-1])
    means[-1] = covariances[-1] @ potentials[-1]
    for t in reversed(range(n_slices - 1)):
        gain, residual = step_precisions[t] * inverses[t], inverses[t] @ information[t]
        means[t] = inverses[t] @ potentials[t] + gain @ means[t + 1]
        covariances[t] = inverses[t] + gain @ covariances[t + 1] @ gain
        resolution = residual - step_precisions[t] * residual @ covariances[t + 1] @ residual
        degrees_of_freedom += np.trace(center_covariance(resolution))
    means -= means.mean(axis=1, keepdims=True)
    growth = _compute_roughness(means, gaps) / (walk.variance * degrees_of_freedom) if degrees_of_freedom > 0 else 1
    variance = walk.variance * np.clip(growth, 1 / MAX_VARIANCE_GROWTH, MAX_VARIANCE_GROWTH)
    variance = float(np.clip(variance, MIN_MEAN_VARIANCE, MAX_MEAN_VARIANCE))
    return RandomWalkPosterior(means, normalize_covariance_shift(covariances), variance)


def smooth_covariances(
    scatters: Float64Array, sizes: Float64Array, gaps: Float64Array, smoothing: CovarianceSmoothing
) -> Float64Array:
    """Average the slices' scatter matrices with exponential weights, and shrink towards the pooled covariance.

    ``scatters`` has shape (n_slices, K, K), and ``sizes`` is each slice's document count.
    """
    pooled = shrink_covariance(scatters.sum(axis=0), sizes.sum())
    decays = smoothing.decay ** (gaps * len(gaps) / gaps.sum()) if len(gaps) else gaps
    weighted_scatters = _compute_decayed_sums(scatters, decays) + smoothing.pooled_documents * pooled
    weights = _compute_decayed_sums(sizes, decays)[:, None, None] + smoothing.pooled_documents
    return normalize_covariance_shift(weighted_scatters / weights)


def tune_covariance_smoothing(
    logits: Float64Array,
    covariance: Float64Array,
    slices: NDArray[np.integer],
    folds: NDArray[np.integer],
    gaps: Float64Array,
) -> CovarianceSmoothing:
    """Choose the smoothing by two-fold cross-validation. ``folds`` is 0 or 1 for each document.

    ``logits`` are (n_documents, K) posterior means under one static ``covariance``, so no slice leaks between folds.
    """
    n_slices, n_topics = len(gaps) + 1, logits.shape[1]
    scatters, sizes = np.zeros((2, n_slices, n_topics, n_topics)), np.zeros((2, n_slices))
    centered = logits - logits.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance - centered.T @ centered / len(logits))
    posterior_covariance = (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
    order = np.argsort(slices, kind="stable")
    for t, rows in enumerate(np.split(order, np.searchsorted(slices[order], np.arange(1, n_slices)))):
        for fold in (0, 1) if len(rows) > 1 else ():
            residuals = logits[rows[folds[rows] == fold]] - logits[rows].mean(axis=0)
            residuals *= np.sqrt(len(rows) / (len(rows) - 1))
            scatters[fold, t] = residuals.T @ residuals + len(residuals) * posterior_covariance
            sizes[fold, t] = len(residuals)

    def compute_held_out_loss(smoothing: CovarianceSmoothing) -> float:
        loss = 0.0
        for fold in (0, 1):
            covariances = smooth_covariances(scatters[fold], sizes[fold], gaps, smoothing)
            loss += np.sum(np.linalg.inv(covariances) * center_covariance(scatters[1 - fold]))
            loss += sizes[1 - fold] @ np.linalg.slogdet(covariances)[1]
        return loss

    grid = product(POOLED_DOCUMENTS_GRID, DECAY_GRID)
    return min((CovarianceSmoothing(decay, size * n_topics) for size, decay in grid), key=compute_held_out_loss)


def _compute_roughness(means: Float64Array, gaps: Float64Array) -> float:
    """Sum the squared steps of ``means``, each divided by its fraction of the total time."""
    return float(np.square(np.diff(means, axis=0)).sum(axis=1) @ (gaps.sum() / gaps))


def _compute_decayed_sums(values: Float64Array, decays: Float64Array) -> Float64Array:
    """For each slice, sum all slices' ``values``, weighted by the product of ``decays`` over the gaps in between."""
    forward, backward = values.copy(), values.copy()
    for t in range(len(decays)):
        forward[t + 1] += decays[t] * forward[t]
        backward[-t - 2] += decays[-t - 1] * backward[-t - 1]
    return forward + backward - values
