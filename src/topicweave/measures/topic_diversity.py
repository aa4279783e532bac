"""Topic diversity, stability across seeds, and detection of empty and duplicate topics."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from topicweave.utils.messages import InputError

MAX_DUPLICATE_DISTANCE = 0.05  # Hellinger distance between two word distributions
MAX_EMPTY_FRACTION = 0.1  # of the mean token count of a topic


def compute_topic_diversity(top_words: NDArray[np.integer]) -> float:
    """Return the fraction of distinct word indices in ``top_words``, of shape (n_topics, n_top_words)."""
    return len(np.unique(top_words)) / top_words.size


def compute_topic_stability(fits: Sequence[NDArray[np.integer]]) -> float:
    """Return the fraction of top words that two fits have in common, averaged over all pairs of fits.

    Each fit is a (n_topics, n_top_words) array of word indices. Topics are matched by an optimal assignment.
    """
    if len(fits) < 2 or len({fit.shape for fit in fits}) > 1:
        raise InputError(f"Stability needs at least 2 fits of one shape, not shapes {[fit.shape for fit in fits]}.")
    (n_topics, n_top_words), size = fits[0].shape, fits[0].size
    shape, indptr = (n_topics, max(fit.max() for fit in fits) + 1), np.arange(0, size + 1, n_top_words)
    indicators = [sparse.csr_array((np.ones(size), fit.flatten(), indptr), shape) for fit in fits]
    overlaps = ((left @ right.T).toarray() for left, right in combinations(indicators, 2))
    return float(np.mean([matrix[linear_sum_assignment(matrix, maximize=True)].sum() for matrix in overlaps]) / size)


def find_empty_topics(token_counts: NDArray[np.floating]) -> NDArray[np.intp]:
    """Return the topics with less than one token. The relative threshold allows for fractional counts."""
    return np.flatnonzero(token_counts < min(1, MAX_EMPTY_FRACTION * token_counts.mean()))


def find_duplicate_topics(topic_words: NDArray[np.floating]) -> list[NDArray[np.intp]]:
    """Return the groups of two or more rows of ``topic_words`` that are nearly the same distribution."""
    sqrt_probabilities = np.sqrt(topic_words, dtype=np.float32)
    is_duplicate = sqrt_probabilities @ sqrt_probabilities.T > 1 - MAX_DUPLICATE_DISTANCE**2
    labels = connected_components(sparse.csr_array(is_duplicate), directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]
