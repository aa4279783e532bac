"""Adapter for topica."""

import numpy as np
from scipy import sparse
lazy import topica

from benchmarks.harness.corpora import LinkedCorpus
from benchmarks.harness.rankers import N_TOPICS, SEED, FittedRanker
from benchmarks.harness.timing import measure_call
from benchmarks.harness.topic_fits import (
    ALPHA,
    ETA,
    N_THREADS,
    FittedTopicModel,
    reorder_vocabulary_columns,
    to_token_lists,
)
from benchmarks.peers import Peer
from topicweave.utils.array_types import Float64Array

PEER = Peer.from_package("topica")


def fit_rtm(network: LinkedCorpus, **settings: float) -> FittedRanker:
    documents, pairs = to_token_lists(network.counts), list(map(tuple, network.list_edges().tolist()))
    model = topica.RTM(N_TOPICS, link="exponential", seed=SEED, **settings)
    _, seconds = measure_call(lambda: model.fit(documents, pairs))

    def score_links(new_counts: sparse.csr_array) -> Float64Array:
        result = np.zeros((new_counts.shape[0], len(documents)))
        for row, tokens in zip(result, to_token_lists(new_counts), strict=True):
            for candidate, probability in model.suggest_links(tokens, top_n=len(documents)):
                row[candidate] = probability
        return result

    return FittedRanker(seconds, score_links)


def fit_tuned_rtm(network: LinkedCorpus) -> FittedRanker:
    """Fit with a smoother prior and ``rho`` set to the number of non-links, which ranks better than the defaults."""
    return fit_rtm(network, alpha=0.25, rho=network.links.n_unlinked)


def fit_lda(counts: sparse.csr_array, n_topics: int, sweeps: int, sampler: str) -> FittedTopicModel:
    corpus = topica.Corpus.from_documents(to_token_lists(counts))
    model = topica.LDA(
        n_topics, alpha_sum=ALPHA * n_topics, beta=ETA, sampler=sampler, seed=SEED, num_threads=N_THREADS
    )
    _, seconds = measure_call(lambda: model.fit(corpus, iters=sweeps, progress=False))
    return _wrap_fitted_model(model, seconds)


def fit_ctm(counts: sparse.csr_array, n_topics: int, iterations: int) -> FittedTopicModel:
    corpus, model = topica.Corpus.from_documents(to_token_lists(counts)), topica.CTM(n_topics, seed=SEED)
    _, seconds = measure_call(lambda: model.fit(corpus, iters=iterations, num_threads=N_THREADS, progress=False))
    return _wrap_fitted_model(model, seconds)


def _wrap_fitted_model(model: topica.LDA | topica.CTM, seconds: float) -> FittedTopicModel:
    def infer_topics(new_counts: sparse.csr_array) -> tuple[Float64Array, float]:
        documents = to_token_lists(new_counts)
        return measure_call(lambda: model.transform(documents))

    return FittedTopicModel(reorder_vocabulary_columns(model.topic_word, model.vocabulary), seconds, infer_topics)
