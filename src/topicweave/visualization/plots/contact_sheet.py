"""A contact sheet: a grid of images with their captions and, optionally, their labelled regions."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import distance_transform_edt
from skimage.segmentation import find_boundaries
from skimage.transform import resize

from topicweave.images.pixels import read_pixels
from topicweave.models.rendering import ImagePanel
from topicweave.visualization.plots.figures import FigurePath, finalize_figure

N_COLUMNS, THUMBNAIL_SIDE, CHARACTERS_PER_LINE = 4, 400, 40
PANEL_WIDTH, IMAGE_HEIGHT, TEXT_HEIGHT, MARGIN = 3.4, 2.7, 0.75, 0.08  # In inches.
PANEL_HEIGHT = IMAGE_HEIGHT + TEXT_HEIGHT


def draw_contact_sheet(panels: Sequence[ImagePanel], path: FigurePath) -> Figure:
    """Return the figure, and also write it to ``path`` unless that is None."""
    n_columns = max(min(len(panels), N_COLUMNS), 1)
    width, height = n_columns * PANEL_WIDTH, max(math.ceil(len(panels) / n_columns), 1) * PANEL_HEIGHT
    figure = Figure((width, height))
    for index, panel in enumerate(panels):
        row, column = divmod(index, n_columns)
        left, bottom = column * PANEL_WIDTH + MARGIN, height - row * PANEL_HEIGHT - IMAGE_HEIGHT
        box = left / width, bottom / height, (PANEL_WIDTH - 2 * MARGIN) / width, (IMAGE_HEIGHT - MARGIN) / height
        _draw_image(figure.add_axes(box, anchor="S"), panel)
        name = panel.name if len(panel.name) <= CHARACTERS_PER_LINE else "…" + panel.name[1 - CHARACTERS_PER_LINE :]
        caption = textwrap.fill(panel.caption, CHARACTERS_PER_LINE, max_lines=2, placeholder=" …")
        centre = (column + 0.5) * PANEL_WIDTH / width
        for text, offset, size, colour in ((name, 0.05, 8, "#666"), (caption, 0.22, 10, "black")):
            figure.text(centre, (bottom - offset) / height, text, size=size, color=colour, ha="center", va="top")
    return finalize_figure(figure, path)


def _draw_image(axes: Axes, panel: ImagePanel) -> None:
    pixels = read_pixels(panel.path, THUMBNAIL_SIDE).copy()
    if panel.regions is not None:
        regions = resize(panel.regions, pixels.shape[:2], order=0, preserve_range=True, anti_aliasing=False)
        is_boundary = find_boundaries(regions + 1, mode="inner")
        pixels[is_boundary] = 255, 221, 0
        # A region's centroid may lie outside it, so its name goes on the pixel farthest from any boundary.
        distances = distance_transform_edt(np.pad(~is_boundary[1:-1, 1:-1], 1))
        box_style = {"facecolor": "black", "alpha": 0.6, "pad": 1.2, "linewidth": 0}
        for region, name in enumerate(panel.region_names):
            y, x = np.unravel_index(np.argmax(distances * (regions == region)), distances.shape)
            axes.text(float(x), float(y), name, size=7, color="white", ha="center", va="center", bbox=box_style)
    axes.imshow(pixels)
    axes.set_axis_off()
