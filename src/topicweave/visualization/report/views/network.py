"""The data of the network view: the page's links, their layout, and each topic's link density."""

import numpy as np
from numpy.typing import NDArray

from topicweave.graph.links import Links
from topicweave.measures.link_lifts import compute_topic_link_lifts
from topicweave.models.base import TextModel
from topicweave.models.rtm.estimator import RTM
from topicweave.visualization.layout import ComplexCoordinates, compute_force_layout
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject, round_for_json
from topicweave.visualization.report.sampling import sample_links_per_row

MAX_LINKS_PER_DOCUMENT = 6  # A denser network is thinned, because its plot would be unreadable.
MAX_EXTERNAL_LINKS = 8  # Per document with few links in the sample: its links to documents outside the sample.


def select_page_links(links: Links, rows: NDArray[np.intp]) -> tuple[NDArray[np.intp], bool]:
    """Return the page's links as corpus rows of shape (links, 2), and whether any link within ``rows`` is omitted."""
    rng, internal_count = np.random.default_rng(0), links[rows].n_links
    is_dense = internal_count > MAX_LINKS_PER_DOCUMENT * len(rows)
    internal = sample_links_per_row(links, rows, rows, MAX_LINKS_PER_DOCUMENT if is_dense else len(rows), rng)
    low_degree_rows = rows[np.bincount(internal[:, 0], minlength=len(links))[rows] < MAX_LINKS_PER_DOCUMENT]
    unsampled_rows = np.setdiff1d(np.arange(len(links)), rows)
    external = sample_links_per_row(links, low_degree_rows, unsampled_rows, MAX_EXTERNAL_LINKS, rng)
    internal = np.unique(np.sort(internal, axis=1), axis=0)
    return np.vstack([internal, external]), len(internal) < internal_count


def build_network_view(
    context: ReportContext, rows: NDArray[np.intp], n_sampled: int, pairs: NDArray[np.intp], topics: ComplexCoordinates
) -> JsonObject:
    """Lay out the links between the first ``n_sampled`` of the page's ``rows``.

    ``pairs`` are indices into ``rows``, and ``topics`` has the position of each topic.
    """
    assert context.links is not None
    nodes, edges = np.unique(pairs[pairs.max(axis=1) < n_sampled], return_inverse=True)
    # The fourth power anchors a document near its dominant topic, instead of between all of its topics.
    weights = context.compute_proportions(rows[nodes]) ** 4
    positions = compute_force_layout(edges[:, 0], edges[:, 1], weights @ topics / weights.sum(axis=1))
    return summarize_links(context.model, context.links) | {
        "links": pairs.T.tolist(),
        "degrees": context.links.degrees[rows].tolist(),
        "nodes": [nodes.tolist(), round_for_json(positions.real, 4), round_for_json(positions.imag, 4)],
    }


def summarize_links(model: TextModel, links: Links) -> JsonObject:
    """Return each topic's relative link density and link coefficient, which disclose no individual link."""
    topic_model = model._topic_model
    return {
        "lifts": round_for_json(compute_topic_link_lifts(links, model.document_topics_)),
        "coefficients": round_for_json(topic_model.link_coefficients_) if isinstance(topic_model, RTM) else None,
    }
