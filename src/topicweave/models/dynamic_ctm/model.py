"""The dynamic correlated topic model, which is warm-started from a fitted static CTM."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.engine.statistics import SparseRowUpdate, SufficientStatistics
from topicweave.inference.base import EMPTY_MATRIX, BlockState, TopicWordCounts
from topicweave.inference.blocks import CountBlock, compute_block_bounds
from topicweave.inference.cvb0 import CVB0
from topicweave.inference.parameters import LDAParameters
from topicweave.inference.priors.correlated import CorrelatedParameters, LogitPosteriors, estimate_logit_cost
from topicweave.inference.priors.logistic_normal import LogisticNormalPrior, LogitMoments
from topicweave.models.dynamic_ctm import prior_drift
from topicweave.models.dynamic_ctm.word_drift import WordDrift, compute_transition_precisions, tune_drift_variance
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads

INITIAL_MEAN_VARIANCE = 1.0


class SliceBlock(NamedTuple):
    """Documents of one time slice. The block's vocabulary indexes the rows of ``SlicedTopicWordCounts``."""

    slice_index: int
    counts: CountBlock


class SliceState(NamedTuple):
    tokens: BlockState
    logits: LogitPosteriors


@dataclass(frozen=True)
class DynamicParameters:
    drift: WordDrift
    topics: TopicWordCounts
    mean_walk: prior_drift.RandomWalkPosterior
    logit_priors: list[LogisticNormalPrior]  # one for each slice, including empty slices
    proportions: Float32Array  # (n_documents, width); empty before the first sweep


