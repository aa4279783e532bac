"""One round of the link review: score candidate pairs of documents, and keep the least certain."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, special

from topicweave.corpus.corpus import Corpus
from topicweave.graph.links import Links
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.readers.labels.annotation_state import DocumentPair, sort_pair
from topicweave.readers.labels.verdicts import apply_link_overrides
from topicweave.recommender.estimator import LinkRecommender
from topicweave.recommender.training import MIN_LINKED_QUERIES
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows_l2
from topicweave.utils.messages import capture_warnings
from topicweave.utils.ranking import select_top_k

QUERIES_PER_ROUND, CANDIDATES_PER_QUERY = 500, 500
# The logistic curve from cosine similarity to link probability, and the prior variance of a shift of its intercept.
EVEN_ODDS_COSINE, LOGISTIC_SLOPE, PRIOR_VARIANCE = 0.7, 8.0, 4.0

#: Source rows, target rows and link probabilities, each of shape (pairs,).
type ScoredPairs = tuple[NDArray[np.integer], NDArray[np.integer], Float64Array]


class UncertainPair(NamedTuple):
    """The model's ``probability`` of a link, and whether the network under review has that link."""

    probability: float
    is_linked: bool


def find_uncertain_pairs(
    catalog: DocumentCatalog,
    network: Links | None,
    votes: pl.DataFrame,
    answered_pairs: Set[DocumentPair],
    rng: np.random.Generator,
) -> dict[DocumentPair, UncertainPair]:
    """Return pairs of rows, linked or not, that are not in ``answered_pairs``. The least certain is first."""
    queries, row_count = rng.permutation(np.flatnonzero(catalog.has_words))[:QUERIES_PER_ROUND], len(catalog)
    with capture_warnings():
        links = apply_link_overrides(network, votes, catalog.corpus, [])
        if network is not None and np.count_nonzero(network.degrees) > MIN_LINKED_QUERIES:
            sources, targets, probabilities = _score_pairs_by_recommender(catalog, links, queries)
        else:
            sources, targets, probabilities = _score_pairs_by_similarity(catalog, votes, queries)
    pair_codes = np.minimum(sources, targets).astype(np.int64) * row_count + np.maximum(sources, targets)
    is_candidate = (sources != targets) & ~np.isin(pair_codes, [low * row_count + high for low, high in answered_pairs])
    best = np.flatnonzero(is_candidate)[select_uncertain_pairs(sources[is_candidate], probabilities[is_candidate])]
    link_mask = links.between(sources[best], targets[best]).diagonal()
    uncertain_pairs: dict[DocumentPair, UncertainPair] = {}
    for index, is_linked in zip(best.tolist(), link_mask.tolist(), strict=True):
        pair = sort_pair(int(sources[index]), int(targets[index]))
        uncertain_pairs.setdefault(pair, UncertainPair(float(probabilities[index]), is_linked))
    return uncertain_pairs


def _score_pairs_by_recommender(catalog: DocumentCatalog, links: Links, queries: NDArray[np.intp]) -> ScoredPairs:
    # An unlabelled document's links are unknown, not absent, so it is not a training example.
    training_rows = np.arange(len(catalog)) if links.labels is None else np.unique(links.labels["row"])
    documents = Corpus.from_counts(catalog.counts, ids=catalog.corpus.ids)
    model = LinkRecommender(n_components=catalog.n_topics, random_state=catalog.seed, n_jobs=catalog.n_jobs)
    model.fit(documents[training_rows], links=links[training_rows])
    table, ids = model.suggest(documents[queries], CANDIDATES_PER_QUERY), pl.Enum(documents.ids)
    sources, targets = (table[name].cast(ids).to_physical().cast(pl.Int64) for name in ("document", "suggestion"))
    return sources.to_numpy(), targets.to_numpy(), table["score"].to_numpy()


def _score_pairs_by_similarity(catalog: DocumentCatalog, votes: pl.DataFrame, queries: NDArray[np.intp]) -> ScoredPairs:
    vectors = normalize_rows_l2(catalog.features)
    cosines = vectors[queries] @ vectors[catalog.has_words].T
    nearest = select_top_k(cosines, CANDIDATES_PER_QUERY)
    judged_cosines = np.einsum("pf,pf->p", vectors[votes["source"].to_numpy()], vectors[votes["target"].to_numpy()])
    is_accepted = (votes["verdict"] == "accept").to_numpy()
    probabilities = calibrate_cosines(np.take_along_axis(cosines, nearest, 1).ravel(), judged_cosines, is_accepted)
    return np.repeat(queries, nearest.shape[1]), np.flatnonzero(catalog.has_words)[nearest.ravel()], probabilities


def calibrate_cosines(
    cosines: NDArray[np.floating], judged_cosines: Float64Array, is_accepted: NDArray[np.bool_]
) -> Float64Array:
    """Convert ``cosines`` to link probabilities by a logistic curve whose intercept is the verdicts' MAP estimate."""
    judged_logits = LOGISTIC_SLOPE * (judged_cosines - EVEN_ODDS_COSINE)

    def compute_gradient(shift: float) -> float:
        return (is_accepted - special.expit(judged_logits + shift)).sum() - shift / PRIOR_VARIANCE

    bound = PRIOR_VARIANCE * (len(judged_cosines) + 1)
    shift = optimize.brentq(compute_gradient, -bound, bound)
    return special.expit(LOGISTIC_SLOPE * (cosines - EVEN_ODDS_COSINE) + shift)


def select_uncertain_pairs(sources: NDArray[np.integer], probabilities: Float64Array) -> NDArray[np.intp]:
    """Return pair indices by the distance of their probability from 0.5, with one pair per source for diversity."""
    order = np.argsort(np.abs(probabilities - 0.5), kind="stable")
    return order[np.sort(np.unique(sources[order], return_index=True)[1])]
