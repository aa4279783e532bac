"""The adjacency matrix of label groups, stored in row tiles: CSR if it is sparse, and bitsets if it is dense."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components

from topicweave.graph.labels.groups import LabelGroups
from topicweave.utils.batching import partition_by_cost
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import log_warning, report_progress

type Tile = sparse.csr_array | NDArray[np.uint8]

ENTRIES_PER_TILE = 1 << 22
# From this density on, bitsets take a quarter of the memory, and a dense product is about as fast.
MIN_DENSE_DENSITY = 1 / 16
MAX_CACHED_BYTES = 1 << 28  # Tiles beyond this limit are recomputed on each use.
_BYTES_PER_ENTRY = 8


class GroupAdjacency:
    """A symmetric matrix of shape (n_groups, n_groups). The diagonal is 1 for every group that has keys."""

    def __init__(self, groups: LabelGroups) -> None:
        self._n_groups = n_groups = len(groups)
        postings = groups.build_postings()
        matches = groups.group_keys @ np.diff(postings.indptr).astype(np.int64)
        max_entries = int(np.minimum(matches // groups.threshold, n_groups).sum())
        is_dense = max_entries >= MIN_DENSE_DENSITY * n_groups**2
        self.n_entries = n_groups**2 if is_dense else max_entries
        n_bytes = n_groups**2 / 8 if is_dense else _BYTES_PER_ENTRY * max_entries
        require_memory(
            min(n_bytes, MAX_CACHED_BYTES),
            f"The network of these {n_groups - 1:,} different sets of labels",
            "Exclude the most frequent labels with `from_labels(ignore)`, or use a column of fewer labels.",
        )
        self._groups, self._postings, self._is_dense = groups, postings, is_dense
        self._tile_rows = partition_by_cost(np.full(n_groups, n_groups) if is_dense else matches, ENTRIES_PER_TILE)
        # With a threshold of 1, a row is the union of its keys' postings, which is fastest on bitsets.
        use_bitsets = is_dense and groups.threshold == 1 and n_groups * postings.shape[0] / 8 <= MAX_CACHED_BYTES
        self._posting_bitsets = _pack_bits(postings) if use_bitsets else None
        self._tiles: list[Tile] = []
        cached_bytes = 0
        for rows in self._tile_rows:
            report_progress("Linking by labels", int(rows[0]), n_groups)
            tile = self._compute_tile(rows)
            cached_bytes += tile.nbytes if isinstance(tile, np.ndarray) else _BYTES_PER_ENTRY * tile.nnz
            if cached_bytes > MAX_CACHED_BYTES:
                log_warning(
                    f"The {n_groups - 1:,} different sets of labels link too many pairs to cache, so every sweep "
                    "recomputes them, which is slow. Exclude the most frequent labels with `from_labels(ignore)`.",
                    "uncached_label_network",
                )
                break
            self._tiles.append(tile)
        else:
            self._posting_bitsets = None

    def __matmul__(self, matrix: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.concatenate([tile.astype(matrix.dtype, copy=False) @ matrix for tile in self._iter_unpacked_tiles()])

    def find_components(self) -> NDArray[np.int32]:
        """Return the connected component of each group, merging components tile by tile."""
        component = np.arange(self._n_groups, dtype=np.int32)
        for rows, tile in zip(self._tile_rows, self._iter_unpacked_tiles(), strict=True):
            if not sparse.issparse(tile):
                tile &= component[rows, None] != component
            sources, targets = tile.nonzero()
            component = merge_components(component, rows[sources], targets)
        return component

    def _compute_tile(self, rows: NDArray[np.int32]) -> Tile:
        if self._posting_bitsets is not None:
            return _compute_bitset_unions(self._groups.group_keys[rows], self._posting_bitsets)
        linked = self._groups.compute_adjacency(rows, self._postings)
        return _pack_bits(linked) if self._is_dense else linked.astype(np.float32)

    def _iter_unpacked_tiles(self) -> Iterator[Tile]:
        for tile in chain(self._tiles, map(self._compute_tile, self._tile_rows[len(self._tiles) :])):
            yield tile if sparse.issparse(tile) else np.unpackbits(tile, axis=1, count=self._n_groups)


def merge_components(
    component: NDArray[np.integer], sources: NDArray[np.integer], targets: NDArray[np.integer]
) -> NDArray[np.int32]:
    """Return each node's component after adding the edges from ``sources`` to ``targets``."""
    entries = np.ones(len(sources), bool), (component[sources], component[targets])
    return connected_components(sparse.coo_array(entries, (len(component),) * 2), directed=False)[1][component]


def _pack_bits(matrix: sparse.csr_array) -> NDArray[np.uint8]:
    bits = np.empty((matrix.shape[0], -(-matrix.shape[1] // 8)), np.uint8)
    for rows in partition_by_cost(np.full(len(bits), matrix.shape[1]), ENTRIES_PER_TILE):
        bits[rows] = np.packbits(matrix[rows].toarray(), axis=1)
    return bits


def _compute_bitset_unions(group_keys: sparse.csr_array, posting_bitsets: NDArray[np.uint8]) -> NDArray[np.uint8]:
    keys_by_group = np.split(group_keys.indices, group_keys.indptr[1:-1])
    return np.array([np.bitwise_or.reduce(posting_bitsets[keys]) for keys in keys_by_group])
