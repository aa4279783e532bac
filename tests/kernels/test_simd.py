"""The SIMD intrinsics and the categorical search, against NumPy."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from topicweave.kernels.categorical import search_cumulative_weights
from topicweave.kernels.simd import (
    ALIGNMENT,
    LANES,
    allocate_aligned,
    broadcast_scalar,
    count_lanes_below,
    gather_lanes,
    load,
    scan_sum,
    store,
)


@numba.njit
def apply_intrinsics(values, limits, table, indices, offset):
    results = np.empty((2, LANES), np.float32)
    store(results, 0, scan_sum(load(values, offset)))
    store(results, LANES, gather_lanes(table, indices, offset))
    return results, count_lanes_below(load(values, offset), load(limits, offset))


@numba.njit
def search_weights(weights, offset, threshold):
    width, running_sums = len(weights), broadcast_scalar(0)
    cumulative = np.empty(offset + width + LANES, np.float32)
    for lane in range(0, width, LANES):
        running_sums += load(weights, lane)
        store(cumulative, offset + lane, running_sums)
    store(cumulative, offset + width, scan_sum(running_sums))
    return search_cumulative_weights(cumulative, offset, width, threshold)


def make_integer_arrays(size, low, high, dtype=np.float32):
    return arrays(dtype, size, elements=st.integers(low, high), fill=st.nothing())


@given(
    make_integer_arrays(20, -5, 5),
    make_integer_arrays(20, -5, 5),
    make_integer_arrays(20, 0, 65535, np.uint16),
    st.integers(0, 4),
)
def test_intrinsics_match_numpy(values, limits, indices, offset):
    table, lanes = np.arange(65536, dtype=np.float32) / 2, slice(offset, offset + LANES)
    (prefix_sums, gathered), n_below = apply_intrinsics(values, limits, table, indices, offset)
    assert_array_equal(prefix_sums, np.cumsum(values[lanes]))
    assert_array_equal(gathered, table[indices[lanes]])
    assert n_below == (values < limits)[lanes].sum()


@given(st.sampled_from([16, 32, 80]).flatmap(lambda width: make_integer_arrays(width, 0, 3)), st.integers(0, 20))
def test_outcome_frequencies_equal_weights(weights, offset):
    outcomes = [search_weights(weights, offset, np.float32(threshold + 0.5)) for threshold in range(int(weights.sum()))]
    assert_array_equal(np.bincount(np.array(outcomes, int), minlength=len(weights)), weights)


def test_allocations_are_cache_line_aligned():
    assert {allocate_aligned(n_rows, 16).ctypes.data % ALIGNMENT for n_rows in range(1, 30)} == {0}
