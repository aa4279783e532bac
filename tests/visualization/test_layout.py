"""The topic palette and the layouts."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.color import deltaE_ciede2000, rgb2lab
from support.synthetic_networks import to_dense_adjacency

from topicweave.measures.link_lifts import compute_topic_link_lifts
from topicweave.visualization.layout import compute_force_layout, compute_topic_layout
from topicweave.visualization.theme import TOPIC_COLOURS

# Machado, Oliveira and Fernandes's simulations at full severity, in linear RGB.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    "deuteranopia": [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    "tritanopia": [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
}


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_topic_colours_are_distinguishable_with_colour_blindness(vision):
    colours = np.array([list(bytes.fromhex(colour[1:])) for colour in TOPIC_COLOURS]) / 255
    linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    perceived = (linear @ np.transpose(VISION_MATRICES[vision])).clip(0, 1)
    lab = rgb2lab(np.where(perceived <= 0.0031308, 12.92 * perceived, 1.055 * perceived ** (1 / 2.4) - 0.055))
    assert min(deltaE_ciede2000(colour, other_colour) for colour, other_colour in combinations(lab, 2)) > 8


@pytest.mark.parametrize("n_topics", [1, 2, 9, 60])
@pytest.mark.parametrize("affinity", [0.0, 0.7, 1.0])
def test_topic_circles_fit_square_without_overlap_and_cluster(n_topics, affinity):
    is_same_cluster = np.equal.outer(*[np.arange(n_topics) % 3] * 2)
    positions, radii = compute_topic_layout(
        np.maximum(is_same_cluster * affinity, np.eye(n_topics)), 1 / np.arange(1, n_topics + 1)
    )
    distances, off_diagonal = np.abs(positions[:, None] - positions), ~np.eye(n_topics, dtype=bool)
    assert (distances >= radii[:, None] + radii)[off_diagonal].all()
    assert (np.abs([positions.real, positions.imag]) + radii <= 1 + 1e-9).all()
    if affinity and n_topics > 3:
        assert distances[is_same_cluster & off_diagonal].mean() < 0.7 * distances[~is_same_cluster].mean()


def test_force_layout_keeps_linked_nodes_close_with_one_anchor(links):
    sources, targets = np.nonzero(np.triu(to_dense_adjacency(links)))
    positions = compute_force_layout(sources, targets, np.zeros(len(links), complex))
    assert np.abs(positions[sources] - positions[targets]).mean() < 0.6 * np.abs(positions[:, None] - positions).mean()


def test_lifts_are_relative_densities_within_topics(links, planted):
    adjacency, off_diagonal = to_dense_adjacency(links), ~np.eye(len(links), dtype=bool)
    densities = [
        np.average(adjacency[off_diagonal], weights=np.outer(proportions, proportions)[off_diagonal])
        for proportions in planted.means.T
    ]
    assert_allclose(
        compute_topic_link_lifts(links, planted.means), densities / adjacency[off_diagonal].mean(), rtol=1e-5
    )
