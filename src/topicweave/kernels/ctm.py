"""Fold-in for the correlated topic model: inference of new documents under a fixed logistic-normal prior."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.logits import PROPORTIONS_ROW, compute_softmax, update_logits_laplace, update_logits_mean_field
from topicweave.kernels.simd import LANES, broadcast_scalar, load, reduce_sum, select_max, store
from topicweave.utils.array_types import Float32Array, Int32Array

# Lower bound on a topic's pseudo-count, whose first-order estimate (1 / variance - count) can be zero or negative.
MIN_PSEUDO_COUNT = np.float32(0.05)
FOLD_IN_SCRATCH_ROWS = 6


@compile_kernel
def fold_in_logistic_normal(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    probabilities: Float32Array,
    mean: Float32Array,
    precision: Float32Array,
    use_laplace: bool,
    max_passes: int,
    tolerance: float,
    proportions: Float32Array,
    state: Float32Array,
    scratch: Float32Array,
) -> None:
    """Infer each document's proportions by alternating leave-one-out responsibilities and a logit update.

    A document stops after ``max_passes``, or when its proportions change by at most ``tolerance`` (Euclidean norm).

    indptr, words, counts : the documents as a CSR matrix.
    probabilities : (n_words, width) probability of each word under each topic.
    mean, precision : (width,) and (n_topics, width) parameters of the prior.
    use_laplace : selects ``update_logits_laplace`` instead of ``update_logits_mean_field``.
    proportions : (n_documents, width) output.
    state : (FOLD_IN_SCRATCH_ROWS + entries of the longest document, width) scratch. The last rows are responsibilities.
    scratch : (logits.SCRATCH_ROWS + n_topics, width) scratch of the logit update.
    """
    n_topics, width = precision.shape
    counts_row, logits_row, variances_row, pseudo_counts_row, tilts_row, weights_row = range(FOLD_IN_SCRATCH_ROWS)
    zero = broadcast_scalar(0)
    for document in range(len(indptr) - 1):
        start, stop = indptr[document], indptr[document + 1]
        for offset in range(0, (stop - start + FOLD_IN_SCRATCH_ROWS) * width, LANES):
            store(state, offset, zero)
        for topic in range(n_topics):
            state[logits_row, topic], state[variances_row, topic] = mean[topic], 1 / precision[topic, topic]
        compute_softmax(state[logits_row], n_topics, proportions[document])
        for _ in range(max_passes):
            for topic in range(n_topics):
                count = state[counts_row, topic]
                state[pseudo_counts_row, topic] = max(1 / state[variances_row, topic] - count, MIN_PSEUDO_COUNT)
                state[tilts_row, topic] = proportions[document, topic] / (state[pseudo_counts_row, topic] + count)
            for entry in range(start, stop):
                word_offset, entry_offset = words[entry] * width, (entry - start + FOLD_IN_SCRATCH_ROWS) * width
                excluded_count, weight_sums = broadcast_scalar(min(counts[entry], np.float32(1))), zero
                for lane in range(0, width, LANES):
                    other_counts = select_max(
                        load(state, lane) - load(state, entry_offset + lane) * excluded_count, zero
                    )
                    weight = (other_counts + load(state, pseudo_counts_row * width + lane)) * load(
                        state, tilts_row * width + lane
                    )
                    weight = weight * load(probabilities, word_offset + lane)
                    store(state, weights_row * width + lane, weight)
                    weight_sums += weight
                scale, count_lanes = broadcast_scalar(1 / reduce_sum(weight_sums)), broadcast_scalar(counts[entry])
                for lane in range(0, width, LANES):
                    responsibility = load(state, weights_row * width + lane) * scale
                    change = (responsibility - load(state, entry_offset + lane)) * count_lanes
                    store(state, lane, select_max(load(state, lane) + change, zero))
                    store(state, entry_offset + lane, responsibility)
            arguments = state[counts_row], mean, precision, state[logits_row], state[variances_row], scratch
            if use_laplace:
                update_logits_laplace(*arguments)
            else:
                update_logits_mean_field(*arguments)
            squared_change = 0.0
            for topic in range(n_topics):
                squared_change += (scratch[PROPORTIONS_ROW, topic] - proportions[document, topic]) ** 2
                proportions[document, topic] = scratch[PROPORTIONS_ROW, topic]
            if squared_change <= tolerance**2:
                break
