"""Zero-order collapsed variational Bayes (CVB0): each entry's topic responsibilities given all other tokens.

The padding of the topic axis stays zero because its prior is zero.
"""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, prefetch, reduce_sum, select_max, store
from topicweave.utils.array_types import FixedPointArray, Float32Array, Int32Array

# The entries of a group are updated from the same document counts, so that the CPU can pipeline their divisions.
# Short documents use smaller groups, because simultaneous updates would make their words oscillate between topics.
MAX_GROUP_SIZE = 8
MIN_GROUPS_PER_DOCUMENT = 4
SCRATCH_ROWS = MAX_GROUP_SIZE + 4
# Repeats of a word in a document are not independent, so they are excluded from the counts together. The limit
# preserves a topic whose count in the document comes from one frequent word.
MAX_EXCLUDED_COUNT = np.float32(4)
FIXED_POINT_ONE = np.float32(65535)  # a responsibility of 1, as stored in 16 bits
WORD_PREFETCH_DISTANCE = 12  # entries
RESPONSIBILITY_PREFETCH_DISTANCE = 2048  # array elements


@compile_kernel
def run_cvb0_sweep(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    lengths: Float32Array,
    vocabulary: Int32Array,
    word_topics: Float32Array,
    word_prior: np.float32,
    topic_sizes: Float32Array,
    priors: Float32Array,
    tilts: Float32Array,
    responsibilities: FixedPointArray,
    store_responsibilities: bool,
    document_topics: Float32Array,
    new_word_topics: Float32Array,
    likelihoods: Float32Array,
    scratch: Float32Array,
) -> None:
    """Update the responsibilities of every entry of a block once, against fixed topic-word counts.

    indptr, words, counts : the block as a CSR matrix. ``words`` index ``vocabulary`` and ``new_word_topics``.
    lengths : (n_documents,) token counts.
    vocabulary : (n_block_words,) row of ``word_topics`` for each word of the block.
    word_topics : (n_words, width) expected counts of the previous sweep.
    topic_sizes : (width,) column sums of ``word_topics``, including the word prior.
    priors, tilts : (n_documents or 1, width) terms added to, and factors applied to, a document's topic counts.
    responsibilities : (n_entries, width) in 16-bit fixed point, updated, if ``store_responsibilities``. Otherwise one
        row of scratch, and the previous responsibilities are estimated from the counts.
    document_topics : (n_documents, width) expected counts, updated.
    new_word_topics : (n_block_words, width) accumulator of expected counts.
    likelihoods : (n_entries,) output, the leave-one-out probability of each entry's word.
    scratch : (SCRATCH_ROWS, width).
    """
    width = document_topics.shape[1]
    zero, smoothing = broadcast_scalar(0), broadcast_scalar(word_prior)
    running_offset, floor_offset, factor_offset, scales_row = 0, width, 2 * width, 3
    for document in range(len(indptr) - 1):
        row_offset = document * width
        prior_offset = row_offset if len(priors) > 1 else 0
        tilt_offset = row_offset if len(tilts) > 1 else 0
        prior_sums = document_sums = tilted_sums = zero
        for lane in range(0, width, LANES):
            prior = load(priors, prior_offset + lane)
            store(scratch, floor_offset + lane, prior)
            weight = load(document_topics, row_offset + lane) + prior
            store(scratch, running_offset + lane, weight)
            prior_sums += prior
            document_sums += weight
            tilted_sums += weight * load(tilts, tilt_offset + lane)
            store(scratch, factor_offset + lane, load(tilts, tilt_offset + lane) / load(topic_sizes, lane))
            # Recompute the counts from zero, so that rounding errors of the running counts do not accumulate.
            store(document_topics, row_offset + lane, zero)
        prior_mass, mean_tilt = reduce_sum(prior_sums), reduce_sum(tilted_sums) / reduce_sum(document_sums)
        mass = prior_mass + lengths[document]
        start, stop = int(indptr[document]), int(indptr[document + 1])
        group_size = min(max((stop - start) // MIN_GROUPS_PER_DOCUMENT, 1), MAX_GROUP_SIZE)
        while start < stop:
            group_stop = min(start + group_size, stop)
            for entry in range(start, group_stop):
                word_offset = vocabulary[np.uint32(words[np.uintp(entry)])] * width
                slot_offset = (entry - start + 4) * width
                entry_offset = entry * width if store_responsibilities else 0
                if not store_responsibilities:
                    weight_sums = zero
                    for lane in range(0, width, LANES):
                        weight = load(scratch, running_offset + lane) * load(scratch, factor_offset + lane)
                        weight = weight * (load(word_topics, word_offset + lane) + smoothing)
                        store(scratch, slot_offset + lane, weight)
                        weight_sums += weight
                    for lane in range(0, width, LANES):
                        store(
                            responsibilities,
                            lane,
                            load(scratch, slot_offset + lane)
                            * broadcast_scalar(FIXED_POINT_ONE / reduce_sum(weight_sums)),
                        )
                prefetch_word = np.uint32(words[np.uintp(min(entry + WORD_PREFETCH_DISTANCE, len(words) - 1))])
                prefetch_offset = vocabulary[prefetch_word] * width
                excluded_count = min(counts[np.uintp(entry)], MAX_EXCLUDED_COUNT)
                excluded_scale = broadcast_scalar(excluded_count / FIXED_POINT_ONE)
                weight_sums = zero
                for lane in range(0, width, LANES):
                    prefetch(word_topics, prefetch_offset + lane)
                    prefetch(new_word_topics, np.intp(prefetch_word) * width + lane)
                    prefetch(responsibilities, entry_offset + RESPONSIBILITY_PREFETCH_DISTANCE + lane)
                    excluded = load(responsibilities, entry_offset + lane) * excluded_scale
                    document_factor = select_max(
                        load(scratch, running_offset + lane) - excluded, load(scratch, floor_offset + lane)
                    )
                    word_factor = select_max(load(word_topics, word_offset + lane) - excluded, zero) + smoothing
                    weight = document_factor * load(scratch, factor_offset + lane) * word_factor
                    store(scratch, slot_offset + lane, weight)
                    weight_sums += weight
                remaining_mass = max(mass - excluded_count, prior_mass)
                likelihoods[np.uintp(entry)] = reduce_sum(weight_sums) / (remaining_mass * mean_tilt)
                scratch[scales_row, np.uintp(entry - start)] = FIXED_POINT_ONE / reduce_sum(weight_sums)
            for entry in range(start, group_stop):
                word_offset = words[np.uintp(entry)] * width
                slot_offset = (entry - start + 4) * width
                scale = broadcast_scalar(scratch[scales_row, np.uintp(entry - start)])
                count = broadcast_scalar(counts[np.uintp(entry)] / FIXED_POINT_ONE)
                for lane in range(0, width, LANES):
                    responsibility = load(scratch, slot_offset + lane) * scale
                    if store_responsibilities:
                        change = responsibility - load(responsibilities, entry * width + lane)
                        store(scratch, running_offset + lane, load(scratch, running_offset + lane) + count * change)
                        store(responsibilities, entry * width + lane, responsibility)
                    store(
                        document_topics,
                        row_offset + lane,
                        load(document_topics, row_offset + lane) + count * responsibility,
                    )
                    store(
                        new_word_topics,
                        word_offset + lane,
                        load(new_word_topics, word_offset + lane) + count * responsibility,
                    )
            start = group_stop


@compile_kernel
def run_approximate_passes(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    vocabulary: Int32Array,
    word_topics: Float32Array,
    word_prior: np.float32,
    topic_sizes: Float32Array,
    priors: Float32Array,
    n_passes: int,
    document_topics: Float32Array,
    scratch: Float32Array,
) -> None:
    """Move ``document_topics`` towards convergence by ``n_passes`` EM passes without the leave-one-out correction.

    All passes over a document are consecutive, so its rows of ``word_topics`` stay in the CPU cache. The arguments are
    those of ``run_cvb0_sweep``, except that ``scratch`` has shape (2, width). Only ``document_topics`` is updated.
    """
    width = document_topics.shape[1]
    zero, smoothing = broadcast_scalar(0), broadcast_scalar(word_prior)
    for document in range(len(indptr) - 1):
        row_offset = document * width
        prior_offset = row_offset if len(priors) > 1 else 0
        for pass_index in range(n_passes):
            for lane in range(0, width, LANES):
                weight = load(document_topics, row_offset + lane) + load(priors, prior_offset + lane)
                store(scratch, lane, weight / load(topic_sizes, lane))
                store(scratch, width + lane, zero)
            for entry in range(indptr[document], indptr[document + 1]):
                word_offset = vocabulary[np.uint32(words[np.uintp(entry)])] * width
                if pass_index == 0:
                    prefetch_word = np.uint32(words[np.uintp(min(entry + WORD_PREFETCH_DISTANCE, len(words) - 1))])
                    for lane in range(0, width, LANES):
                        prefetch(word_topics, vocabulary[prefetch_word] * width + lane)
                weight_sums = zero
                for lane in range(0, width, LANES):
                    weight_sums += load(scratch, lane) * (load(word_topics, word_offset + lane) + smoothing)
                scale = broadcast_scalar(counts[np.uintp(entry)] / reduce_sum(weight_sums))
                for lane in range(0, width, LANES):
                    contribution = scale * (load(word_topics, word_offset + lane) + smoothing)
                    store(scratch, width + lane, load(scratch, width + lane) + contribution)
            for lane in range(0, width, LANES):
                store(document_topics, row_offset + lane, load(scratch, lane) * load(scratch, width + lane))


@compile_kernel
def fold_in_cvb0(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    probabilities: Float32Array,
    prior: Float32Array,
    max_passes: int,
    tolerance: float,
    document_topics: Float32Array,
    scratch: Float32Array,
) -> None:
    """Infer the topic counts of new documents by CVB0, under fixed topics.

    A document stops after ``max_passes``, or when its counts change by at most ``tolerance`` times its length
    (Euclidean norm).

    indptr, words, counts : the documents as a CSR matrix.
    probabilities : (n_words, width) probability of each word under each topic.
    prior : (1, width) Dirichlet parameters.
    document_topics : (n_documents, width) expected counts, updated. Must start at zero.
    scratch : (2 + entries of the longest document, width): weights, previous counts, and each entry's expected counts.
    """
    width = document_topics.shape[1]
    zero = broadcast_scalar(0)
    for document in range(len(indptr) - 1):
        row_offset = document * width
        start, stop = indptr[document], indptr[document + 1]
        for offset in range(0, (stop - start + 2) * width, LANES):
            store(scratch, offset, zero)
        length = 0.0
        for entry in range(start, stop):
            length += counts[entry]
        for _ in range(max_passes):
            for entry in range(start, stop):
                word_offset, entry_offset = words[entry] * width, (entry - start + 2) * width
                token_fraction = broadcast_scalar(np.float32(1) / max(counts[entry], np.float32(1)))
                weight_sums = zero
                for lane in range(0, width, LANES):
                    other_counts = (
                        load(document_topics, row_offset + lane) - load(scratch, entry_offset + lane) * token_fraction
                    )
                    weight = select_max(other_counts, zero) + load(prior, lane)
                    weight = weight * load(probabilities, word_offset + lane)
                    store(scratch, lane, weight)
                    weight_sums += weight
                scale = broadcast_scalar(counts[entry] / reduce_sum(weight_sums))
                for lane in range(0, width, LANES):
                    expected_counts = load(scratch, lane) * scale
                    other_counts = load(document_topics, row_offset + lane) - load(scratch, entry_offset + lane)
                    store(document_topics, row_offset + lane, select_max(other_counts, zero) + expected_counts)
                    store(scratch, entry_offset + lane, expected_counts)
            squared_changes = zero
            for lane in range(0, width, LANES):
                current_counts = load(document_topics, row_offset + lane)
                change = current_counts - load(scratch, width + lane)
                squared_changes += change * change
                store(scratch, width + lane, current_counts)
            if reduce_sum(squared_changes) <= (tolerance * length) ** 2:
                break
