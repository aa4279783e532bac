"""Gathers, sums and sparse products over tables of shape (n_rows, width)."""

import math

import numpy as np

from topicweave.kernels.jit import compile_inline, compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, prefetch, reduce_sum, select_max, store
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array

ROWS_PER_PARTIAL_SUM = 256
MIN_MASS = 1e-20  # Counts can be fractional, and division by a smaller mass could overflow.
NEIGHBOUR_PREFETCH_DISTANCE = 16
ROWS_PER_LOG = 16  # One logarithm is taken per product of this many factors, which cannot overflow.


@compile_kernel
def factorize_word_ids(words: Int32Array, codes: Int32Array, local_words: Int32Array) -> int:
    """Renumber ``words`` in order of first occurrence, and return the number of distinct words.

    codes : (n_words,) zeros on entry. Receives the new id plus 1 of each word that occurs.
    local_words : (n_entries,) output, the new id of each entry's word.
    """
    n_distinct = 0
    for entry in range(len(words)):
        if codes[words[entry]] == 0:
            n_distinct += 1
            codes[words[entry]] = n_distinct
        local_words[entry] = codes[words[entry]] - 1
    return n_distinct


@compile_kernel
def scatter_add_rows(table: Float32Array, rows: Int32Array, values: Float32Array) -> None:
    """Compute ``table[rows] += values`` in place. ``values`` has shape (len(rows), width)."""
    width = table.shape[1]
    for position in range(len(rows)):
        offset = rows[position] * width
        for lane in range(0, width, LANES):
            store(table, offset + lane, load(table, offset + lane) + load(values, position * width + lane))


@compile_kernel
def gather_table_rows(table: Float32Array, rows: Int32Array, result: Float32Array) -> None:
    """Compute ``result[:] = table[rows]``. ``result`` has shape (len(rows), width)."""
    width = table.shape[1]
    for position in range(len(rows)):
        for lane in range(0, width, LANES):
            store(result, position * width + lane, load(table, rows[position] * width + lane))


@compile_kernel
def accumulate_column_sums(table: Float32Array, sums: Float64Array, scratch: Float32Array) -> None:
    """Add the column sums of ``table`` to ``sums``, through short float32 partial sums.

    ``sums`` and ``scratch`` have shape (width,).
    """
    width = table.shape[1]
    for start in range(0, len(table), ROWS_PER_PARTIAL_SUM):
        for lane in range(0, width, LANES):
            partial_sums = broadcast_scalar(0)
            for row in range(start, min(start + ROWS_PER_PARTIAL_SUM, len(table))):
                partial_sums += load(table, row * width + lane)
            store(scratch, lane, partial_sums)
        for column in range(width):
            sums[column] += scratch[column]


@compile_kernel
def extrapolate_counts(
    current: Float32Array, previous: Float32Array, momentum: np.float32, result: Float32Array
) -> None:
    """Write ``max(current + momentum * (current - previous), 0)`` to ``result``. All arrays have the same shape."""
    for offset in range(0, current.size, LANES):
        value = load(current, offset)
        store(
            result,
            offset,
            select_max(value + broadcast_scalar(momentum) * (value - load(previous, offset)), broadcast_scalar(0)),
        )


@compile_kernel
def blend_minibatch_rows(
    table: Float32Array, batch: Float32Array, totals: Float32Array, masses: Float64Array, step_size: float
) -> None:
    """Blend a minibatch into each row of ``table``, such that the row still sums to its value in ``totals``.

    table, batch : (n_words, width) counts. ``table`` is updated.
    totals : (n_words,) required row sums.
    masses : (n_words,) exponential moving averages of the batches' row sums, updated with weight ``step_size``.
    """
    width = table.shape[1]
    for row in range(len(table)):
        sums = broadcast_scalar(0)
        for lane in range(0, width, LANES):
            sums += load(batch, row * width + lane)
        old_mass, new_mass = (1 - step_size) * masses[row], step_size * reduce_sum(sums)
        masses[row] = old_mass + new_mass
        if new_mass > MIN_MASS:
            decay, scale = (
                broadcast_scalar(old_mass / masses[row]),
                broadcast_scalar(step_size * totals[row] / masses[row]),
            )
            for offset in range(row * width, (row + 1) * width, LANES):
                blended = decay * load(table, offset) + scale * load(batch, offset)
                # Flush tiny counts to zero: exponential decay would make them subnormal, which is slow.
                store(table, offset, select_max(blended - broadcast_scalar(MIN_MASS), broadcast_scalar(0)))


@compile_kernel
def compute_dot_product(weights: Float32Array, values: Float32Array) -> float:
    """Return a dot product in float64. Unlike that of BLAS, the result never depends on the thread count."""
    result = 0.0
    for position in range(len(weights)):
        result += np.float64(weights[position]) * values[position]
    return result


