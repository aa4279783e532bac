"""The RTM's link probability, psi(eta . (z_d * z_e) + nu), and its estimation (Chang and Blei 2010).

z_d is document d's mean topic assignment, a row of the padded array ``means``. Links alone would give every pair a
probability of 1, so an estimate also includes negative examples of total weight ``rho``. These are either the
unlinked pairs or, as in the paper, pseudo-negatives: pairs of documents that both have the prior's mean proportions.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, xlogy
lazy from scipy.optimize import minimize

from topicweave.engine.state_serialization import register_record
from topicweave.graph.links import Links
from topicweave.inference.base import sum_columns
from topicweave.kernels.link_function import accumulate_sigmoid_gradients, compute_sigmoid_log_likelihood
from topicweave.kernels.matrices import accumulate_csr_product
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array

EPSILON = 1e-10  # the lower bound of sums whose logarithm is taken
L2_PENALTY = 0.1
ROWS_PER_BATCH = 1 << 13
MAX_CACHED_LINKS = 10_000_000  # a larger edge list, as labels can produce, is regenerated in every pass
N_NEGATIVE_TILES, TILE_SIDE = 50, 32  # the sigmoid samples its negatives in random square tiles of the adjacency matrix


@dataclass(frozen=True)
class LinkFunction(ABC):
    """A link function psi with fitted parameters."""

    coefficients: Float64Array  # (K,) eta
    intercept: float  # nu
    objective: float = 0.0  # the log likelihood of the positive and negative examples at the estimate

    @classmethod
    @abstractmethod
    def fit_with_pseudo_negatives(
        cls, links: Links, means: Float32Array, prior_mean: Float64Array, rho: float, initial: LinkFunction | None
    ) -> Self:
        """Run the published M-step. An iterative solver is warm-started from ``initial``."""

    @classmethod
    @abstractmethod
    def fit_with_unlinked_pairs(cls, links: Links, means: Float32Array, n_topics: int, rho: float) -> Self:
        """Estimate the parameters with the unlinked pairs as negative examples."""

    @abstractmethod
    def compute_mean_gradients(self, links: Links, means: Float32Array) -> Float32Array:
        """Compute the gradient of the links' log likelihood with respect to ``means``, divided by eta."""

    @abstractmethod
    def compute_log_derivative(self, linear_predictor: Float64Array) -> Float64Array:
        """Compute the derivative of log psi."""

    @abstractmethod
    def compute_probabilities(self, linear_predictor: Float64Array) -> Float64Array:
        """Apply psi to ``linear_predictor`` in place, and return it."""

    def compute_linear_predictor(self, left: NDArray[np.floating], right: NDArray[np.floating]) -> Float64Array:
        """Compute the argument of psi for all pairs of rows of ``left`` (m, K) and ``right`` (n, K), as (m, n)."""
        linear_predictor = (left * self.coefficients) @ right.T
        linear_predictor += self.intercept
        return linear_predictor


@register_record("exponential_link", "coefficients intercept objective")
class ExponentialLink(LinkFunction):
    """psi = exp, whose M-step has a closed form."""

    @classmethod
    def fit_with_pseudo_negatives(
        cls, links: Links, means: Float32Array, prior_mean: Float64Array, rho: float, initial: LinkFunction | None
    ) -> Self:
        linked_sums = _sum_linked_topic_products(links, means)
        return cls._solve_closed_form(links.n_links, linked_sums[: len(prior_mean)], prior_mean**2, rho)

    @classmethod
    def fit_with_unlinked_pairs(cls, links: Links, means: Float32Array, n_topics: int, rho: float) -> Self:
        linked_sums = _sum_linked_topic_products(links, means)
        batches = np.split(means, range(ROWS_PER_BATCH, len(means), ROWS_PER_BATCH))
        all_pair_sums = (sum_columns(means) ** 2 - sum(sum_columns(batch * batch) for batch in batches)) / 2
        negative_means = (all_pair_sums - linked_sums) / max(links.n_unlinked, 1)
        return cls._solve_closed_form(links.n_links, linked_sums[:n_topics], negative_means[:n_topics], rho)

    @classmethod
    def _solve_closed_form(
        cls, n_links: int, linked_sums: Float64Array, negative_means: Float64Array, rho: float
    ) -> Self:
        """Estimate from the sum of z_d * z_e over the links and its mean over the negatives, both of shape (K,)."""
        # The appended outcome is that the two documents draw different topics.
        positives = np.maximum(np.append(linked_sums, n_links - linked_sums.sum()), EPSILON)
        negatives = np.maximum(rho * np.append(negative_means, 1 - negative_means.sum()), EPSILON)
        log_rates = -np.log1p(negatives / positives)
        objective = positives @ log_rates + xlogy(negatives, negatives / (positives + negatives)).sum()
        if len(negative_means) == 1:  # With one topic, all documents are equal, so only the intercept is identified.
            log_rates[1] = log_rates[0]
        return cls(log_rates[:-1] - log_rates[-1], float(log_rates[-1]), float(objective))

    def compute_mean_gradients(self, links: Links, means: Float32Array) -> Float32Array:
        return links.neighbour_sums(means)

    def compute_log_derivative(self, linear_predictor: Float64Array) -> Float64Array:
        return np.ones_like(linear_predictor)

    def compute_probabilities(self, linear_predictor: Float64Array) -> Float64Array:
        return np.exp(np.minimum(linear_predictor, 0, out=linear_predictor), out=linear_predictor)


