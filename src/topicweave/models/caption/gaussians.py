"""The diagonal Gaussians over region features that all caption models use, and the whitening of the features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topicweave.kernels.simd import pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array

# Variances are relative to that of the whole collection. Much smaller ones would lose too much precision in float32.
MIN_VARIANCE = 1e-3
# Pseudo-counts, in regions, that shrink a topic's variance to the pooled variance and its mean to the global mean.
VARIANCE_PRIOR_WEIGHT, MEAN_PRIOR_WEIGHT = 10.0, 1e-3
# These keep whitening from amplifying the low-variance components, which are mostly noise.
WHITENING_RIDGE, MAX_COMPONENTS, MIN_COMPONENT_VARIANCE = 0.02, 64, 1e-6
CONSTANT_FEATURE_TOLERANCE = 1e-6  # A standard deviation below this fraction of |mean| is rounding error.
MAX_Z_SCORE = 1e3  # The square of a larger coordinate would dominate all other features.


@dataclass(frozen=True)
class WhiteningTransform:
    """An affine map from features to coordinates with mean 0 and variance about 1, and its pseudo-inverse."""

    centre: Float64Array  # (n_features,)
    projection: Float64Array  # (n_features, n_axes)
    basis: Float64Array  # (n_axes, n_features)

    @classmethod
    def from_features(cls, features: NDArray[np.floating], whiten: bool) -> WhiteningTransform:
        """Fit a standardization, followed by PCA whitening if ``whiten``. Constant features get no axis."""
        centre, deviations = features.mean(axis=0), features.std(axis=0)
        varies = deviations > CONSTANT_FEATURE_TOLERANCE * np.abs(centre)
        if not varies.any():
            return cls(centre, np.zeros((len(centre), 1)), np.zeros((1, len(centre))))
        scale = np.divide(1, deviations, out=np.zeros_like(deviations), where=varies)
        if not whiten:
            return cls(centre, np.diag(scale)[:, varies], np.diag(deviations)[varies])
        standardized = (features - centre) * scale
        variances, directions = np.linalg.eigh(standardized.T @ standardized / len(standardized))
        components = np.flatnonzero(variances > MIN_COMPONENT_VARIANCE)[::-1][:MAX_COMPONENTS]
        directions, axis_scales = directions[:, components], np.sqrt(variances[components] + WHITENING_RIDGE)
        return cls(
            centre, scale[:, None] * directions / axis_scales, (deviations[:, None] * directions * axis_scales).T
        )

    def transform_features(self, features: NDArray[np.floating]) -> Float32Array:
        """Map (n_regions, n_features) features to (n_regions, n_axes) coordinates, clipped at ``MAX_Z_SCORE``."""
        return np.clip((features - self.centre) @ self.projection, -MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32)


def expand_quadratic_features(coordinates: Float32Array) -> Float32Array:
    """Return ``[x, x**2, 1]`` for each row x. Log densities and sufficient statistics are linear in these features."""
    return np.hstack([coordinates, np.square(coordinates), np.ones((len(coordinates), 1), np.float32)])


@dataclass(frozen=True)
class DiagonalGaussians:
    """One Gaussian per topic. ``means`` and ``variances`` have shape (n_topics, n_axes)."""

    means: Float64Array
    variances: Float64Array

    @classmethod
    def from_means(cls, means: NDArray[np.floating], variance: float) -> DiagonalGaussians:
        """Create isotropic Gaussians with a common ``variance``."""
        return cls(means.astype(np.float64), np.full(means.shape, max(variance, MIN_VARIANCE)))

    @property
    def pooled_variance(self) -> Float64Array:
        """The harmonic mean of the topics' variances, which is the optimal mode of their inverse-gamma prior."""
        return 1 / (1 / self.variances).mean(axis=0)

    def estimate_posterior_mode(self, moments: Float64Array) -> DiagonalGaussians:
        """Return the MAP estimate from ``moments``, each topic's weighted sum of ``expand_quadratic_features``."""
        sums, squares, sizes = np.split(moments, [self.means.shape[1], -1], axis=1)
        means = sums / (sizes + MEAN_PRIOR_WEIGHT)
        scatter = squares - means * sums + VARIANCE_PRIOR_WEIGHT * self.pooled_variance
        return DiagonalGaussians(means, np.maximum(scatter / (sizes + VARIANCE_PRIOR_WEIGHT), MIN_VARIANCE))

    def compute_log_prior(self) -> float:
        """Return the log prior density of the means and variances, up to a constant."""
        ratios = self.pooled_variance / self.variances
        mean_penalty = MEAN_PRIOR_WEIGHT * np.square(self.means) / self.variances
        return float((VARIANCE_PRIOR_WEIGHT * (np.log(ratios) - ratios + 1) - mean_penalty).sum() / 2)

    def compute_natural_parameters(self, exponent: float, offsets: Float64Array | float = 0.0) -> Float32Array:
        """Return the (2 * n_axes + 1, width) coefficients of the tempered log densities.

        ``expand_quadratic_features(x) @ result`` is ``exponent`` times each topic's log density of x, plus its offset.
        """
        precisions = 1 / self.variances
        constants = (np.square(self.means) * precisions + np.log(2 * np.pi * self.variances)).sum(axis=1)
        coefficients = exponent * np.vstack([(self.means * precisions).T, -precisions.T / 2, -constants / 2])
        coefficients[-1] += offsets
        padded = pad_to_lanes(coefficients)
        padded[-1, len(self.means) :] = -1e30  # Padding topics get zero density.
        return padded
