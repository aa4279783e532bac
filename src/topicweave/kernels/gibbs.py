"""Collapsed Gibbs sampling over dense topic rows, which is the fastest sampler up to a few hundred topics."""

import numpy as np

from topicweave.kernels.categorical import search_cumulative_weights
from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, prefetch, scan_sum, store
from topicweave.utils.array_types import Float32Array, Int32Array, UInt16Array


@compile_kernel
def sample_initial_topics(
    words: Int32Array, word_topics: Float32Array, n_topics: int, uniforms: Float32Array, topics: UInt16Array
) -> None:
    """Sample each token's topic in proportion to its word's row of ``word_topics``, of shape (n_words, width).

    ``words``, ``uniforms`` (draws from U(0, 1)) and the output ``topics`` have shape (n_tokens,).
    """
    width = word_topics.shape[1]
    cumulative, previous_word = np.empty(width + LANES, np.float32), -1
    for token in range(len(words)):
        if words[token] != previous_word:
            previous_word, running_sums = words[token], broadcast_scalar(0)
            for lane in range(0, width, LANES):
                running_sums += load(word_topics, previous_word * width + lane)
                store(cumulative, lane, running_sums)
            store(cumulative, width, scan_sum(running_sums))
        topics[token] = min(
            search_cumulative_weights(cumulative, 0, width, uniforms[token] * cumulative[width + LANES - 1]),
            n_topics - 1,
        )


@compile_kernel
def accumulate_token_counts(rows: Int32Array, topics: UInt16Array, table: Float32Array) -> None:
    """Add 1 to ``table[rows[token], topics[token]]`` for each token, as ``np.add.at`` does."""
    for token in range(len(rows)):
        table[np.uint32(rows[token]), topics[token]] += 1


@compile_kernel
def run_gibbs_sweep(
    token_indptr: Int32Array,
    words: Int32Array,
    topics: UInt16Array,
    document_topics: Float32Array,
    word_topics: Float32Array,
    word_prior: np.float32,
    topic_sizes: Float32Array,
    total_word_prior: np.float32,
    priors: Float32Array,
    tilts: Float32Array,
    n_topics: int,
    vectors_per_row: tuple[int, ...],
    n_interleaved: int,
    cumulative: Float32Array,
    draws: Float32Array,
) -> None:
    """Resample the topic of every token once, and keep the three count tables consistent with ``topics``.

    token_indptr : (n_documents + 1,) token range of each document.
    words, topics : (n_tokens,) word and topic of each token. ``topics`` is updated.
    document_topics, word_topics : flattened (n_documents, width) and (n_words, width) counts, updated.
    topic_sizes : token count of each topic, ``width`` values, updated.
    total_word_prior : ``word_prior`` times the size of the vocabulary.
    priors, tilts : (n_documents or 1, width) terms added to, and factors applied to, a document's topic counts.
    vectors_per_row : any tuple of length ``width // LANES``. The length is part of its type, so the loops can unroll.
    n_interleaved : number of documents that advance together, so that the CPU can pipeline their draws. With 1, this is
        the exact sequential sampler.
    cumulative : flattened (n_interleaved + 1, width + LANES) scratch.
    draws : (n_tokens,) draws from U(0, 1), overwritten with the sum of each token's topic weights.
    """
    width = len(vectors_per_row) * LANES
    stride, inverse_sizes_offset = width + LANES, n_interleaved * (width + LANES)
    row_offsets, token_starts, token_stops = (
        np.empty(n_interleaved, np.intp),
        np.empty(n_interleaved, np.intp),
        np.empty(n_interleaved, np.intp),
    )
    # A mask has all bits set if there is one row per document, and none if all documents use row 0.
    prior_mask, tilt_mask = -np.intp(len(priors) > 1), -np.intp(len(tilts) > 1)

    def update_counts(slot: np.uintp, token: np.uintp, topic: int, delta: np.float32) -> None:
        word_topics[np.uintp(words[token] * width + topic)] += delta
        document_topics[np.uintp(row_offsets[slot] + topic)] += delta
        topic_sizes[np.uintp(topic)] += delta

    n_slots = next_document = 0
    while True:
        while n_slots < n_interleaved and next_document < len(token_indptr) - 1:
            row_offsets[n_slots], token_starts[n_slots], token_stops[n_slots] = (
                next_document * width,
                token_indptr[next_document],
                token_indptr[next_document + 1],
            )
            n_slots += token_indptr[next_document] < token_indptr[next_document + 1]
            next_document += 1
        if n_slots == 0:
            return
        n_steps = len(words)
        for slot in range(n_slots):
            n_steps = min(n_steps, token_stops[slot] - token_starts[slot])
        for step in range(n_steps):
            for slot in range(n_slots):
                token = np.uintp(token_starts[np.uintp(slot)] + step)
                update_counts(np.uintp(slot), token, int(topics[token]), np.float32(-1))
            for lane in range(0, width, LANES):
                store(
                    cumulative,
                    inverse_sizes_offset + lane,
                    broadcast_scalar(1) / (load(topic_sizes, lane) + broadcast_scalar(total_word_prior)),
                )
            for slot in range(n_slots):
                position, row_offset = token_starts[np.uintp(slot)] + step, row_offsets[np.uintp(slot)]
                word_offset = words[np.uintp(position)] * width
                prefetch_offset = words[np.uintp(min(position + 1, len(words) - 1))] * width
                running_sums = broadcast_scalar(0)
                for lane in range(0, width, LANES):
                    prefetch(word_topics, prefetch_offset + lane)
                    weight = load(document_topics, row_offset + lane) + load(priors, (row_offset & prior_mask) + lane)
                    weight = (
                        weight
                        * load(tilts, (row_offset & tilt_mask) + lane)
                        * load(cumulative, inverse_sizes_offset + lane)
                    )
                    running_sums += weight * (load(word_topics, word_offset + lane) + broadcast_scalar(word_prior))
                    store(cumulative, slot * stride + lane, running_sums)
                store(cumulative, slot * stride + width, scan_sum(running_sums))
            for slot in range(n_slots):
                token = np.uintp(token_starts[np.uintp(slot)] + step)
                weight_sum = cumulative[np.uintp(slot * stride + stride - 1)]
                new_topic = search_cumulative_weights(cumulative, slot * stride, width, draws[token] * weight_sum)
                topics[token] = new_topic if new_topic < n_topics else int(topics[token])
                draws[token] = weight_sum
            for slot in range(n_slots):
                token = np.uintp(token_starts[np.uintp(slot)] + step)
                update_counts(np.uintp(slot), token, int(topics[token]), np.float32(1))
        for slot in range(n_slots - 1, -1, -1):
            token_starts[slot] += n_steps
            if token_starts[slot] == token_stops[slot]:
                n_slots -= 1
                row_offsets[slot], token_starts[slot], token_stops[slot] = (
                    row_offsets[n_slots],
                    token_starts[n_slots],
                    token_stops[n_slots],
                )
