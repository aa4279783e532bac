"""Grid search by cross-validation, with the one-standard-error rule for the recommendation."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
lazy from matplotlib.figure import Figure

from topicweave.corpus.corpus import DocumentsLike
from topicweave.graph.links import LinksLike
from topicweave.model_selection.cross_validation import cross_validate, evaluate, prepare_model
from topicweave.model_selection.experiment import Experiment
from topicweave.model_selection.grid import (
    GridPoint,
    expand_grid,
    find_topic_count_keys,
    format_grid_value,
    validate_grid,
)
from topicweave.model_selection.measure_registry import MEASURES, resolve_measures
from topicweave.model_selection.parameters import clone_with_parameters
from topicweave.model_selection.results import Evaluation
from topicweave.model_selection.ties import find_ties, format_recommendation, warn_about_grid_edges
from topicweave.models.rendering import render_figure
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError

DEFAULT_GRID = {"n_components": (5, 10, 20, 40, 80)}
DEFAULT_MEASURES = ("link_rank", "recall", "perplexity", "npmi", "purity", "nmi")
LINK_CRITERIA, TEXT_CRITERIA = ("link_rank",), ("perplexity", "npmi")

#: The mean loss of each grid point, and its standard error.
type LossCurve = tuple[Float64Array, Float64Array]


@dataclass(frozen=True, repr=False)
class Tuning(Evaluation):
    """An :class:`Evaluation` whose tables have a column for each parameter of the grid.

    Attributes
    ----------
    recommended : dict
        The recommended parameter values. ``summary`` marks their rows in its column ``recommended``.
    model : estimator
        An unfitted model with those values.
    best : dict
        For each selection criterion, the parameter values with the best mean.
    advice : str
        The recommendation and its reason, as text.
    tied : dict
        For each selection criterion, the list of parameter values that the folds cannot distinguish from ``best``,
        including ``best``.
    """

    recommended: GridPoint
    model: BaseEstimator
    best: dict[str, GridPoint]
    advice: str
    tied: dict[str, list[GridPoint]]

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Plot each measure against the parameters of the grid.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save the figure to.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return render_figure("tuning_curves", path, self.summary, self.keys[1:], self.advice)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.advice}"


def tune(
    corpus: DocumentsLike,
    links: LinksLike | None = None,
    model: BaseEstimator | None = None,
    grid: Mapping[str, Iterable[object]] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> Tuning:
    """Cross-validate a parameter grid, and recommend the fewest topics within one standard error of the best.

    Parameters
    ----------
    corpus, links
        As for :func:`evaluate`.
    model : estimator, optional
        By default ``LinkRecommender()`` with links and ``LDA()`` without, as in ``topicweave fit``. The selection
        uses the measures of this model, not those of a topic model inside it.
    grid : dict of lists, optional
        Values of any parameters of the model, or of the topic model inside it. ``alpha`` is short for
        ``doc_topic_prior``, and ``alpha0`` is that prior's sum over the topics. By default ``n_components`` is
        5, 10, 20, 40 and 80.
    by : str or list of str, optional
        The selection criteria. By default they are "link_rank" with links, and "perplexity" and "npmi" without
        links or if all grid points tie on link rank.
    **options
        The keyword arguments of :func:`evaluate`. The default ``measures`` are link rank, recall, perplexity and
        NPMI, and with ``gold`` also purity and NMI. The selection criteria are always measured.

    Returns
    -------
    Tuning
        With ``summary``, ``folds``, ``recommended`` and ``plot()``.

    Raises
    ------
    InputError
        If an argument is invalid, or if no selection criterion can be measured at every grid point.
    """
    values, defaults = validate_grid(DEFAULT_GRID if grid is None else grid), evaluate.__kwdefaults__ or {}
    if unknown := sorted(options.keys() - defaults):
        raise TypeError(f"tune() has no option {unknown[0]!r}. It takes by, {', '.join(defaults)}.")
    options = defaults | options
    n_jobs, scheduler = options.pop("n_jobs"), options.pop("scheduler")
    experiment = Experiment(corpus, links, DEFAULT_MEASURES, **options)
    criteria = resolve_measures(by, TEXT_CRITERIA if links is None else LINK_CRITERIA, experiment.available_inputs)
    experiment.measures = resolve_measures([*experiment.measures, *criteria], (), experiment.available_inputs)
    model, points = prepare_model(experiment, model, values), expand_grid(values)
    result = cross_validate(experiment, model, values, n_jobs, scheduler)

    def match_point(point: GridPoint) -> pl.Expr:
        matches = (pl.col(key).eq_missing(format_grid_value(values, key, point[key])) for key in values)
        return pl.all_horizontal(pl.col("model") == type(model).__name__, *matches)

    tables = [result.folds.filter(match_point(point)) for point in points]
    losses = _collect_losses(tables, criteria)
    if not by and all(find_ties(matrix).all() for matrix in losses.values()):
        losses |= _collect_losses(tables, TEXT_CRITERIA)
    if not losses:
        raise InputError(f"Could not measure {' or '.join(criteria)} for every setting. Set `by` to another measure.")
    best = {name: points[int(matrix.mean(axis=1).argmin())] for name, matrix in losses.items()}
    tied = {name: list(compress(points, find_ties(matrix))) for name, matrix in losses.items()}
    sizes = [next((point[key] for key in find_topic_count_keys(values)), 0) for point in points]
    # A measure on which all points tie would select by noise, so it is used only if that holds for every measure.
    informative = [name for name in losses if len(tied[name]) < len(points)] or list(losses)
    index, is_within = select_by_one_standard_error(sizes, [_compute_curve(losses[name]) for name in informative])
    point, n_folds = points[index], min(matrix.shape[1] for matrix in losses.values())
    if n_folds > 1:
        warn_about_grid_edges(values, tied)
    advice = format_recommendation(values, point, tied, informative, is_within, n_folds)
    summary, model = result.summary.with_columns(recommended=match_point(point)), clone_with_parameters(model, point)
    return Tuning(summary, result.folds, result.links_within_class, point, model, best, advice, tied)


def select_by_one_standard_error(sizes: Sequence[float], curves: Sequence[LossCurve]) -> tuple[int, bool]:
    """Return the index of the selected point, and whether it is within one standard error of every curve's minimum.

    Among the points within one standard error, select the smallest of ``sizes``, and then the lowest loss on the first
    curve. If there is none, minimize the maximum shortfall over the curves, as a fraction of each curve's range.
    """
    shortfalls = np.zeros(len(sizes))
    for losses, errors in curves:
        excess = losses - losses.min() - errors[losses.argmin()]
        shortfalls = np.maximum(shortfalls, excess / (np.ptp(losses) or 1))
    index = int(np.lexsort((curves[0][0], np.array(sizes), shortfalls))[0])
    return index, bool(shortfalls[index] == 0)


def _collect_losses(tables: list[pl.DataFrame], measures: Sequence[str]) -> dict[str, Float64Array]:
    """Return each measure's (n_points, n_folds) losses, over the folds in which every point's table has a value."""
    losses = {}
    for name in measures:
        table = pl.concat(tables).filter(pl.col("value").is_finite(), measure=name)
        if len(values := table.filter(pl.len().over("fold") == len(tables))["value"].to_numpy()):
            losses[name] = (1 if MEASURES[name].lower_is_better else -1) * values.reshape(len(tables), -1)
    return losses


def _compute_curve(losses: Float64Array) -> LossCurve:
    """Average ``losses`` over the folds. With a single fold, the standard error is 0."""
    n_folds = losses.shape[1]
    return losses.mean(axis=1), losses.std(axis=1, ddof=min(n_folds - 1, 1)) / np.sqrt(n_folds)
