"""Propagation of values over the network: neighbour sums, smoothing and random walks.

``signals`` and ``out`` are (n_layers, n_queries, n_documents). The signals are packed into a table with one row per
document and one column per layer and query, so that one SIMD pass over the network propagates all of them.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.graph.links import Links
from topicweave.kernels.random_walks import sum_neighbours, transpose_columns_to_rows, transpose_rows_to_columns
from topicweave.kernels.simd import allocate_aligned, round_up_to_lanes
from topicweave.utils.array_types import Float32Array, Int32Array, get_csr_arrays

ROW_SORT_WINDOW = 1024

#: Maps a layer of ``signals`` to the layer of ``out`` that receives its result.
type LayerMapping = dict[int, int]


class GraphPropagator:
    """Propagates over the undirected ``links``, and optionally along ``citations[source, target]``."""

    def __init__(self, links: Links, citations: sparse.csr_array | None = None) -> None:
        matrices = [links.gather] if citations is None else [links.gather, citations.T, citations]
        self._pool, self._matrices = links.pool, [_prepare_csr_arrays(matrix) for matrix in matrices]
        self._ones, self._neighbourhood_sizes = np.ones(len(links), np.float32), (links.degrees + 1).astype(np.float32)
        self._inverse_sizes = self._ones / self._neighbourhood_sizes

    def sum_over_neighbours(self, signals: Float32Array, targets: list[LayerMapping], out: Float32Array) -> None:
        """Sum ``signals`` over each document's neighbours, then over those that cite it and those that it cites.

        ``targets`` has a mapping for each of these sums. Without ``citations``, only the first is computed.
        """
        pooled = self._pool(_pack_layers(signals, self._ones))
        sums = allocate_aligned(len(self._ones), pooled.shape[1], zero_fill=False)
        for matrix, mapping in zip(self._matrices, targets, strict=False):
            sum_neighbours(*matrix, pooled, np.float32(0), self._ones, sums)
            _unpack_layers(sums, self._ones, mapping, out)

    def run_random_walk(
        self, signals: Float32Array, targets: list[LayerMapping], sinks: NDArray[np.intp], out: Float32Array
    ) -> None:
        """Run one step per mapping in ``targets``. Each document splits its mass equally over its neighbourhood.

        ``sinks`` has a document index for each query, or -1. Mass that reaches that document is discarded.
        """
        rows = np.tile(sinks, len(signals))
        columns = np.flatnonzero(rows >= 0)
        # A walk step is a smoothing step of the mass divided by the neighbourhood size.
        steps = self._iter_smoothing_steps(_pack_layers(signals, self._inverse_sizes))
        for mapping, table in zip(targets, steps, strict=False):
            table[rows[columns], columns] = 0
            _unpack_layers(table, self._neighbourhood_sizes, mapping, out)

    def smooth_over_neighbours(self, values: Float32Array, n_steps: int) -> Float32Array:
        """Average ``values``, of shape (n_rows, n_documents), over each neighbourhood ``n_steps`` times."""
        steps, out = self._iter_smoothing_steps(_pack_layers(values[None], self._ones)), np.empty_like(values[None])
        _unpack_layers(next(islice(steps, n_steps - 1, None)), self._ones, {0: 0}, out)
        return out[0]

    def _iter_smoothing_steps(self, table: Float32Array) -> Iterator[Float32Array]:
        """Yield successive neighbourhood means of ``table``. Two buffers alternate, and ``table`` is one of them."""
        buffer = allocate_aligned(len(table), table.shape[1], zero_fill=False)
        while True:
            sum_neighbours(*self._matrices[0], self._pool(table), np.float32(1), self._inverse_sizes, buffer)
            table, buffer = buffer, table
            yield table


def _prepare_csr_arrays(matrix: sparse.sparray) -> tuple[Int32Array, Int32Array, Int32Array, Float32Array]:
    """Return the order in which to process the rows of ``matrix``, and its CSR arrays."""
    matrix = sparse.csr_array(matrix)
    # Sorting nearby rows by length avoids a branch misprediction at the end of each row.
    order = np.lexsort((np.diff(matrix.indptr), np.arange(matrix.shape[0]) // ROW_SORT_WINDOW))
    return order.astype(np.int32), *get_csr_arrays(matrix)


def _pack_layers(signals: Float32Array, scales: Float32Array) -> Float32Array:
    """Transpose ``signals * scales`` into an (n_documents, padded n_layers * n_queries) table."""
    rows = signals.reshape(-1, len(scales))
    width = round_up_to_lanes(len(rows))
    table = allocate_aligned(len(scales), width, zero_fill=width > len(rows))
    transpose_rows_to_columns(rows, scales, table)
    return table


def _unpack_layers(table: Float32Array, scales: Float32Array, mapping: LayerMapping, out: Float32Array) -> None:
    """Transpose the layers of ``table`` in ``mapping`` into ``out``, multiplied by each document's scale."""
    _, n_queries, n_documents = out.shape
    layers = np.array([list(mapping), list(mapping.values())], np.int32)
    columns, rows = (layers[..., None] * n_queries + np.arange(n_queries, dtype=np.int32)).reshape(2, -1)
    transpose_columns_to_rows(table, columns, scales, out.reshape(-1, n_documents), rows)
