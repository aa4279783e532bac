"""Kernels of the dynamic topics, whose word logits follow random walks over time slices.

A table has shape (n_words * n_slices, width), with row ``word * n_slices + time_slice``. A word's probability in a
slice is proportional to its pooled weight times ``exp(drift)``.
"""

from topicweave.kernels.jit import compile_inline, compile_kernel
from topicweave.kernels.simd import LANES, Vector, broadcast_scalar, load, select_max, store
from topicweave.utils.array_types import Float32Array, Float64Array

MAX_DRIFT = 16.0
# Newton's method overshoots upwards on an exponential, so upward steps have the tighter limit.
MAX_STEP_UP, MAX_STEP_DOWN = 1.0, 2.0
# Keeps the mean of a random walk finite and fixed when it has no counts.
MIN_CURVATURE = 1e-20


@compile_inline
def _clip_lanes(values: Vector, lower: float, upper: float) -> Vector:
    zero = broadcast_scalar(0)
    return zero - select_max(zero - select_max(values, broadcast_scalar(lower)), broadcast_scalar(-upper))


@compile_inline
def _approximate_exp(values: Vector) -> Vector:
    """Approximate exp to about 1e-5 within ``MAX_DRIFT``: the Taylor series of ``values / 64``, squared six times."""
    reduced = values * broadcast_scalar(1 / 64)
    power = broadcast_scalar(1 / 24) + reduced * (broadcast_scalar(1 / 120) + reduced * broadcast_scalar(1 / 720))
    power = broadcast_scalar(1) + reduced * (
        broadcast_scalar(1)
        + reduced * (broadcast_scalar(1 / 2) + reduced * (broadcast_scalar(1 / 6) + reduced * power))
    )
    for _ in range(6):
        power = power * power
    return power


@compile_kernel
def smooth_drifts_kalman(
    counts: Float32Array,
    weights: Float32Array,
    exposures: Float32Array,
    pseudo_counts: Float32Array,
    precisions: Float32Array,
    drifts: Float32Array,
    normalizers: Float32Array,
    roughness: Float32Array,
    scratch: Float32Array,
) -> None:
    """Take one Newton step on every word's random walk, by a Kalman filter in information form and its smoother.

    A count plus its slice's pseudo-count is modelled as Poisson with rate ``weight * exposure * exp(drift)``.

    counts : table of expected counts.
    weights : (n_words, width) pooled word probabilities.
    exposures, pseudo_counts : (n_slices, width).
    precisions : (n_slices - 1,) precision of each transition between slices.
    drifts : table, updated.
    normalizers : (n_slices, width) accumulator of ``weight * exp(drift)`` over the words.
    roughness : accumulator of each topic's squared drift changes times their precisions, ``width`` values.
    scratch : (2 * n_slices, width).
    """
    n_slices, width = exposures.shape
    zero = broadcast_scalar(0)
    for word in range(len(weights)):
        word_offset = word * n_slices * width
        for lane in range(0, width, LANES):
            weight = load(weights, word * width + lane)
            information, information_mean = broadcast_scalar(MIN_CURVATURE), zero
            for time_slice in range(n_slices):
                slice_offset = time_slice * width + lane
                drift = load(drifts, word_offset + slice_offset)
                rate = weight * load(exposures, slice_offset) * _approximate_exp(drift)
                information += rate
                information_mean += (
                    rate * drift + load(counts, word_offset + slice_offset) + load(pseudo_counts, slice_offset) - rate
                )
                if time_slice == n_slices - 1:
                    break
                precision = broadcast_scalar(precisions[time_slice])
                inverse = broadcast_scalar(1) / (precision + information)
                store(scratch, 2 * time_slice * width, precision * inverse)
                store(scratch, (2 * time_slice + 1) * width, information_mean * inverse)
                information, information_mean = (
                    information * precision * inverse,
                    information_mean * precision * inverse,
                )
            smoothed, next_drift, squared_changes = information_mean / information, zero, zero
            for time_slice in range(n_slices - 1, -1, -1):
                slice_offset = time_slice * width + lane
                if time_slice < n_slices - 1:
                    gain = load(scratch, 2 * time_slice * width)
                    smoothed = load(scratch, (2 * time_slice + 1) * width) + gain * smoothed
                drift = load(drifts, word_offset + slice_offset)
                drift += _clip_lanes(smoothed - drift, -MAX_STEP_DOWN, MAX_STEP_UP)
                drift = _clip_lanes(drift, -MAX_DRIFT, MAX_DRIFT)
                store(drifts, word_offset + slice_offset, drift)
                store(normalizers, slice_offset, load(normalizers, slice_offset) + weight * _approximate_exp(drift))
                if time_slice < n_slices - 1:
                    squared_changes += (
                        (next_drift - drift) * (next_drift - drift) * broadcast_scalar(precisions[time_slice])
                    )
                next_drift = drift
            store(roughness, lane, load(roughness, lane) + squared_changes)


@compile_kernel
def compute_drifted_table(
    weights: Float32Array, drifts: Float32Array, scales: Float32Array, subtrahend: float, table: Float32Array
) -> None:
    """Write ``max(weight * scale * exp(drift) - subtrahend, 0)`` to ``table``, which has the shape of ``drifts``.

    ``weights`` has shape (n_words, width) and ``scales`` (n_slices, width).
    """
    n_slices, width = scales.shape
    for word in range(len(weights)):
        for time_slice in range(n_slices):
            offset = (word * n_slices + time_slice) * width
            for lane in range(0, width, LANES):
                value = load(weights, word * width + lane) * load(scales, time_slice * width + lane)
                value = value * _approximate_exp(load(drifts, offset + lane)) - broadcast_scalar(subtrahend)
                store(table, offset + lane, select_max(value, broadcast_scalar(0)))


@compile_kernel
def sum_table_marginals(
    counts: Float32Array, word_sums: Float32Array, slice_sums: Float64Array, scratch: Float32Array
) -> None:
    """Add the marginals of the table ``counts`` to ``word_sums`` (n_words, width) and ``slice_sums`` (n_slices, width).

    ``scratch`` has the shape of ``slice_sums`` and must be zero on entry.
    """
    n_slices, width = slice_sums.shape
    for word in range(len(word_sums)):
        for time_slice in range(n_slices):
            for lane in range(0, width, LANES):
                count = load(counts, (word * n_slices + time_slice) * width + lane)
                store(word_sums, word * width + lane, load(word_sums, word * width + lane) + count)
                store(scratch, time_slice * width + lane, load(scratch, time_slice * width + lane) + count)
        if word % 64 == 63 or word == len(word_sums) - 1:  # Longer float32 sums would lose small counts.
            for time_slice in range(n_slices):
                for topic in range(width):
                    slice_sums[time_slice, topic] += scratch[time_slice, topic]
                    scratch[time_slice, topic] = 0
