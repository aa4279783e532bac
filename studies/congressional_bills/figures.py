"""The figures of docs/study.md."""

import io
import textwrap
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import topicweave as tw
from studies.congressional_bills.grid_search import PARAMETER_SYMBOLS, REPORTED_K, GridSearchResult
from studies.congressional_bills.networks import Network
from topicweave.model_selection.results import summarize_folds
from topicweave.visualization.plots.figures import COLOURS, MARKERS

N_DRAWN_EDGES, MAX_LAYOUT_DISTANCE = 1000, 5
LDA_STYLE = {"color": "0.45", "linestyle": "--", "marker": "x"}


def write_figures(directory: Path, networks: list[Network], runs: list[GridSearchResult]) -> None:
    figures = {parameter: plot_ranks(runs, parameter) for parameter in PARAMETER_SYMBOLS}
    figures |= {"networks": plot_networks(networks), "coherence": plot_coherences(runs)}
    directory.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
        # An indexed palette reduces the file size.
        Image.open(buffer).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(directory / f"{name}.png")


def plot_ranks(runs: list[GridSearchResult], parameter: str) -> Figure:
    """Plot link rank against K, with a panel for each run and a curve for each value of ``parameter``."""
    n_methods = len({run.method for run in runs})
    n_networks = len(runs) // n_methods
    figure = Figure((8.4, 0.7 + 2.3 * n_networks), layout="constrained")
    panels = figure.subplots(n_networks, n_methods, squeeze=False)
    for axes, run in zip(panels.flat, runs, strict=True):
        lines = run.select_ranks(parameter).sort("setting").partition_by("setting")
        # The settings are ordinal, so use a sequential colour map.
        colours = colormaps["viridis"](np.linspace(0, 0.85, len(lines)))
        for index, (folds, colour) in enumerate(zip(lines, colours, strict=True)):
            label, shift = (
                f"{PARAMETER_SYMBOLS[parameter]} = {folds['setting'][0]:,}",
                (index - (len(lines) - 1) / 2) / 4,
            )
            draw_curve(axes, folds, shift, label=label, color=colour, marker=MARKERS[index])
        axes.set_title(f"{run.network}: {run.method}", loc="left", fontsize=10)
    return add_labels_and_legend(figure, panels, "Link rank")


def plot_coherences(runs: list[GridSearchResult]) -> Figure:
    titles = list(dict.fromkeys(run.network for run in runs))
    figure, panels = create_panel_grid(len(titles), 2.7)
    for axes, title in zip(panels.flat, titles, strict=False):
        network_runs = [run for run in runs if run.network == title]
        for run, colour, marker in zip(network_runs, COLOURS, MARKERS, strict=False):
            draw_curve(axes, run.select_coherences(), 0, label=f"RTM, {run.method}", color=colour, marker=marker)
        draw_curve(axes, network_runs[0].select_coherences("LDA"), 0, label="LDA", **LDA_STYLE)
        axes.set_title(title, loc="left", fontsize=10)
    return add_labels_and_legend(figure, panels, "NPMI")


def create_panel_grid(n_panels: int, height: float) -> tuple[Figure, np.ndarray]:
    n_rows = (n_panels + 1) // 2
    figure = Figure((8.4, 0.5 + height * n_rows), layout="constrained")
    return figure, figure.subplots(n_rows, min(n_panels, 2), squeeze=False)


def draw_curve(axes: Axes, folds: pl.DataFrame, shift: float, **style: Any) -> None:
    """Draw the mean and standard error at each K, offset horizontally by ``shift`` to avoid overlap."""
    points = summarize_folds(folds).sort("K")
    errors = points["se"].fill_null(0)
    axes.errorbar(points["K"] + shift, points["mean"], errors, markersize=4, elinewidth=0.7, **style)
    axes.set_xticks(points["K"])
    axes.spines[["top", "right"]].set_visible(False)


def add_labels_and_legend(figure: Figure, panels: np.ndarray, measure: str) -> Figure:
    for axes in panels.flat:
        axes.axvline(REPORTED_K, color="0.5", linestyle=":", linewidth=0.8, zorder=0)
    for axes in panels[:, 0]:
        axes.set_ylabel(measure)
    for axes in panels[-1]:
        axes.set_xlabel("Number of topics, K")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def sample_subgraph(links: tw.Links) -> nx.Graph:
    """Return the subgraph induced by a random sample of bills that has about ``N_DRAWN_EDGES`` edges."""
    order = np.random.default_rng(0).permutation(len(links))
    new_edge_counts = np.tril(links.between(order, order).toarray()).sum(axis=1)
    rows = order[: np.searchsorted(new_edge_counts.cumsum(), N_DRAWN_EDGES) + 1]
    return nx.Graph(rows[np.argwhere(links.between(rows, rows).toarray())].tolist())


def compute_layout(graph: nx.Graph) -> dict[int, np.ndarray]:
    # Capping the distance keeps disconnected components close together and at a legible size.
    path_lengths = nx.all_pairs_shortest_path_length(graph, cutoff=MAX_LAYOUT_DISTANCE)
    distances = {row: dict.fromkeys(graph, MAX_LAYOUT_DISTANCE) | lengths for row, lengths in path_lengths}
    return nx.kamada_kawai_layout(graph, distances, nx.spring_layout(graph, seed=0))


def plot_networks(networks: list[Network]) -> Figure:
    figure, panels = create_panel_grid(len(networks), 4.3)
    for axes in panels.flat:
        axes.set_axis_off()
    for axes, (title, bills, links) in zip(panels.flat, networks, strict=False):
        graph = sample_subgraph(links)
        coordinates = compute_layout(graph)
        nx.draw_networkx_edges(graph, coordinates, ax=axes, edge_color="0.75", width=0.4)
        classes, points = (bills.metadata["label"].gather(list(graph)), np.array([coordinates[row] for row in graph]))
        largest_classes = classes.value_counts().sort("count", "label", descending=[True, False])["label"][:5].to_list()
        for name, colour, marker in zip(largest_classes, COLOURS, MARKERS, strict=False):
            label = textwrap.fill(name, 22)
            axes.scatter(*points[(classes == name).to_numpy()].T, 16, colour, marker=marker, label=label)
        axes.scatter(*points[~classes.is_in(largest_classes).to_numpy()].T, 6, "0.35", label="Other")
        axes.set_title(f"{title}: {len(graph)} bills, {graph.number_of_edges():,} edges", fontsize=10)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0.03), ncols=2, fontsize=8, frameon=False)
    return figure
