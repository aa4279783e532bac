"""Minka's fixed-point iteration for the concentration parameters of a Dirichlet-multinomial.

A *draw* is a token that the prior generated, a table in the Chinese restaurant process. For count n and concentration
a, the expected number of draws is a * (digamma(n + a) - digamma(a)).
"""

import numpy as np

from topicweave.kernels.matrices import accumulate_prior_draws
from topicweave.utils.array_types import Float32Array, Float64Array

INITIAL_WORD_PRIOR = 0.05
MIN_LEARNED_PRIOR, MAX_LEARNED_PRIOR = 1e-4, 1e3
# With more topics than the data identifies, the priors would grow until all topics were equal. Their sums are capped at
# these multiples of the mean token count of a document and of a topic.
MAX_DOCUMENT_PRIOR_RATIO, MAX_WORD_PRIOR_RATIO = 0.25, 1.0
# In sweeps. The first counts are mostly noise, and later ones change slowly.
PRIOR_UPDATE_START, PRIOR_UPDATE_INTERVAL = 3, 3
OVERRELAXATION = 2.0


def is_prior_update_due(sweep: int) -> bool:
    return sweep >= PRIOR_UPDATE_START and sweep % PRIOR_UPDATE_INTERVAL == 0


def compute_expected_draws(counts: Float32Array, prior: Float64Array) -> Float64Array:
    """Sum the expected draws over the rows of ``counts``, for each of its first ``len(prior)`` columns."""
    draws = np.zeros(len(prior))
    accumulate_prior_draws(counts, prior, draws)
    return draws


def compute_total_draws(totals: Float32Array, prior_sum: float) -> float:
    """Sum the expected draws of each distribution's total count, which gives the fixed point's denominator."""
    return float(compute_expected_draws(totals.reshape(-1, 1), np.array([prior_sum]))[0])


def update_dirichlet_prior(
    prior: Float64Array, draws: Float64Array, total_draws: float, max_sum: float
) -> Float64Array:
    """Take one fixed-point step. The prior's mean converges at once but its sum slowly, so that is over-relaxed."""
    growth = draws.sum() / total_draws
    prior_sum = min(prior.sum() * growth * np.clip(growth, 0.5, 2) ** (OVERRELAXATION - 1), max_sum)
    return np.clip(prior_sum * draws / max(draws.sum(), 1e-300), MIN_LEARNED_PRIOR, MAX_LEARNED_PRIOR)
