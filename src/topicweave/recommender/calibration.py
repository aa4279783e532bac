"""Calibration of ranker scores to link probabilities. It preserves the order of each query's candidates.

A candidate's logit is an increasing piecewise-linear function of its log softmax over the query's scores, plus a linear
function of the query features, which predicts the query's degree. The query features are the three of
``compute_query_context``, the log partition function of the scores, and the maximum log softmax.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logsumexp
lazy from scipy.optimize import minimize

from topicweave.corpus.disk_counts import materialize_counts
from topicweave.engine.executors.threads import ThreadPool
from topicweave.kernels.ranker import add_piecewise_linear
from topicweave.recommender.features.table import FEATURE_INDEX
from topicweave.recommender.negative_sampling import RankingExamples
from topicweave.recommender.ranker import Ranker, train_ranker
from topicweave.search.queries import LinkQueries
from topicweave.utils.array_types import Float32Array, Float64Array

CALIBRATION_KNOTS = np.array([-200, -12, -9, -7, -5.5, -4, -3, -2, -1, 0], np.float32)  # values of the log softmax
N_SLOPES, MIN_SLOPE = len(CALIBRATION_KNOTS) - 1, 0.1
SLOPE_PENALTY, QUERY_WEIGHT_PENALTY = 5.0, 20.0
N_CONTEXT_FEATURES = 3
N_QUERY_FEATURES = N_CONTEXT_FEATURES + 2


def compute_query_context(queries: LinkQueries, features: Float32Array) -> Float32Array:
    """Return each query's log token count, maximum cosine and log number of known links, as (n_queries, 3)."""
    log_lengths = np.log1p(materialize_counts(queries.counts, "A block of queries").sum(axis=1))
    max_cosines = features[FEATURE_INDEX["cosine"]].max(axis=1)
    return np.column_stack([log_lengths, max_cosines, np.log1p(queries.known_link_counts)]).astype(np.float32)


@dataclass(frozen=True)
class Calibration:
    slopes: Float32Array  # one for each segment between CALIBRATION_KNOTS
    query_weights: Float32Array
    query_feature_bounds: Float32Array  # the minima and maxima in training; clipping to them prevents extrapolation
    intercept: Float32Array

    @classmethod
    def create_default(cls, mean_degree: float) -> Self:
        """Create the untrained calibration, whose odds are ``mean_degree`` times the softmax of the scores."""
        weights, bounds = np.zeros(N_QUERY_FEATURES, np.float32), np.zeros((2, N_QUERY_FEATURES), np.float32)
        return cls(np.ones(N_SLOPES, np.float32), weights, bounds, np.log([mean_degree], dtype=np.float32))

    def predict_probabilities(self, scores: Float32Array, context: Float32Array, size_ratio: float) -> Float32Array:
        """Calibrate (n_queries, n_documents) ``scores``, in which ``-inf`` marks a document that is no candidate.

        If the documents are a sample, ``size_ratio`` is the corpus size over the sample size. Otherwise it is 1.
        """
        max_scores = np.maximum(scores.max(axis=1, keepdims=True), np.float32(-1e30))
        log_softmax = scores - max_scores
        log_sums = np.log(np.maximum(np.exp(np.maximum(log_softmax, -60)).sum(axis=1, keepdims=True), 1))
        log_sums += np.float32(np.log(size_ratio))
        log_softmax -= log_sums
        query_features = np.clip(np.hstack([context, log_sums + max_scores, -log_sums]), *self.query_feature_bounds)
        negated_logits = np.empty_like(log_softmax)
        negated_logits[:] = -(query_features @ self.query_weights + self.intercept)[:, None]
        add_piecewise_linear(log_softmax.ravel(), CALIBRATION_KNOTS, -self.slopes, negated_logits.ravel())
        # The logistic function, in place.
        buffer = np.exp(np.clip(negated_logits, -15, 80, out=negated_logits), out=negated_logits)
        return np.reciprocal(np.add(buffer, 1, out=buffer), out=buffer)


