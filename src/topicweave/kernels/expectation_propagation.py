"""Expectation propagation for a document's topic proportions (Minka and Lafferty 2002)."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, reduce_sum, select_max, store
from topicweave.utils.array_types import Float32Array, Int32Array

SCRATCH_ROWS = 3
# Cavity parameters can become negative, so they are clipped from below at this fraction of the prior.
MIN_CAVITY_FRACTION = np.float32(0.01)


@compile_kernel
def run_expectation_propagation(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    vocabulary: Int32Array,
    probabilities: Float32Array,
    priors: Float32Array,
    max_passes: int,
    tolerance: float,
    document_topics: Float32Array,
    new_word_topics: Float32Array,
    likelihoods: Float32Array,
    sites: Float32Array,
) -> None:
    """Fit each document's Dirichlet posterior, and write the topic counts that its entries' cavities imply.

    Given its cavity c, with sum S, a token's posterior is a mixture of Dirichlets with responsibilities r. Matching its
    means m = (c + r) / (S + 1) and its summed variance gives the site r - m (S + 2) b / (a + b), where
    a = sum m (1 - m) is the within-component term and b = sum r (1 - r) / (S + 1) the between-component term. Unlike
    the raw moments, this form has no catastrophic cancellation.

    indptr, words, counts : the block as a CSR matrix. ``words`` index ``vocabulary`` and ``new_word_topics``.
    probabilities : (n_words, width) probability of each word under each topic, indexed by ``vocabulary``.
    priors : (n_documents or 1, width) Dirichlet parameters.
    document_topics : (n_documents, width) output of expected counts. Rows of empty documents are not written.
    new_word_topics : (n_block_words, width) accumulator of expected counts, or zero rows for inference only.
    likelihoods : (n_entries,) output, the probability of each entry's word under its cavity.
    sites : (SCRATCH_ROWS + entries of the longest document, width) scratch.
    """
    width = document_topics.shape[1]
    zero, one = broadcast_scalar(0), broadcast_scalar(1)
    gamma_offset, cavity_offset, weight_offset = 0, width, 2 * width
    for document in range(len(indptr) - 1):
        row_offset, start, stop = document * width, indptr[document], indptr[document + 1]
        prior_offset = row_offset if len(priors) > 1 else 0
        for offset in range(0, (stop - start + SCRATCH_ROWS) * width, LANES):
            store(sites, offset, zero)
        for lane in range(0, width, LANES):
            store(sites, gamma_offset + lane, load(priors, prior_offset + lane))
        has_converged = False
        for pass_index in range(max_passes):
            is_last_pass = has_converged or pass_index == max_passes - 1
            squared_changes, length = zero, 0.0
            for entry in range(start, stop):
                word_offset, site_offset = vocabulary[words[entry]] * width, (entry - start + SCRATCH_ROWS) * width
                count, token_fraction = counts[entry], broadcast_scalar(min(counts[entry], np.float32(1)))
                cavity_sums = weight_sums = zero
                for lane in range(0, width, LANES):
                    floor = load(priors, prior_offset + lane) * broadcast_scalar(MIN_CAVITY_FRACTION)
                    cavity = select_max(
                        load(sites, gamma_offset + lane) - token_fraction * load(sites, site_offset + lane), floor
                    )
                    weight = cavity * load(probabilities, word_offset + lane)
                    store(sites, cavity_offset + lane, cavity)
                    store(sites, weight_offset + lane, weight)
                    cavity_sums += cavity
                    weight_sums += weight
                cavity_sum, weight_scale = reduce_sum(cavity_sums), broadcast_scalar(1 / reduce_sum(weight_sums))
                likelihoods[entry] = reduce_sum(weight_sums) / cavity_sum
                mean_scale, within_sums, between_sums = broadcast_scalar(1 / (cavity_sum + 1)), zero, zero
                for lane in range(0, width, LANES):
                    responsibility = load(sites, weight_offset + lane) * weight_scale
                    mean = (load(sites, cavity_offset + lane) + responsibility) * mean_scale
                    store(sites, weight_offset + lane, responsibility)
                    store(sites, cavity_offset + lane, mean)
                    within_sums += mean * (one - mean)
                    between_sums += responsibility * (one - responsibility)
                between_variance = max(reduce_sum(between_sums), 0) / (cavity_sum + 1)
                shrinkage = broadcast_scalar(
                    (cavity_sum + 2) * between_variance / (max(reduce_sum(within_sums), 1e-20) + between_variance)
                )
                # Damping by 1 / count changes gamma as much as a single token would.
                step = broadcast_scalar(1 / max(count, 1))
                for lane in range(0, width, LANES):
                    responsibility = load(sites, weight_offset + lane)
                    change = step * (
                        responsibility - shrinkage * load(sites, cavity_offset + lane) - load(sites, site_offset + lane)
                    )
                    store(sites, site_offset + lane, load(sites, site_offset + lane) + change)
                    store(
                        sites, gamma_offset + lane, load(sites, gamma_offset + lane) + broadcast_scalar(count) * change
                    )
                    squared_changes += broadcast_scalar(count) * change * change
                length += count
                if is_last_pass:
                    for lane in range(0, width, LANES):
                        expected_counts = broadcast_scalar(count) * load(sites, weight_offset + lane)
                        partial_counts = load(document_topics, row_offset + lane) if entry > start else zero
                        store(document_topics, row_offset + lane, partial_counts + expected_counts)
                        if len(new_word_topics):
                            output_offset = words[entry] * width + lane
                            store(
                                new_word_topics, output_offset, load(new_word_topics, output_offset) + expected_counts
                            )
            if is_last_pass:
                break
            has_converged = reduce_sum(squared_changes) <= tolerance**2 * length
