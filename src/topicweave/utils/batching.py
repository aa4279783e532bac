"""Partitioning of consecutive rows into batches by cost. Boundaries depend on the data only, not on thread count."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray


def split_at_costs(cumulative_costs: NDArray[np.number], thresholds: ArrayLike, n_rows: int) -> list[tuple[int, int]]:
    """Return non-empty ``(start, stop)`` ranges, split where ``cumulative_costs`` first reaches each threshold."""
    boundaries = np.searchsorted(cumulative_costs, np.asarray(thresholds))
    return list(pairwise(sorted({0, *boundaries.tolist(), n_rows})))


def partition_by_offsets(offsets: NDArray[np.integer], budget: int) -> list[tuple[int, int]]:
    """Return row ranges that each cost about ``budget``. ``offsets`` has shape (n_rows + 1,), like a CSR indptr."""
    return split_at_costs(offsets, np.arange(budget, offsets[-1], budget), len(offsets) - 1)


def partition_by_cost(costs: NDArray[np.number], budget: int) -> list[NDArray[np.int32]]:
    """Return the row indices of batches that each cost at most ``budget`` plus the cost of their last row."""
    bounds = split_at_costs(np.cumsum(costs) - costs, np.arange(budget, costs.sum() + 1, budget), len(costs))
    return [np.arange(start, stop, dtype=np.int32) for start, stop in bounds]