def train_calibrated_ranker(
    examples: RankingExamples, base: Ranker, size_ratio: float, seed: int, n_jobs: int | None
) -> tuple[Ranker, Calibration]:
    """Train a ranker from ``base`` on all queries, and calibrate it on out-of-fold scores.

    In-sample scores overstate the ranker's accuracy. So each half of the queries is scored by a ranker that is
    trained on the other half, and the scores are rescaled to the mean and standard deviation of the full ranker.
    """
    is_first_half = np.cumsum(examples.is_rankable) <= examples.is_rankable.sum() // 2
    halves = is_first_half, ~is_first_half

    def train_without(is_held_out: NDArray[np.bool_] | None) -> Ranker:
        subset = examples if is_held_out is None else examples[~is_held_out]
        return train_ranker(subset, base, np.random.default_rng([seed, 4]))

    with ThreadPool(n_jobs) as threads:
        ranker, *fold_rankers = threads.map(train_without, [None, *halves])
    scores, is_used = _score_examples(examples, ranker), examples.weights > 0
    out_of_fold_scores = np.empty_like(scores)
    for rows, fold_ranker in zip(halves, fold_rankers, strict=True):
        fold_scores = _score_examples(examples[rows], fold_ranker)
        source, target = fold_scores[is_used[rows]], scores[rows][is_used[rows]]
        scale = target.std() / max(float(source.std()), 1e-6)
        out_of_fold_scores[rows] = (fold_scores - source.mean()) * scale + target.mean()
    return ranker, _train_calibration(examples, out_of_fold_scores, size_ratio)


def _score_examples(examples: RankingExamples, ranker: Ranker) -> Float32Array:
    """Return the scores of the examples, in the layout of ``examples.weights``."""
    features = examples.positives, examples.negatives
    return np.hstack([ranker.compute_scores(array.transpose(2, 0, 1)) for array in features])


def _train_calibration(examples: RankingExamples, scores: Float32Array, size_ratio: float) -> Calibration:
    """Fit a weighted, L2-penalized logistic regression. ``size_ratio`` is the corpus size over a fold's size."""
    has_examples = examples.weights.any(axis=1)
    weights, scores = examples.weights[has_examples].astype(np.float64), scores[has_examples].astype(np.float64)
    # In the whole corpus a pair has the same link probability, but the softmax is over size_ratio times as many.
    log_partitions = logsumexp(scores, b=weights * size_ratio, axis=1, keepdims=True)
    max_scores = np.max(scores, axis=1, keepdims=True, where=weights > 0, initial=-np.inf)
    query_features = np.hstack([examples.context[has_examples], log_partitions, max_scores - log_partitions])
    means, scales = query_features.mean(axis=0), 1 / np.maximum(query_features.std(axis=0), 0.05)

    queries, columns = np.nonzero(weights)
    log_softmax = (scores - log_partitions)[queries, columns, None]
    segments = np.clip(log_softmax, CALIBRATION_KNOTS[:-1], CALIBRATION_KNOTS[1:]) - CALIBRATION_KNOTS[1:]
    design = np.hstack([segments, ((query_features - means) * scales)[queries], np.ones_like(log_softmax)])
    is_link, sample_weights = columns < examples.positive_weights.shape[1], weights[queries, columns]
    mean_degree, signs = sample_weights[is_link].sum() / len(weights), np.where(is_link, 1, -1)
    initial = np.concatenate([np.ones(N_SLOPES), np.zeros(N_QUERY_FEATURES), [np.log(mean_degree * size_ratio)]])
    # In a dense network the links of a query are highly dependent, and would otherwise outweigh the penalty.
    sample_weights = sample_weights / max(mean_degree, 1)
    penalties = np.repeat([SLOPE_PENALTY, QUERY_WEIGHT_PENALTY, 0], [N_SLOPES, N_QUERY_FEATURES, 1])

    def compute_loss(parameters: Float64Array) -> tuple[float, Float64Array]:
        margins, penalty_gradient = signs * (design @ parameters), penalties * (parameters - initial)
        loss = penalty_gradient @ (parameters - initial) / 2 - sample_weights @ log_expit(margins)
        gradient = penalty_gradient - (sample_weights * signs * expit(-margins)) @ design
        return loss / len(weights), gradient / len(weights)

    bounds = [(MIN_SLOPE, None)] * N_SLOPES + [(None, None)] * (N_QUERY_FEATURES + 1)
    result = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    query_weights = result.x[N_SLOPES:-1] * scales
    feature_bounds = [query_features.min(axis=0), query_features.max(axis=0)]
    fields = result.x[:N_SLOPES], query_weights, feature_bounds, result.x[-1:] - query_weights @ means
    return Calibration(*(np.asarray(field, np.float32) for field in fields))
