"""Agreement of links and topics with gold classes. ``classes`` has each document's class index, or -1 for none."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.cluster import contingency_matrix, normalized_mutual_info_score

from topicweave.graph.links import Links


def compute_edge_homophily(links: Links, classes: ArrayLike) -> float:
    """Return the fraction of same-class links among the links whose two documents both have a class."""
    classes = np.asarray(classes)
    n_links = links[classes >= 0].n_links
    labels = np.flatnonzero(np.bincount(classes[classes >= 0]) > 1)
    return sum(links[classes == label].n_links for label in labels) / n_links if n_links else np.nan


def compute_clustering_scores(proportions: ArrayLike, classes: ArrayLike) -> dict[str, float]:
    """Return the ``purity`` and ``nmi`` of clustering the documents that have a class by their dominant topic."""
    classes = np.asarray(classes)
    topics, classes = np.argmax(proportions, axis=1)[classes >= 0], classes[classes >= 0]
    if not len(classes):
        return {"purity": np.nan, "nmi": np.nan}
    majority_count = contingency_matrix(classes, topics, sparse=True).max(axis=0).sum()
    return {"purity": majority_count / len(classes), "nmi": normalized_mutual_info_score(classes, topics)}
