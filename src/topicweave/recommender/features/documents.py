"""Features that depend only on the candidate: its popularity and its directed degrees."""

import numpy as np
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, compute_document_lengths
from topicweave.graph.links import Links
from topicweave.recommender.features.random_walks import GraphPropagator
from topicweave.recommender.features.table import FEATURE_GROUPS
from topicweave.utils.array_types import Float32Array


def compute_popularity_features(
    counts: CountMatrix, links: Links, propagator: GraphPropagator, mean_cosines: Float32Array
) -> dict[str, Float32Array]:
    """Return an (n_documents,) array for each feature of the group "popularity"."""
    log_degrees = np.log1p(links.degrees, dtype=np.float32)
    return {
        "degree": log_degrees,
        "isolated": (links.degrees == 0).astype(np.float32),
        "neighbours_degree": propagator.smooth_over_neighbours(log_degrees[None], 1)[0],
        "length": np.log1p(compute_document_lengths(counts), dtype=np.float32),
        "ordinariness": np.log(mean_cosines + np.float32(1e-4)),
    }


def compute_direction_features(citations: sparse.csr_array | None) -> dict[str, Float32Array]:
    """Return the log in-degrees and out-degrees. Without ``citations``, the whole group "direction" is 0."""
    if citations is None:
        return dict.fromkeys(FEATURE_GROUPS["direction"], np.zeros((), np.float32))
    return {"times_cited": np.log1p(citations.sum(axis=0)), "citations_made": np.log1p(citations.sum(axis=1))}
