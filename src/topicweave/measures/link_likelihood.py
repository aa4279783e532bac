"""The log likelihood of held-out links and non-links under predicted link probabilities."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

# Probabilities are clipped as in scikit-learn's log loss, so one pair costs at most 36 nats.
MIN_PROBABILITY = np.finfo(np.float64).eps


class LinkLogLikelihood(NamedTuple):
    """Sums of log probabilities and the link count, which are additive over blocks of queries."""

    link_sum: float
    non_link_sum: float
    n_links: float

    @classmethod
    def from_probabilities(cls, probabilities: ArrayLike, truth: sparse.csr_array) -> Self:
        """Sum over two (n_queries, n_candidates) matrices. The sums are NaN if a probability is outside [0, 1]."""
        probabilities, link_indices = np.asarray(probabilities, np.float64), truth.nonzero()
        if not 0 <= probabilities.min() <= probabilities.max() <= 1:
            return cls(np.nan, np.nan, len(link_indices[0]))
        likelihoods = 1 - probabilities
        likelihoods[link_indices] = probabilities[link_indices]
        log_likelihoods = np.log(np.maximum(likelihoods, MIN_PROBABILITY, out=likelihoods), out=likelihoods)
        link_sum = log_likelihoods[link_indices].sum()
        return cls(link_sum, log_likelihoods.sum() - link_sum, len(link_indices[0]))

    @classmethod
    def from_constant_probability(cls, probability: float, n_links: float, n_pairs: int) -> Self:
        """Compute the sums in closed form when all ``n_pairs`` pairs have the same ``probability``."""
        link_term, non_link_term = np.log(np.maximum([probability, 1 - probability], MIN_PROBABILITY))
        return cls(n_links * link_term, (n_pairs - n_links) * non_link_term, n_links)


def summarize_link_likelihoods(blocks: list[LinkLogLikelihood]) -> dict[str, float]:
    """Return ``link_likelihood`` (links only) and ``pair_likelihood`` (all pairs), in nats per true link."""
    link_sum, non_link_sum, n_links = np.sum(blocks, axis=0)
    n_links = n_links or np.nan
    return {"link_likelihood": link_sum / n_links, "pair_likelihood": (link_sum + non_link_sum) / n_links}
