"""Ranking measures of link prediction: mean rank, recall at k, reciprocal rank, average precision, NDCG and AUC."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.utils.array_types import Float64Array, Int32Array
from topicweave.utils.input_types import MatrixLike
from topicweave.utils.messages import InputError

RANKING_MEASURES = ("rank", "recall", "reciprocal_rank", "average_precision", "ndcg", "auc")


def link_measures(scores: ArrayLike, truth: MatrixLike, top: int = 10) -> dict[str, Float64Array]:
    """Measure each query's ranking of the candidates.

    Each measure is averaged over all orders of tied candidates, so a constant score performs at chance.
    Average precision follows scikit-learn instead, and uses the precision at the last rank of a tie.

    Parameters
    ----------
    scores : array of shape (n_queries, n_candidates)
        A higher score predicts a link. Queries can be measured in blocks: see :func:`mean_measures`.
    truth : sparse or dense matrix of shape (n_queries, n_candidates)
        Non-zero where there is a link.
    top : int, default 10
        The rank cutoff for ``recall``.

    Returns
    -------
    dict of arrays of shape (n_queries,)
        Every value is NaN for a query without links.

        - ``rank``: predictive link rank, the mean rank of the true links, from 1. Lower is better.
        - ``recall``: the fraction of the true links that are among the ``top`` best candidates.
        - ``reciprocal_rank``: the mean of 1 / rank over all true links, not only the first.
        - ``average_precision``, ``ndcg`` and ``auc``: as in scikit-learn. ``auc`` is also NaN for a query
          that is linked to every candidate.

    Raises
    ------
    InputError
        If the shapes differ, ``top`` is less than 1, or a query with links has a NaN score.
    """
    scores = np.asarray(scores)
    if scores.ndim != 2 or scores.shape != np.shape(truth):
        raise InputError(
            f"`scores` has shape {scores.shape} and `truth` {np.shape(truth)}. Both must be queries by candidates."
        )
    if top < 1:
        raise InputError(f"`top` must be at least 1, not {top}.")
    # The comparison sums duplicate entries in place, so it needs a copy.
    is_link = sparse.csr_array(truth, copy=True) != 0
    n_links, rank_counts = np.diff(is_link.indptr), np.empty((3, is_link.nnz), np.int32)
    queries, values = np.flatnonzero(n_links), np.full((len(RANKING_MEASURES), len(scores)), np.nan)
    for query in queries:
        sorted_scores, entries = np.sort(scores[query]), slice(is_link.indptr[query], is_link.indptr[query + 1])
        if np.isnan(sorted_scores[-1]):
            raise InputError(f"Row {query} of `scores` contains NaN, which cannot be ranked.")
        link_scores = np.sort(scores[query][is_link.indices[entries]])
        rank_counts[0, entries] = sorted_scores.searchsorted(link_scores, "right")
        rank_counts[1, entries] = sorted_scores.searchsorted(link_scores)
        rank_counts[2, entries] = link_scores.searchsorted(link_scores)
    if len(queries):
        values[:, queries] = _compute_ranking_measures(rank_counts, n_links[queries], scores.shape[1], top)
    return dict(zip(RANKING_MEASURES, values, strict=True))


def mean_measures(blocks: Iterable[dict[str, Float64Array]]) -> dict[str, float]:
    """Average each measure over the queries of all blocks.

    Parameters
    ----------
    blocks : iterable of dict
        Results of :func:`link_measures`.

    Returns
    -------
    dict of float
        Each measure's mean over the queries that have a value, or NaN if there are none.
    """
    blocks = list(blocks)
    values = {name: np.concatenate([np.empty(0), *(block[name] for block in blocks)]) for name in RANKING_MEASURES}
    return {name: np.nan if np.isnan(array).all() else float(np.nanmean(array)) for name, array in values.items()}


def _compute_ranking_measures(
    rank_counts: Int32Array, n_links: NDArray[np.integer], n_candidates: int, top: int
) -> tuple[Float64Array, ...]:
    """Return the ``RANKING_MEASURES`` of queries that have ``n_links >= 1``.

    ``rank_counts`` has a column for each link, in query order, and three rows: the number of candidates with a lower
    or equal score, of candidates with a lower score, and of links with a lower score.
    """
    # A link and the candidates tied with it occupy the ranks from tie_starts + 1 to tie_stops.
    tie_starts, tie_stops = n_candidates - rank_counts[:2]
    query_starts, ranks = np.cumsum(n_links) - n_links, np.arange(1, n_candidates + 1)
    # The gains of recall, reciprocal rank and DCG are cumulative, so that the sum over a tie is one difference.
    cumulative_gains = [np.append(0.0, np.cumsum(gains)) for gains in (ranks <= top, 1 / ranks, 1 / np.log2(ranks + 1))]

    def average_per_query(link_values: Float64Array) -> Float64Array:
        return np.add.reduceat(link_values, query_starts) / n_links

    mean_gains = ((gains[tie_stops] - gains[tie_starts]) / (tie_stops - tie_starts) for gains in cumulative_gains)
    recall, reciprocal_rank, discounted_gain = map(average_per_query, mean_gains)
    rank = average_per_query((tie_starts + 1.0 + tie_stops) / 2)
    precision = average_per_query((np.repeat(n_links, n_links) - rank_counts[2]) / tie_stops)
    auc = 1 - (rank - (n_links + 1) / 2) / np.where(n_links < n_candidates, n_candidates - n_links, np.nan)
    return rank, recall, reciprocal_rank, precision, discounted_gain * n_links / cumulative_gains[2][n_links], auc
