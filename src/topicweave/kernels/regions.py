"""Kernels of the caption models, over the regions of a block of images.

``indptr``, of shape (n_images + 1,), gives each image's range of regions. The captions are the CSR matrix
(``word_indptr``, ``words``, ``counts``).
"""

import math

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.mean_field import MIN_LOG_WEIGHT, approximate_digamma
from topicweave.kernels.simd import LANES, broadcast_scalar, load, reduce_sum, select_max, store
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array

# Most topic counts of an image are near zero. Below this fraction of the prior, use a first-order expansion.
SERIES_EXPANSION_THRESHOLD = 1e-3


@compile_kernel
def compute_expected_log_weights(counts: Float32Array, prior: Float64Array, log_weights: Float32Array) -> None:
    """Write ``digamma(prior + counts) - digamma(prior)``, the contribution of an image's counts to E[log theta].

    ``counts`` and the output ``log_weights`` have shape (n_images, width), and ``prior`` has shape (n_topics,).
    """
    n_topics = len(prior)
    prior_digammas = np.empty(n_topics)
    for topic in range(n_topics):
        prior_digammas[topic] = approximate_digamma(prior[topic])
    for image in range(len(counts)):
        for topic in range(n_topics):
            alpha, count = prior[topic], counts[image, topic]
            if count > SERIES_EXPANSION_THRESHOLD * alpha:
                log_weights[image, topic] = approximate_digamma(alpha + count) - prior_digammas[topic]
            else:
                # The factor approximates trigamma(alpha) to within 1%.
                log_weights[image, topic] = count * (1 / (alpha * alpha) + 1 / (alpha + 0.55))


@compile_kernel
def compute_dirichlet_bound(counts: Float32Array, prior: Float64Array, log_weights: Float32Array) -> float:
    """Return the Dirichlet terms of the bound, minus what ``log_weights`` and ``digamma(prior)`` added to the logits.

    The shapes are those of ``compute_expected_log_weights``.
    """
    n_topics, prior_sum = len(prior), 0.0
    prior_digammas, log_gammas = np.empty(n_topics), np.empty(n_topics)
    for topic in range(n_topics):
        prior_digammas[topic], log_gammas[topic] = approximate_digamma(prior[topic]), math.lgamma(prior[topic])
        prior_sum += prior[topic]
    bound = 0.0
    for image in range(len(counts)):
        length = 0.0
        for topic in range(n_topics):
            alpha, count = prior[topic], np.float64(counts[image, topic])
            length += count
            bound -= count * log_weights[image, topic]
            if count > SERIES_EXPANSION_THRESHOLD * alpha:
                bound += math.lgamma(alpha + count) - log_gammas[topic] - count * prior_digammas[topic]
        bound += math.lgamma(prior_sum) - math.lgamma(prior_sum + length)
    return bound


@compile_kernel
def add_caption_log_likelihoods(
    indptr: Int32Array,
    word_indptr: Int32Array,
    words: Int32Array,
    log_word_probabilities: Float32Array,
    assignments: Float32Array,
    logits: Float32Array,
) -> None:
    """Add to each region's logits the log probabilities of the caption words, weighted by their ``assignments``.

    log_word_probabilities : (n_block_words, width).
    assignments : for each caption entry in turn, the part of its count assigned to each region of its image.
    logits : (n_regions, width) accumulator.
    """
    width, index = logits.shape[1], 0
    for image in range(len(indptr) - 1):
        for entry in range(word_indptr[image], word_indptr[image + 1]):
            word_offset = words[entry] * width
            for region in range(indptr[image], indptr[image + 1]):
                region_offset, weight = region * width, broadcast_scalar(assignments[index])
                index += 1
                for lane in range(0, width, LANES):
                    term = weight * load(log_word_probabilities, word_offset + lane)
                    store(logits, region_offset + lane, load(logits, region_offset + lane) + term)


@compile_kernel
def shift_logits(
    indptr: Int32Array, log_weights: Float32Array, logits: Float32Array, max_logits: Float32Array, scratch: Float32Array
) -> None:
    """Add each image's ``log_weights`` to its regions' ``logits``, and subtract each row's maximum before ``exp``.

    log_weights : (n_images, width).
    logits : (n_regions, width), updated, and clipped from below at ``MIN_LOG_WEIGHT``.
    max_logits : (n_regions,) output.
    scratch : (LANES,).
    """
    width = logits.shape[1]
    for image in range(len(indptr) - 1):
        for region in range(indptr[image], indptr[image + 1]):
            region_offset, max_lanes = region * width, broadcast_scalar(-np.inf)
            for lane in range(0, width, LANES):
                value = load(logits, region_offset + lane) + load(log_weights, image * width + lane)
                store(logits, region_offset + lane, value)
                max_lanes = select_max(max_lanes, value)
            store(scratch, 0, max_lanes)
            max_logit = scratch[0]
            for lane in range(1, LANES):
                max_logit = max(max_logit, scratch[lane])
            max_logits[region] = max_logit
            for lane in range(0, width, LANES):
                shifted = load(logits, region_offset + lane) - broadcast_scalar(max_logit)
                store(logits, region_offset + lane, select_max(shifted, broadcast_scalar(MIN_LOG_WEIGHT)))


