"""Corpora drawn from known correlations, trends and word drift."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special


class CorrelatedCorpus(NamedTuple):
    counts: sparse.csr_array
    topics: np.ndarray  # topics by words, or slices by topics by words
    proportions: np.ndarray


def make_paired_covariance(n_topics, pairs, strength=0.8, variance=2.0):
    covariance = np.eye(n_topics)
    for row, column in pairs:
        covariance[row, column] = covariance[column, row] = strength
    return variance * covariance


def compute_centered_correlation(covariance):
    centering = np.eye(len(covariance)) - 1 / len(covariance)
    centered = centering @ covariance @ centering
    return centered / np.sqrt(np.outer(np.diag(centered), np.diag(centered)))


def make_correlated_corpus(covariance, n_documents=1000, topics=None, mean=0, length=80, seed=0):
    rng = np.random.default_rng(seed)
    if topics is None:
        topics = rng.dirichlet(np.full(200, 0.05), len(covariance))
    logits = rng.multivariate_normal(np.zeros(len(covariance)) + mean, covariance, n_documents)
    proportions = special.softmax(logits, axis=1)
    return CorrelatedCorpus(sparse.csr_array(rng.multinomial(length, proportions @ topics)), topics, proportions)


def make_drifting_corpus(means, covariances, sizes, word_variance=0.0, length=80, seed=0):
    """Sample a slice for each mean, covariance and size. Return the corpus and each document's slice index."""
    rng = np.random.default_rng(seed)
    initial_topics = rng.dirichlet(np.full(200, 0.05), len(means[0])) + 1e-9
    steps = rng.normal(0, np.sqrt(word_variance), (len(means), *initial_topics.shape))
    topics = special.softmax(np.log(initial_topics) + steps.cumsum(axis=0), axis=2)
    parts = [
        make_correlated_corpus(*arguments, length=length, seed=rng.integers(2**31))
        for arguments in zip(covariances, sizes, topics, means, strict=True)
    ]
    counts, proportions = (
        sparse.vstack([part.counts for part in parts]),
        np.vstack([part.proportions for part in parts]),
    )
    return CorrelatedCorpus(counts, topics, proportions), np.repeat(np.arange(len(sizes)), sizes)
