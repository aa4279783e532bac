"""A digest of everything that determines a fit's result, which ties a checkpoint to one fit."""

import hashlib
from collections.abc import Buffer, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from topicweave.corpus.disk_counts import DiskCounts, iter_row_blocks
from topicweave.graph.links import Links


def compute_fingerprint(*parts: object) -> str:
    """Compute the SHA-256 hex digest of ``parts``. An object is hashed by its class name and its attributes."""
    digest = hashlib.sha256()
    for chunk in _iter_hash_inputs(parts):
        digest.update(chunk.encode() if isinstance(chunk, str) else chunk)
    return digest.hexdigest()


def _iter_hash_inputs(node: object) -> Iterator[str | Buffer]:
    if isinstance(node, DiskCounts | sparse.csr_array):
        columns, values = hashlib.sha256(), hashlib.sha256()
        for block in iter_row_blocks(node):
            columns.update(np.ascontiguousarray(block.indices).data)
            values.update(np.ascontiguousarray(block.data).data)
        yield from _iter_hash_inputs((node.shape, node.indptr.astype(np.int64), columns.digest(), values.digest()))
    elif isinstance(node, Links):
        # Pooling a random vector distinguishes different groupings of the documents.
        yield from _iter_hash_inputs((node.gather, node.pool(np.random.default_rng(0).random((len(node), 1)))))
    elif isinstance(node, np.ndarray) and node.dtype.kind in "biuf":
        yield f"{node.dtype}{node.shape}"
        yield np.ascontiguousarray(node).data
    elif isinstance(node, np.ndarray):
        yield from _iter_hash_inputs(node.tolist())
    elif isinstance(node, list | tuple | dict):
        yield "("
        for item in sorted(node.items()) if isinstance(node, dict) else node:
            yield from _iter_hash_inputs(item)
        yield ")"
    elif hasattr(node, "__dict__") and not callable(node):
        cls = type(node)
        names = [name for name in vars(node) if not isinstance(getattr(cls, name, None), cached_property)]
        yield from _iter_hash_inputs((cls, {name: vars(node)[name] for name in names}))
    else:
        yield f"{getattr(node, '__qualname__', node)!r},"
