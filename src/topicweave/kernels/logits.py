"""Posterior updates of a document's logits under a multivariate normal prior, given its expected topic counts.

The softmax of the ``logits`` is the document's topic proportions. The two update functions take one document:

counts : (width,) expected topic counts.
mean, precision : (width,) and (n_topics, width) parameters of the prior.
logits, variances : (width,) logits and their posterior variances, updated.
scratch : (SCRATCH_ROWS + n_topics, width). On return, its ``PROPORTIONS_ROW`` holds the new proportions.
"""

import math

import numpy as np

from topicweave.kernels.jit import compile_inline, compile_kernel
from topicweave.kernels.mean_field import MIN_LOG_WEIGHT
from topicweave.kernels.simd import LANES, broadcast_scalar, load, store
from topicweave.utils.array_types import Float32Array

PROPORTIONS_ROW, PRIOR_GRADIENT_ROW, GRADIENT_ROW, STEP_ROW, RESPONSE_ROW, CURVATURE_ROW, SCRATCH_ROWS = range(7)
MAX_STEP_SIZE, MAX_STEP_HALVINGS = 4.0, 5


@compile_inline
def _add_scaled_row(source: Float32Array, row: int, scale: float, target: Float32Array, target_row: int) -> None:
    """Add ``scale * source[row]`` to ``target[target_row]``."""
    width, factor = target.shape[1], broadcast_scalar(np.float32(scale))
    for lane in range(0, width, LANES):
        offset = target_row * width + lane
        store(target, offset, load(target, offset) + factor * load(source, row * width + lane))


@compile_inline
def _multiply_matrix_vector(
    matrix: Float32Array, start_row: int, n_topics: int, scratch: Float32Array, vector_row: int, result_row: int
) -> None:
    """Set ``scratch[result_row]`` to the symmetric ``matrix[start_row:][:n_topics]`` times ``scratch[vector_row]``."""
    width = scratch.shape[1]
    for lane in range(0, width, LANES):
        sums = broadcast_scalar(0)
        for topic in range(n_topics):
            sums += broadcast_scalar(scratch[vector_row, topic]) * load(matrix, (start_row + topic) * width + lane)
        store(scratch, result_row * width + lane, sums)


@compile_kernel
def compute_softmax(logits: Float32Array, n_topics: int, proportions: Float32Array) -> float:
    """Write the softmax of ``logits[:n_topics]`` to ``proportions``, and return their log-sum-exp."""
    max_logit, normalizer = -np.inf, 0.0
    for topic in range(n_topics):
        max_logit = max(max_logit, logits[topic])
    for topic in range(n_topics):
        proportions[topic] = math.exp(np.float32(max(logits[topic] - max_logit, MIN_LOG_WEIGHT)))
        normalizer += proportions[topic]
    for topic in range(n_topics):
        proportions[topic] /= normalizer
    return max_logit + math.log(normalizer)


@compile_kernel
def _invert_gauss_jordan(scratch: Float32Array, n_topics: int) -> float:
    """Invert the positive definite ``scratch[SCRATCH_ROWS:]`` in place, and return its original log determinant."""
    width, log_determinant = scratch.shape[1], 0.0
    for pivot in range(n_topics):
        pivot_row = SCRATCH_ROWS + pivot
        pivot_value = scratch[pivot_row, pivot]
        log_determinant += math.log(pivot_value)
        for topic in range(n_topics):
            scratch[CURVATURE_ROW, topic] = -scratch[SCRATCH_ROWS + topic, pivot]
            scratch[SCRATCH_ROWS + topic, pivot] = 0
        scratch[pivot_row, pivot] = 1
        for lane in range(0, width, LANES):
            scaled_row = load(scratch, pivot_row * width + lane) * broadcast_scalar(1 / pivot_value)
            for topic in range(n_topics):
                offset = (SCRATCH_ROWS + topic) * width + lane
                store(
                    scratch,
                    offset,
                    load(scratch, offset) + broadcast_scalar(scratch[CURVATURE_ROW, topic]) * scaled_row,
                )
            store(scratch, pivot_row * width + lane, scaled_row)
    return log_determinant


