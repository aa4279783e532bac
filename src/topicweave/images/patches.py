"""Visual words: dense SIFT-like gradient descriptors, quantized with a k-means codebook."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from topicweave.images.pixels import read_pixels
from topicweave.utils.array_types import Float32Array
from topicweave.utils.arrays import normalize_rows

PATCH_IMAGE_SIDE = 256
N_ORIENTATIONS, CELLS_PER_SIDE = 8, 4  # As in SIFT, a patch has 4 x 4 cells with one orientation histogram each.
CELL_SIZES, STRIDE = (4, 8), 8  # pixels
# Added to a histogram's sum, so that noise (about one grey level per pixel) shrinks to zero instead of unit length.
HISTOGRAM_NOISE_FLOOR = 5.0
DESCRIPTOR_SIZE = N_ORIENTATIONS * CELLS_PER_SIDE * CELLS_PER_SIDE
PATCHES_PER_WORD, MIN_SAMPLED_IMAGES = 100, 200  # These set the size of the codebook's training sample.


def compute_patch_descriptors(path: Path) -> Float32Array:
    """Return the square roots of the patches' L1-normalized gradient histograms, as (n_patches, DESCRIPTOR_SIZE)."""
    gradient_y, gradient_x = np.gradient(read_pixels(path, PATCH_IMAGE_SIDE, grey=True).astype(np.float32))
    angles = np.arange(N_ORIENTATIONS, dtype=np.float32) * np.float32(2 * np.pi / N_ORIENTATIONS)
    # Soft binning: each gradient contributes to its two nearest orientations.
    responses = np.cos(angles)[:, None, None] * gradient_x + np.sin(angles)[:, None, None] * gradient_y
    magnitudes = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
    responses -= np.float32(np.cos(2 * np.pi / N_ORIENTATIONS)) * magnitudes
    np.maximum(responses, 0, out=responses)
    return np.concatenate([_compute_gradient_histograms(responses, cell_size) for cell_size in CELL_SIZES])


def fit_codebook(descriptors: Float32Array, n_words: int, seed: int) -> Float32Array:
    """Return at most ``n_words`` distinct k-means centres of the ``descriptors``, as (n_centres, DESCRIPTOR_SIZE)."""
    kmeans = MiniBatchKMeans(
        min(n_words, len(descriptors)),
        init="random",
        n_init=1,
        batch_size=2048,
        max_iter=10,
        max_no_improvement=None,
        compute_labels=False,
        random_state=seed % 2**32,
    )
    with threadpool_limits(1, "openmp"):  # The summation order must not depend on the core count.
        return np.unique(kmeans.fit(descriptors).cluster_centers_, axis=0)


def count_visual_words(path: Path, codebook: Float32Array) -> NDArray[np.intp]:
    """Assign each patch of the image to its nearest row of ``codebook``, and return the count of each row."""
    scores = compute_patch_descriptors(path) @ codebook.T
    scores -= np.square(codebook).sum(axis=1) / 2
    return np.bincount(scores.argmax(axis=1), minlength=len(codebook))


def _compute_gradient_histograms(responses: Float32Array, cell_size: int) -> Float32Array:
    """Pool ``responses``, of shape (N_ORIENTATIONS, height, width), into one descriptor per patch."""
    row_pooling, column_pooling = (_build_pooling_matrix(length, cell_size) for length in responses.shape[1:])
    cells = row_pooling @ responses @ column_pooling.T
    windows = np.lib.stride_tricks.sliding_window_view(cells, (CELLS_PER_SIDE, CELLS_PER_SIDE), axis=(1, 2))
    windows = windows[:, :: STRIDE // cell_size, :: STRIDE // cell_size].transpose(1, 2, 0, 3, 4)
    histograms = windows.reshape(-1, DESCRIPTOR_SIZE)
    return np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + np.float32(HISTOGRAM_NOISE_FLOOR)))


@functools.lru_cache(64)
def _build_pooling_matrix(length: int, cell_size: int) -> Float32Array:
    """Return (n_cells, length) triangular weights that average the pixels around each cell's centre."""
    centres = (np.arange(length // cell_size) + 0.5) * cell_size + length % cell_size / 2
    weights = np.maximum(cell_size - np.abs(np.arange(length) + 0.5 - centres[:, None]), 0)
    return normalize_rows(weights).astype(np.float32)
