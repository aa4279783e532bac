"""Latent Dirichlet allocation, composed of an inference method and a topic prior."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.disk_counts import CountMatrix, DiskCounts, compute_word_totals, select_count_rows
from topicweave.engine.statistics import SparseRowUpdate, StatisticSums, SufficientStatistics
from topicweave.inference.base import EMPTY_MATRIX, InferenceMethod, SampleSums, TopicWordCounts
from topicweave.inference.blocks import BlockPartition, CountBlock, compute_block_bounds, split_into_minibatches
from topicweave.inference.dirichlet import INITIAL_WORD_PRIOR, is_prior_update_due
from topicweave.inference.parameters import LDAParameters, LDAState, LocalStep
from topicweave.inference.priors.base import FitSize, TopicPrior
from topicweave.inference.priors.dirichlet import DirichletOnlyPrior, DirichletPrior
from topicweave.kernels.matrices import compute_topic_means
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes, round_up_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array

# Momentum applies for MOMENTUM_START <= sweep < MOMENTUM_STOP: earlier updates are dominated by the initialization,
# and later ones oscillate.
MOMENTUM_START, MOMENTUM_STOP = 2, 120
# Larger than InferenceMethod.entries_per_word: statistics are merged, possibly over a network, many times per sweep.
MINIBATCH_ENTRIES_PER_WORD = 48


class WarmStartState(NamedTuple):
    """The result of a fit on the leading documents of the corpus, from which ``partial_fit`` continues."""

    word_topics: Float32Array  # (n_words, width) counts
    topic_means: Float32Array  # (n_previous_documents, K)
    document_prior: Float64Array  # (K,) alpha
    word_prior: float


class _FrozenDocuments(NamedTuple):
    """The documents that a warm-started fit does not update."""

    word_topics: Float32Array
    rows: Int32Array
    topic_means: Float32Array


class LDAModel[PriorParameters = None, PriorState = None]:
    """An admixture model, which implements ``engine.protocol.ScalableModel``.

    A block's key is its (start, stop) range in the sequence of active documents, by default all documents in order.

    Parameters
    ----------
    counts : sparse matrix or DiskCounts of shape (n_documents, n_words)
    n_topics : int
    inference : InferenceMethod
    document_prior : ndarray of shape (n_topics,) or None
        Alpha, or None to learn it.
    word_prior : float or None
        The symmetric prior on a topic's words, or None to learn it.
    prior : TopicPrior, optional
        What the model adds to alpha. The default gives plain LDA.
    """

    def __init__(
        self,
        counts: CountMatrix,
        n_topics: int,
        inference: InferenceMethod,
        document_prior: Float64Array | None,
        word_prior: float | None,
        prior: TopicPrior[PriorParameters, PriorState] | None = None,
    ) -> None:
        self.counts, self.n_documents, self.n_words = counts, counts.shape[0], counts.shape[1]
        self.n_topics, self.padded_width = n_topics, round_up_to_lanes(n_topics)
        self.word_totals = compute_word_totals(counts).astype(np.float32)
        self.n_tokens = float(self.word_totals.sum(dtype=np.float64))
        self.inference, self.word_prior = inference, word_prior
        default_prior: Any = DirichletOnlyPrior()  # It matches the default type arguments.
        self.prior: TopicPrior[PriorParameters, PriorState] = prior or default_prior
        self.prior.size = FitSize(self.n_documents, self.n_tokens, n_topics)
        self.dirichlet = DirichletPrior(document_prior, self.prior.size)
        self.caches_blocks = not isinstance(counts, DiskCounts)
        self.minibatches: list[range] = []
        prior_statistics = self.dirichlet.minibatch_statistics + self.prior.minibatch_statistics
        self.minibatch_statistics = ("word_topics", *prior_statistics)
        self.initial_topics: Float32Array | None = None  # (n_words, K) weights; None for a random initialization
        self.warm_start: WarmStartState | None = None
        self._partition: BlockPartition | None = None
        self._frozen_documents: _FrozenDocuments | None = None
        self._active_token_fraction = 1.0

    @property
    def n_unmonitored_sweeps(self) -> int:
        return self.prior.count_unmonitored_sweeps(1 if self.minibatches else self.inference.n_unmonitored_sweeps)

    def enable_minibatches(self, batch_size: int) -> None:
        """Make the fit stochastic, unless one minibatch would hold all documents."""
        if batch_size < self.n_documents:
            groups = split_into_minibatches(np.arange(self.n_documents, dtype=np.int32), batch_size)
            self._partition = self._partition_documents(groups, MINIBATCH_ENTRIES_PER_WORD)
            self.minibatches, self.inference = self._partition.group_blocks, self.inference.to_minibatch_variant()
            self.prior.size = self.prior.size._replace(n_minibatches=len(groups))

    def set_warm_start(self, warm_start: WarmStartState, active_documents: Int32Array) -> None:
        """Start from a previous fit, and update only ``active_documents``, which must include all new documents.

        Assignments are not stored per document, so frozen documents keep a proportional part of each word's counts.
        """
        if self.prior.is_sequential:
            active_documents = np.arange(self.n_documents, dtype=np.int32)
        rows = np.setdiff1d(np.arange(len(warm_start.topic_means), dtype=np.int32), active_documents)
        active_totals = compute_word_totals(select_count_rows(self.counts, active_documents.astype(np.intp)))
        frozen_totals = np.maximum(self.word_totals - active_totals, 0)
        frozen_counts = _rescale_row_sums(warm_start.word_topics, frozen_totals)
        self.warm_start = warm_start
        self._frozen_documents = _FrozenDocuments(frozen_counts, rows, warm_start.topic_means[rows])
        self._active_token_fraction = max(1 - frozen_totals.sum(dtype=np.float64) / self.n_tokens, 1e-9)
        self._partition = self._partition_documents([active_documents], self.inference.entries_per_word)

    def list_block_keys(self) -> list[tuple[int, int]]:
        if self.prior.is_sequential:
            return [(0, self.n_documents)]
        if self._partition:
            return self._partition.bounds
        width, extra_cost = self.inference.get_effective_width(self.padded_width), self.prior.estimate_document_costs()
        return compute_block_bounds(self.counts, width, self.inference.entries_per_word, extra_cost)

    def build_block(self, key: tuple[int, int]) -> CountBlock:
        if self._partition is None:
            return CountBlock.from_row_range_compact(self.counts, *key)
        return CountBlock.from_selected_rows(self.counts, self._partition.documents[slice(*key)])

    def select_block_parameters(
        self, parameters: LDAParameters[PriorParameters], key: tuple[int, int]
    ) -> LDAParameters[PriorParameters]:
        if self.prior.is_sequential:
            return parameters
        documents = self._partition.documents[slice(*key)] if self._partition else np.arange(*key, dtype=np.int32)
        prior, topics = self.prior.select_block_parameters(parameters, documents), parameters.extrapolated_topics
        return replace(parameters, topics=topics, prior=prior, topic_means=EMPTY_MATRIX, samples=None, word_masses=None)

    def copy_without_data(self) -> Self:
        model = _copy_without(self, "counts", "initial_topics", "warm_start", "_partition", "_frozen_documents")
        model.prior = _copy_without(self.prior, *self.prior.data_attributes)
        return model

    def initialize_parameters(self, rng: np.random.Generator) -> LDAParameters[PriorParameters]:
        """Split each word's count randomly among the topics, mixed equally with ``initial_topics`` if that is set."""
        counts = 1 - rng.random((self.n_words, self.n_topics), np.float32)
        counts *= (self.word_totals / counts.sum(axis=1))[:, None]
        if self.initial_topics is not None:
            counts += self.initial_topics * np.float32(self.n_tokens / self.initial_topics.sum(dtype=np.float64))
            counts *= (self.word_totals / np.maximum(counts.sum(axis=1), 1e-30))[:, None]
        alpha, word_prior = np.full(self.n_topics, self.inference.initial_document_prior), INITIAL_WORD_PRIOR
        if self.warm_start:
            # Only the tokens that the previous fit has not seen are assigned randomly.
            previous = self.warm_start.word_topics[:, : self.n_topics]
            counts = previous + _rescale_row_sums(counts, np.maximum(self.word_totals - previous.sum(axis=1), 0))
            alpha, word_prior = self.warm_start.document_prior, self.warm_start.word_prior
        alpha = self.dirichlet.initialize_alpha(alpha)
        word_prior = word_prior if self.word_prior is None else self.word_prior
        topics = TopicWordCounts.from_counts(pad_to_lanes(counts), self.n_topics, word_prior)
        means, prior = allocate_aligned(0, self.padded_width), self.prior.initialize_parameters(alpha)
        return LDAParameters(0, topics, self.inference.prepare_topics(topics), alpha, pad_to_lanes(alpha), means, prior)

    def run_local_step(
        self,
        parameters: LDAParameters[PriorParameters],
        block: CountBlock,
        state: LDAState[PriorState] | None,
        rng: np.random.Generator,
    ) -> tuple[LDAState[PriorState], SufficientStatistics]:
        inference, topics = self.inference, parameters.extrapolated_topics
        releases_buffers = self.minibatches or not self.caches_blocks
        tokens, prior_state = state or (inference.initialize_state(topics, block, rng), None)
        if state and releases_buffers:
            tokens = tokens.restore_buffers(block)
        step = LocalStep(inference, parameters, block, tokens, prior_state, EMPTY_MATRIX, rng)
        if inference.is_initialization_sweep(parameters.n_sweeps):
            objective = -np.log(self.n_words) * float(block.lengths.sum())
        else:
            step.workspace = inference.prepare_workspace(topics, block, tokens)
            if self.minibatches:
                self._run_extra_passes(step, is_first_sweep=state is None)
            objective = self.prior.update_documents(step)
        word_topics = inference.collect_word_topic_counts(topics, block, tokens, step.workspace)
        statistics: StatisticSums = {"objective": objective, "word_topics": word_topics}
        if self.prior.requires_topic_means(inference.is_retained_sweep(parameters.n_sweeps)):
            statistics["topic_means"] = SparseRowUpdate(block.documents, _compute_topic_means(step), self.n_documents)
        if self._should_update_priors(parameters.n_sweeps):
            statistics.update(self.dirichlet.collect_statistics(step))
        statistics.update(self.prior.collect_statistics(step))
        return LDAState(tokens.release_buffers() if releases_buffers else tokens, step.prior_state), statistics

    def run_minibatch_step(
        self, parameters: LDAParameters[PriorParameters], statistics: SufficientStatistics, step_size: float
    ) -> LDAParameters[PriorParameters]:
        if (word_masses := parameters.word_masses) is None:
            word_masses = self.word_totals / np.float64(len(self.minibatches))
        topics = parameters.topics.blend_minibatch(statistics["word_topics"], self.word_totals, word_masses, step_size)
        alpha = self.dirichlet.run_minibatch_step(parameters.document_prior, statistics, step_size)
        return replace(
            parameters,
            topics=topics,
            extrapolated_topics=self.inference.prepare_topics(topics),
            document_prior=alpha,
            padded_prior=pad_to_lanes(alpha),
            prior=self.prior.run_minibatch_step(parameters.prior, statistics, step_size),
            word_masses=word_masses,
        )

    def run_global_step(
        self, parameters: LDAParameters[PriorParameters], statistics: SufficientStatistics, step_size: float
    ) -> LDAParameters[PriorParameters]:
        inference, sweep, samples = self.inference, parameters.n_sweeps, parameters.samples
        counts = statistics["word_topics"] if step_size else parameters.topics.counts
        means = statistics.get("topic_means", parameters.topic_means)
        if frozen := self._frozen_documents:
            counts += frozen.word_topics
            means[frozen.rows, : self.n_topics] = frozen.topic_means
        topics = TopicWordCounts.from_counts(counts, self.n_topics, parameters.topics.prior)
        if self.word_prior is None and self._should_update_priors(sweep):
            topics = topics.optimize_prior()
        uses_momentum = step_size and inference.momentum and MOMENTUM_START <= sweep < MOMENTUM_STOP
        extrapolated = topics.apply_momentum(parameters.topics, inference.momentum) if uses_momentum else topics
        if inference.averages_samples and inference.is_retained_sweep(sweep):
            samples = samples.add_sample(counts, means) if samples else SampleSums(1, counts, means)
        alpha = self.dirichlet.run_m_step(parameters.document_prior, statistics)
        topic_objective = inference.compute_topic_objective(parameters.extrapolated_topics)
        updated = replace(
            parameters,
            n_sweeps=sweep + 1,
            topics=topics,
            extrapolated_topics=inference.prepare_topics(extrapolated),
            document_prior=alpha,
            padded_prior=pad_to_lanes(alpha),
            topic_means=means,
            topic_objective=topic_objective + self.prior.compute_log_hyperprior(parameters.prior),
            samples=samples,
        )
        return replace(updated, prior=self.prior.run_m_step(updated, statistics))

    def compute_objective(self, parameters: LDAParameters[PriorParameters], statistics: SufficientStatistics) -> float:
        """Compute the objective in nats per token."""
        word_term = float(statistics["objective"] / self._active_token_fraction + parameters.topic_objective)
        return word_term / self.n_tokens + self.prior.compute_objective(parameters) / self.n_tokens

    def finalize_parameters(self, parameters: LDAParameters[PriorParameters]) -> LDAParameters[PriorParameters]:
        """Return the fit's result: ``parameters`` or, for a sampler, the mean of its samples."""
        if parameters.samples is None:
            return parameters
        n_samples, count_sums, mean_sums = parameters.samples
        counts = (count_sums if isinstance(count_sums, np.ndarray) else count_sums.toarray()) / np.float32(n_samples)
        topics = TopicWordCounts.from_counts(pad_to_lanes(counts), self.n_topics, parameters.topics.prior)
        return replace(parameters, topics=topics, topic_means=mean_sums / np.float32(n_samples))

    def _partition_documents(self, groups: list[Int32Array], entries_per_word: int) -> BlockPartition:
        costs = np.diff(self.counts.indptr) + 1.0 + self.prior.estimate_document_costs()
        return BlockPartition.from_groups(groups, costs, self.padded_width, entries_per_word * self.n_words)

    def _should_update_priors(self, sweep: int) -> bool:
        return bool(self.minibatches) or is_prior_update_due(sweep)

    def _run_extra_passes(self, step: LocalStep[PriorParameters, PriorState], is_first_sweep: bool) -> None:
        """Adapt a minibatch's documents to the topics, which have changed a lot since their last update."""
        if is_first_sweep:
            prior = self.prior.build_document_prior(step.parameters, step.block)
            self.inference.warm_start_documents(step.parameters.extrapolated_topics, step.block, step.state, prior)
        for _ in range(self.inference.minibatch_passes[0 if is_first_sweep else 1] - 1):
            self.prior.update_documents(step)
            step.workspace.fill(0)


def _compute_topic_means(step: LocalStep) -> Float32Array:
    """Divide the documents' topic counts by their lengths. An empty document gets the mean of the Dirichlet prior."""
    counts = step.inference.get_document_topic_counts(step.state, step.parameters.topics.padded_width)
    prior_mean = step.parameters.padded_prior / np.float32(step.parameters.document_prior.sum())
    means = np.empty_like(counts)
    compute_topic_means(counts, step.block.lengths, prior_mean, means)
    return means


def _rescale_row_sums(table: Float32Array, row_sums: NDArray[np.floating]) -> Float32Array:
    """Scale each row of ``table`` to sum to its entry of ``row_sums``. A row of zeros is unchanged."""
    return table * (row_sums / np.maximum(table.sum(axis=1), 1e-20)).astype(np.float32)[:, None]


def _copy_without[T](instance: T, *attributes: str) -> T:
    """Return a shallow copy of ``instance`` in which ``attributes`` are None."""
    duplicate = copy.copy(instance)
    vars(duplicate).update(dict.fromkeys(attributes))
    return duplicate