@compile_kernel
def update_logits_laplace(
    counts: Float32Array,
    mean: Float32Array,
    precision: Float32Array,
    logits: Float32Array,
    variances: Float32Array,
    scratch: Float32Array,
) -> float:
    """Take one Newton step with backtracking line search: the Laplace approximation of Ahmed and Xing.

    The rows of ``precision`` must sum to 1. The posterior covariance is left in ``scratch[SCRATCH_ROWS:]``. Returns the
    approximate expected log prior plus the entropy, without the log determinant of the prior.
    """
    n_topics, length = len(precision), 0.0
    log_normalizer = compute_softmax(logits, n_topics, scratch[PROPORTIONS_ROW])
    for topic in range(n_topics):
        length += counts[topic]
        scratch[STEP_ROW, topic] = logits[topic] - mean[topic]
    _multiply_matrix_vector(precision, 0, n_topics, scratch, STEP_ROW, PRIOR_GRADIENT_ROW)
    for offset in range(0, precision.size, LANES):
        store(scratch, SCRATCH_ROWS * scratch.shape[1] + offset, load(precision, offset))
    mahalanobis = 0.0
    for topic in range(n_topics):
        expected_count = length * scratch[PROPORTIONS_ROW, topic]
        scratch[SCRATCH_ROWS + topic, topic] += expected_count
        scratch[GRADIENT_ROW, topic] = counts[topic] - expected_count - scratch[PRIOR_GRADIENT_ROW, topic]
        mahalanobis += scratch[STEP_ROW, topic] * scratch[PRIOR_GRADIENT_ROW, topic]
    # Apply the Hessian's rank-one term after the inversion (Sherman-Morrison), in a form without cancellation.
    log_determinant, denominator = _invert_gauss_jordan(scratch, n_topics), 0.0
    _multiply_matrix_vector(scratch, SCRATCH_ROWS, n_topics, scratch, PROPORTIONS_ROW, RESPONSE_ROW)
    for topic in range(n_topics):
        denominator += scratch[RESPONSE_ROW, topic]
    for topic in range(n_topics):
        variances[topic] = scratch[SCRATCH_ROWS + topic, topic]
        _add_scaled_row(
            scratch, RESPONSE_ROW, length * scratch[RESPONSE_ROW, topic] / denominator, scratch, SCRATCH_ROWS + topic
        )

    _multiply_matrix_vector(scratch, SCRATCH_ROWS, n_topics, scratch, GRADIENT_ROW, STEP_ROW)
    mean_step = 0.0
    for topic in range(n_topics):
        mean_step += scratch[STEP_ROW, topic] / n_topics
    for topic in range(n_topics):
        scratch[STEP_ROW, topic] -= mean_step
    _multiply_matrix_vector(precision, 0, n_topics, scratch, STEP_ROW, CURVATURE_ROW)
    count_slope = prior_slope = prior_curvature = max_step = 0.0
    for topic in range(n_topics):
        step = np.float64(scratch[STEP_ROW, topic])
        count_slope += step * counts[topic]
        prior_slope += step * scratch[PRIOR_GRADIENT_ROW, topic]
        prior_curvature, max_step = prior_curvature + step * scratch[CURVATURE_ROW, topic], max(max_step, abs(step))
    step_size = min(1.0, MAX_STEP_SIZE / max_step)
    for _ in range(MAX_STEP_HALVINGS):
        for topic in range(n_topics):
            scratch[GRADIENT_ROW, topic] = logits[topic] + step_size * scratch[STEP_ROW, topic]
        normalizer_change = compute_softmax(scratch[GRADIENT_ROW], n_topics, scratch[PROPORTIONS_ROW]) - log_normalizer
        # The curvature cannot double within a step below 0.25, so accept it even if rounding hides the improvement.
        if (
            step_size * max_step < 0.25
            or step_size * (count_slope - prior_slope - step_size * prior_curvature / 2) > length * normalizer_change
        ):
            break
        step_size /= 2
    for topic in range(n_topics):
        logits[topic] = min(max(scratch[GRADIENT_ROW, topic], MIN_LOG_WEIGHT / 2), -MIN_LOG_WEIGHT / 2)
    new_mahalanobis = mahalanobis + step_size * (2 * prior_slope + step_size * prior_curvature)
    return -(new_mahalanobis + log_determinant + math.log(denominator)) / 2


