"""The mean topic proportions of groups of documents, with cluster-robust confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from topicweave.measures.design_effects import ClusteredGroups, Dispersion
from topicweave.utils.array_types import Float64Array

_LOGIT_EPSILON = 1e-12  # The logit of 0 or 1 is infinite.


class GroupProportions(NamedTuple):
    """Document and cluster counts (n_groups,), and means with their interval bounds (n_groups, n_topics)."""

    sizes: NDArray[np.intp]
    cluster_counts: NDArray[np.intp]
    means: Float64Array
    low: Float64Array
    high: Float64Array


def estimate_group_proportions(
    members: sparse.csr_array, proportions: Float64Array, level: float, clusters: NDArray[np.intp] | None = None
) -> GroupProportions:
    """Return each group's mean of ``proportions``, with confidence intervals of coverage ``level``.

    ``members`` is a (n_groups, n_documents) indicator matrix, and ``clusters`` has each document's cluster index.
    The interval of a group with one cluster is NaN.
    """
    clusters = np.arange(len(proportions)) if clusters is None else clusters
    groups = ClusteredGroups(members, clusters, proportions)
    bounds = compute_mean_intervals(groups, groups.estimate_dispersion(), level)
    low, high = np.where(groups.cluster_counts[:, None] > 1, bounds, np.nan)
    return GroupProportions(groups.sizes, groups.cluster_counts, groups.means, low, high)


def compute_mean_intervals(
    groups: ClusteredGroups, dispersion: Dispersion, level: float
) -> tuple[Float64Array, Float64Array]:
    """Return the bounds of the union of the jackknife and Wilson intervals of ``groups.means``.

    The jackknife interval uses only the variance within the group. It is too narrow when the group has none of
    the few documents of a rare topic. The Wilson interval, with the pooled ``dispersion``, covers that case.
    """
    quantile = (1 + level) / 2
    effective_cluster_counts = groups.sizes / groups.mean_cluster_sizes
    critical_values = special.stdtrit(np.maximum(effective_cluster_counts - 1, 1), quantile)
    low, high = compute_logit_interval(groups.means, critical_values[:, None] * groups.compute_jackknife_errors())
    if not dispersion.degrees_of_freedom:
        return np.zeros_like(low), np.ones_like(high)
    # Wilson's bounds are the roots of (mean - bound)² = scale * bound * (1 - bound).
    variances = np.outer(groups.mean_cluster_sizes, dispersion.between_clusters) + dispersion.within_clusters
    scales = special.stdtrit(dispersion.degrees_of_freedom, quantile) ** 2 * variances / groups.sizes[:, None]
    means = groups.means.clip(0, 1)
    centers, margins = means + scales / 2, np.sqrt(scales * means * (1 - means) + scales**2 / 4)
    wilson_low, wilson_high = (((centers + sign * margins) / (1 + scales)).clip(0, 1) for sign in (-1, 1))
    return np.minimum(low, wilson_low), np.maximum(high, wilson_high)


def compute_logit_interval(means: Float64Array, margins: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return ``means`` minus and plus ``margins`` on the logit scale (delta method), so the bounds are in [0, 1]."""
    clipped = means.clip(_LOGIT_EPSILON, 1 - _LOGIT_EPSILON)
    logit_margins = margins / (clipped * (1 - clipped))
    low, high = (special.expit(special.logit(clipped) + sign * logit_margins) for sign in (-1, 1))
    return np.minimum(low, means), np.maximum(high, means)
