"""Two-dimensional layouts of topics and of linked documents. A position (x, y) is the complex number x + iy."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

from topicweave.utils.array_types import Float64Array

type ComplexCoordinates = NDArray[np.complex128]

SMACOF_STEPS, FORCE_STEPS, OVERLAP_REMOVAL_STEPS = 100, 250, 60
REPULSION_SAMPLE_SIZE = 96  # Each step estimates the repulsion of all nodes from this many.
GRAVITY_STRENGTH, SPRING_STRENGTH = 1.0, 9.0
NODE_AREA_FRACTION = 0.4  # Of the square.


def compute_topic_layout(
    affinities: Float64Array, proportions: Float64Array, area_fraction: float = 0.26, contrast: float = 0.8
) -> tuple[ComplexCoordinates, Float64Array]:
    """Return the centres and radii of non-overlapping circles in the square [-1, 1] x [-1, 1], one for each topic.

    ``affinities`` of shape (topics, topics) are cosines or correlations. Areas are proportional to ``proportions``,
    down to a size that fits a label, and sum to about ``area_fraction`` of the square. Topics tend to be nearly
    equidistant, so ``contrast`` times the minimum distance is subtracted from every distance.
    """
    n_topics = len(proportions)
    distances = np.sqrt(np.maximum(1 - affinities, 0))
    centres = np.zeros(n_topics, complex)
    if n_topics > 1:
        min_distance = distances[np.triu_indices(n_topics, 1)].min()
        centres = _embed_mds(np.maximum(distances - contrast * min_distance, 1e-3))
    areas = np.maximum(proportions / max(proportions.sum(), 1e-12), 0.25 / n_topics)
    radii = np.minimum(np.sqrt(4 * area_fraction * areas / np.pi), 0.3)
    centres = _remove_overlaps(_rescale_to_square(centres)[0] * 0.85, radii * np.sqrt(0.33 / area_fraction))
    centres, scale = _rescale_to_square(centres, radii)
    return centres, radii * scale


def compute_graph_affinities(
    sources: NDArray[np.integer], targets: NDArray[np.integer], correlations: Float64Array
) -> Float64Array:
    """Return affinities for ``compute_topic_layout`` that fall with the shortest-path distance in the topic graph."""
    edge_lengths = np.full(correlations.shape, 3.0) - correlations
    edge_lengths[sources, targets] = 1
    distances = shortest_path(edge_lengths, directed=False)
    return 1 - (distances / distances.max()) ** 2


def compute_force_layout(
    sources: NDArray[np.integer], targets: NDArray[np.integer], anchors: ComplexCoordinates
) -> ComplexCoordinates:
    """Return a force-directed layout in the square [-1, 1] x [-1, 1].

    Links act as springs, all nodes repel each other, and gravity pulls each node towards its entry of ``anchors``.
    """
    n_nodes, rng = len(anchors), np.random.default_rng(0)
    if not n_nodes:
        return anchors
    nodes, neighbours = np.append(sources, targets), np.append(targets, sources)
    degrees = np.maximum(np.bincount(nodes, minlength=n_nodes), 1)
    positions = anchors + 0.1 * (rng.normal(size=n_nodes) + 1j * rng.normal(size=n_nodes))
    for temperature in np.geomspace(1, 0.03, FORCE_STEPS):
        single_precision = positions.astype(np.complex64)
        offsets = single_precision[:, None] - single_precision[rng.integers(n_nodes, size=REPULSION_SAMPLE_SIZE)]
        repulsion = (offsets * (1 / (offsets.real**2 + offsets.imag**2 + 0.002))).mean(axis=1)
        x_sums, y_sums = (np.bincount(nodes, axis[neighbours], n_nodes) for axis in (positions.real, positions.imag))
        neighbour_sums = x_sums + 1j * y_sums
        attraction = SPRING_STRENGTH * (neighbour_sums / degrees - positions) * (neighbour_sums != 0)
        force = repulsion + GRAVITY_STRENGTH * (anchors - positions) + attraction
        positions = positions + temperature / (SPRING_STRENGTH + GRAVITY_STRENGTH) * force
    radius = min(np.sqrt(NODE_AREA_FRACTION / n_nodes), 0.06)
    return _rescale_to_square(_remove_overlaps(_rescale_to_square(positions)[0], np.full(n_nodes, radius)))[0]


def _embed_mds(distances: Float64Array) -> ComplexCoordinates:
    """Run multidimensional scaling: the classical solution, refined by stress majorization (SMACOF)."""
    np.fill_diagonal(distances, 0)
    squares = distances**2
    values, vectors = np.linalg.eigh(squares.mean(0) + squares.mean(1)[:, None] - squares - squares.mean())
    x, y = (vectors[:, -2:] * np.sqrt(np.abs(values[-2:]) / 2)).T[::-1]
    positions = x + 1j * y + 1e-4 * np.exp(1j * np.arange(len(x)))
    for _ in range(SMACOF_STEPS):
        offsets = positions[:, None] - positions
        positions = (offsets * (distances / np.maximum(np.abs(offsets), 1e-12))).mean(axis=1)
    return positions


def _remove_overlaps(centres: ComplexCoordinates, radii: Float64Array) -> ComplexCoordinates:
    """Move each pair of overlapping circles apart, by half of the overlap each, for a fixed number of steps."""
    centres = centres + 1e-6 * np.exp(1j * np.arange(len(centres)))
    for _ in range(OVERLAP_REMOVAL_STEPS):
        tree = KDTree(np.column_stack([centres.real, centres.imag]))
        left, right = tree.query_pairs(2 * radii.max(), output_type="ndarray").T
        offsets = centres[left] - centres[right]
        displacements = np.sign(offsets) * np.maximum(radii[left] + radii[right] - np.abs(offsets), 0) / 2
        np.add.at(centres, left, displacements)
        np.subtract.at(centres, right, displacements)
    return centres


def _rescale_to_square(points: ComplexCoordinates, radii: Float64Array | float = 0) -> tuple[ComplexCoordinates, float]:
    """Centre and scale ``points`` so that their circles fill the square, and return them with the scale factor."""
    coordinates = np.array([points.real, points.imag])
    low, high = (coordinates - radii).min(axis=1), (coordinates + radii).max(axis=1)
    scale = 2 / max((high - low).max(), 1.0 if np.any(radii) else 1e-9)
    return (points - complex(*(low + high) / 2)) * scale, scale
