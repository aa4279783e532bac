"""Collapsed Gibbs sampling whose cost per token depends on the topics in its document, not on the topic count.

Tokens are visited in word order, so that the word's probability under each topic stays in the CPU cache. A token's
weights split into a sparse term (these probabilities times its document's counts) and a dense term (the same times
alpha), whose partial sums are maintained incrementally. The split is that of Yu, Hsieh, Yun, Vishwanathan and Dhillon
(2015).

A document's topic list is the range ``list_starts[document] : list_stops[document]`` of ``list_topics`` and
``list_counts``, padded with zero counts to a multiple of ``LANES``. During a sweep it can contain a topic twice.
``list_positions``, of shape (n_tokens,), holds the index of the list element that counts each token.
"""

import numpy as np

from topicweave.kernels.categorical import search_cumulative_weights
from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, gather_lanes, load, prefetch, scan_sum, store
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array, UInt16Array

GROUP_BITS = 5  # The dense term has one partial sum per group of 2**GROUP_BITS topics.
TOKEN_PREFETCH_DISTANCE = 3


@compile_kernel
def build_topic_lists(
    document_indptr: Int32Array,
    document_order: Int32Array,
    topics: UInt16Array,
    n_topics: int,
    list_starts: Int32Array,
    list_stops: Int32Array,
    list_topics: UInt16Array,
    list_counts: Float32Array,
    list_positions: Int32Array,
) -> None:
    """Rebuild ``list_stops``, ``list_topics``, ``list_counts`` and ``list_positions`` in place from ``topics``.

    ``document_order`` lists the tokens sorted by document, and ``document_indptr`` gives each document's range in it.
    """
    index_of_topic = np.full(n_topics, -1, np.int32)
    for document in range(len(document_indptr) - 1):
        start = stop = list_starts[document]
        for list_index in range(start, list_stops[document]):
            list_counts[np.uintp(list_index)] = 0
        for position in range(document_indptr[document], document_indptr[document + 1]):
            token = np.uint32(document_order[np.uintp(position)])
            topic = topics[token]
            is_new = index_of_topic[topic] < start
            list_index = stop if is_new else index_of_topic[topic]
            stop += is_new
            index_of_topic[topic] = list_positions[token] = list_index
            list_topics[np.uint32(list_index)] = topic
            list_counts[np.uint32(list_index)] += 1
        list_stops[document] = stop


@compile_kernel
def build_word_topic_csr(
    word_indptr: Int32Array,
    topics: UInt16Array,
    n_topics: int,
    indptr: Int32Array,
    indices: Int32Array,
    counts: Float32Array,
) -> None:
    """Count the tokens' ``topics`` by word, into the CSR matrix (``indptr``, ``indices``, ``counts``).

    ``word_indptr`` gives each word's token range. ``indptr[0]`` and ``counts`` must be zero on entry.
    """
    index_of_topic = np.full(n_topics, -1, np.int32)
    stop = 0
    for word in range(len(word_indptr) - 1):
        start = stop
        for token in range(word_indptr[word], word_indptr[word + 1]):
            topic = topics[np.uintp(token)]
            is_new = index_of_topic[topic] < start
            entry = stop if is_new else index_of_topic[topic]
            stop += is_new
            index_of_topic[topic], indices[np.uint32(entry)] = entry, topic
            counts[np.uint32(entry)] += 1
        indptr[word + 1] = stop


@compile_kernel
def accumulate_sparse_prior_draws(
    list_starts: Int32Array,
    list_stops: Int32Array,
    list_topics: UInt16Array,
    list_counts: Float32Array,
    prior: Float64Array,
    draws: Float64Array,
) -> None:
    """Compute ``matrices.accumulate_prior_draws`` from topic lists that ``build_topic_lists`` has just rebuilt."""
    for document in range(len(list_stops)):
        for list_index in range(list_starts[document], list_stops[document]):
            topic = list_topics[list_index]
            draws[topic] += 1
            for n_previous in range(1, int(list_counts[list_index])):
                draws[topic] += prior[topic] / (prior[topic] + n_previous)


