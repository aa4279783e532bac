"""Parameter grids. A grid lists the values of each parameter, and a point is one combination of values."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from topicweave.model_selection.parameters import ALPHA_ALIASES
from topicweave.utils.messages import InputError

type Grid = Mapping[str, Sequence[object]]
type GridPoint = dict[str, Any]


def validate_grid(grid: object) -> Grid:
    """Return ``grid`` as lists of distinct Python values. Numeric lists are sorted."""
    example = "as in {'n_components': [5, 10, 20]}"
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f"`grid` must map parameter names to lists of values, {example}, not {grid!r}.")
    result = {}
    for key, values in grid.items():
        values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        if not (values := [value.item() if isinstance(value, np.generic) else value for value in values]):
            raise InputError(f"`grid` has no values for {key!r}. Expected a list, {example}.")
        result[key] = sorted(set(values)) if is_numeric(values) else [*{str(value): value for value in values}.values()]
    if len(priors := [key for key in result if key in (*ALPHA_ALIASES, "doc_topic_prior")]) > 1:
        raise InputError(f"{priors[0]} and {priors[1]} set the same prior. Use only one of them.")
    return result


def expand_grid(grid: Grid) -> list[GridPoint]:
    """Return all points of ``grid``, with their keys in the order of ``grid``."""
    return [{key: point[key] for key in grid} for point in ParameterGrid(dict(grid))]


def is_numeric(values: Sequence[object]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def format_grid_value(grid: Grid, key: str, value: object) -> object:
    """Convert ``value`` to a table cell. The column of ``key`` is numeric if all its values are, and otherwise text."""
    return value if is_numeric(grid[key]) else str(value)


def find_topic_count_keys(grid: Grid) -> list[str]:
    return [key for key in grid if key.endswith("n_components") and is_numeric(grid[key])]