@compile_kernel
def accumulate_prior_draws(counts: Float32Array, prior: Float64Array, draws: Float64Array) -> None:
    """Add to ``draws`` each column's expected number of draws from the prior (Chinese restaurant table counts).

    For n tokens this is alpha (digamma(n + alpha) - digamma(alpha)), the sum of alpha / (alpha + j) for j < n.
    Fractional counts are interpolated linearly, and the terms beyond the fourth are approximated by an integral.
    ``counts`` has shape (n_rows, width), and ``prior`` and ``draws`` have shape (n_columns,) with n_columns <= width.
    """
    n_columns = len(prior)
    scratch = np.empty((5, n_columns))
    second_term, third_term, fourth_term, inverse, product = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for column in range(n_columns):
        alpha = prior[column]
        second_term[column], third_term[column], fourth_term[column] = (
            alpha / (alpha + 1),
            alpha / (alpha + 2),
            alpha / (alpha + 3),
        )
        inverse[column], product[column] = 1 / (alpha + 3.5), 1
    for row in range(len(counts)):
        for column in range(n_columns):
            count = np.float64(counts[row, column])
            clipped_1, clipped_2, clipped_3, clipped_4 = (
                min(count, 1.0),
                min(count, 2.0),
                min(count, 3.0),
                min(count, 4.0),
            )
            draws[column] += (
                clipped_1 + second_term[column] * (clipped_2 - clipped_1) + third_term[column] * (clipped_3 - clipped_2)
            )
            draws[column] += fourth_term[column] * (clipped_4 - clipped_3)
            product[column] *= 1 + (count - clipped_4) * inverse[column]
        if row % ROWS_PER_LOG == 0 or row == len(counts) - 1:
            for column in range(n_columns):
                draws[column] += prior[column] * math.log(product[column])
                product[column] = 1


@compile_kernel
def compute_topic_means(
    document_topics: Float32Array, lengths: Float32Array, empty_row: Float32Array, means: Float32Array
) -> None:
    """Write ``document_topics / lengths[:, None]`` to ``means``, and ``empty_row`` for documents of length 0.

    The tables have shape (n_documents, width), ``lengths`` (n_documents,) and ``empty_row`` (1, width).
    """
    width = means.shape[1]
    for document in range(len(means)):
        offset = document * width
        for lane in range(0, width, LANES):
            if lengths[document] > 0:
                store(means, offset + lane, load(document_topics, offset + lane) / broadcast_scalar(lengths[document]))
            else:
                store(means, offset + lane, load(empty_row, lane))


@compile_inline
def _add_neighbour_rows(
    start: int,
    stop: int,
    columns: Int32Array,
    weights: Float32Array,
    table: Float32Array,
    sums: Float32Array,
    offset: int,
) -> None:
    """Add ``weights[start:stop] @ table[columns[start:stop]]`` to the row of ``sums`` that begins at ``offset``."""
    width = sums.shape[1]
    for entry in range(start, stop):
        prefetch_offset = columns[min(entry + NEIGHBOUR_PREFETCH_DISTANCE, len(columns) - 1)] * width
        weight, source_offset = broadcast_scalar(weights[entry]), columns[entry] * width
        for lane in range(0, width, LANES):
            prefetch(table, prefetch_offset + lane)
            store(sums, offset + lane, load(sums, offset + lane) + weight * load(table, source_offset + lane))


@compile_kernel
def accumulate_csr_product(
    indptr: Int32Array, columns: Int32Array, weights: Float32Array, table: Float32Array, sums: Float32Array
) -> None:
    """Add the product of the CSR matrix (``indptr``, ``columns``, ``weights``) and ``table`` to ``sums``.

    ``table`` has shape (n_columns, width) and ``sums`` (n_rows, width). Only the first ``n_rows`` rows are computed.
    """
    for row in range(len(sums)):
        _add_neighbour_rows(indptr[row], indptr[row + 1], columns, weights, table, sums, row * sums.shape[1])


@compile_kernel
def compute_neighbour_priors(
    documents: Int32Array,
    indptr: Int32Array,
    columns: Int32Array,
    weights: Float32Array,
    table: Float32Array,
    baseline: Float32Array,
    strengths: Float32Array,
    prior: Float32Array,
    degrees: Float32Array,
    priors: Float32Array,
) -> None:
    """Write ``prior + strengths * max(neighbour_sum - degree * baseline, 0) / (degree + 1)`` for ``documents``.

    documents : (n_selected,) rows of the CSR matrix (``indptr``, ``columns``, ``weights``) and of ``degrees``.
    table : (n_columns, width). A document's ``neighbour_sum`` is its row of the CSR matrix times this table.
    baseline, strengths, prior : one row of ``width`` values each.
    priors : (n_selected, width) output.
    """
    width = priors.shape[1]
    zero = broadcast_scalar(0)
    for position, document in enumerate(documents):
        degree, offset = degrees[document], position * width
        for lane in range(0, width, LANES):
            store(priors, offset + lane, broadcast_scalar(-degree) * load(baseline, lane))
        _add_neighbour_rows(indptr[document], indptr[document + 1], columns, weights, table, priors, offset)
        for lane in range(0, width, LANES):
            link_term = (
                select_max(load(priors, offset + lane), zero)
                * load(strengths, lane)
                * broadcast_scalar(1 / (degree + 1))
            )
            store(priors, offset + lane, load(prior, lane) + link_term)
