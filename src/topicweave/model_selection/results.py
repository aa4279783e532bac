"""The result tables of cross-validation, and their formatting."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from topicweave.model_selection.measure_registry import MEASURES

_STATISTIC_COLUMNS = ("measure", "mean", "sd", "se", "folds", "recommended")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The measures of a model and the baselines, from :func:`evaluate`.

    Attributes
    ----------
    summary : polars.DataFrame
        ``model, measure, mean, sd, se, folds``: the mean over the folds that have a value, their standard
        deviation, the standard error of the mean, and their number.
    folds : polars.DataFrame
        ``model, measure, fold, value``.
    links_within_class : float or None
        With links and gold classes, the fraction of all links that join two documents of one class.
    """

    summary: pl.DataFrame
    folds: pl.DataFrame
    links_within_class: float | None

    @property
    def keys(self) -> list[str]:
        """The columns that identify a fitted model: ``model`` and any grid parameters."""
        return [name for name in self.summary.columns if name not in _STATISTIC_COLUMNS]

    def wide(self, *, spread: bool = False) -> pl.DataFrame:
        """Pivot ``summary`` to a table with one column for each measure.

        Parameters
        ----------
        spread : bool, default False
            Format the cells as the text ``mean ±sd``, instead of returning the means as numbers.

        Returns
        -------
        polars.DataFrame
            The columns ``keys``, followed by the measures.
        """
        summary = self.summary
        if spread:
            cells = map(_format_mean_and_sd, summary["mean"], summary["sd"], strict=False)
            summary = summary.with_columns(mean=pl.Series(cells, dtype=pl.String))
        table = summary.pivot("measure", index=self.keys, values="mean", maintain_order=True)
        return table.select(*self.keys, *(name for name in MEASURES if name in table.columns))

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=100, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
            return str(self.summary)


def summarize_folds(folds: pl.DataFrame) -> pl.DataFrame:
    """Aggregate ``Evaluation.folds`` to ``Evaluation.summary``."""
    value, groups = pl.col("value"), folds.group_by(pl.exclude("fold", "value"), maintain_order=True)
    return groups.agg(mean=value.mean(), sd=value.std(), se=value.std() / pl.len().sqrt(), folds=pl.len().cast(int))


def format_parameters(point: Mapping[str, object]) -> str:
    """Format a grid point as in "K = 20, rho = 1000"."""
    return ", ".join(f"{format_parameter_name(key)} = {_format_value(value)}" for key, value in point.items())


def format_parameter_name(key: str) -> str:
    return "K" if key.endswith("n_components") else key


def _format_value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _format_mean_and_sd(mean: float, sd: float | None) -> str:
    decimals = 3 - int(np.searchsorted([1, 10, 1000], abs(mean), "right"))
    return f"{mean:.{decimals}f}" + ("" if sd is None else f" ±{sd:.{decimals}f}")
