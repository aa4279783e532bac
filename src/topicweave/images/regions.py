"""SLIC segmentation of an image, and the position, colour and texture features of its regions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb2lab
from skimage.segmentation import slic

from topicweave.images.pixels import read_pixels

REGION_IMAGE_SIDE = 96
# The weight of spatial distance relative to colour distance, in Lab units. Lower values follow edges more closely.
SLIC_COMPACTNESS = 15.0
TEXTURE_STEPS = (1, 3)  # pixels
TEXTURE_DIRECTIONS = {"across": (0, 1), "down": (1, 0), "falling": (1, 1), "rising": (1, -1)}
_AVERAGED_CHANNELS = ("x", "y", "L", "a", "b")
REGION_FEATURE_NAMES = (
    "area",
    *_AVERAGED_CHANNELS,
    *(f"{name}_spread" for name in _AVERAGED_CHANNELS),
    *(f"change_{direction}_{step}" for step in TEXTURE_STEPS for direction in TEXTURE_DIRECTIONS),
)


def segment_image(path: Path, n_regions: int) -> tuple[NDArray[np.floating], NDArray[np.integer]]:
    """Segment an image into about ``n_regions`` superpixels.

    Returns the (height, width, 3) pixels in CIE Lab, and the (height, width) region index of each pixel, from 0.
    """
    lab = rgb2lab(read_pixels(path, REGION_IMAGE_SIDE).astype(np.float32) / 255)
    # SLIC rescales its input to [0, 1]. Compensate, so that the segmentation does not depend on the contrast.
    compactness = SLIC_COMPACTNESS / max(float(np.ptp(lab)), 1)
    return lab, slic(lab, n_regions, compactness, sigma=1, convert2lab=False, min_size_factor=0.2, start_label=0)


def compute_region_features(path: Path, n_regions: int) -> NDArray[np.float64]:
    """Segment an image, and return one row per region with the columns ``REGION_FEATURE_NAMES``."""
    lab, labels = segment_image(path, n_regions)
    (height, width), lightness = labels.shape, lab[..., 0]
    y, x = np.meshgrid((np.arange(height) + 0.5) / height, (np.arange(width) + 0.5) / width, indexing="ij")
    channels = np.stack([x, y, *np.moveaxis(lab, 2, 0)])
    differences = [
        _compute_pixel_differences(lightness, step * step_y, step * step_x)
        for step in TEXTURE_STEPS
        for step_y, step_x in TEXTURE_DIRECTIONS.values()
    ]
    planes = np.concatenate([channels, np.square(channels), differences]).reshape(-1, labels.size)
    sizes = np.bincount(labels.ravel())
    region_sums = planes @ np.equal.outer(labels.ravel(), np.arange(len(sizes))).astype(np.float64)
    means, mean_squares, textures = np.split(region_sums / sizes, [len(channels), 2 * len(channels)])
    deviations = np.sqrt(np.maximum(mean_squares - np.square(means), 0))
    # In a grey image, a and b hold only rounding errors, which standardization would amplify.
    if np.abs(lab[..., 1:]).max() < 0.05:
        means[3:] = deviations[3:] = 0
    return np.vstack([sizes / labels.size, means, deviations, np.log1p(textures)]).T


def _compute_pixel_differences(plane: NDArray[np.floating], shift_y: int, shift_x: int) -> NDArray[np.floating]:
    """Return the absolute difference between ``plane`` and its shifted copy, with edge pixels repeated."""
    rows, columns = (
        np.clip(np.arange(size) + shift, 0, size - 1)
        for size, shift in zip(plane.shape, (shift_y, shift_x), strict=True)
    )
    return np.abs(plane.take(rows, axis=0).take(columns, axis=1) - plane)
