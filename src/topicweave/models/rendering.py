"""Late binding of the report and plot renderers, which are in a higher layer and import the estimators."""

from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from topicweave.io.files import PathLike

MAX_CONTACT_SHEET_IMAGES = 36
RENDERERS = {
    "report": "report.builder:build_report",
    "figure": "plots.figures:finalize_figure",
    "contact_sheet": "plots.contact_sheet:draw_contact_sheet",
    "topic_graph": "plots.topic_graph:plot_topic_graph",
    "topic_trends": "plots.timelines:plot_topic_trends",
    "correlation_trends": "plots.timelines:plot_correlation_trends",
    "word_heatmap": "plots.timelines:plot_word_heatmap",
    "tuning_curves": "plots.tuning:plot_tuning_curves",
}


class ImagePanel(NamedTuple):
    """One image of a contact sheet."""

    path: Path
    name: str
    caption: str
    #: The region index of each pixel, at any resolution.
    regions: NDArray[np.integer] | None = None
    region_names: Sequence[str] = ()


def load_renderer(name: str) -> Callable[..., Any]:
    """Import and return the function ``RENDERERS[name]``."""
    return resolve_name(f"topicweave.visualization.{RENDERERS[name]}")


def render_figure(name: str, path: PathLike | None, *arguments: object) -> Figure:
    """Call the plot function ``name`` with ``arguments``, and write the figure to ``path`` unless that is None."""
    return load_renderer("figure")(load_renderer(name)(*arguments), path)
