"""The plot of a parameter search: each cross-validated measure against one parameter."""

import math
import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topicweave.model_selection.measure_registry import MEASURES
from topicweave.model_selection.results import format_parameters
from topicweave.model_selection.scoring import NEIGHBOUR_BASELINE, RANDOM_BASELINE, TFIDF_BASELINE
from topicweave.visualization.plots.figures import COLOURS, MARKERS, apply_axes_style

BASELINE_LINE_STYLES = {TFIDF_BASELINE: ":", NEIGHBOUR_BASELINE: "-."}
PANEL_INCHES = 4.6, 3.3
LOG_SCALE_RATIO = 8  # Values that span at least this factor get a logarithmic axis.

#: By legend label: a line's rows of the summary, and its Matplotlib keyword arguments.
type LineSpecs = dict[str, tuple[pl.DataFrame, dict[str, Any]]]


def plot_tuning_curves(summary: pl.DataFrame, parameters: list[str], title: str) -> Figure:
    """Plot a panel for each measure, with a line for each model and combination of the other ``parameters``.

    The x axis is the number of topics if that varies, and otherwise the parameter with the most values.
    """
    sizes = {name: summary[name].drop_nulls().n_unique() for name in parameters}
    x_parameter = max(parameters, key=lambda name: (name.endswith("n_components") and sizes[name] > 1, sizes[name]))
    lines = _build_line_specs(summary, [name for name in parameters if name != x_parameter and sizes[name] > 1])
    measures = [name for name in MEASURES if name in summary["measure"]]
    n_columns = min(len(measures), 2 if len(measures) <= 4 else 3)
    n_rows = math.ceil(len(measures) / n_columns)
    width = max(PANEL_INCHES[0] * n_columns, 7)
    legend_columns = max(int(width * 11 / (max(11, *map(len, lines)) + 8)), 1)
    height = PANEL_INCHES[1] * n_rows + 1 + 0.22 * math.ceil((len(lines) + 1) / legend_columns)
    figure = Figure((width, height), layout="constrained")
    handles: dict[str, Any] = {}
    for index, measure in enumerate(measures, 1):
        axes = figure.add_subplot(n_rows, n_columns, index)
        handles |= _draw_measure_panel(axes, summary, measure, x_parameter, lines)
    labels = [label for label in (*lines, "recommended") if label in handles]
    figure.legend(
        [handles[label] for label in labels],
        labels,
        loc="outside lower center",
        ncols=legend_columns,
        title="Means over the folds, with bars of one standard error",
        frameon=False,
        handlelength=3,
    )
    figure.suptitle(textwrap.fill(title.replace(" = ", "\xa0=\xa0"), int(width * 11)), fontsize=11)
    return figure


def _build_line_specs(summary: pl.DataFrame, line_parameters: list[str]) -> LineSpecs:
    groups = summary.filter(pl.col("model") != RANDOM_BASELINE).partition_by("model", *line_parameters, as_dict=True)
    tuned_model = summary.filter("recommended")["model"][0]
    palette = COLOURS if len(groups) <= len(COLOURS) + 3 else colormaps["viridis"](np.linspace(0, 0.9, len(groups)))
    colours, markers, lines = cycle(palette), cycle(MARKERS), {}
    for (model, *values), rows in groups.items():
        settings = {name: value for name, value in zip(line_parameters, values, strict=True) if value is not None}
        if model in BASELINE_LINE_STYLES:
            style = {"color": "black", "linestyle": BASELINE_LINE_STYLES[model], "linewidth": 1.2}
        elif model != tuned_model and model.endswith("LDA") and not settings:
            style = {"color": "0.5", "linestyle": "--", "marker": "x"}
        else:
            style = {"color": next(colours), "marker": next(markers), "markersize": 5, "zorder": 3}
        lines[f"{model}, {format_parameters(settings)}" if settings else model] = rows, style
    return lines


def _draw_measure_panel(
    axes: Axes, summary: pl.DataFrame, measure: str, x_parameter: str, lines: LineSpecs
) -> dict[str, Any]:
    """Draw one measure, and return the legend handles by label. A model without ``x_parameter`` is a level line."""
    ticks = summary[x_parameter].drop_nulls().unique(maintain_order=True).to_list()
    is_numeric = summary[x_parameter].dtype.is_numeric()
    x_by_tick = dict(zip(ticks, ticks if is_numeric else range(len(ticks)), strict=True))
    x_min, x_max = min(x_by_tick.values()), max(x_by_tick.values())
    if is_logarithmic := is_numeric and x_min > 0 and x_max >= LOG_SCALE_RATIO * x_min:
        axes.set_xscale("log")
    curve_labels = [label for label, (rows, _) in lines.items() if not rows[x_parameter].has_nulls()]
    handles: dict[str, Any] = {}
    for label, (rows, style) in lines.items():
        if (rows := rows.filter(measure=measure)).is_empty():
            continue
        if label not in curve_labels:
            handles[label] = axes.axhline(rows["mean"][0], 0, 1, **(style | {"marker": ""}))
            continue
        # Curves are offset horizontally, so that equal values do not hide each other.
        offset = (curve_labels.index(label) - (len(curve_labels) - 1) / 2) * min(0.012, 0.07 / len(curve_labels))
        x, y = np.array([x_by_tick[value] for value in rows[x_parameter]]), rows["mean"].to_numpy()
        x = x * (x_max / x_min) ** offset if is_logarithmic else x + (x_max - x_min) * offset
        style = style if is_numeric else style | {"linestyle": ""}
        handles[label] = axes.errorbar(x, y, rows["se"].fill_null(0), capsize=2, elinewidth=0.8, **style)
        if (mask := rows["recommended"].to_numpy()).any():
            (handles["recommended"],) = axes.plot(x[mask], y[mask], "ko", ms=15, mew=1.5, fillstyle="none", zorder=4)

    axes.set_xticks(list(x_by_tick.values()), [f"{tick:g}" if is_numeric else tick for tick in ticks])
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel("Number of topics, K" if x_parameter.endswith("n_components") else x_parameter)
    axes.margins(0.07 if is_numeric else 0.3, 0.1)
    axes.yaxis.set_major_formatter("{x:,g}")
    apply_axes_style(axes)
    # The random baseline goes in the title, because its line would compress the others.
    random_means = summary.filter(model=RANDOM_BASELINE, measure=measure)["mean"]
    suffix = "".join(f"; random: {mean:,.{0 if abs(mean) >= 100 else 3}f}" for mean in random_means)
    direction = "lower" if MEASURES[measure].lower_is_better else "higher"
    axes.set_title(f"{MEASURES[measure].title}\n{direction} is better{suffix}", loc="left", fontsize=10)
    return handles
