"""Graph propagation of many vectors at once. A table has shape (n_documents, width), with one column per vector."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, select_max, store
from topicweave.utils.array_types import Float32Array, Int32Array

DOCUMENTS_PER_TILE = 128  # A tile of the table stays in the CPU cache while it is transposed.


@compile_kernel
def sum_neighbours(
    order: Int32Array,
    indptr: Int32Array,
    neighbours: Int32Array,
    weights: Float32Array,
    table: Float32Array,
    self_weight: np.float32,
    scales: Float32Array,
    result: Float32Array,
) -> None:
    """Write ``(max(A @ table, 0) + self_weight * table[:n_documents]) * scales[:, None]`` to ``result``.

    A is the CSR matrix (``indptr``, ``neighbours``, ``weights``), whose rows are visited in ``order``. ``table`` can
    have extra rows with the sums of groups of documents. The negative weights that correct these sums can round the
    product below 0, which is why it is clipped.
    """
    width, zero, self_weights = table.shape[1], broadcast_scalar(0), broadcast_scalar(self_weight)
    for position in range(len(order)):
        document = np.uint32(order[position])
        start, stop, scale = np.uint32(indptr[document]), np.uint32(indptr[document + 1]), scales[document]
        for lane in range(0, width, LANES):
            sums, offset = zero, np.intp(document) * width + lane
            for entry in range(start, stop):
                sums += broadcast_scalar(weights[entry]) * load(table, neighbours[entry] * width + lane)
            store(
                result, offset, (select_max(sums, zero) + self_weights * load(table, offset)) * broadcast_scalar(scale)
            )


@compile_kernel
def transpose_rows_to_columns(rows: Float32Array, scales: Float32Array, table: Float32Array) -> None:
    """Compute ``table[:, : len(rows)] = (rows * scales).T``, for ``rows`` of shape (n_vectors, n_documents)."""
    for start in range(0, len(table), DOCUMENTS_PER_TILE):
        stop = min(start + DOCUMENTS_PER_TILE, len(table))
        for column in range(len(rows)):
            for document in range(np.uint32(start), np.uint32(stop)):
                table[document, column] = rows[column, document] * scales[document]


@compile_kernel
def transpose_columns_to_rows(
    table: Float32Array, columns: Int32Array, scales: Float32Array, rows: Float32Array, row_indices: Int32Array
) -> None:
    """Compute ``rows[row_indices] = table[:, columns].T * scales``, for ``rows`` of shape (n_rows, n_documents)."""
    for start in range(0, len(table), DOCUMENTS_PER_TILE):
        stop = min(start + DOCUMENTS_PER_TILE, len(table))
        for index in range(len(columns)):
            column, row = np.uint32(columns[index]), np.uint32(row_indices[index])
            for document in range(np.uint32(start), np.uint32(stop)):
                rows[row, document] = table[document, column] * scales[document]
