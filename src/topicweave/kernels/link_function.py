"""Sums over linked pairs for the RTM's sigmoid link function. The exponential one needs only neighbour sums."""

import math

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array


@compile_kernel
def compute_sigmoid_log_likelihood(
    sources: Int32Array,
    targets: Int32Array,
    means: Float32Array,
    weights: Float64Array,
    gradient: Float64Array,
    curvature: Float64Array,
) -> float:
    """Return the log likelihood of the links under a logistic regression on the products of their topic means.

    sources, targets : (n_links,) rows of ``means``.
    means : (n_documents, width) mean topic assignments.
    weights : (n_topics + 1,) coefficients, followed by the intercept.
    gradient : (n_topics + 1,) accumulator of the gradient with respect to ``weights``.
    curvature : (n_topics + 1, n_topics + 1) accumulator of the negated Hessian, or zero rows to skip it.
    """
    n_weights = len(weights)
    features = np.empty(n_weights)
    features[n_weights - 1] = 1
    log_likelihood = 0.0
    for link in range(len(sources)):
        logit = weights[n_weights - 1]
        for topic in range(n_weights - 1):
            features[topic] = means[sources[link], topic] * means[targets[link], topic]
            logit += weights[topic] * features[topic]
        log_likelihood += min(logit, 0) - math.log1p(math.exp(-abs(logit)))
        residual = 1 / (1 + math.exp(logit))
        for row in range(n_weights):
            gradient[row] += residual * features[row]
        for row in range(len(curvature)):
            scale = residual * (1 - residual) * features[row]
            for column in range(n_weights):
                curvature[row, column] += scale * features[column]
    return log_likelihood


@compile_kernel
def accumulate_sigmoid_gradients(
    sources: Int32Array, targets: Int32Array, means: Float32Array, weights: Float64Array, gradients: Float32Array
) -> None:
    """Add to each endpoint's row of ``gradients`` the other endpoint's ``means`` times (1 - link probability).

    Multiplied by the coefficients, this is the gradient of the log likelihood with respect to ``means``. ``gradients``
    has the shape of ``means``, and the other arguments are those of ``compute_sigmoid_log_likelihood``.
    """
    n_topics = len(weights) - 1
    for link in range(len(sources)):
        source, target = sources[link], targets[link]
        logit = weights[n_topics]
        for topic in range(n_topics):
            logit += weights[topic] * means[source, topic] * means[target, topic]
        residual = 1 / (1 + math.exp(logit))
        for topic in range(n_topics):
            gradients[source, topic] += residual * means[target, topic]
            gradients[target, topic] += residual * means[source, topic]
