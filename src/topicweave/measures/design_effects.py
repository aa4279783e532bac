"""Variance components, intraclass correlations and design effects of the topic proportions of clustered documents."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.utils.array_types import Float64Array

_MIN_DENOMINATOR = 1e-300


class Dispersion(NamedTuple):
    """Each topic's variance components, in units of ``mean * (1 - mean)``."""

    between_clusters: Float64Array
    within_clusters: Float64Array
    degrees_of_freedom: int

    @property
    def intraclass_correlations(self) -> Float64Array:
        total = self.between_clusters + self.within_clusters
        return self.between_clusters / np.maximum(total, _MIN_DENOMINATOR)


class ClusteredGroups:
    """The sums of ``proportions`` over cells. A cell is the documents of one cluster in one group.

    ``members`` is a (n_groups, n_documents) indicator matrix without an empty row, ``clusters`` has each document's
    cluster index, and ``proportions`` is (n_documents, n_topics).
    """

    def __init__(self, members: sparse.csr_array, clusters: NDArray[np.intp], proportions: Float64Array) -> None:
        self.sizes, stride = np.diff(members.indptr), int(clusters.max()) + 1
        groups = np.repeat(np.arange(len(self.sizes)), self.sizes)
        keys, cells = np.unique(groups * stride + clusters[members.indices], return_inverse=True)
        shape = len(keys), len(proportions)
        cell_members = sparse.csr_array((np.ones(len(cells)), (cells, members.indices)), shape)
        self._cell_groups, self._cell_sizes = keys // stride, np.bincount(cells).astype(np.float64)
        self._cell_sums = cell_members @ proportions
        self._cell_squares = self._cell_sums**2
        self._total_squares = np.einsum("d,dk,dk->k", members.sum(axis=0), proportions, proportions)
        self.cluster_counts = np.bincount(self._cell_groups)
        #: Each group's size-weighted mean cluster size.
        self.mean_cluster_sizes = np.bincount(self._cell_groups, self._cell_sizes**2) / self.sizes
        self.means = self._sum_by_group(1 / self.sizes[self._cell_groups], self._cell_sums)

    def compute_jackknife_errors(self) -> Float64Array:
        """Return the delete-one-cluster standard errors of ``means``, which are 0 for a group of one cluster."""
        # Deleting a cluster changes the mean by its sum of residuals over the number of remaining documents.
        weights = 1 / np.maximum(self.sizes[self._cell_groups] - self._cell_sizes, 1) ** 2
        squares = (
            self._sum_by_group(weights, self._cell_squares)
            - 2 * self.means * self._sum_by_group(weights * self._cell_sizes, self._cell_sums)
            + self.means**2 * self._sum_by_group(weights, self._cell_sizes[:, None] ** 2)
        )
        return np.sqrt(np.maximum(squares, 0) * (1 - 1 / self.cluster_counts)[:, None])

    def estimate_dispersion(self) -> Dispersion:
        """Pool the variance components over the groups, by the moment estimators of a nested ANOVA."""

        def estimate_component(squares: Float64Array, group_weights: NDArray[np.number]) -> Float64Array:
            denominators = group_weights @ unit_variances
            return np.maximum(squares, 0) / np.where(denominators > 0, denominators, np.inf)

        unit_variances = self.means * (1 - self.means)
        cell_squares = (1 / self._cell_sizes) @ self._cell_squares
        within = estimate_component(self._total_squares - cell_squares, self.sizes - self.cluster_counts)
        between_squares = cell_squares - self.sizes @ self.means**2
        between_squares -= within * ((self.cluster_counts - 1) @ unit_variances)
        between = estimate_component(between_squares, self.sizes - self.mean_cluster_sizes)
        return Dispersion(between, within, int(np.sum(self.cluster_counts - 1)))

    def _sum_by_group(self, weights: Float64Array, cell_values: Float64Array) -> Float64Array:
        return sparse.csr_array((weights, (self._cell_groups, np.arange(len(weights))))) @ cell_values


def build_membership_matrix(groups: NDArray[np.integer], is_included: NDArray[np.bool_]) -> sparse.csr_array:
    """Return the (n_groups, n_documents) indicator matrix of the included documents, without empty rows."""
    rows = np.flatnonzero(is_included)
    group_values, group_indices = np.unique(groups[rows], return_inverse=True)
    return sparse.csr_array((np.ones(len(rows)), (group_indices, rows)), (len(group_values), len(groups)))


def compute_design_effects(mean_cluster_sizes: Float64Array, intraclass_correlations: Float64Array) -> Float64Array:
    """Return Kish's design effects (n_groups, n_topics): the variance of a mean relative to independent sampling."""
    return 1 + np.outer(mean_cluster_sizes - 1, intraclass_correlations)


def estimate_correlation_sample_size(
    proportions: Float64Array, clusters: NDArray[np.intp], is_included: NDArray[np.bool_]
) -> float:
    """Return the number of independent documents that would estimate the topics' correlations as precisely."""
    members = build_membership_matrix(np.zeros_like(clusters), is_included)
    corpus = ClusteredGroups(members, clusters, proportions)
    # The design effect of a correlation has the product of both topics' intraclass correlations.
    products = corpus.estimate_dispersion().intraclass_correlations ** 2
    return float(corpus.sizes[0] / compute_design_effects(corpus.mean_cluster_sizes, products).mean())
