"""Plots of a dynamic topic model's proportions, word probabilities and correlations over time."""

import math
import textwrap

import numpy as np
import polars as pl
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from topicweave.utils.array_types import Float64Array
from topicweave.visualization.plots.figures import COLOURS, apply_axes_style

PANEL_INCHES = 2.9, 1.9
MAX_MARKED_POINTS = 40


def plot_topic_trends(table: pl.DataFrame, titles: list[str], level: float) -> Figure:
    """Plot a panel for each topic in the ``trends`` table, whose intervals have the confidence ``level``."""
    groups = table.partition_by("topic")
    figure, panels = _create_panels(len(groups), f"Topics' mean proportions over time, with {level:.0%} intervals")
    for axes, rows in zip(panels, groups, strict=True):
        axes.fill_between(rows["time"], rows["low"], rows["high"], color=COLOURS[0], alpha=0.2, linewidth=0)
        _draw_time_series(axes, rows["time"], rows["share"], [titles[rows["topic"][0]]])
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(ticker.FuncFormatter(_format_percent))
    return figure


def plot_correlation_trends(table: pl.DataFrame, titles: list[str]) -> Figure:
    """Plot a panel for each pair of topics in the ``correlations_over_time`` table."""
    groups = table.partition_by("topic", "other")
    figure, panels = _create_panels(len(groups), "Correlations between topics over time")
    for axes, rows in zip(panels, groups, strict=True):
        axes.axhline(0, color="0.5", linewidth=0.8)
        _draw_time_series(axes, rows["time"], rows["correlation"], [titles[rows["topic"][0]], titles[rows["other"][0]]])
        axes.set_ylim(-1, 1)
    return figure


def plot_word_heatmap(probabilities: Float64Array, words: list[str], labels: list[str], title: str) -> Figure:
    """Plot ``probabilities`` of shape (words, slices) as a heatmap, with the words sorted by their peak time."""
    order = np.argsort((probabilities**2) @ np.arange(len(labels)) / (probabilities**2).sum(axis=1), kind="stable")
    figure = Figure((9, 1.8 + 0.22 * len(words)), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(probabilities[order], "Blues", PowerNorm(0.65, vmin=0), aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(words)), [words[index][:30] for index in order])
    step = math.ceil(len(labels) / 12)
    axes.set_xticks(range(0, len(labels), step), labels[::step], rotation=35, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0)
    figure.colorbar(image, format=ticker.FuncFormatter(_format_percent), label="Probability in the topic", aspect=35)
    figure.suptitle(f"Words over time in topic {textwrap.shorten(title, 70, placeholder='…')}", fontsize=11)
    return figure


def _format_percent(fraction: float, tick_index: int) -> str:
    return f"{100 * fraction:g}%"


def _create_panels(n_panels: int, title: str) -> tuple[Figure, list[Axes]]:
    n_columns = min(n_panels, max(3, math.floor(math.sqrt(n_panels))))
    n_rows = math.ceil(n_panels / n_columns)
    figure = Figure((max(PANEL_INCHES[0] * n_columns, 6), PANEL_INCHES[1] * n_rows + 0.6), layout="constrained")
    figure.suptitle(title, fontsize=11)
    return figure, [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]


def _draw_time_series(axes: Axes, times: pl.Series, values: pl.Series, titles: list[str]) -> None:
    axes.plot(times, values, color=COLOURS[0], marker="o" if len(times) <= MAX_MARKED_POINTS else "", markersize=2.5)
    axes.set_title("\n".join(title[:33] + "…" * (len(title) > 33) for title in titles), loc="left", fontsize=9)
    max_ticks = round(2 * axes.figure.bbox.width / axes.figure.dpi * axes.get_position().width) + 2
    locator: ticker.Locator = ticker.MaxNLocator(max_ticks - 2)
    if times.dtype.is_temporal():
        locator = dates.AutoDateLocator(minticks=2, maxticks=max_ticks)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    axes.xaxis.set_major_locator(locator)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=8)
    apply_axes_style(axes)