@compile_kernel
def update_logits_mean_field(
    counts: Float32Array,
    mean: Float32Array,
    precision: Float32Array,
    logits: Float32Array,
    variances: Float32Array,
    scratch: Float32Array,
) -> float:
    """Take one pass of coordinate ascent on the mean-field bound of Blei and Lafferty.

    The posterior mean is ``logits - variances / 2``. In this parameterization the optimal variance solves a quadratic,
    so no line search is needed. Returns the terms of ``update_logits_laplace``, minus a penalty for the variances.
    """
    n_topics, length = len(precision), 0.0
    compute_softmax(logits, n_topics, scratch[PROPORTIONS_ROW])
    for topic in range(n_topics):
        length += counts[topic]
        scratch[STEP_ROW, topic] = logits[topic] - variances[topic] / 2 - mean[topic]
    _multiply_matrix_vector(precision, 0, n_topics, scratch, STEP_ROW, PRIOR_GRADIENT_ROW)
    for topic in range(n_topics):
        diagonal, prior_gradient = np.float64(precision[topic, topic]), np.float64(scratch[PRIOR_GRADIENT_ROW, topic])
        expected_count = length * scratch[PROPORTIONS_ROW, topic]
        step = (counts[topic] - expected_count - prior_gradient) / (expected_count + diagonal)
        step = math.log1p(step) if step > 0 else step  # Newton's step overshoots only upwards.
        linear = counts[topic] + diagonal - prior_gradient - diagonal * (step + variances[topic] / 2)
        root = math.sqrt(linear * linear + 2 * diagonal)
        variance = 2 / (linear + root) if linear > 0 else (root - linear) / diagonal
        _add_scaled_row(precision, topic, step - (variance - variances[topic]) / 2, scratch, PRIOR_GRADIENT_ROW)
        logits[topic] += step
        variances[topic] = variance
    # The likelihood is invariant to a common shift of the logits. Coordinate ascent would find it only slowly.
    scratch[STEP_ROW, :n_topics] = 1
    _multiply_matrix_vector(precision, 0, n_topics, scratch, STEP_ROW, RESPONSE_ROW)
    shift_gradient = shift_curvature = bound = 0.0
    for topic in range(n_topics):
        shift_gradient += scratch[PRIOR_GRADIENT_ROW, topic]
        shift_curvature += scratch[RESPONSE_ROW, topic]
    for topic in range(n_topics):
        logits[topic] -= shift_gradient / shift_curvature
        deviation, variance = logits[topic] - variances[topic] / 2 - mean[topic], variances[topic]
        bound += 1 + math.log(variance) - (precision[topic, topic] + counts[topic]) * variance
        bound -= deviation * (
            scratch[PRIOR_GRADIENT_ROW, topic] - scratch[RESPONSE_ROW, topic] * shift_gradient / shift_curvature
        )
    compute_softmax(logits, n_topics, scratch[PROPORTIONS_ROW])
    return bound / 2


@compile_kernel
def run_logit_sweep(
    counts: Float32Array,
    mean: Float32Array,
    precision: Float32Array,
    log_determinant: float,
    use_laplace: bool,
    logits: Float32Array,
    variances: Float32Array,
    proportions: Float32Array,
    covariances: Float32Array,
    scratch: Float32Array,
) -> float:
    """Update each document's logits once, and return the prior and entropy terms of the non-empty documents.

    counts : (n_documents, width) expected topic counts.
    log_determinant : log determinant of ``precision``.
    use_laplace : selects ``update_logits_laplace`` instead of ``update_logits_mean_field``.
    logits, variances : (n_documents, width), updated.
    proportions : (n_documents, width) output.
    covariances : (n_topics, width) accumulator of the posterior covariances of the non-empty documents.
    """
    n_topics, objective = len(precision), 0.0
    for document in range(len(counts)):
        arguments = counts[document], mean, precision, logits[document], variances[document], scratch
        term = update_logits_laplace(*arguments) if use_laplace else update_logits_mean_field(*arguments)
        for topic in range(n_topics):
            proportions[document, topic] = scratch[PROPORTIONS_ROW, topic]
        if counts[document].sum() == 0:
            continue
        objective += term + log_determinant / 2
        for topic in range(n_topics):
            if use_laplace:
                _add_scaled_row(scratch, SCRATCH_ROWS + topic, 1.0, covariances, topic)
            else:
                covariances[topic, topic] += variances[document, topic]
    return objective
