"""Relevance and FREX, which rank a topic's words by a trade-off between probability and distinctiveness.

``topic_words`` and the scores are (n_topics, n_words). With ``weight=1``, only the probability counts.
"""

import numpy as np
lazy from scipy.stats import rankdata

from topicweave.utils.array_types import Float64Array

DEFAULT_RANKING_WEIGHTS = {"relevance": 0.6, "frex": 0.5}
_MIN_PROBABILITY = np.finfo(np.float64).tiny  # A probability may be exactly zero.


def compute_relevance(topic_words: Float64Array, topic_proportions: Float64Array, weight: float) -> Float64Array:
    """Return the weighted mean of a word's log probability and its log lift over its probability in the corpus."""
    probabilities = np.maximum(topic_words, _MIN_PROBABILITY)
    return np.log(probabilities) - (1 - weight) * np.log(topic_proportions @ probabilities)


def compute_frex(topic_words: Float64Array, weight: float) -> Float64Array:
    """Return the weighted harmonic mean of a word's within-topic quantiles of frequency and exclusivity."""
    totals, scores = np.maximum(topic_words.sum(axis=0), _MIN_PROBABILITY), np.empty(topic_words.shape)
    for topic, probabilities in enumerate(topic_words):
        frequency, exclusivity = rankdata([probabilities, probabilities / totals], "max", axis=1) / len(totals)
        scores[topic] = 1 / (weight / frequency + (1 - weight) / exclusivity)
    return scores