class DynamicCTMModel:
    """The dynamic CTM as an ``engine.protocol.Model``. Only non-empty slices have word distributions.

    The constructor tunes the variance of the word drift and the smoothing of the covariances by two-fold
    cross-validation.

    Parameters
    ----------
    counts : sparse matrix of shape (n_documents, n_words)
    slices : ndarray of shape (n_documents,)
        The slice index of each document.
    times : ndarray of shape (n_slices,)
    static : LDAParameters
        The result of a static CTM fit on ``counts``.
    seed : int
    clusters : ndarray of shape (n_documents,)
        The cluster index of each document.
    design_effects : ndarray of shape (n_slices,)
        Each slice's document count divided by its effective sample size.
    """

    n_unmonitored_sweeps = 3

    def __init__(
        self,
        counts: sparse.csr_array,
        slices: NDArray[np.integer],
        times: Float64Array,
        static: LDAParameters[CorrelatedParameters],
        seed: int,
        clusters: NDArray[np.intp],
        design_effects: Float64Array,
    ) -> None:
        self.counts, self.document_slices, self.design_effects = counts, slices, design_effects
        self.static_parameters, self.time_gaps = static, np.diff(times)
        self.n_topics, self.n_slices, self.lengths = static.topics.n_topics, len(times), counts.sum(axis=1)
        self.n_tokens = float(self.lengths.sum(dtype=np.float64))
        self.inference = CVB0.from_corpus_size(counts.nnz, static.topics.padded_width)
        rows = np.flatnonzero(self.lengths)
        self.nonempty_slices, word_slices = np.unique(slices[rows], return_inverse=True)
        self.rows = rows[np.argsort(word_slices, kind="stable")]  # the non-empty documents, sorted by slice

        folds, word_gaps = _split_clusters(clusters[rows], seed), np.diff(times[self.nonempty_slices])
        proportions = normalize_rows(static.topic_means[rows, : self.n_topics])
        logits = np.log(proportions)
        logits -= logits.mean(axis=1, keepdims=True)
        with limit_blas_threads():
            self.covariance_smoothing = prior_drift.tune_covariance_smoothing(
                logits, static.prior.normal.covariance, slices[rows], folds, self.time_gaps
            )
        self.word_variance = tune_drift_variance(
            counts[rows], proportions, static.topics, word_slices, folds, word_gaps
        )
        self.transition_precisions = compute_transition_precisions(word_gaps, self.word_variance)

    def list_block_keys(self) -> list[NDArray[np.intp]]:
        """Return the rows of each block. No block spans two slices."""
        extra_cost = int(estimate_logit_cost(self.n_topics, uses_laplace=True))
        width = self.static_parameters.topics.padded_width
        starts = {start for start, _ in compute_block_bounds(self.counts[self.rows], width, extra_cost=extra_cost)}
        starts.update(np.asarray(np.searchsorted(self.document_slices[self.rows], self.nonempty_slices)).tolist())
        return np.split(self.rows, sorted(starts)[1:])

    def build_block(self, key: NDArray[np.intp]) -> SliceBlock:
        slice_index = int(self.document_slices[key[0]])
        block = CountBlock.from_selected_rows(self.counts, key.astype(np.int32))
        offset = int(np.searchsorted(self.nonempty_slices, slice_index))
        return SliceBlock(slice_index, replace(block, vocabulary=block.vocabulary * len(self.nonempty_slices) + offset))

    def initialize_parameters(self, rng: np.random.Generator) -> DynamicParameters:
        drift = WordDrift.create_zero_drift(self.static_parameters.topics, len(self.nonempty_slices))
        normal = self.static_parameters.prior.normal
        means = np.tile(normal.mean, (self.n_slices, 1))
        walk = prior_drift.RandomWalkPosterior(means, np.empty(0), INITIAL_MEAN_VARIANCE)
        return DynamicParameters(drift, drift.build_sliced_topics(), walk, [normal] * self.n_slices, EMPTY_MATRIX)

    def run_local_step(
        self, parameters: DynamicParameters, block: SliceBlock, state: SliceState | None, rng: np.random.Generator
    ) -> tuple[SliceState, SufficientStatistics]:
        inference, topics, (slice_index, counts) = self.inference, parameters.topics, block
        tokens, logits = state = state or self._create_warm_start_state(topics, counts, rng)
        workspace, topic_counts = inference.prepare_workspace(topics, counts, tokens), tokens.document_topics
        objective = inference.update_block(topics, counts, tokens, logits.to_topic_prior(topic_counts), workspace, rng)
        objective += logits.update_posteriors(topic_counts, parameters.logit_priors[slice_index], uses_laplace=True)
        moments = logits.compute_moments(topic_counts, uses_laplace=True)
        return state, {
            "objective": objective,
            "word_topics": inference.collect_word_topic_counts(topics, counts, tokens, workspace),
            "proportions": SparseRowUpdate(counts.documents, logits.proportions, len(self.document_slices)),
            **{f"{name} {slice_index}": sums for name, sums in moments._asdict().items()},
        }

    def run_global_step(
        self, parameters: DynamicParameters, statistics: SufficientStatistics, step_size: float
    ) -> DynamicParameters:
        def stack_slice_statistics(name: str) -> Float64Array:
            zeros = np.zeros_like(statistics[f"{name} {self.nonempty_slices[0]}"])
            return np.array([statistics.get(f"{name} {index}", zeros) for index in range(self.n_slices)], float)

        moments, gaps = LogitMoments(*map(stack_slice_statistics, LogitMoments._fields)), self.time_gaps
        precisions = np.array([normal.precision[:, : self.n_topics] for normal in parameters.logit_priors], float)
        with limit_blas_threads():
            effective_moments = LogitMoments(*((sums.T / self.design_effects).T for sums in moments))
            walk = prior_drift.smooth_means_kalman(parameters.mean_walk, effective_moments, precisions, gaps)
            scatters = moments.compute_scatter(walk.means)
            covariances = prior_drift.smooth_covariances(scatters, moments.n_documents, gaps, self.covariance_smoothing)
            normals = list(map(LogisticNormalPrior.from_covariance, walk.means, covariances, strict=True))
        drift = parameters.drift.update_drifts(statistics["word_topics"], self.transition_precisions)
        topics = drift.build_sliced_topics(out=statistics["word_topics"])
        return DynamicParameters(drift, topics, walk, normals, statistics["proportions"])

    def compute_objective(self, parameters: DynamicParameters, statistics: SufficientStatistics) -> float:
        """Compute the objective in nats per token."""
        log_prior = parameters.drift.log_density + parameters.mean_walk.compute_log_density(self.time_gaps)
        return float(statistics["objective"] + log_prior) / self.n_tokens

    def _create_warm_start_state(
        self, topics: TopicWordCounts, block: CountBlock, rng: np.random.Generator
    ) -> SliceState:
        """Reconstruct a block's state from the proportions of the static fit."""
        tokens = self.inference.initialize_state(topics, block, rng)
        concentrations = self.static_parameters.topic_means[block.documents] * (block.lengths[:, None] + self.n_topics)
        logits = LogitPosteriors.from_dirichlet(concentrations, self.n_topics)
        # A pass with fixed proportions computes the responsibilities that the first leave-one-out update subtracts.
        prior = logits.to_topic_prior(tokens.document_topics)
        prior = replace(prior, pseudo_counts=prior.pseudo_counts * np.float32(1e6))
        workspace = self.inference.prepare_workspace(topics, block, tokens)
        self.inference.update_block(topics, block, tokens, prior, workspace, rng)
        return SliceState(tokens, logits)


def _split_clusters(clusters: NDArray[np.intp], seed: int) -> NDArray[np.intp]:
    """Assign whole clusters to fold 0 or 1, so that one source document's vocabulary is not mistaken for drift."""
    unique_clusters, indices = np.unique(clusters, return_inverse=True)
    if len(unique_clusters) == 1:  # Both folds need documents.
        indices = np.arange(len(clusters))
    return np.random.default_rng([seed, 2]).permutation(indices.max() + 1)[indices] % 2
