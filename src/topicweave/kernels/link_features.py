"""Kernels of the link features, which compare a batch of queries with every document."""

import math

import numpy as np
from numpy.typing import NDArray

from topicweave.kernels.jit import compile_kernel
from topicweave.utils.array_types import Float32Array, Int32Array


@compile_kernel
def accumulate_posting_scores(
    query_indptr: Int32Array,
    query_words: Int32Array,
    query_weights: Float32Array,
    posting_indptr: Int32Array,
    posting_documents: Int32Array,
    posting_weights: Float32Array,
    products: Float32Array,
) -> None:
    """Add the product of two CSR matrices to the dense ``products``, of shape (n_queries, n_documents).

    The matrices are the queries (n_queries, n_words) and the inverted index (n_words, n_documents).
    """
    for query in range(len(products)):
        row = products[query]
        for entry in range(query_indptr[query], query_indptr[query + 1]):
            word, weight = query_words[entry], query_weights[entry]
            for posting in range(np.uint32(posting_indptr[word]), np.uint32(posting_indptr[word + 1])):
                row[np.uint32(posting_documents[posting])] += weight * posting_weights[posting]


@compile_kernel
def count_endpoint_words(
    indptr: Int32Array, words: Int32Array, sources: Int32Array, targets: Int32Array, link_counts: NDArray[np.int64]
) -> None:
    """Count, for each word, the links whose two documents, whose source, and whose target contain it.

    indptr, words : the sparsity pattern of the document-word matrix in CSR form.
    sources, targets : (n_links,) document indices.
    link_counts : (3, n_words) accumulator of the three counts, in that order.
    """
    both_counts, source_counts, target_counts = link_counts[0], link_counts[1], link_counts[2]
    last_link = np.full(len(both_counts), -1, np.int32)
    for link in range(len(sources)):
        for entry in range(np.uint32(indptr[sources[link]]), np.uint32(indptr[sources[link] + 1])):
            word = np.uint32(words[entry])
            last_link[word] = link
            source_counts[word] += 1
        for entry in range(np.uint32(indptr[targets[link]]), np.uint32(indptr[targets[link] + 1])):
            word = np.uint32(words[entry])
            both_counts[word] += last_link[word] == link
            target_counts[word] += 1


@compile_kernel
def find_top_k_columns(values: Float32Array, columns: Int32Array) -> None:
    """Write the column indices of each row's k largest ``values`` to ``columns``, in descending order of value.

    ``values`` has shape (n_queries, n_columns) and ``columns`` (n_queries, k). Ties go to the lower index. This is an
    insertion sort, so k should be small.
    """
    k = columns.shape[1]
    for query in range(len(values)):
        row, top_columns, threshold = values[query], columns[query], np.float32(0)
        for column in range(len(row)):
            if column < k or row[column] > threshold:
                position = last_position = min(column, k - 1)
                while position > 0 and row[top_columns[position - 1]] < row[column]:
                    top_columns[position] = top_columns[position - 1]
                    position -= 1
                top_columns[position] = column
                threshold = row[top_columns[last_position]]


@compile_kernel
def compute_compressed_z_scores(values: Float32Array, result: Float32Array) -> None:
    """Write each row's z-scores to ``result``, with both tails compressed: ``z / (1 + z**2 / 4) ** (3 / 8)``.

    The function is close to z near zero, and grows as the fourth root of z. Both arrays are (n_queries, n_columns).
    """
    n_columns = values.shape[1]
    for query in range(len(values)):
        row, result_row = values[query], result[query]
        total = sum_of_squares = 0.0
        for column in range(n_columns):
            total += row[column]
            sum_of_squares += np.float64(row[column]) * row[column]
        mean = total / n_columns
        scale = np.float32(1 / math.sqrt(max(sum_of_squares / n_columns - mean * mean, 0) + 1e-12))
        for column in range(n_columns):
            z = (row[column] - np.float32(mean)) * scale
            root = np.sqrt(np.sqrt(np.float32(1) + np.float32(0.25) * z * z))
            result_row[column] = z / (root * np.sqrt(root))


@compile_kernel
def compute_sharpened_weights(values: Float32Array, result: Float32Array) -> None:
    """Write each row's fifth powers to ``result``, scaled to a mean of 1, so that its largest values dominate.

    Both arrays have shape (n_queries, n_columns), and ``values`` must be non-negative.
    """
    n_columns = values.shape[1]
    for query in range(len(values)):
        row, result_row = values[query], result[query]
        total = np.float32(0)
        for column in range(n_columns):
            value = row[column] + np.float32(1e-6)
            result_row[column] = (value * value) * (value * value) * value
            total += result_row[column]
        scale = np.float32(n_columns / np.float64(total))
        for column in range(n_columns):
            result_row[column] = max(result_row[column] * scale, np.float32(1e-12))
