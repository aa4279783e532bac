"""The default link term, in which a document's neighbours add pseudo-counts to its Dirichlet prior.

Their total is bounded, so a dense network cannot override the words. docs/models.md gives the derivation.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.engine.state_serialization import register_record
from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.base import EMPTY_MATRIX, DocumentTopicPrior
from topicweave.inference.blocks import CountBlock
from topicweave.inference.link_functions import LinkFunction, iter_neighbour_sums
from topicweave.inference.parameters import LDAParameters
from topicweave.kernels.matrices import compute_dot_product, compute_neighbour_priors
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.models.rtm.model import LinkTerm
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array
from topicweave.utils.arrays import normalize_rows

LINK_WARMUP_SWEEPS = 3  # sweeps without links, after which the topic correlation of linked documents is measured
FULL_STRENGTH_CORRELATION = 0.1  # the correlation at which links reach MAX_LINK_STRENGTH
MAX_LINK_STRENGTH = 2.0  # in mean document lengths
BASELINE_FRACTION = 0.1  # neighbours add to a topic only above this fraction of its corpus proportion
NEIGHBOUR_COST = 0.2  # relative to one non-zero count


@register_record("neighbour_parameters", "strength pooled_means baseline topic_strengths block_pseudo_counts")
@dataclass(frozen=True)
class NeighbourParameters:
    strength: float
    pooled_means: Float32Array  # Links.pool of the documents' mean topic assignments
    baseline: Float32Array  # (1, width)
    topic_strengths: Float32Array  # (1, width)
    block_pseudo_counts: Float32Array | None = None  # replaces pooled_means in a block's parameters

    @classmethod
    def from_means(cls, strength: float, pooled_means: Float32Array, proportions: Float64Array) -> NeighbourParameters:
        """Derive the weights from the topics' corpus ``proportions``."""
        # Agreement on a rare topic is stronger evidence, and upweighting it keeps small topics from vanishing.
        topic_weights = np.maximum(len(proportions) * proportions, 0.01) ** -0.5
        baseline, topic_strengths = BASELINE_FRACTION * proportions, strength * topic_weights
        return cls(strength, pooled_means, pad_to_lanes(baseline), pad_to_lanes(topic_strengths))

    def compute_pseudo_counts(
        self, rows: Int32Array, gather: sparse.csr_array, degrees: Float32Array, padded_alpha: Float32Array
    ) -> Float32Array:
        """Compute alpha plus the neighbours' pseudo-counts for ``rows`` of ``gather``, as (len(rows), width)."""
        result = allocate_aligned(len(rows), padded_alpha.shape[1], zero_fill=False)
        neighbours = rows, gather.indptr, gather.indices, gather.data, self.pooled_means
        compute_neighbour_priors(*neighbours, self.baseline, self.topic_strengths, padded_alpha, degrees, result)
        return result


type BalancedParameters = LDAParameters[NeighbourParameters | None]


class BalancedLinkTerm(LinkTerm[NeighbourParameters]):
    """The link term whose strength is estimated once, after the warm-up. It does not use the link function."""

    data_attributes = ("links", "_degrees")

    def select_block_parameters(
        self, parameters: BalancedParameters, documents: Int32Array
    ) -> NeighbourParameters | None:
        if (prior := parameters.prior) is None:
            return None
        counts = prior.compute_pseudo_counts(documents, self.links.gather, self._degrees, parameters.padded_prior)
        return replace(prior, pooled_means=EMPTY_MATRIX, block_pseudo_counts=counts)

    def build_document_prior(self, parameters: BalancedParameters, block: CountBlock) -> DocumentTopicPrior:
        pseudo_counts = parameters.prior.block_pseudo_counts if parameters.prior else None
        return DocumentTopicPrior(parameters.padded_prior if pseudo_counts is None else pseudo_counts)

    def run_m_step(
        self, parameters: BalancedParameters, statistics: SufficientStatistics
    ) -> NeighbourParameters | None:
        if parameters.n_sweeps < LINK_WARMUP_SWEEPS and not self.size.n_minibatches:
            return None
        means = parameters.topic_means
        strength = parameters.prior.strength if parameters.prior else self._estimate_link_strength(means)
        return NeighbourParameters.from_means(strength, self.links.pool(means), normalize_rows(parameters.topics.sizes))

    def estimate_document_costs(self) -> Float64Array:
        return NEIGHBOUR_COST * np.diff(self.links.gather.indptr)

    def estimate_link_function(self, parameters: BalancedParameters) -> LinkFunction:
        is_observed = self.links.is_observed
        means = parameters.topic_means if is_observed.all() else pad_to_lanes(parameters.topic_means[is_observed])
        return self.link_function.fit_with_unlinked_pairs(self.links.observed, means, self.size.n_topics, self.rho)

    def get_link_strength(self, parameters: BalancedParameters) -> float:
        return parameters.prior.strength if parameters.prior else 0.0

    @cached_property
    def _degrees(self) -> Float32Array:
        return self.links.degrees.astype(np.float32)

    def _estimate_link_strength(self, means: Float32Array) -> float:
        """Scale the strength by the topic correlation of linked documents, as unrelated links only add noise."""
        n_links, size = self.links.n_links, self.size
        n_endpoints = max(2 * n_links, 1)
        endpoint_sums = np.einsum("d,dk->k", self._degrees, means, dtype=np.float64)
        expected_product = (endpoint_sums * endpoint_sums).sum() / n_endpoints
        products = [np.einsum("dk,dk->d", *pair) for pair in iter_neighbour_sums(self.links, means)]
        covariance = np.concatenate(products).sum(dtype=np.float64) - expected_product
        variance = compute_dot_product(self._degrees, np.einsum("dk,dk->d", means, means)) - expected_product
        margin = 2 / np.sqrt(max(n_links * (size.n_topics - 1), 1))  # two standard errors
        correlation = covariance / variance - margin if variance > 1e-5 * n_endpoints else 0.0
        fraction = float(np.clip(correlation / FULL_STRENGTH_CORRELATION, 0, 1))
        return fraction * MAX_LINK_STRENGTH * size.n_tokens / size.n_documents


def compute_priors_from_links(
    neighbours: sparse.csr_array,
    means: NDArray[np.floating],
    alpha: Float64Array,
    proportions: Float64Array,
    strength: float,
) -> Float32Array:
    """Compute the (n_new, K) Dirichlet priors of new documents from their (n_new, n_training) ``neighbours``."""
    prior = NeighbourParameters.from_means(strength, pad_to_lanes(means), proportions)
    rows, degrees = np.arange(neighbours.shape[0], dtype=np.int32), np.diff(neighbours.indptr).astype(np.float32)
    return prior.compute_pseudo_counts(rows, neighbours, degrees, pad_to_lanes(alpha))[:, : len(alpha)]