@compile_kernel
def normalize_responsibilities(
    indptr: Int32Array, responsibilities: Float32Array, sums: Float32Array, counts: Float32Array
) -> None:
    """Normalize each row of ``responsibilities`` in place, and add it to its image's topic ``counts``.

    responsibilities : (n_regions, width), updated.
    sums : (n_regions,) output, the row sums before normalization.
    counts : (n_images, width) accumulator.
    """
    width = responsibilities.shape[1]
    for image in range(len(indptr) - 1):
        for region in range(indptr[image], indptr[image + 1]):
            region_offset, sum_lanes = region * width, broadcast_scalar(0)
            for lane in range(0, width, LANES):
                sum_lanes += load(responsibilities, region_offset + lane)
            sums[region] = reduce_sum(sum_lanes)
            scale = broadcast_scalar(1 / sums[region])
            for lane in range(0, width, LANES):
                responsibility = scale * load(responsibilities, region_offset + lane)
                store(responsibilities, region_offset + lane, responsibility)
                store(counts, image * width + lane, load(counts, image * width + lane) + responsibility)


@compile_kernel
def assign_words_to_regions(
    indptr: Int32Array,
    word_indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    log_word_probabilities: Float32Array,
    responsibilities: Float32Array,
    assignments: Float32Array,
    word_topics: Float32Array,
) -> float:
    """Update Corr-LDA's word-to-region ``assignments``, and accumulate the expected word-topic counts.

    Returns the caption terms of the bound, minus what ``add_caption_log_likelihoods`` added to the logits.

    log_word_probabilities : (n_block_words, width).
    responsibilities : (n_regions, width) topic probabilities of the regions.
    assignments : as in ``add_caption_log_likelihoods``, updated.
    word_topics : (n_block_words, width) accumulator.
    """
    width, index, bound = responsibilities.shape[1], 0, 0.0
    for image in range(len(indptr) - 1):
        start, n_regions = indptr[image], indptr[image + 1] - indptr[image]
        if n_regions == 0:
            continue
        for entry in range(word_indptr[image], word_indptr[image + 1]):
            word_offset, weight_sum = words[entry] * width, 0.0
            for region in range(n_regions):
                region_offset, products = (start + region) * width, broadcast_scalar(0)
                for lane in range(0, width, LANES):
                    products += load(responsibilities, region_offset + lane) * load(
                        log_word_probabilities, word_offset + lane
                    )
                expected_log = np.float64(reduce_sum(products))
                bound -= assignments[index + region] * expected_log
                assignments[index + region] = math.exp(expected_log)
                weight_sum += assignments[index + region]
            bound += counts[entry] * math.log(weight_sum / n_regions)
            for region in range(n_regions):
                assignments[index] *= counts[entry] / weight_sum
                region_offset, weight = (start + region) * width, broadcast_scalar(assignments[index])
                index += 1
                for lane in range(0, width, LANES):
                    expected_counts = weight * load(responsibilities, region_offset + lane)
                    store(word_topics, word_offset + lane, load(word_topics, word_offset + lane) + expected_counts)
    return bound


@compile_kernel
def infer_region_topics(
    indptr: Int32Array,
    likelihoods: Float32Array,
    prior: Float32Array,
    max_passes: int,
    tolerance: float,
    responsibilities: Float32Array,
    counts: Float32Array,
) -> None:
    """Infer each region's topic given the other regions of its image, by CVB0.

    An image stops after ``max_passes``, or when the mean L1 change of its regions' rows is at most ``tolerance``.

    likelihoods : (n_regions, width) density of each region under each topic, up to a factor per row.
    prior : (1, width) Dirichlet parameters.
    responsibilities, counts : (n_regions, width) initial values and their (n_images, width) sums, both updated.
    """
    width, zero = responsibilities.shape[1], broadcast_scalar(0)
    for image in range(len(indptr) - 1):
        image_offset = image * width
        for _ in range(max_passes):
            absolute_changes = zero
            for region in range(indptr[image], indptr[image + 1]):
                region_offset, sum_lanes = region * width, zero
                for lane in range(0, width, LANES):
                    other_counts = select_max(
                        load(counts, image_offset + lane) - load(responsibilities, region_offset + lane), zero
                    )
                    store(counts, image_offset + lane, other_counts)
                    sum_lanes += (other_counts + load(prior, lane)) * load(likelihoods, region_offset + lane)
                scale = broadcast_scalar(1 / reduce_sum(sum_lanes))
                for lane in range(0, width, LANES):
                    other_counts = load(counts, image_offset + lane)
                    responsibility = scale * (
                        (other_counts + load(prior, lane)) * load(likelihoods, region_offset + lane)
                    )
                    change = responsibility - load(responsibilities, region_offset + lane)
                    absolute_changes += select_max(change, zero - change)
                    store(responsibilities, region_offset + lane, responsibility)
                    store(counts, image_offset + lane, other_counts + responsibility)
            if reduce_sum(absolute_changes) <= tolerance * (indptr[image + 1] - indptr[image]):
                break
