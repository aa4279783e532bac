"""Link probabilities for unobserved (unlabelled) documents, whose links are unknown.

The recommender is trained on the observed documents and scores only those. Observed documents with the same
label set form a group, and each unobserved document gets a distribution over the groups, from its own link
probabilities. Its link probability with a query is the expectation, under that distribution, of the query's mean
link probability with a group.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, materialize_counts, select_count_rows
from topicweave.engine.executors.threads import ThreadPool
from topicweave.graph.links import Links
from topicweave.recommender.features.extractor import LinkFeatureExtractor, TermWeightings, fit_term_weightings
from topicweave.recommender.training import RecommenderModel, RecommenderTrainer
from topicweave.search.queries import LinkQueries, split_query_blocks
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows_l1

MAX_GROUPS_PER_DOCUMENT = 32
# Beyond this many pairs, unobserved documents are compared with a sample of the observed ones.
MAX_IMPUTATION_PAIRS, MIN_REFERENCE_DOCUMENTS = 50_000_000, 2000


@dataclass(frozen=True)
class Imputation:
    """The label-set groups of the observed documents, and the unobserved documents' distributions over them."""

    is_observed: NDArray[np.bool_]
    group_indices: NDArray[np.int32]  # of the observed documents
    #: (n_unobserved, n_groups). The remainder of a row, up to 1, is uniform over the observed documents.
    memberships: sparse.csr_array

    def reindex_queries(self, queries: LinkQueries, counts: CountMatrix, proportions: Float64Array) -> LinkQueries:
        """Re-index ``queries`` to the observed documents. ``counts`` and ``proportions`` cover all documents.

        A known link to an unobserved document is evidence through that document's words and topics.
        """
        training_rows = np.where(queries.training_rows >= 0, self._observed_indices[queries.training_rows], -1)
        query_counts, query_proportions = materialize_counts(queries.counts, "A block of queries"), queries.proportions
        linked_rows = np.unique(queries.known_links.indices[~self.is_observed[queries.known_links.indices]])
        if len(linked_rows):
            known_links, linked_counts = queries.known_links[:, linked_rows].astype(np.float32), counts[linked_rows]
            topic_counts = query_proportions * query_counts.sum(axis=1)[:, None]
            topic_counts += known_links @ (proportions[linked_rows] * linked_counts.sum(axis=1)[:, None])
            totals = topic_counts.sum(axis=1, keepdims=True)
            query_proportions = np.divide(topic_counts, totals, out=query_proportions.copy(), where=totals > 0)
            query_counts = query_counts + known_links @ linked_counts
        return LinkQueries(query_counts, query_proportions, training_rows, queries.known_links[:, self.is_observed])

    def expand_probabilities(self, observed_probabilities: Float32Array, queries: LinkQueries) -> Float32Array:
        """Extend (n_queries, n_observed) probabilities to (n_queries, n_documents). ``queries`` are re-indexed."""
        result = np.empty((len(observed_probabilities), len(self.is_observed)), np.float32)
        result[:, self.is_observed] = observed_probabilities
        probabilities = observed_probabilities.copy()
        probabilities[queries.get_excluded_pairs()] = 1
        imputed = self.memberships @ (self._group_averaging @ probabilities.T)
        imputed += np.outer(self._remainders, probabilities.mean(axis=1))
        result[:, ~self.is_observed] = np.minimum(imputed.T, 1)
        return result

    @cached_property
    def _observed_indices(self) -> NDArray[np.intp]:
        return np.where(self.is_observed, np.cumsum(self.is_observed) - 1, -1)

    @cached_property
    def _group_averaging(self) -> sparse.csr_array:
        weights = 1 / np.bincount(self.group_indices)[self.group_indices]
        return _make_group_matrix(self.group_indices, weights, self.memberships.shape[1])

    @cached_property
    def _remainders(self) -> Float32Array:
        return np.maximum(1 - self.memberships.sum(axis=1), 0)


def fit_imputation(
    trainer: RecommenderTrainer, model: RecommenderModel, counts: CountMatrix, proportions: Float64Array, links: Links
) -> tuple[Imputation, TermWeightings]:
    """Return the imputation, and the term weightings of the observed documents.

    ``trainer`` has the observed documents. ``counts``, ``proportions`` and ``links`` cover all documents. Each
    unobserved document is scored against the references, which are a sample of the observed documents.
    """
    observed, unobserved_rows, use_walks = trainer.links, np.flatnonzero(~links.is_observed), trainer.use_walks
    rng = np.random.default_rng([trainer.seed, 6])
    weightings = fit_term_weightings(trainer.counts, observed, rng, use_walks)
    n_references = max(MAX_IMPUTATION_PAIRS // len(unobserved_rows), MIN_REFERENCE_DOCUMENTS)
    references = np.sort(rng.permutation(len(observed))[:n_references])
    sample_counts, sample_links = select_count_rows(trainer.counts, references), observed[references]
    size_ratio = len(observed) / len(references)
    sample_weightings = weightings
    if size_ratio > 1:
        sample_weightings = fit_term_weightings(sample_counts, sample_links, rng, use_walks)
    sample = sample_counts, proportions[np.flatnonzero(links.is_observed)[references]], sample_links
    extractor = LinkFeatureExtractor(*sample, sample_weightings, trainer.ignored_groups, use_walks)

    group_indices = _compute_group_indices(observed)
    group_count = int(group_indices.max()) + 1
    # A document links to all members of its group, so dividing by their number gives its membership.
    weights = size_ratio / (observed.degrees[references] + 1)
    pooling = _make_group_matrix(group_indices[references], weights, group_count)

    def compute_memberships(block: slice) -> sparse.csr_array:
        rows = unobserved_rows[block]
        queries = LinkQueries.from_counts(counts[rows], proportions[rows], len(references))
        probabilities = model.predict_probabilities(extractor, queries, size_ratio)
        memberships = normalize_rows_l1((pooling @ probabilities.T).T, min_sum=1)
        memberships[np.diff(queries.counts.indptr) == 0] = 0
        if group_count > MAX_GROUPS_PER_DOCUMENT:
            dropped_groups = np.argpartition(memberships, -MAX_GROUPS_PER_DOCUMENT)[:, :-MAX_GROUPS_PER_DOCUMENT]
            np.put_along_axis(memberships, dropped_groups, 0, axis=1)
        return sparse.csr_array(memberships)

    blocks = split_query_blocks(len(unobserved_rows), len(references))
    with ThreadPool(trainer.n_jobs) as threads:
        batches = list(threads.map_with_progress("Scoring unlabelled documents", compute_memberships, blocks))
    return Imputation(links.is_observed, group_indices, sparse.vstack(batches, format="csr")), weightings


def _compute_group_indices(observed: Links) -> NDArray[np.int32]:
    """Number the distinct label sets, and return each document's number."""
    assert observed.labels is not None
    label_indices = observed.labels.select("row", pl.col("label").rank("dense").cast(pl.String))
    label_sets = label_indices.group_by("row").agg(pl.col("label").unique().sort().str.join(",")).sort("row")
    return label_sets["label"].rank("dense").to_numpy().astype(np.int32) - 1


def _make_group_matrix(group_indices: NDArray[np.int32], weights: Float64Array, group_count: int) -> sparse.csr_array:
    """Return a (n_groups, n_documents) matrix with each document's weight in the row of its group."""
    coordinates = group_indices, np.arange(len(group_indices))
    return sparse.csr_array((weights.astype(np.float32), coordinates), (group_count, len(group_indices)))
