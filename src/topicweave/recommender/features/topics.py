"""Features that compare the topic proportions of a query and a candidate."""

import numpy as np

from topicweave.graph.links import Links
from topicweave.inference.link_functions import ExponentialLink
from topicweave.kernels.simd import pad_to_lanes
from topicweave.recommender.features.random_walks import GraphPropagator
from topicweave.recommender.features.table import FEATURE_INDEX
from topicweave.utils.array_types import Float32Array, Float64Array

TOPICS_PER_BATCH = 32


class TopicFeatures:
    """(n_topics, n_documents) matrices of the candidates, so that each feature is one matrix product."""

    def __init__(self, proportions: Float64Array, links: Links, propagator: GraphPropagator) -> None:
        n_topics, n_unlinked = proportions.shape[1], max(links.n_unlinked, 1)
        link_function = ExponentialLink.fit_with_unlinked_pairs(links, pad_to_lanes(proportions), n_topics, n_unlinked)
        topics = np.array(proportions.T, np.float32, order="C")
        self._sqrt_smoothed = np.empty_like(topics)
        for start in range(0, n_topics, TOPICS_PER_BATCH):
            batch = slice(start, start + TOPICS_PER_BATCH)
            np.sqrt(propagator.smooth_over_neighbours(topics[batch], 2), out=self._sqrt_smoothed[batch])
        self._link_rates = topics * link_function.coefficients.astype(np.float32)[:, None]
        self.sqrt_proportions = np.sqrt(topics, out=topics)

    def fill_query_features(self, query_proportions: Float64Array, out: Float32Array) -> None:
        sqrt_queries = np.sqrt(query_proportions, dtype=np.float32)
        np.matmul(sqrt_queries, self.sqrt_proportions, out=out[FEATURE_INDEX["topic_affinity"]])
        np.matmul(sqrt_queries, self._sqrt_smoothed, out=out[FEATURE_INDEX["neighbourhood_topics"]])
        np.matmul(sqrt_queries * sqrt_queries, self._link_rates, out=out[FEATURE_INDEX["topic_link_rate"]])

    def fill_known_link_features(self, weights: Float32Array, out: Float32Array) -> None:
        """Fill "known_topics". ``weights`` is (n_queries, n_documents), and sums to 1 over a query's known links."""
        np.matmul(weights @ self.sqrt_proportions.T, self.sqrt_proportions, out=out[FEATURE_INDEX["known_topics"]])
