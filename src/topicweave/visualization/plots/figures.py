"""The colours, axis style and file output that all figures share."""

import os
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from topicweave.io.atomic import open_atomic
from topicweave.utils.messages import InputError
from topicweave.visualization.theme import TOPIC_COLOURS

FIGURE_FORMATS = ("png", "svg", "pdf")
COLOURS = TOPIC_COLOURS[:6]  # The Okabe-Ito palette, which is safe for colour-blind readers.
MARKERS = "os^Dv<>PX"

FigurePath = str | os.PathLike[str] | None


def get_figure_format(path: str | os.PathLike[str]) -> str:
    """Return the format that the suffix of ``path`` names. Call this before a long computation, to fail early."""
    if (suffix := Path(path).suffix.lower()[1:]) not in FIGURE_FORMATS:
        raise InputError(f"Unknown figure format for {path}. End its name in .{', .'.join(FIGURE_FORMATS)}.")
    return suffix


def apply_axes_style(axes: Axes) -> None:
    """Add faint horizontal grid lines, and remove the top and right spines."""
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def finalize_figure(figure: Figure, path: FigurePath) -> Figure:
    """Disable TeX parsing in ``figure``, write it atomically to ``path`` unless that is None, and return it."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)  # A dollar sign in a user's text must not start math mode.
    if path is not None:
        file_format = get_figure_format(path)
        with open_atomic(path) as file:
            figure.savefig(file, format=file_format, dpi=130)
    return figure
