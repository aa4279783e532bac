"""The link term of Chang and Blei (2010): the links' log-likelihood gradient tilts each token's responsibilities.

The gradient includes only existing links, so on a dense network it can collapse all words into one topic.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from topicweave.engine.state_serialization import register_record
from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.base import DocumentTopicPrior
from topicweave.inference.blocks import CountBlock
from topicweave.inference.link_functions import LinkFunction, SigmoidLink
from topicweave.inference.parameters import LDAParameters, LocalStep
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.rtm.model import LinkTerm
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array
from topicweave.utils.arrays import normalize_rows

MIN_DOCUMENT_LENGTH = 1e-20  # in tokens; counts may be fractional, and dividing by less could overflow


@register_record("link_gradients", "function gradients")
class LinkGradients(NamedTuple):
    function: LinkFunction
    gradients: Float32Array  # (n_documents, width), with respect to the mean topic assignments


type PublishedParameters = LDAParameters[LinkGradients | None]


class PublishedLinkTerm(LinkTerm[LinkGradients]):
    """The parallel (Jacobi) update: a document reads its neighbours' means from the previous sweep."""

    def select_block_parameters(self, parameters: PublishedParameters, documents: Int32Array) -> LinkGradients | None:
        prior = parameters.prior
        return LinkGradients(prior.function, prior.gradients[documents]) if prior else None

    def build_document_prior(self, parameters: PublishedParameters, block: CountBlock) -> DocumentTopicPrior:
        if parameters.prior is None:
            return super().build_document_prior(parameters, block)
        return _build_tilted_prior(parameters.padded_prior, block, parameters.prior.gradients)

    def run_m_step(self, parameters: PublishedParameters, statistics: SufficientStatistics) -> LinkGradients:
        means, prior_mean = parameters.topic_means, normalize_rows(parameters.document_prior)
        previous = parameters.prior.function if parameters.prior else None
        function = self.link_function.fit_with_pseudo_negatives(self.links, means, prior_mean, self.rho, previous)
        gradients = function.compute_mean_gradients(self.links, means) * pad_to_lanes(function.coefficients)
        return LinkGradients(function, gradients)

    def compute_objective(self, parameters: PublishedParameters) -> float:
        return self.estimate_link_function(parameters).objective

    def estimate_link_function(self, parameters: PublishedParameters) -> LinkFunction:
        assert parameters.prior is not None
        return parameters.prior.function

    def _get_default_rho(self) -> int:
        # With many copies of one pseudo-negative, the logistic regression degenerates to a step function.
        return self.links.n_links if self.link_function is SigmoidLink else super()._get_default_rho()


class SequentialLinkTerm(PublishedLinkTerm):
    """Coordinate ascent (Gauss-Seidel) on one thread: a document reads its neighbours' most recent means."""

    is_sequential = True

    def update_documents(self, step: LocalStep[LinkGradients | None, None]) -> float:
        parameters, block, n_topics = step.parameters, step.block, self.size.n_topics
        if parameters.prior is None:
            return super().update_documents(step)
        function, adjacency = parameters.prior.function, self.links.between(block.documents, block.documents)
        means, objective = parameters.topic_means[:, :n_topics].copy(), 0.0
        for row in np.flatnonzero(block.lengths).tolist():
            neighbour_means = means[adjacency.indices[adjacency.indptr[row] : adjacency.indptr[row + 1]]]
            derivatives = function.compute_log_derivative(
                function.compute_linear_predictor(means[row], neighbour_means)
            )
            gradient = pad_to_lanes(derivatives @ neighbour_means * function.coefficients)
            document = step.select_document(row)
            objective += document.update_tokens(_build_tilted_prior(parameters.padded_prior, document.block, gradient))
            means[row] = document.state.document_topics[0, :n_topics] / block.lengths[row]
        return objective


def _build_tilted_prior(padded_alpha: Float32Array, block: CountBlock, gradients: Float32Array) -> DocumentTopicPrior:
    lengths: Float32Array = np.where(block.lengths > MIN_DOCUMENT_LENGTH, block.lengths, np.float32(np.inf))
    return DocumentTopicPrior(padded_alpha, gradients / lengths[:, None])


def infer_word_topics_from_links(
    neighbours: sparse.csr_array, means: Float32Array, alpha: Float64Array, function: LinkFunction
) -> Float64Array:
    """Compute the (n_new, K) topic posterior of one unseen word, given a new document's row of ``neighbours``."""
    rows, columns = np.unique(neighbours.indices, return_inverse=True)
    adjacency = sparse.csr_array((neighbours.data, columns, neighbours.indptr), (neighbours.shape[0], len(rows)))
    likelihoods = function.compute_probabilities(function.compute_linear_predictor(means[rows], np.eye(len(alpha))))
    return softmax(np.log(alpha) + adjacency @ np.log(likelihoods), axis=1)
