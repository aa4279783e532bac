"""Computation of the features in ``table.py``, for a block of queries and every training document.

Each ``_fill`` method writes its features into ``out``, of shape (n_features, n_queries, n_documents). ``signals`` is a
(4, n_queries, n_documents) buffer of values to propagate over the network, where one pass serves all four layers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, map_row_blocks
from topicweave.graph.links import EdgeLinks, Links
from topicweave.kernels.link_features import compute_compressed_z_scores, compute_sharpened_weights, find_top_k_columns
from topicweave.recommender.features.documents import compute_direction_features, compute_popularity_features
from topicweave.recommender.features.random_walks import GraphPropagator, LayerMapping
from topicweave.recommender.features.table import FEATURE_GROUPS, FEATURE_INDEX, N_TEXT_FEATURES, WALK_WEIGHT_FLOOR
from topicweave.recommender.features.topics import TopicFeatures
from topicweave.search.inverted_index import InvertedIndex, TermWeighting, apply_sublinear_tf
from topicweave.search.queries import LinkQueries
from topicweave.search.term_weights import compute_idf_weights, compute_word_link_lifts
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.messages import report_progress

# The layers of signals. The cosine layers are reused once the word features are complete.
IDF_WEIGHTS, LIFT_WEIGHTS, IDF_COSINES, LIFT_COSINES = range(4)
PRELIMINARY_WEIGHTS, KNOWN_WEIGHTS = IDF_COSINES, LIFT_COSINES

#: For each step of the random walk, the layers whose mass is a feature.
WALK_FEATURES: list[dict[int, str]] = [
    {IDF_WEIGHTS: "one_step"},
    {LIFT_WEIGHTS: "two_steps_linking", KNOWN_WEIGHTS: "two_steps_known"},
    {},
    {IDF_WEIGHTS: "four_steps", PRELIMINARY_WEIGHTS: "near_likely", KNOWN_WEIGHTS: "four_steps_known"},
]
PRELIMINARY_SCORE = {
    "rare_words": 1,
    "neighbourhood_rare_words": 2,
    "neighbourhood_linking_words": 1,
    "topic_affinity": 3,
}
MAX_WALK_COST, WALK_COST_PER_DOCUMENT = 2_000_000, 30  # additions in one pass over the network
EXPANSION_DOCUMENTS, EXPANSION_WORDS = 10, 100


class TermWeightings(NamedTuple):
    idf: TermWeighting
    lift: TermWeighting


def fit_term_weightings(
    counts: CountMatrix, links: Links, rng: np.random.Generator, use_walks: bool = True
) -> TermWeightings:
    report_progress("Computing term weights")
    frequencies, graph = map_row_blocks(apply_sublinear_tf, counts), _select_walk_graph(links, use_walks)
    term_weights = compute_idf_weights(counts), compute_word_link_lifts(counts, links, rng)
    return TermWeightings(*(TermWeighting.from_term_weights(frequencies, weights, graph) for weights in term_weights))


def can_run_random_walks(links: Links) -> bool:
    """Return whether the network is sparse enough for about 20 passes over it per query."""
    return links.work <= MAX_WALK_COST + WALK_COST_PER_DOCUMENT * len(links)


def _select_walk_graph(links: Links, use_walks: bool) -> Links:
    return links if use_walks else Links.from_edges([], [], len(links))


class LinkFeatureExtractor:
    """An index of the words, topics and links of the training documents, which are the candidates of every query.

    The features of ``ignored_groups`` are 0. With ``use_walks=False``, nothing is propagated over ``links``.
    """

    def __init__(
        self,
        counts: CountMatrix,
        proportions: Float64Array,
        links: Links,
        weightings: TermWeightings,
        ignored_groups: Sequence[str],
        use_walks: bool = True,
    ) -> None:
        report_progress("Indexing the documents")
        self.links, self.inverted_index, self.weightings = links, InvertedIndex(counts), weightings
        self._ignored_indices = [FEATURE_INDEX[name] for group in ignored_groups for name in FEATURE_GROUPS[group]]
        citations = links.directed.astype(np.float32) if use_walks and isinstance(links, EdgeLinks) else None
        self._propagator = GraphPropagator(_select_walk_graph(links, use_walks), citations)
        self.topics = TopicFeatures(proportions, links, self._propagator)
        mean_cosines = self.inverted_index.compute_mean_cosines(weightings.idf)
        self._document_features = compute_popularity_features(counts, links, self._propagator, mean_cosines)
        self._document_features |= compute_direction_features(citations)
        self._log_scaled_features = ["linked_to_similar", "linked_to_linking", "common_neighbours"]
        self._log_scaled_features += [name for step in WALK_FEATURES for name in step.values()]
        self._log_scaled_features += [] if citations is None else ["cited_by_similar", "cites_similar"]

    def compute_features(self, queries: LinkQueries) -> Float32Array:
        """Return (n_features, n_queries, n_documents). The group "known links" is omitted if no query has any."""
        n_features = len(FEATURE_INDEX) if queries.known_links.nnz else N_TEXT_FEATURES
        out = np.empty((n_features, len(queries), len(self.links)), np.float32)
        signals = np.empty((4, *out.shape[1:]), np.float32)
        for name, values in self._document_features.items():
            out[FEATURE_INDEX[name]] = values
        self.topics.fill_query_features(queries.proportions, out)
        self._fill_cosine_features(queries, signals, out)
        self._fill_neighbourhood_features(signals, out)
        if queries.known_links.nnz:
            self._fill_known_link_features(queries, signals[KNOWN_WEIGHTS], out)
        self._fill_walk_features(queries, signals, out)
        for feature in (out[index] for name in self._log_scaled_features if (index := FEATURE_INDEX[name]) < len(out)):
            np.log(np.add(feature, WALK_WEIGHT_FLOOR, out=feature), out=feature)
        out[[index for index in self._ignored_indices if index < n_features]] = 0
        return out

    def compute_cosines(self, queries: LinkQueries, weighting: TermWeighting) -> Float32Array:
        """Return the (n_queries, n_documents) cosines, with 0 for a query and itself."""
        cosines = self.inverted_index.compute_cosines(apply_sublinear_tf(queries.counts), weighting)
        return _mask_self_matches(cosines, queries)

    def _fill_cosine_features(self, queries: LinkQueries, signals: Float32Array, out: Float32Array) -> None:
        """Fill "cosine" and "similar_documents", and initialize all four layers of ``signals``."""
        signals[IDF_COSINES] = out[FEATURE_INDEX["cosine"]] = self.compute_cosines(queries, self.weightings.idf)
        signals[LIFT_COSINES] = self.compute_cosines(queries, self.weightings.lift)
        compute_sharpened_weights(signals[IDF_COSINES], signals[IDF_WEIGHTS])
        compute_sharpened_weights(signals[LIFT_COSINES], signals[LIFT_WEIGHTS])
        self._fill_query_expansion(queries, signals[IDF_WEIGHTS], out[FEATURE_INDEX["similar_documents"]])

    def _fill_neighbourhood_features(self, signals: Float32Array, out: Float32Array) -> None:
        """Fill the sums of ``signals`` over neighbours, and the z-scores of document and neighbourhood cosines."""
        # To save a buffer, "rare_words" and "linking_words" temporarily hold the sums of the neighbours' cosines.
        cosine_sums = {IDF_COSINES: "rare_words", LIFT_COSINES: "linking_words"}
        undirected = {IDF_WEIGHTS: "linked_to_similar", LIFT_WEIGHTS: "linked_to_linking"} | cosine_sums
        targets = [undirected, {IDF_WEIGHTS: "cited_by_similar"}, {IDF_WEIGHTS: "cites_similar"}]
        self._propagator.sum_over_neighbours(signals, _resolve_feature_names(targets, len(out)), out)
        for (layer, name), weighting in zip(cosine_sums.items(), self.weightings, strict=True):
            buffer = out[FEATURE_INDEX[name]]
            buffer += signals[layer]
            buffer *= weighting.inverse_neighbourhood_norms
            compute_compressed_z_scores(buffer, out[FEATURE_INDEX[f"neighbourhood_{name}"]])
            compute_compressed_z_scores(signals[layer], buffer)

    def _fill_known_link_features(self, queries: LinkQueries, weights: Float32Array, out: Float32Array) -> None:
        """Fill "known_words", "known_topics" and "common_neighbours", and write the known weights to ``weights``."""
        weights[:] = queries.known_links.toarray()
        weights *= 1 / np.maximum(queries.known_link_counts, 1, dtype=np.float32)[:, None]
        self._fill_query_expansion(queries, weights, out[FEATURE_INDEX["known_words"]])
        self.topics.fill_known_link_features(weights, out)
        weights *= len(self.links)
        self._propagator.sum_over_neighbours(weights[None], [{0: FEATURE_INDEX["common_neighbours"]}], out)

    def _fill_walk_features(self, queries: LinkQueries, signals: Float32Array, out: Float32Array) -> None:
        """Fill the ``WALK_FEATURES``. The features in ``PRELIMINARY_SCORE`` must be complete."""
        scores = sum(np.float32(weight) * out[FEATURE_INDEX[name]] for name, weight in PRELIMINARY_SCORE.items())
        weights = np.exp(np.minimum(scores, 60))
        signals[PRELIMINARY_WEIGHTS] = _mask_self_matches(weights / weights.mean(axis=1, keepdims=True), queries)
        targets = _resolve_feature_names(WALK_FEATURES, len(out))
        self._propagator.run_random_walk(signals, targets, queries.training_rows, out)

    def _fill_query_expansion(self, queries: LinkQueries, weights: Float32Array, feature: Float32Array) -> None:
        """Write the z-scores of the IDF cosines of expanded queries to ``feature`` (pseudo-relevance feedback).

        An expanded query is the weighted sum of the ``EXPANSION_DOCUMENTS`` documents with the largest ``weights``,
        truncated to ``EXPANSION_WORDS`` terms.
        """
        documents = np.empty((len(weights), min(EXPANSION_DOCUMENTS, weights.shape[1])), np.int32)
        find_top_k_columns(weights, documents)
        values = np.take_along_axis(weights, documents, 1) * self.weightings.idf.inverse_norms[documents]
        indptr = np.arange(0, documents.size + 1, documents.shape[1], dtype=np.int32)
        top_weights = sparse.csr_array((values.ravel(), documents.ravel(), indptr), weights.shape)
        frequencies = self.inverted_index.combine_documents(top_weights)
        cosines = self.inverted_index.compute_cosines(frequencies, self.weightings.idf, EXPANSION_WORDS)
        compute_compressed_z_scores(_mask_self_matches(cosines, queries), feature)


def _resolve_feature_names(targets: list[dict[int, str]], n_features: int) -> list[LayerMapping]:
    """Replace the feature names in ``targets`` by their indices, and drop those from ``n_features`` on."""
    return [
        {layer: FEATURE_INDEX[name] for layer, name in names.items() if FEATURE_INDEX[name] < n_features}
        for names in targets
    ]


def _mask_self_matches(values: Float32Array, queries: LinkQueries) -> Float32Array:
    """Zero the entry of each query that is a training document, in place, so that it is no evidence for itself."""
    training_queries = np.flatnonzero(queries.training_rows >= 0)
    values[training_queries, queries.training_rows[training_queries]] = 0
    return values
