"""Estimates of a dynamic model for any time slice: the topic proportions and the topics' word probabilities."""

import numpy as np

from topicweave.inference.priors.logistic_normal import sample_stratified_proportions
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows

# The weight of a slice's smoothed prior in its estimated proportions, in documents.
PRIOR_DOCUMENTS = 100


def estimate_topic_trends(
    means: Float64Array, covariances: Float64Array, mean_covariances: Float64Array, proportion_sums: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Estimate each slice's expected proportions and their delta-method standard errors, both (n_slices, K).

    ``means`` and ``covariances`` define the slices' priors, ``mean_covariances`` are the posterior covariances of
    ``means``, and ``proportion_sums`` sums each slice's documents. Real logits are not exactly normal, so the priors'
    expectations are rescaled to match the corpus totals.
    """
    expected, errors = np.empty_like(means), np.empty_like(means)
    for t, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        samples = sample_stratified_proportions(mean, covariance)
        expected[t] = samples.mean(axis=0)
        jacobian = np.diag(expected[t]) - samples.T @ samples / len(samples)
        errors[t] = np.sqrt(np.maximum(np.sum(jacobian @ mean_covariances[t] * jacobian, axis=1), 0))
    rescaled = normalize_rows(expected * proportion_sums.sum(axis=0) / (proportion_sums.sum(axis=1) @ expected))
    proportions = normalize_rows(proportion_sums + PRIOR_DOCUMENTS * rescaled)
    return proportions, errors * proportions / expected


def interpolate_topic_words(slice_words: Float32Array, slice_times: Float64Array, time: float) -> Float64Array:
    """Return the (K, n_words) topics at ``time``, interpolating the logits of ``slice_words`` linearly."""
    position = np.interp(time, slice_times, np.arange(len(slice_times)))
    index, fraction = int(position), position % 1
    if not fraction:
        return normalize_rows(slice_words[index])
    return normalize_rows(slice_words[index] ** (1 - fraction) * slice_words[index + 1] ** fraction)
