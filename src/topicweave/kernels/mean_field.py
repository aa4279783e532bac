"""Mean-field variational inference for LDA, and tempered EM for PLSI, one document at a time."""

import math

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, reduce_sum, store
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array

# exp(MIN_LOG_WEIGHT) times the minimum word probability is still a normal (not subnormal) float32.
MIN_LOG_WEIGHT = -40.0


@compile_kernel
def approximate_digamma(x: float) -> float:
    """Return digamma(x) for x > 0 to about 1e-9, by the recurrence up to 6 and then the asymptotic series."""
    shift = 0.0
    while x < 6:
        shift += (2 * x + 1) / (x * (x + 1))
        x += 2
    inverse_square = 1 / (x * x)
    series = inverse_square * (1 / 12 - inverse_square * (1 / 120 - inverse_square * (1 / 252 - inverse_square / 240)))
    return math.log(x) - 0.5 / x - series - shift


@compile_kernel
def run_mean_field_sweep(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    vocabulary: Int32Array,
    probabilities: Float32Array,
    n_topics: int,
    exponent: float,
    priors: Float32Array,
    log_tilts: Float32Array,
    max_passes: int,
    tolerance: float,
    document_topics: Float32Array,
    new_word_topics: Float32Array,
    likelihoods: Float32Array,
    scratch: Float32Array,
    log_weights: Float64Array,
) -> float:
    """Run coordinate ascent on each document's responsibilities and Dirichlet, from its current topic counts.

    A document stops after ``max_passes``, or when its counts change by at most ``tolerance`` times its length
    (Euclidean norm). The evidence lower bound is the return value plus ``counts @ log(likelihoods)``.

    indptr, words, counts : the block as a CSR matrix. ``words`` index ``vocabulary`` and ``new_word_topics``.
    probabilities : (n_words, width) weight of each word under each topic, indexed by ``vocabulary``.
    exponent : 0 for variational inference, or the inverse temperature of tempered EM.
    priors, log_tilts : (n_documents or 1, width) Dirichlet parameters, and terms added to the log topic weights.
    document_topics : (n_documents, width) expected counts, updated.
    new_word_topics : (n_block_words, width) accumulator of expected counts. With zero rows, neither it nor the bound is
        computed.
    likelihoods : (n_entries,) output, the normalizer of each entry's responsibilities.
    scratch, log_weights : scratch of shapes (2, width), with zero padding, and (n_topics,).
    """
    width = document_topics.shape[1]
    zero = broadcast_scalar(0)
    bound = length = max_log_weight = gamma_sum = 0.0
    for document in range(len(indptr) - 1):
        start, stop = indptr[document], indptr[document + 1]
        prior_row = document if len(priors) > 1 else 0
        tilt_row = document if len(log_tilts) > 1 else 0
        for _ in range(max_passes):
            max_log_weight, gamma_sum = -np.inf, 0.0
            for topic in range(n_topics):
                gamma = np.float64(priors[prior_row, topic]) + document_topics[document, topic]
                gamma_sum += gamma
                log_weights[topic] = exponent * math.log(gamma) if exponent else approximate_digamma(gamma)
                log_weights[topic] += log_tilts[tilt_row, topic]
                max_log_weight = max(max_log_weight, log_weights[topic])
            for topic in range(n_topics):
                log_weights[topic] = max(log_weights[topic] - max_log_weight, MIN_LOG_WEIGHT)
                scratch[0, topic] = math.exp(log_weights[topic])
                scratch[1, topic] = 0
            for entry in range(start, stop):
                word_offset = vocabulary[words[entry]] * width
                weight_sums = zero
                for lane in range(0, width, LANES):
                    weight_sums += load(scratch, lane) * load(probabilities, word_offset + lane)
                likelihoods[entry] = reduce_sum(weight_sums)
                scale = broadcast_scalar(counts[entry] / likelihoods[entry])
                for lane in range(0, width, LANES):
                    expected_counts = scale * (load(scratch, lane) * load(probabilities, word_offset + lane))
                    store(scratch, width + lane, load(scratch, width + lane) + expected_counts)
            squared_change = length = 0.0
            for topic in range(n_topics):
                squared_change += (scratch[1, topic] - document_topics[document, topic]) ** 2
                length += scratch[1, topic]
                document_topics[document, topic] = scratch[1, topic]
            if squared_change <= (tolerance * length) ** 2:
                break
        if len(new_word_topics) == 0:
            continue
        for entry in range(start, stop):
            word_offset, output_offset = vocabulary[words[entry]] * width, words[entry] * width
            scale = broadcast_scalar(counts[entry] / likelihoods[entry])
            for lane in range(0, width, LANES):
                expected_counts = scale * (load(scratch, lane) * load(probabilities, word_offset + lane))
                store(
                    new_word_topics, output_offset + lane, load(new_word_topics, output_offset + lane) + expected_counts
                )
        if exponent:
            bound += length * (max_log_weight - exponent * math.log(gamma_sum))
            continue
        # With gamma = alpha + counts, the terms in E[log theta] cancel.
        prior_sum = gamma_sum = 0.0
        for topic in range(n_topics):
            alpha, count = np.float64(priors[prior_row, topic]), document_topics[document, topic]
            bound += math.lgamma(alpha + count) - math.lgamma(alpha) - count * log_weights[topic]
            prior_sum += alpha
            gamma_sum += alpha + count
        bound += math.lgamma(prior_sum) - math.lgamma(gamma_sum)
    return bound
