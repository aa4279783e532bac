"""A common interface for link rankers, with adapters for topicweave's models and the baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from benchmarks.harness.corpora import LinkedCorpus
from benchmarks.harness.timing import measure_call
from topicweave import LDA, RTM, LinkRecommender
from topicweave.model_selection.baselines import NeighbourBaseline, TfidfBaseline
from topicweave.utils.array_types import Float64Array

N_TOPICS = 20
SEED = 0


@dataclass(frozen=True)
class FittedRanker:
    """A fitted ranker. ``score_links`` maps query counts to scores of shape (n_queries, n_training_documents)."""

    fit_seconds: float
    score_links: Callable[[sparse.csr_array], Float64Array]
    topic_proportions: Float64Array | None = None


RankerFactory = Callable[[LinkedCorpus], FittedRanker]


def fit_rtm(network: LinkedCorpus, n_jobs: int | None = None) -> FittedRanker:
    model = RTM(n_components=N_TOPICS, random_state=SEED, n_jobs=n_jobs)
    _, seconds = measure_call(lambda: model.fit(network.counts, links=network.links))
    return FittedRanker(seconds, model.link_scores, model.topic_shares_)


def fit_recommender(network: LinkedCorpus, ignore: Sequence[str] = ()) -> FittedRanker:
    model = LinkRecommender(ignore=ignore, n_components=N_TOPICS, random_state=SEED)
    _, seconds = measure_call(lambda: model.fit(network.counts, links=network.links))
    return FittedRanker(seconds, model.link_scores)


def fit_lda(network: LinkedCorpus) -> FittedRanker:
    model, seconds = measure_call(lambda: LDA(n_components=N_TOPICS, random_state=SEED).fit(network.counts))
    return FittedRanker(
        seconds, lambda query_counts: model.transform(query_counts) @ model.document_topics_.T, model.topic_shares_
    )


def fit_tfidf_baseline(network: LinkedCorpus) -> FittedRanker:
    baseline, seconds = measure_call(lambda: TfidfBaseline().fit(network.counts))
    return FittedRanker(seconds, baseline.link_scores)


def fit_neighbour_baseline(network: LinkedCorpus) -> FittedRanker:
    tfidf, tfidf_seconds = measure_call(lambda: TfidfBaseline().fit(network.counts))
    baseline, neighbour_seconds = measure_call(lambda: NeighbourBaseline(tfidf, network.links))
    return FittedRanker(
        tfidf_seconds + neighbour_seconds,
        lambda query_counts: baseline.aggregate_cosines(tfidf.link_scores(query_counts)),
    )


def fit_degree_baseline(network: LinkedCorpus) -> FittedRanker:
    degrees = network.links.degrees.astype(float)
    return FittedRanker(0, lambda query_counts: np.tile(degrees, (query_counts.shape[0], 1)))


def compile_kernels(network: LinkedCorpus) -> None:
    """Fit once and discard the result, so that no later timing includes Numba compilation."""
    fit_rtm(network)
    fit_lda(network)
