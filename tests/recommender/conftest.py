from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from support.synthetic_networks import make_planted_corpus, make_word

import topicweave as tw

N_DOCUMENTS, N_TRAINING, N_WORDS, N_CLASSES = 700, 500, 300, 12


class Citations(NamedTuple):
    corpus: tw.Corpus
    links: tw.Links
    classes: np.ndarray

    @property
    def training(self):
        return self.corpus[:N_TRAINING]

    @property
    def queries(self):
        return self.corpus[N_TRAINING:]

    @property
    def training_links(self):
        return self.links[:N_TRAINING]

    @property
    def truth(self):
        return self.links.between(np.arange(N_TRAINING, N_DOCUMENTS), np.arange(N_TRAINING)).toarray()


@pytest.fixture(scope="session")
def citations():
    """Links depend on topics, which the words reveal, and on communities, which only the links reveal."""
    planted, rng = make_planted_corpus(N_DOCUMENTS, N_WORDS, N_CLASSES, alpha=0.03), np.random.default_rng(1)
    communities = rng.integers(4, size=N_DOCUMENTS)
    probabilities = (planted.means @ planted.means.T) * np.where(np.equal.outer(communities, communities), 0.5, 0.01)
    probabilities *= rng.uniform(0.2, 1.8, N_DOCUMENTS)
    corpus = tw.Corpus.from_counts(
        planted.counts,
        vocabulary=[make_word(column) for column in range(N_WORDS)],
        ids=[f"d{row}" for row in range(N_DOCUMENTS)],
        metadata=pl.DataFrame(
            {"year": rng.integers(2000, 2010, N_DOCUMENTS), "class": [f"t{label}" for label in planted.labels]}
        ),
    )
    return Citations(
        corpus, tw.Links.from_matrix(np.tril(rng.random(probabilities.shape) < probabilities)), planted.labels
    )


@pytest.fixture(scope="session")
def fit_recommender():
    def fit_model(documents, links, **parameters):
        parameters = {"n_components": 6, "max_iter": 15, "random_state": 0} | parameters
        return tw.LinkRecommender(**parameters).fit(documents, links=links)

    return fit_model


@pytest.fixture(scope="session")
def model(citations, fit_recommender):
    return fit_recommender(citations.training, citations.training_links)