@compile_kernel
def run_sparse_gibbs_sweep(
    word_indptr: Int32Array,
    documents: Int32Array,
    topics: UInt16Array,
    list_positions: Int32Array,
    list_starts: Int32Array,
    list_stops: Int32Array,
    list_topics: UInt16Array,
    list_counts: Float32Array,
    table_indptr: Int32Array,
    table_topics: Int32Array,
    table_counts: Float32Array,
    word_prior: float,
    topic_sizes: Float64Array,
    alpha: Float64Array,
    cumulative: Float32Array,
    draws: Float32Array,
) -> None:
    """Resample the topic of every token once, and update ``topics``, the topic lists and ``topic_sizes``.

    word_indptr : (n_words + 1,) token range of each word.
    documents, topics : (n_tokens,) document and topic of each token.
    list_positions : read only, and out of date on return. Call ``build_topic_lists`` before the next sweep.
    table_indptr, table_topics, table_counts : the (n_words, n_topics) counts of all blocks as a CSR matrix.
    topic_sizes, alpha : (n_topics,) token counts including the word prior, and Dirichlet parameters.
    cumulative : scratch with the capacity of the longest list plus ``LANES``.
    draws : (n_tokens,) draws from U(0, 1), overwritten with the sum of each token's topic weights.
    """
    n_topics = len(alpha)
    word_counts, probabilities = np.zeros(n_topics), np.zeros(n_topics, np.float32)
    group_sums, prior_sum = np.zeros((n_topics >> GROUP_BITS) + 1), np.zeros(1)

    def refresh_probability(topic: np.uint32) -> None:
        probability = np.float32((word_counts[topic] + word_prior) / topic_sizes[topic])
        change = alpha[topic] * (np.float64(probability) - np.float64(probabilities[topic]))
        probabilities[topic] = probability
        group_sums[topic >> np.uint32(GROUP_BITS)] += change
        prior_sum[0] += change

    def update_counts(topic: np.uint32, delta: int) -> None:
        word_counts[topic] += delta
        topic_sizes[topic] += delta
        refresh_probability(topic)

    for topic in range(n_topics):
        refresh_probability(np.uint32(topic))
    for word in range(len(word_indptr) - 1):
        if word_indptr[word] == word_indptr[word + 1]:
            continue
        for entry in range(table_indptr[word], table_indptr[word + 1]):
            word_counts[np.uint32(table_topics[entry])] = table_counts[entry]
            refresh_probability(np.uint32(table_topics[entry]))
        for position in range(word_indptr[word], word_indptr[word + 1]):
            token = np.uintp(position)
            prefetch_document = np.uint32(
                documents[np.uintp(min(position + TOKEN_PREFETCH_DISTANCE, len(documents) - 1))]
            )
            for offset in range(0, 4 * LANES, LANES):
                prefetch(list_counts, list_starts[prefetch_document] + offset)
                prefetch(list_topics, list_starts[prefetch_document] + offset)
            document, list_index = np.uint32(documents[token]), np.uint32(list_positions[token])
            update_counts(np.uint32(topics[token]), -1)
            list_counts[list_index] -= 1

            start, stop = list_starts[document], list_stops[document]
            width, running_sums = (stop - start + LANES - 1) & -LANES, broadcast_scalar(0)
            for lane in range(0, width, LANES):
                running_sums += load(list_counts, start + lane) * gather_lanes(probabilities, list_topics, start + lane)
                store(cumulative, lane, running_sums)
            store(cumulative, width, scan_sum(running_sums))
            document_sum = cumulative[np.uintp(width + LANES - 1)]
            weight_sum = document_sum + np.float32(max(prior_sum[0], 1e-30))
            threshold, draws[token] = draws[token] * weight_sum, weight_sum

            if threshold < document_sum:
                outcome = start + search_cumulative_weights(cumulative, 0, width, threshold)
                list_index = np.uint32(outcome) if outcome < stop else list_index
            else:
                remainder, group = np.float64(threshold - document_sum), 0
                while group < len(group_sums) - 1 and remainder > group_sums[group]:
                    remainder -= group_sums[group]
                    group += 1
                outcome = min(group << GROUP_BITS, n_topics - 1)
                while outcome < n_topics - 1 and remainder > alpha[outcome] * probabilities[outcome]:
                    remainder -= alpha[outcome] * probabilities[outcome]
                    outcome += 1
                if list_counts[list_index] > 0:
                    list_index = np.uint32(stop)
                    list_stops[document] = stop + 1
                list_topics[list_index] = outcome
            list_counts[list_index] += 1
            topics[token] = list_topics[list_index]
            update_counts(np.uint32(list_topics[list_index]), 1)
        for entry in range(table_indptr[word], table_indptr[word + 1]):
            word_counts[np.uint32(table_topics[entry])] = 0
            refresh_probability(np.uint32(table_topics[entry]))
        for position in range(word_indptr[word], word_indptr[word + 1]):
            if word_counts[topics[position]] != 0:
                word_counts[topics[position]] = 0
                refresh_probability(np.uint32(topics[position]))