@register_record("sigmoid_link", "coefficients intercept objective")
class SigmoidLink(LinkFunction):
    """psi = the logistic function, whose M-step is an L2-regularized logistic regression."""

    @classmethod
    def fit_with_pseudo_negatives(
        cls, links: Links, means: Float32Array, prior_mean: Float64Array, rho: float, initial: LinkFunction | None
    ) -> Self:
        negatives = np.zeros(1, np.int32), np.zeros(1, np.int32), pad_to_lanes(prior_mean)
        return cls._fit_logistic_regression(links, means, negatives, len(prior_mean), rho, initial)

    @classmethod
    def fit_with_unlinked_pairs(cls, links: Links, means: Float32Array, n_topics: int, rho: float) -> Self:
        rng, pairs = np.random.default_rng(0), []
        for rows, columns in rng.integers(len(links), size=(N_NEGATIVE_TILES, 2, TILE_SIDE), dtype=np.int32):
            tile_rows, tile_columns = np.nonzero(~links.between(rows, columns).toarray() & (rows[:, None] != columns))
            pairs.append((rows[tile_rows], columns[tile_columns]))
        sources, targets = map(np.concatenate, zip(*pairs, strict=True))
        return cls._fit_logistic_regression(links, means, (sources, targets, means), n_topics, rho, None)

    @classmethod
    def _fit_logistic_regression(
        cls,
        links: Links,
        means: Float32Array,
        negatives: tuple[Int32Array, Int32Array, Float32Array],
        n_topics: int,
        rho: float,
        initial: LinkFunction | None,
    ) -> Self:
        """Fit by a trust-region Newton method. ``negatives`` is the sources, the targets and the means they index."""
        n_weights, negative_weight = n_topics + 1, rho / max(len(negatives[0]), 1)
        cached_edges = list(links.edge_blocks()) if links.n_links <= MAX_CACHED_LINKS else []

        def compute_loss(weights: Float64Array, with_hessian: bool) -> tuple[float, Float64Array, Float64Array]:
            gradient, hessian = np.zeros(n_weights), np.zeros((n_weights * with_hessian, n_weights))
            # A negative example has the likelihood of a link under the negated weights.
            log_likelihood = negative_weight * compute_sigmoid_log_likelihood(*negatives, -weights, gradient, hessian)
            gradient *= -negative_weight
            hessian *= negative_weight
            log_likelihood += sum(
                compute_sigmoid_log_likelihood(*edges, means, weights, gradient, hessian)
                for edges in cached_edges or links.edge_blocks()
            )
            loss = L2_PENALTY / 2 * float(weights @ weights) - log_likelihood
            return loss, L2_PENALTY * weights - gradient, hessian + L2_PENALTY * np.eye(*hessian.shape)

        initial = initial or cls(np.zeros(n_topics), np.log((links.n_links + 1) / (rho + 1)))
        result = minimize(
            lambda weights: compute_loss(weights, with_hessian=False)[:2],
            np.append(initial.coefficients, initial.intercept),
            jac=True,
            hess=lambda weights: compute_loss(weights, with_hessian=True)[2],
            method="trust-exact",
            options={"initial_trust_radius": 100.0},
        )
        return cls(result.x[:-1], float(result.x[-1]), -float(result.fun))

    def compute_mean_gradients(self, links: Links, means: Float32Array) -> Float32Array:
        gradients = np.zeros_like(means)
        for edges in links.edge_blocks():
            accumulate_sigmoid_gradients(*edges, means, np.append(self.coefficients, self.intercept), gradients)
        return gradients

    def compute_log_derivative(self, linear_predictor: Float64Array) -> Float64Array:
        return expit(-linear_predictor)

    def compute_probabilities(self, linear_predictor: Float64Array) -> Float64Array:
        return expit(linear_predictor, out=linear_predictor)


LINK_FUNCTIONS: dict[str, type[LinkFunction]] = {"exponential": ExponentialLink, "sigmoid": SigmoidLink}


def iter_neighbour_sums(links: Links, means: Float32Array) -> Iterator[tuple[Float32Array, Float32Array]]:
    """Yield batches of rows of ``means`` with the sums of their neighbours' rows, to avoid a second full table."""
    gather, pooled_means = links.gather, links.pool(means)
    for start in range(0, len(means), ROWS_PER_BATCH):
        batch = means[start : start + ROWS_PER_BATCH]
        neighbour_sums = allocate_aligned(*batch.shape)
        accumulate_csr_product(gather.indptr[start:], gather.indices, gather.data, pooled_means, neighbour_sums)
        yield batch, neighbour_sums


def _sum_linked_topic_products(links: Links, means: Float32Array) -> Float64Array:
    """Sum z_d * z_e over the links."""
    return np.sum([sum_columns(batch * sums) for batch, sums in iter_neighbour_sums(links, means)], axis=0) / 2
