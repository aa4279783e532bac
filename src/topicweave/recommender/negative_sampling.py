"""Training examples of the ranker: a query's links, and a stratified sample of its non-links (negative sampling)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from topicweave.utils.array_types import Float32Array

POSITIVES_PER_QUERY, NEGATIVES_PER_QUERY = 8, 64
COLUMN_INDEX_MASK = (1 << 29) - 1  # the mantissa bits of a float64 that a float32 lacks


@dataclass(frozen=True)
class RankingExamples:
    """Sampled pairs of each query. A weight is the number of pairs that an example represents, and 0 for padding."""

    positives: Float32Array  # (n_queries, POSITIVES_PER_QUERY, n_features)
    positive_weights: Float32Array
    negatives: Float32Array  # (n_queries, NEGATIVES_PER_QUERY, n_features)
    negative_weights: Float32Array
    context: Float32Array  # (n_queries, N_CONTEXT_FEATURES), for the calibration

    @staticmethod
    def from_batches(batches: list[RankingExamples]) -> RankingExamples:
        return RankingExamples(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.context)

    def __getitem__(self, mask: NDArray[np.bool_]) -> RankingExamples:
        return RankingExamples(*(array[mask] for array in vars(self).values()))

    @property
    def is_rankable(self) -> NDArray[np.bool_]:
        """Whether each query has both a positive and a negative example."""
        return (self.positive_weights.sum(axis=1) > 0) & (self.negative_weights.sum(axis=1) > 0)

    @property
    def weights(self) -> Float32Array:
        """Each query's positive weights, followed by its negative weights."""
        return np.hstack([self.positive_weights, self.negative_weights])


def sample_ranking_examples(
    features: Float32Array,
    scores: Float32Array,
    is_link: NDArray[np.bool_],
    is_excluded: NDArray[np.bool_],
    context: Float32Array,
    rng: np.random.Generator,
) -> RankingExamples:
    """Sample links uniformly, and one non-link from each stratum of the ranking by ``scores``.

    The top strata have one document each, so all hard negatives are included. ``features`` is
    (n_features, n_queries, n_documents), and ``scores`` and both masks are (n_queries, n_documents).
    """
    n_queries, n_documents = is_link.shape
    queries, bounds = np.arange(n_queries)[:, None], _compute_rank_strata(n_documents)
    sizes = np.diff(bounds)
    ranks = np.minimum(bounds[:-1] + (rng.random((n_queries, len(sizes))) * sizes).astype(int), n_documents - 1)
    negatives = _find_columns_at_ranks(scores, ranks)
    negative_weights = (sizes * ~(is_link[queries, negatives] | is_excluded[queries, negatives])).astype(np.float32)

    positives = np.zeros((n_queries, POSITIVES_PER_QUERY), np.intp)
    positive_weights = np.zeros(positives.shape, np.float32)
    for query in np.flatnonzero(is_link.any(axis=1)):
        targets = np.flatnonzero(is_link[query])
        sample = rng.permutation(targets)[:POSITIVES_PER_QUERY]
        positives[query, : len(sample)], positive_weights[query, : len(sample)] = sample, len(targets) / len(sample)

    def get_features(documents: NDArray[np.intp]) -> Float32Array:
        return np.ascontiguousarray(features[:, queries, documents].transpose(1, 2, 0))

    return RankingExamples(
        get_features(positives), positive_weights, get_features(negatives), negative_weights, context
    )


def _find_columns_at_ranks(scores: Float32Array, ranks: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the columns at ``ranks`` in each row of ``scores``, where rank 0 is the highest score."""
    # Sorting is much faster than argsort, so the column index is packed into the low bits of each key.
    keys = np.negative(scores, dtype=np.float64)
    bits = keys.view(np.int64)
    bits |= np.arange(scores.shape[1])
    keys.sort(axis=1)
    return np.take_along_axis(bits, ranks, axis=1) & COLUMN_INDEX_MASK


@cache
def _compute_rank_strata(n_documents: int) -> NDArray[np.intp]:
    """Return the bounds of rank strata whose sizes grow geometrically from 1. Trailing strata may be empty."""
    indices = np.arange(NEGATIVES_PER_QUERY + 1)
    offsets = np.geomspace(1, max(n_documents - NEGATIVES_PER_QUERY, 0) + 1, len(indices))
    return np.minimum(indices + np.round(offsets).astype(np.intp) - 1, n_documents)
