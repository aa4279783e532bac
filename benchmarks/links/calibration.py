"""Calibration of link probabilities: predicted against observed link counts, and the reliability diagram."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from topicweave.utils.array_types import Float64Array
from topicweave.utils.ranking import select_top_k
from topicweave.visualization.plots.figures import COLOURS, MARKERS

TOP = 10
BIN_EDGES = np.array([1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
MIN_EXPECTED_LINKS = 10  # Bins with fewer expected links are not plotted.


class CalibrationHistogram:
    """Pair counts, summed probabilities and observed links per probability bin, of shape (3, n_bins).

    ``all_pairs`` covers every scored pair, and ``top`` the ``TOP`` best candidates of each query.
    """

    def __init__(self) -> None:
        self.all_pairs, self.top = np.zeros((2, 3, len(BIN_EDGES) + 1))

    def add_predictions(self, scores: Float64Array, truth: NDArray[np.bool_]) -> None:
        top_columns = select_top_k(scores, TOP)
        self.all_pairs += _bin_predictions(scores, truth)
        self.top += _bin_predictions(
            np.take_along_axis(scores, top_columns, 1), np.take_along_axis(truth, top_columns, 1)
        )

    def compute_calibration_errors(self) -> list[float]:
        """Return (summed probabilities / observed links) - 1, for all pairs and for the top candidates."""
        return [predicted.sum() / observed.sum() - 1 for _, predicted, observed in (self.all_pairs, self.top)]


def plot_reliability_diagram(histograms: Mapping[str, CalibrationHistogram]) -> Figure:
    figure = Figure((8, 3.7), dpi=90, layout="constrained")
    all_axes, top_axes = figure.subplots(1, 2)
    for (name, histogram), colour, marker in zip(histograms.items(), COLOURS, MARKERS, strict=False):
        for axes, bins in ((all_axes, histogram.all_pairs), (top_axes, histogram.top)):
            pairs, predicted, observed = bins[:, bins[1] >= MIN_EXPECTED_LINKS]
            axes.plot(predicted / pairs, observed / pairs, color=colour, marker=marker, ms=4, lw=1, label=name)
    all_axes.set(title="All pairs", xscale="log", yscale="log", ylabel="Fraction that are links")
    top_axes.set(title="Each query's top ten")
    for axes, lower_limit in ((all_axes, 1e-7), (top_axes, 0)):
        axes.plot([lower_limit, 1], [lower_limit, 1], color="grey", lw=0.8, ls="--", zorder=0)
        axes.set(xlim=(lower_limit, 1), ylim=(lower_limit, 1), xlabel="Predicted probability")
    all_axes.legend(frameon=False, fontsize=9)
    return figure


def _bin_predictions(scores: Float64Array, truth: NDArray[np.bool_]) -> Float64Array:
    bins = BIN_EDGES.searchsorted(scores.ravel())
    return np.array(
        [np.bincount(bins, weights, len(BIN_EDGES) + 1) for weights in (None, scores.ravel(), truth.ravel())]
    )
