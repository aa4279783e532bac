"""Cluster-robust confidence intervals of a dynamic model's trends."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from topicweave.measures.design_effects import ClusteredGroups, build_membership_matrix, compute_design_effects
from topicweave.measures.effects import compute_logit_interval, compute_mean_intervals
from topicweave.models.dynamic_ctm.trends import PRIOR_DOCUMENTS
from topicweave.utils.array_types import Float64Array


class ClusteredSlices:
    """The topic proportions of the included documents, by time slice and cluster."""

    def __init__(
        self,
        slices: NDArray[np.intp],
        slice_count: int,
        clusters: NDArray[np.intp],
        proportions: Float64Array,
        is_included: NDArray[np.bool_],
    ) -> None:
        self._sizes = np.bincount(slices[is_included], minlength=slice_count)
        members = build_membership_matrix(slices, is_included)
        self._groups = pooled_groups = ClusteredGroups(members, clusters, proportions)
        if self._groups.cluster_counts.min() == 1:
            strata = _collapse_strata(slices[is_included], slice_count, clusters[is_included])
            members = build_membership_matrix(strata[slices], is_included)
            pooled_groups = ClusteredGroups(members, clusters, proportions)
        self._dispersion = pooled_groups.estimate_dispersion()

    def compute_design_effects(self) -> Float64Array:
        """Return slices by topics. An empty slice has the mean design effects of the other slices."""
        cluster_sizes = np.full(len(self._sizes), self._groups.mean_cluster_sizes.mean())
        cluster_sizes[self._sizes > 0] = self._groups.mean_cluster_sizes
        return compute_design_effects(cluster_sizes, self._dispersion.intraclass_correlations)

    def compute_intervals(
        self, trends: Float64Array, prior_errors: Float64Array, fitted_design_effects: Float64Array, level: float
    ) -> tuple[Float64Array, Float64Array]:
        """Return the lower and upper bounds of ``trends``.

        A trend value is a weighted average of the slice's mean proportion and of the smoothed prior. The two are
        correlated, so their bounds are averaged with the same weights. ``prior_errors`` are on the scale of
        ``trends``, and already allow for ``fitted_design_effects``, which has one value for each slice.
        """
        is_nonempty = self._sizes > 0
        weights = (self._sizes / (self._sizes + PRIOR_DOCUMENTS))[:, None]
        means, mean_bounds = np.zeros_like(trends), np.zeros((2, *trends.shape))
        means[is_nonempty] = self._groups.means
        mean_bounds[:, is_nonempty] = compute_mean_intervals(self._groups, self._dispersion, level)

        prior_means = ((trends - weights * means) / (1 - weights)).clip(0, 1)
        inflation = np.maximum(self.compute_design_effects() / fitted_design_effects[:, None], 1)
        relative_errors = prior_errors * np.sqrt(inflation) / np.maximum(trends, np.finfo(float).tiny)
        margins = special.ndtri((1 + level) / 2) * relative_errors * prior_means
        prior_bounds = np.array(compute_logit_interval(prior_means, margins))
        low, high = weights * mean_bounds + (1 - weights) * prior_bounds
        return np.minimum(low, trends), np.maximum(high, trends)


def _collapse_strata(slices: NDArray[np.intp], slice_count: int, clusters: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return each slice's stratum: consecutive slices merged until they have two clusters, and so a variance."""
    min_clusters, max_clusters = np.full(slice_count, np.inf), np.full(slice_count, -np.inf)
    np.minimum.at(min_clusters, slices, clusters)
    np.maximum.at(max_clusters, slices, clusters)
    strata, start = np.empty(slice_count, np.intp), 0
    for index in range(slice_count):
        strata[index] = start
        if min_clusters[start : index + 1].min() < max_clusters[start : index + 1].max():
            start = index + 1
    return strata
