"""Kernels of the topic coherence and perplexity measures."""

import numpy as np
from numpy.typing import NDArray

from topicweave.kernels.jit import compile_kernel
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array


@compile_kernel
def count_window_cooccurrences(
    token_indptr: NDArray[np.int64],
    tokens: Int32Array,
    window_size: int,
    slot_indptr: Int32Array,
    slots: Int32Array,
    cooccurrences: NDArray[np.int64],
) -> int:
    """Count the sliding windows that contain each pair of a topic's top words, and return the number of windows.

    token_indptr, tokens : the word ids of each document, in text order.
    slot_indptr, slots : a CSR map from each word to its slots, where a slot is ``topic * n_top_words + rank``.
    cooccurrences : (n_topics * n_top_words, n_top_words) accumulator. A window is counted once for a pair, in the row
        of the word that entered it later, so the pair's count is the sum of the two symmetric cells.
    """
    n_top_words = cooccurrences.shape[1]
    # A token lies in consecutive windows, so tracking the stop of each slot's latest run avoids a loop over windows.
    run_stops = np.zeros(len(cooccurrences), np.int64)
    n_windows = 0
    for document in range(len(token_indptr) - 1):
        length = token_indptr[document + 1] - token_indptr[document]
        n_document_windows = max(length - window_size + 1, 1)
        for position in range(length):
            word = tokens[token_indptr[document] + position]
            for entry in range(slot_indptr[word], slot_indptr[word + 1]):
                slot = slots[entry]
                start = max(n_windows + max(position - window_size + 1, 0), run_stops[slot])
                stop = n_windows + min(position + 1, n_document_windows)
                if start < stop:
                    run_stops[slot] = stop
                    topic_start = slot - slot % n_top_words
                    for rank in range(n_top_words):
                        cooccurrences[slot, rank] += max(run_stops[topic_start + rank] - start, 0)
        n_windows += n_document_windows
    return n_windows


@compile_kernel
def fit_proportions_em(
    indptr: Int32Array,
    words: Int32Array,
    counts: Float32Array,
    probabilities: Float64Array,
    prior: float,
    n_steps: int,
    result: Float64Array,
) -> None:
    """Take ``n_steps`` EM steps on each document's topic proportions, under fixed topics.

    indptr, words, counts : the documents as a CSR matrix.
    probabilities : (n_words, n_topics) probability of each word under each topic.
    prior : pseudo-count of each topic.
    result : (n_documents, n_topics) proportions, updated.
    """
    n_topics = probabilities.shape[1]
    gradient = np.empty(n_topics)
    for document in range(len(result)):
        proportions = result[document]
        for _ in range(n_steps):
            gradient[:] = 0
            for entry in range(indptr[document], indptr[document + 1]):
                row = probabilities[words[entry]]
                probability = 0.0
                for topic in range(n_topics):
                    probability += proportions[topic] * row[topic]
                weight = counts[entry] / probability if probability > 0 else 0.0
                for topic in range(n_topics):
                    gradient[topic] += weight * row[topic]
            total = 0.0
            for topic in range(n_topics):
                proportions[topic] = proportions[topic] * gradient[topic] + prior
                total += proportions[topic]
            for topic in range(n_topics):
                proportions[topic] /= total
