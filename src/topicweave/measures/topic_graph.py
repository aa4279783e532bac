"""A sparse graph of positively correlated topics, by neighbourhood selection with the lasso."""

import numpy as np
from scipy import linalg, optimize

from topicweave.utils.array_types import Float64Array

# Weaker correlations are of no practical interest, even if they are statistically significant.
MIN_PENALTY = 0.1


def compute_default_penalty(n_topics: int, n_documents: int) -> float:
    """Return a lasso penalty above the maximum correlation expected among ``n_topics`` independent topics."""
    return min(max(MIN_PENALTY, 3 * np.sqrt(np.log(n_topics) / n_documents)), 0.9)


def estimate_partial_correlations(correlation: Float64Array, penalty: float) -> Float64Array:
    """Regress each topic on the others by the lasso. A pair is non-zero if both of its coefficients are.

    This is Meinshausen and Bühlmann's method with non-negative coefficients: centred logits sum to zero, so an
    unconstrained regression would only find that a logit is minus the sum of the others.
    ``correlation`` and the result are (n_topics, n_topics).
    """
    n_topics = len(correlation)
    coefficients = np.zeros((n_topics, n_topics))
    for topic in range(n_topics if n_topics > 2 else 0):
        predictors = np.flatnonzero(np.arange(n_topics) != topic)
        factor = linalg.cholesky(correlation[np.ix_(predictors, predictors)] + 1e-9 * np.eye(n_topics - 1))
        target = linalg.solve_triangular(factor, correlation[topic, predictors] - penalty, trans="T")
        coefficients[topic, predictors] = optimize.nnls(factor, target)[0]
    return np.minimum(np.sqrt(coefficients * coefficients.T), 1) * (correlation > 0)
