"""The ranker: a linear score plus one hidden layer of ReLU units, trained on a listwise and a pairwise loss."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
lazy from scipy.optimize import minimize

from topicweave.kernels.ranker import PAIRS_PER_TILE, compute_mlp_scores
from topicweave.recommender.features.table import FEATURES
from topicweave.recommender.negative_sampling import RankingExamples
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows_l1

#: The linear weights of an untrained ranker, 0 for other features. Training is regularized towards them.
DEFAULT_FEATURE_WEIGHTS = {
    "rare_words": 0.4,
    "neighbourhood_rare_words": 0.6,
    "topic_affinity": 1.5,
    "neighbourhood_topics": 1.5,
    "four_steps": 0.3,
    "degree": 0.2,
    "two_steps_known": 0.15,
    "known_words": 0.2,
}
N_HIDDEN_UNITS = 8
LINEAR_PENALTY, HIDDEN_PENALTY = 30.0, 10.0  # L2 penalties, relative to a loss that is summed over the queries
# The softmax loss mainly improves recall at 10, and the pairwise logistic loss the mean rank.
SOFTMAX_LOSS_WEIGHT, PAIRWISE_LOSS_WEIGHT = 0.7, 3.0
MAX_ITERATIONS = 40


@dataclass(frozen=True)
class Ranker:
    """The score of features ``x`` is ``weights[0] @ x + output_weights @ relu(weights[1:] @ x + biases)``."""

    weights: Float32Array  # (1 + n_hidden, n_features)
    biases: Float32Array
    output_weights: Float32Array

    @classmethod
    def create_default(cls, n_features: int) -> Ranker:
        empty = np.zeros(0, np.float32)
        return cls(np.zeros((1, 0), np.float32), empty, empty).extend_features(n_features)

    def extend_features(self, n_features: int) -> Ranker:
        """Return a ranker of the first ``n_features`` features, with default weights for the new ones."""
        names = FEATURES[self.weights.shape[1] : n_features]
        new_weights = np.zeros((len(self.weights), len(names)), np.float32)
        new_weights[0] = [DEFAULT_FEATURE_WEIGHTS.get(name, 0) for name in names]
        return replace(self, weights=np.hstack([self.weights, new_weights]))

    def compute_scores(self, features: Float32Array) -> Float32Array:
        """Map ``features`` of shape (n_features, ...) to scores of shape (...). Surplus features are ignored."""
        pairs = features[: self.weights.shape[1]].reshape(self.weights.shape[1], -1)
        if (n_pairs := pairs.shape[1]) < PAIRS_PER_TILE:
            pairs = np.pad(pairs, ((0, 0), (0, PAIRS_PER_TILE)))
        scores = np.empty(pairs.shape[1], np.float32)
        compute_mlp_scores(np.ascontiguousarray(pairs), self.weights, self.biases, self.output_weights, scores)
        return scores[:n_pairs].reshape(features.shape[1:])


def train_ranker(examples: RankingExamples, base: Ranker, rng: np.random.Generator) -> Ranker:
    """Return ``base`` plus a residual network fitted by L-BFGS. With few examples the residual is small."""
    loss = RankingLoss(examples[examples.is_rankable], base)
    initial = np.append(np.zeros(loss.n_features), rng.normal(0, 0.2, N_HIDDEN_UNITS * (loss.n_features + 2)))
    result = minimize(loss, initial, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS, "ftol": 1e-6})
    return loss.build_ranker(result.x)


class RankingLoss:
    """The penalized loss of ``base`` plus a residual network on standardized features.

    The parameter vector is the concatenation of the residual's flattened weights, biases and output weights.
    """

    def __init__(self, examples: RankingExamples, base: Ranker) -> None:
        self.n_queries, _, self.n_features = examples.positives.shape
        queries, columns = np.nonzero(examples.positive_weights)
        self._positive_queries, self._query_starts = queries, np.flatnonzero(columns == 0)
        # Every query has a total weight of 1, whatever its number of links.
        self._positive_weights = (1 / np.bincount(queries))[queries].astype(np.float32)
        self._negative_weights = examples.negative_weights
        self._pairwise_weights = normalize_rows_l1(self._negative_weights)[queries]
        self._pairwise_weights *= PAIRWISE_LOSS_WEIGHT * self._positive_weights[:, None]

        rows = np.concatenate([examples.positives[queries, columns], examples.negatives.reshape(-1, self.n_features)])
        self._base, self._base_scores = base, base.compute_scores(rows.T)
        self._means, deviations = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
        self._scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-4)
        self._features = np.ascontiguousarray(((rows - self._means) * self._scales).T, np.float32)
        sizes = self.n_features, N_HIDDEN_UNITS * self.n_features, N_HIDDEN_UNITS, N_HIDDEN_UNITS
        self._penalties = np.repeat([LINEAR_PENALTY, HIDDEN_PENALTY, HIDDEN_PENALTY / 10, HIDDEN_PENALTY], sizes)

    def __call__(self, parameters: Float64Array) -> tuple[float, Float64Array]:
        """Return the mean loss per query and its gradient."""
        weights, biases, output_weights = self._unpack_parameters(parameters.astype(np.float32))
        activations = weights @ self._features
        hidden = activations[1:]
        hidden += biases[:, None]
        np.maximum(hidden, 0, out=hidden)
        loss, score_gradient = self._compute_score_loss(self._base_scores + activations[0] + output_weights @ hidden)

        # Backpropagation overwrites the activations with their gradients, up to the factor output_weights.
        output_gradient = hidden @ score_gradient
        activations[0] = score_gradient
        np.multiply(hidden > 0, score_gradient, out=hidden)
        weight_gradient = (activations @ self._features.T) * np.append(1, output_weights)[:, None]
        gradient = np.concatenate([weight_gradient.ravel(), hidden.sum(axis=1) * output_weights, output_gradient])
        penalty_gradient = self._penalties * parameters
        loss += penalty_gradient @ parameters / 2
        return loss / self.n_queries, (gradient + penalty_gradient) / self.n_queries

    def build_ranker(self, parameters: Float64Array) -> Ranker:
        """Return the base ranker plus the residual as one ranker of raw features, up to an additive constant."""
        weights, biases, output_weights = self._unpack_parameters(parameters)
        weights, base = weights * self._scales, self._base
        biases = biases - weights[1:] @ self._means
        weights[0] += base.weights[0]
        pairs = (weights, base.weights[1:]), (biases, base.biases), (output_weights, base.output_weights)
        return Ranker(*(np.concatenate(pair, dtype=np.float32) for pair in pairs))

    def _unpack_parameters[T: np.floating](self, parameters: NDArray[T]) -> tuple[NDArray[T], NDArray[T], NDArray[T]]:
        weights, biases, output_weights = np.split(parameters, [-2 * N_HIDDEN_UNITS, -N_HIDDEN_UNITS])
        return weights.reshape(-1, self.n_features), biases, output_weights

    def _compute_score_loss(self, scores: Float32Array) -> tuple[float, Float32Array]:
        """Return the loss and its gradient with respect to ``scores``: the positives, then the negatives."""
        queries = self._positive_queries
        positives, negatives = scores[: len(queries)], scores[len(queries) :].reshape(self.n_queries, -1)
        max_scores = np.max(negatives, axis=1, keepdims=True, where=self._negative_weights > 0, initial=-np.inf)
        exponentials = self._negative_weights * np.exp(np.minimum(negatives - max_scores, 0))
        totals = exponentials.sum(axis=1, keepdims=True)
        margins = (np.log(totals) + max_scores)[queries, 0] - positives
        loss = SOFTMAX_LOSS_WEIGHT * (self._positive_weights * np.logaddexp(0, margins)).sum(dtype=np.float64)
        softmax_gradient = SOFTMAX_LOSS_WEIGHT * self._positive_weights * expit(margins)

        odds = np.exp(np.clip(negatives[queries] - positives[:, None], -30, 30))
        loss += (self._pairwise_weights * np.log(1 + odds)).sum(dtype=np.float64)
        pair_gradient = self._pairwise_weights * odds / (1 + odds)

        negative_gradient = np.add.reduceat(pair_gradient, self._query_starts)
        negative_gradient += np.add.reduceat(softmax_gradient, self._query_starts)[:, None] * exponentials / totals
        return float(loss), np.concatenate([-softmax_gradient - pair_gradient.sum(axis=1), negative_gradient.ravel()])
