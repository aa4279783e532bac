"""Corpora and networks drawn from known parameters."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from topicweave import Links


class PlantedCorpus(NamedTuple):
    counts: sparse.csr_array
    topics: np.ndarray  # topics by words
    means: np.ndarray  # the share of each document's tokens that each topic gave

    @property
    def labels(self):
        return self.means.argmax(axis=1)

    @property
    def texts(self):
        words = np.array([make_word(column) for column in range(self.counts.shape[1])])
        return [" ".join(np.repeat(words, row)) for row in self.counts.toarray()]


def make_word(number):
    """A word that no tokenizer splits or drops."""
    return "zq" + "".join("bcdfghjklm"[int(digit)] for digit in f"{number:03}")


def make_planted_corpus(n_documents=200, n_words=100, n_topics=4, length=40, alpha=0.1, word_prior=0.05, seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, word_prior), n_topics)
    proportions = rng.dirichlet(np.broadcast_to(alpha, n_topics), n_documents)
    tokens = rng.multinomial(1 + rng.poisson(length - 1, n_documents), proportions)
    counts = sum(rng.multinomial(tokens[:, topic], topics[topic]) for topic in range(n_topics))
    return PlantedCorpus(sparse.csr_array(counts), topics, tokens / tokens.sum(axis=1, keepdims=True))


def sample_links(probabilities, seed=0):
    linked = np.random.default_rng(seed).random(probabilities.shape) < probabilities
    return Links.from_matrix(np.triu(linked, 1))


def make_planted_links(means, coefficients=4.0, intercept=-6.0, seed=0):
    """Links under the exponential link function."""
    return sample_links(np.exp((means * coefficients) @ means.T + intercept), seed)


def make_label_links(labels):
    """Every pair of documents that share a label."""
    return Links.from_matrix(np.equal.outer(labels, labels))


def to_dense_adjacency(links):
    everyone = np.arange(len(links))
    return links.between(everyone, everyone).toarray()


def match_topics(planted_topics, found_topics):
    """The found topic that goes with each planted one, and their total variation distances."""
    distances = np.abs(planted_topics[:, None] - found_topics).sum(axis=2) / 2
    rows, columns = linear_sum_assignment(distances)
    return columns, distances[rows, columns]
