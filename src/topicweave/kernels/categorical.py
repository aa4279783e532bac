"""Branch-free sampling from a categorical distribution whose weights are stored in SIMD vectors."""

import numpy as np

from topicweave.kernels.jit import compile_inline
from topicweave.kernels.simd import LANES, broadcast_scalar, count_lanes_below, load
from topicweave.utils.array_types import Float32Array


@compile_inline
def search_cumulative_weights(cumulative: Float32Array, offset: int, width: int, threshold: np.float32) -> int:
    """Return the outcome whose interval of cumulative weight contains ``threshold`` (inverse transform sampling).

    The weights form ``width // LANES`` vectors. ``cumulative[offset : offset + width]`` holds their lane-wise running
    sums, and the next ``LANES`` values hold the ``scan_sum`` of the last running sum. The search selects a lane, and
    then a vector in it. Rounding can select an outcome of zero weight, such as padding, so callers must check it.
    """
    lane = min(count_lanes_below(load(cumulative, offset + width), broadcast_scalar(threshold)), LANES - 1)
    threshold -= cumulative[np.uintp(offset + width + lane)] - cumulative[np.uintp(offset + width - LANES + lane)]
    outcome = lane
    for row in range(width // LANES - 1):
        outcome += LANES * (cumulative[np.uintp(offset + lane + row * LANES)] < threshold)
    return outcome
