"""Statistical ties between grid points, and the advice and warnings that report them.

``tied`` maps each measure to the points that tie with its best point.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from topicweave.model_selection.grid import Grid, GridPoint, expand_grid, find_topic_count_keys, is_numeric
from topicweave.model_selection.results import format_parameter_name, format_parameters
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import log_warning

SIGNIFICANCE_LEVEL = 0.05
MAX_LISTED_POINTS = 5


def find_ties(losses: Float64Array) -> NDArray[np.bool_]:
    """Return a mask of the rows of ``losses``, of shape (n_points, n_folds), that tie with the lowest mean.

    A point ties if it is within one standard error of that mean, or if a paired t-test finds no difference.
    The test pools the variance over points, since a few folds estimate it poorly, and has a Bonferroni
    correction for all pairs, since the data select the reference.
    """
    (point_count, fold_count), means = losses.shape, losses.mean(axis=1)
    if not (degrees_of_freedom := (point_count - 1) * (fold_count - 1)):
        return means == means.min()
    residuals = losses - means[:, None] - losses.mean(axis=0) + losses.mean()
    difference_sd = np.sqrt(2 * np.square(residuals).sum() / degrees_of_freedom)
    critical_t = stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / (point_count * (point_count - 1)))
    margin = max(losses[means.argmin()].std(ddof=1), critical_t * difference_sd) / np.sqrt(fold_count)
    return means - means.min() <= margin


def warn_about_grid_edges(grid: Grid, tied: Mapping[str, Sequence[GridPoint]]) -> None:
    """Warn where the first or last value of a numeric parameter is better than all of its other values."""
    for measure, points in tied.items():
        for key, values in grid.items():
            value = points[0][key]
            if len(values) < 2 or not is_numeric(values) or any(point[key] != value for point in points):
                continue
            if value in (values[0], values[-1]) and not (key.endswith("n_components") and value == 1):
                text = f"The best {measure} is at the edge of the grid, at {format_parameters({key: value})}."
                log_warning(f"{text} Try {'larger' if value == values[-1] else 'smaller'} values too.", "grid_edge")


def format_recommendation(
    grid: Grid, point: GridPoint, tied: dict[str, list[GridPoint]], criteria: list[str], is_within: bool, n_folds: int
) -> str:
    """Explain the recommendation of ``point``. ``is_within`` is the result of the one-standard-error rule."""
    recommendation, optimum = f"Recommended: {format_parameters(point)}.", f"the optimum of {' and '.join(criteria)}"
    if len(expand_grid(grid)) == 1:
        return f"{recommendation} It is the only setting in the grid."
    if n_folds == 1:
        return f"{recommendation} One fold gives no standard error, so the differences may be chance."
    text = " ".join([recommendation, *(_describe_ties(grid, name, points, point) for name, points in tied.items())])
    if not is_within:
        text += f" No setting is within one standard error of {optimum},"
        text += " and the recommendation has the smallest shortfall."
    elif any(tied[name] != [point] for name in criteria):
        qualifier = "the smallest K " if any(len(grid[key]) > 1 for key in find_topic_count_keys(grid)) else ""
        text += f" The recommendation is {qualifier}within one standard error of {optimum}."
    return text


def _describe_ties(grid: Grid, measure: str, points: Sequence[GridPoint], recommended: GridPoint) -> str:
    """Return a sentence about the ``points`` that tie on ``measure``, or about its single best point."""
    varied_keys = [key for key, values in grid.items() if len(values) > 1]
    if len(points) == 1:
        return f"{'It' if points[0] == recommended else format_parameters(points[0])} has the best {measure}."
    if names := [format_parameter_name(key) for key in varied_keys if _has_all_values(grid, key, points)]:
        verb = "makes" if len(names) == 1 else "make"
        return f"{' and '.join(names)} {verb} no difference to {measure} that these folds can detect."
    if len(points) > MAX_LISTED_POINTS:
        return f"{len(points)} settings tie on {measure}."
    names = [format_parameters({key: point[key] for key in varied_keys}) for point in points]
    if len(varied_keys) > 1:
        names = [f"({name})" for name in names]
    return f"{', '.join(names[:-1])} and {names[-1]} tie on {measure}."


def _has_all_values(grid: Grid, key: str, points: Sequence[GridPoint]) -> bool:
    """Return whether ``points`` has every value of ``key`` for some combination of the other parameters."""
    combinations = Counter(tuple(str(point[other]) for other in grid if other != key) for point in points)
    return len(grid[key]) in combinations.values()
