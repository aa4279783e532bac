"""The logistic normal distribution, in which topic proportions are the softmax of normally distributed logits."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from topicweave.engine.state_serialization import register_record
from topicweave.kernels.simd import pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.blas import limit_blas_threads

# The covariance estimate includes pseudo-documents with independent logits of variance 1, so it is always positive
# definite.
PSEUDO_DOCUMENTS_PER_TOPIC = 1
N_DRAWS = 2048


@register_record("logit_moments", "n_documents logit_sums outer_product_sums covariance_sums")
class LogitMoments(NamedTuple):
    """Sums of the logits' posterior moments over non-empty documents. Each may have a leading axis of time slices."""

    n_documents: Float64Array  # ()
    logit_sums: Float64Array  # (K,)
    outer_product_sums: Float64Array  # (K, K), of the posterior means
    covariance_sums: Float64Array  # (K, K)

    def compute_scatter(self, mean: Float64Array) -> Float64Array:
        """Compute the expected scatter matrix of the logits about ``mean``."""
        cross_terms = mean[..., :, None] * (self.logit_sums - self.n_documents[..., None] * mean / 2)[..., None, :]
        return _to_symmetric(self.outer_product_sums + self.covariance_sums - 2 * cross_terms)


@register_record("logistic_normal", "mean covariance padded_mean precision log_determinant")
@dataclass(frozen=True)
class LogisticNormalPrior:
    """The normal distribution of the logits, with the padded float32 arrays that kernels read."""

    mean: Float64Array  # (K,)
    covariance: Float64Array  # (K, K)
    padded_mean: Float32Array  # (width,)
    precision: Float32Array  # (K, width)
    log_determinant: float  # of the precision

    @classmethod
    def from_covariance(cls, mean: Float64Array, covariance: Float64Array) -> LogisticNormalPrior:
        with limit_blas_threads():
            precision = np.linalg.inv(covariance)
            log_determinant = np.linalg.slogdet(precision)[1]
        return cls(mean, covariance, pad_to_lanes(mean)[0], pad_to_lanes(precision), log_determinant)

    @classmethod
    def from_moments(cls, moments: LogitMoments, center: bool) -> LogisticNormalPrior:
        """Run the M-step. With ``center``, normalize the common shift of all logits, which is not identified."""
        mean = moments.logit_sums / moments.n_documents
        covariance = shrink_covariance(moments.compute_scatter(mean), float(moments.n_documents))
        if center:
            mean, covariance = mean - mean.mean(), normalize_covariance_shift(covariance)
        return cls.from_covariance(mean, covariance)

    @property
    def log_density(self) -> float:
        """The log density of the pseudo-documents, up to a constant."""
        n_topics = len(self.mean)
        divergence = np.trace(self.precision, dtype=np.float64) - self.log_determinant - n_topics
        return float(-PSEUDO_DOCUMENTS_PER_TOPIC * n_topics * divergence / 2)


def shrink_covariance(scatter: Float64Array, n_documents: float) -> Float64Array:
    """Estimate a covariance from a (K, K) scatter matrix, shrunk towards the identity."""
    n_pseudo_documents = PSEUDO_DOCUMENTS_PER_TOPIC * len(scatter)
    return (scatter + n_pseudo_documents * np.eye(len(scatter))) / (n_documents + n_pseudo_documents)


def center_covariance(covariance: Float64Array) -> Float64Array:
    """Return the covariance of the logits minus their mean, which alone determine the proportions."""
    row_centered = covariance - covariance.mean(axis=-1, keepdims=True)
    return _to_symmetric(row_centered - row_centered.mean(axis=-2, keepdims=True))


def normalize_covariance_shift(covariance: Float64Array) -> Float64Array:
    """Return the positive definite covariance with row sums of 1 that gives the same distribution of proportions."""
    return center_covariance(covariance) + 1 / covariance.shape[-1]


def compute_logit_correlation(covariance: Float64Array) -> Float64Array:
    """Compute the correlation matrix of the centered logits, for a covariance of shape (..., K, K)."""
    n_topics = covariance.shape[-1]
    covariance = center_covariance(covariance) if n_topics > 1 else np.ones_like(covariance)
    deviations = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    correlation = np.clip(covariance / (deviations[..., :, None] * deviations[..., None, :]), -1, 1)
    correlation[..., range(n_topics), range(n_topics)] = 1
    return correlation


def transform_noise_to_proportions(mean: Float64Array, covariance: Float64Array, noise: Float64Array) -> Float64Array:
    """Map (n, K) standard normal ``noise`` to samples of the topic proportions."""
    with limit_blas_threads():
        return special.softmax(mean + noise @ np.linalg.cholesky(covariance).T, axis=1)


def sample_stratified_proportions(mean: Float64Array, covariance: Float64Array) -> Float64Array:
    """Return a deterministic, stratified (N_DRAWS, K) sample of proportions, for estimating expectations."""
    return transform_noise_to_proportions(mean, covariance, _sample_latin_hypercube(len(mean)))


@functools.lru_cache(4)
def _sample_latin_hypercube(n_topics: int) -> Float64Array:
    """Return a standard normal Latin hypercube sample, in antithetic pairs."""
    quantiles = special.ndtri((np.arange(N_DRAWS // 2) + 0.5) / (N_DRAWS // 2))
    half = np.random.default_rng(0).permuted(np.tile(quantiles, (n_topics, 1)), axis=1).T
    return np.concatenate([half, -half])


def _to_symmetric(matrices: Float64Array) -> Float64Array:
    return (matrices + matrices.swapaxes(-1, -2)) / 2
