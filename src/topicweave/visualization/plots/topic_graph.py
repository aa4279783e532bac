"""The plot of a correlated topic model's graph of partial correlations."""

import math
import textwrap

import numpy as np
import polars as pl
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

from topicweave.utils.array_types import Float64Array
from topicweave.visualization.plots.figures import COLOURS

CELL_INCHES = 1.55, 1.0
EDGE_CURVATURES = np.linspace(-0.6, 0.6, 17).tolist()
CELLS_PER_TOPIC, LAYOUT_STEPS, MAX_FIGURE_INCHES = 2, 200, 60


def plot_topic_graph(edges: pl.DataFrame, titles: list[str], proportions: Float64Array) -> Figure:
    """Plot a box for each topic, shaded by its proportion, and a curve for each row of the ``topic_graph`` table."""
    positions, grid_shape = _assign_grid_cells(_compute_stress_layout(edges, len(titles)))
    width, height = np.minimum(np.maximum(grid_shape * CELL_INCHES, (6.5, 1.5)), MAX_FIGURE_INCHES)
    figure = Figure((width, height + 0.6), layout="constrained")
    axes = figure.add_subplot(xlim=(-0.55, grid_shape[0] - 0.45), ylim=(-0.5, grid_shape[1] - 0.5))
    axes.set_axis_off()
    max_weight = edges["partial_correlation"].max()
    for source, target, weight in edges.select("topic", "other", "partial_correlation").iter_rows():
        arc = f"arc3,rad={_choose_edge_curvature(positions, source, target)}"
        # Weak edges are translucent, to keep a large graph readable.
        style = {"color": "0.2", "alpha": 0.1 + 0.75 * (weight / max_weight) ** 1.5, "linewidth": 0.5 + 9 * weight}
        axes.add_patch(FancyArrowPatch(*positions[[source, target]], arrowstyle="-", connectionstyle=arc, **style))
    for (x, y), title, proportion in zip(positions, titles, proportions, strict=True):
        fill_colour = 1 - (1 - np.array(to_rgb(COLOURS[5]))) * proportion / proportions.max()
        box_style = {"boxstyle": "round,pad=0.35", "facecolor": fill_colour, "edgecolor": COLOURS[0]}
        label = textwrap.fill(title, 17, max_lines=3, placeholder="…")
        axes.text(x, y, label, ha="center", va="center", fontsize=8.5, bbox=box_style, zorder=3)
    legend = "Line width shows partial correlation. A darker box is a larger topic."
    figure.suptitle(f"Topics that co-occur\n{legend}", fontsize=11)
    return figure


def _choose_edge_curvature(positions: Float64Array, source: int, target: int) -> float:
    """Return the curvature that best avoids the other boxes, because an edge behind a box appears to end there."""
    start, stop = positions[[source, target]] * CELL_INCHES
    obstacles, t = np.delete(positions, [source, target], axis=0), np.linspace(0, 1, 40)[:, None]

    def compute_overlap_cost(curvature: float) -> float:
        bezier_curve = start + t * (stop - start) + 2 * t * (1 - t) * curvature * (stop - start)[::-1] * (1, -1)
        return np.count_nonzero(cdist(bezier_curve / CELL_INCHES, obstacles, "chebyshev") < 0.38) + abs(curvature)

    return min(EDGE_CURVATURES, key=compute_overlap_cost)


def _compute_stress_layout(edges: pl.DataFrame, n_topics: int) -> Float64Array:
    """Embed the shortest-path distances in shape (topics, 2), by weighted stress majorization from classical MDS."""
    lengths, indices = 1.5 - edges["partial_correlation"].to_numpy(), edges.select("topic", "other").to_numpy().T
    distances = sparse.csgraph.shortest_path(sparse.csr_matrix((lengths, indices), (n_topics,) * 2), directed=False)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() * 0.75 + 2
    squares = distances**2
    weights = np.divide(1, squares, out=np.zeros_like(distances), where=distances > 0)
    inverse_laplacian = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    values, vectors = np.linalg.eigh(-(squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None]))
    angles = 2 * np.pi * np.arange(n_topics) / n_topics
    points = 0.01 * np.column_stack([np.cos(angles), np.sin(angles)]) + vectors[:, np.argsort(-values)[:2]]
    for _ in range(LAYOUT_STEPS):
        ratios = weights * distances / np.maximum(cdist(points, points), 1e-9)
        points = inverse_laplacian @ (ratios.sum(axis=1)[:, None] * points - ratios @ points)
    return points


def _assign_grid_cells(points: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Snap ``points`` to distinct grid cells, so that no labels overlap. Return the cells and (columns, rows)."""
    n_columns = math.ceil(math.sqrt(CELLS_PER_TOPIC * len(points)))
    shape = np.array([n_columns, math.ceil(CELLS_PER_TOPIC * len(points) / n_columns)])
    cells = np.indices(shape.tolist()).reshape(2, -1).T
    scaled_points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * (shape - 1)
    positions = cells[optimize.linear_sum_assignment(cdist(scaled_points, cells, "sqeuclidean"))[1]]
    positions = positions - positions.min(axis=0)
    return positions.astype(float), positions.max(axis=0) + 1.0
