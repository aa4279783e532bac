"""The link lift of each topic: the link density within the topic, relative to that of the network."""

import numpy as np

from topicweave.graph.links import Links
from topicweave.utils.array_types import Float64Array


def compute_topic_link_lifts(links: Links, proportions: Float64Array) -> Float64Array:
    """Return each topic's link density divided by ``links.density``. ``proportions`` is (n_documents, n_topics).

    The weight of a pair of documents in a topic is the product of their proportions of that topic.
    Pairs with an unobserved document are excluded.
    """
    links, proportions = links.observed, proportions[links.is_observed]
    link_weights = np.einsum("dk,dk->k", proportions, links.neighbour_sums(proportions))
    pair_weights = proportions.sum(axis=0) ** 2 - np.einsum("dk,dk->k", proportions, proportions)
    return np.divide(link_weights, pair_weights * links.density, np.zeros_like(link_weights), where=pair_weights > 0)
