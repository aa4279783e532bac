"""Kernels of the link ranker's forward pass and of its calibration."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.kernels.simd import LANES, broadcast_scalar, load, select_max, store
from topicweave.utils.array_types import Float32Array

PAIRS_PER_TILE = 4 * LANES  # Four independent accumulators hide the latency of the multiply-add.


@compile_kernel
def compute_mlp_scores(
    features: Float32Array,
    weights: Float32Array,
    biases: Float32Array,
    output_weights: Float32Array,
    scores: Float32Array,
) -> None:
    """Score pairs with a linear term plus one hidden layer of ReLU units.

    features : (n_features, n_pairs), with n_pairs >= ``PAIRS_PER_TILE``. The last tile overlaps the previous one.
    weights : (1 + n_hidden, n_features). Row 0 is the linear term.
    biases, output_weights : (n_hidden,).
    scores : (n_pairs,) output.
    """
    n_pairs, zero = features.shape[1], broadcast_scalar(0)
    for tile in range(0, n_pairs, PAIRS_PER_TILE):
        start = min(tile, n_pairs - PAIRS_PER_TILE)
        sum_a = sum_b = sum_c = sum_d = zero
        for unit in range(len(weights)):
            unit_a = unit_b = unit_c = unit_d = broadcast_scalar(biases[unit - 1]) if unit > 0 else zero
            for feature in range(weights.shape[1]):
                weight, offset = broadcast_scalar(weights[unit, feature]), feature * n_pairs + start
                unit_a += weight * load(features, offset)
                unit_b += weight * load(features, offset + LANES)
                unit_c += weight * load(features, offset + 2 * LANES)
                unit_d += weight * load(features, offset + 3 * LANES)
            if unit == 0:
                sum_a, sum_b, sum_c, sum_d = unit_a, unit_b, unit_c, unit_d
            else:
                output_weight = broadcast_scalar(output_weights[unit - 1])
                sum_a += output_weight * select_max(unit_a, zero)
                sum_b += output_weight * select_max(unit_b, zero)
                sum_c += output_weight * select_max(unit_c, zero)
                sum_d += output_weight * select_max(unit_d, zero)
        store(scores, start, sum_a)
        store(scores, start + LANES, sum_b)
        store(scores, start + 2 * LANES, sum_c)
        store(scores, start + 3 * LANES, sum_d)


@compile_kernel
def add_piecewise_linear(values: Float32Array, knots: Float32Array, slopes: Float32Array, result: Float32Array) -> None:
    """Add a piecewise linear function of ``values`` to ``result``, both of shape (n_values,).

    ``slopes[i]`` applies between ``knots[i]`` and ``knots[i + 1]``. The function is constant outside the knots, and 0
    at the last knot.
    """
    for segment in range(len(slopes)):
        low, high, slope = knots[segment], knots[segment + 1], slopes[segment]
        for position in range(len(values)):
            value = values[position]
            value = value if value > low else low
            value = value if value < high else high
            result[np.uintp(position)] += slope * (value - high)
