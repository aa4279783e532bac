"""Summary statistics of a network."""

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.graph.labels.agreement import compute_annotator_agreement
from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import Links
from topicweave.utils.messages import InputError, log_warning


def network_summary(links: Links, corpus: Corpus | None = None) -> dict[str, int | float | str | None]:
    """Compute summary statistics of a network.

    Parameters
    ----------
    links : Links
        The network.
    corpus : Corpus, optional
        The documents. If passed, the result includes the size of their ``vocabulary``.

    Returns
    -------
    dict
        The numbers of nodes, edges and components, the density, and degree statistics. A network from labels adds
        the numbers of labels and annotators, the agreement between annotators, and ``leading_label``, which is the
        label that makes the most links alone. An undefined value is None.
    """
    if not len(links):
        raise InputError("The network has no documents.")
    degrees, sizes = links.degrees, np.bincount(links.components())
    summary: dict[str, int | float | str | None] = {
        "nodes": len(links),
        "edges": links.n_links,
        "density": links.n_links / max(links.n_links + links.n_unlinked, 1),
        "components": len(sizes),
        "largest_component": int(sizes.max()),
        "isolated_nodes": int((degrees == 0).sum()),
        "min_degree": int(degrees.min()),
        "median_degree": float(np.median(degrees)),
        "mean_degree": float(degrees.mean()),
        "max_degree": int(degrees.max()),
    }
    if corpus is not None:
        try:
            summary["vocabulary"] = corpus.counts.shape[1]
        except InputError as error:  # The other statistics do not need a vocabulary.
            summary["vocabulary"] = None
            log_warning(str(error), "empty_vocabulary")
    if isinstance(links, LabelLinks):
        summary |= links.labels.select(
            labels=pl.col("label").n_unique(),
            annotators=pl.col("annotator").n_unique(),
            labelled_nodes=pl.col("row").n_unique(),
        ).row(0, named=True)
        summary["leading_label"], summary["leading_label_share"] = links.leading_label or (None, None)
        summary["label_agreement"], summary["grouping_agreement"] = compute_annotator_agreement(links.labels)
    return summary
