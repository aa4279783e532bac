"""The Gaussian-multinomial mixture: a single topic generates all regions and words of an image.

The log density of an image is linear in the sum of its regions' quadratic features. The model is therefore Corr-LDA
with one summed region per image, and mixture weights in place of the Dirichlet. Its EM is exact.
"""

import numpy as np
from numpy.typing import NDArray

from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.base import sum_columns
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.models.caption.corr_lda import CorrLDAModel
from topicweave.models.caption.gaussians import expand_quadratic_features
from topicweave.models.caption.model import (
    CaptionBlock,
    CaptionParameters,
    RegionFeatures,
    build_segment_sum_matrix,
    compute_log_densities,
    compute_posterior,
)
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows

MIXTURE_PSEUDO_COUNT = 1.0  # Added to each topic's count, so that no mixture weight is zero.


class GMMixtureModel(CorrLDAModel):
    """EM for the mixture. ``CaptionParameters.prior`` holds the mixture weights."""

    @staticmethod
    def get_seeding_points(regions: RegionFeatures) -> NDArray[np.floating]:
        """Return the mean region of each image that has regions."""
        region_counts = np.diff(regions.indptr)
        return _sum_regions_per_image(regions).values[region_counts > 0] / region_counts[region_counts > 0, None]

    @classmethod
    def infer_topics(
        cls, regions: RegionFeatures, coefficients: Float32Array, prior: Float64Array
    ) -> tuple[Float32Array, Float64Array]:
        features, indptr = _sum_regions_per_image(regions._replace(values=expand_quadratic_features(regions.values)))
        logits = compute_log_densities(features, coefficients)
        logits += pad_to_lanes(np.log(prior))
        logits[:, len(prior) :] = -np.inf
        posterior = compute_posterior(indptr, allocate_aligned(*logits.shape), logits).responsibilities[:, : len(prior)]
        return np.repeat(posterior, np.diff(regions.indptr), axis=0), normalize_rows(posterior)

    def build_block(self, key: tuple[int, int]) -> CaptionBlock:
        regions, captions = super().build_block(key)
        return CaptionBlock(_sum_regions_per_image(regions), captions)

    def _compute_log_weights(self, parameters: CaptionParameters, counts: Float32Array) -> Float32Array:
        log_weights = pad_to_lanes(np.log(parameters.prior)).repeat(len(counts), axis=0)
        log_weights[:, self.n_topics :] = -np.inf
        return log_weights

    def _compute_weights_bound(
        self, parameters: CaptionParameters, counts: Float32Array, log_weights: Float32Array
    ) -> float:
        return 0.0

    def _get_initial_prior(self) -> Float64Array:
        return normalize_rows(self.document_prior)

    def _update_prior(self, prior: Float64Array, statistics: SufficientStatistics) -> Float64Array:
        return normalize_rows(sum_columns(statistics["image_topics"])[: self.n_topics] + MIXTURE_PSEUDO_COUNT)

    def _compute_prior_log_density(self, prior: Float64Array) -> float:
        return MIXTURE_PSEUDO_COUNT * float(np.log(prior).sum())

    def _compute_logit_offsets(self, prior: Float64Array) -> Float64Array:
        return np.zeros_like(prior)


def _sum_regions_per_image(regions: RegionFeatures) -> RegionFeatures:
    return RegionFeatures(
        build_segment_sum_matrix(regions.indptr) @ regions.values, np.arange(len(regions.indptr), dtype=np.int32)
    )
