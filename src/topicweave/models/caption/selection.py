"""Fitting a caption model with the engine, and tuning its hyperparameters by held-out caption perplexity.

The bound cannot select them: it is highest without tempering, and with a Dirichlet so flat that the regions of an
image are independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy from sklearn.cluster import kmeans_plusplus

from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.engine.loop import FitResult, run_fit_loop
from topicweave.measures.perplexity import compute_perplexity
from topicweave.models.caption.gaussians import DiagonalGaussians
from topicweave.models.caption.model import (
    CAPTION_WARMUP_SWEEPS,
    CaptionedModel,
    CaptionParameters,
    RegionFeatures,
    smooth_word_probabilities,
)
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows

TEMPERING_GRID = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.03, 0.02)
DOCUMENT_PRIOR_GRID = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
PSEUDO_WORD_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # a topic's pseudo-counts, summed over the vocabulary
# The starting point of the search, and the result if there are too few captions to validate.
DEFAULT_TEMPERING, DEFAULT_DOCUMENT_PRIOR, DEFAULT_PSEUDO_WORDS = 0.7, 0.03, 3.0
MAX_WORD_PRIOR_RATIO = 0.25  # Caps the default pseudo-counts relative to a topic's tokens, for tiny collections.
# A trial subsamples the images, and scales its topic count to keep the number of regions per topic.
MAX_TRIAL_IMAGES, MIN_TRIAL_CAPTIONS, TRIAL_SWEEPS = 2500, 25, 6
N_TRIAL_FOLDS, TARGET_HELD_OUT_IMAGES = 5, 400  # Folds are added until this many images are held out.
MIN_TRIAL_TOPICS, MIN_RELATIVE_CHANGE = 100, 0.002
POINTS_PER_SEED, MIN_SEED_POINTS = 5, 2000
# Restarts are TOTAL_SEED_BUDGET // n_topics, because one bad initial mean matters only among few topics.
TOTAL_SEED_BUDGET, MAX_RESTARTS = 100, 10


class CaptionHyperparameters(NamedTuple):
    """The hyperparameters of a caption model. None marks one that is to be tuned."""

    tempering: float | None
    document_prior: Float64Array | float | None
    word_prior: float | None


@dataclass(frozen=True)
class CaptionTrainer:
    """Initializes, tunes and fits ``model_class`` on whitened regions and their (n_images, n_words) caption counts."""

    model_class: type[CaptionedModel]
    regions: RegionFeatures
    captions: sparse.csr_array
    n_topics: int
    seed: int
    threads: ThreadPool

    def initialize_gaussians(self) -> DiagonalGaussians:
        """Select means by the best of several k-means++ runs on a sample, with the residual variance for all topics."""
        points, rng = self.model_class.get_seeding_points(self.regions), np.random.default_rng([self.seed, 1])
        sample_size = max(POINTS_PER_SEED * self.n_topics, MIN_SEED_POINTS)
        sample = points[np.resize(rng.permutation(len(points)), max(min(sample_size, len(points)), self.n_topics))]
        sample, random_state, restarts = sample.astype(np.float64), np.random.RandomState(self.seed % 2**32), []
        for _ in range(min(max(TOTAL_SEED_BUDGET // self.n_topics, 1), MAX_RESTARTS)):
            means = kmeans_plusplus(sample, self.n_topics, random_state=random_state)[0]
            restarts.append((_compute_mean_inertia(sample, means), means))
        inertia, means = min(restarts, key=lambda restart: restart[0])
        return DiagonalGaussians.from_means(means, inertia / sample.shape[1])

    def fit_model(
        self,
        initial_gaussians: DiagonalGaussians,
        hyperparameters: CaptionHyperparameters,
        max_iter: int,
        tol: float,
        task: str = "Fitting",
    ) -> tuple[CaptionedModel, FitResult[CaptionParameters]]:
        """Run EM. Neither ``max_iter`` nor the returned objectives include the warm-up sweeps."""
        tempering, document_prior, word_prior = hyperparameters
        assert tempering is not None
        assert word_prior is not None
        prior = np.ones(self.n_topics) * np.asarray(document_prior)
        model = self.model_class(self.regions, self.captions, initial_gaussians, tempering, word_prior, prior)
        executor = ThreadExecutor(model, self.threads)
        fit = run_fit_loop(
            model, executor, seed=self.seed, max_iter=CAPTION_WARMUP_SWEEPS + max_iter, tol=tol, task=task
        )
        return model, replace(fit, objectives=fit.objectives[CAPTION_WARMUP_SWEEPS:])

    def tune_hyperparameters(self, fixed: CaptionHyperparameters) -> CaptionHyperparameters:
        """Fill in the None fields of ``fixed`` by a coordinate search over the grids, starting from the defaults.

        The search along a grid stops when the held-out perplexity rises. Every word prior is evaluated for each fit.
        """
        n_words, topic_size = self.captions.shape[1], float(self.captions.sum()) / self.n_topics
        pseudo_words = min(DEFAULT_PSEUDO_WORDS, MAX_WORD_PRIOR_RATIO * topic_size)
        defaults = CaptionHyperparameters(DEFAULT_TEMPERING, DEFAULT_DOCUMENT_PRIOR, pseudo_words / n_words)
        best = defaults._replace(**{name: value for name, value in fixed._asdict().items() if value is not None})
        if all(value is not None for value in fixed) or not (trials := self._build_trials(fixed)):
            return best
        word_priors = [size / n_words for size in PSEUDO_WORD_GRID] if fixed.word_prior is None else [fixed.word_prior]

        def evaluate_hyperparameters(candidate: CaptionHyperparameters) -> tuple[float, CaptionHyperparameters]:
            perplexities = np.mean([trial.compute_perplexities(candidate, word_priors) for trial in trials], axis=0)
            return perplexities.min(), candidate._replace(word_prior=word_priors[perplexities.argmin()])

        best_perplexity, best = evaluate_hyperparameters(best)
        for name, grid in (("tempering", TEMPERING_GRID), ("document_prior", DOCUMENT_PRIOR_GRID)):
            if getattr(fixed, name) is not None:
                continue
            initial_value = getattr(best, name)
            for values in _iter_search_directions(initial_value, grid):
                for value in values:
                    perplexity, candidate = evaluate_hyperparameters(best._replace(**{name: value}))
                    if perplexity > best_perplexity * (1 + MIN_RELATIVE_CHANGE):
                        break
                    if perplexity < best_perplexity * (1 - MIN_RELATIVE_CHANGE):
                        best_perplexity, best = perplexity, candidate
                if getattr(best, name) != initial_value:
                    break
        return best

    def _build_trials(self, fixed: CaptionHyperparameters) -> list[_ValidationTrial]:
        """Return the validation folds, or none if fewer than ``MIN_TRIAL_CAPTIONS`` images have regions and words."""
        usable_rows = np.flatnonzero((np.diff(self.captions.indptr) > 0) & (np.diff(self.regions.indptr) > 0))
        if len(usable_rows) < MIN_TRIAL_CAPTIONS:
            return []
        rng = np.random.default_rng([self.seed, 3])
        folds = np.array_split(rng.permutation(usable_rows)[:MAX_TRIAL_IMAGES], N_TRIAL_FOLDS)
        return [self._build_trial(fixed, fold, rng) for fold in folds[: -(-TARGET_HELD_OUT_IMAGES // len(folds[0]))]]

    def _build_trial(
        self, fixed: CaptionHyperparameters, held_out: NDArray[np.intp], rng: np.random.Generator
    ) -> _ValidationTrial:
        training_rows = np.setdiff1d(np.flatnonzero(np.diff(self.regions.indptr)), held_out)
        rows = np.sort(rng.permutation(training_rows)[: MAX_TRIAL_IMAGES - len(held_out)])
        n_topics = self.n_topics
        if not isinstance(fixed.document_prior, np.ndarray):  # A prior for each topic fixes the topic count.
            n_topics = max(n_topics * len(rows) // len(training_rows), min(n_topics, MIN_TRIAL_TOPICS))
        regions, captions = self._select_images(rows)
        trainer = replace(self, regions=regions, captions=captions, n_topics=n_topics)
        return _ValidationTrial(trainer, trainer.initialize_gaussians(), *self._select_images(held_out))

    def _select_images(self, rows: NDArray[np.intp]) -> tuple[RegionFeatures, sparse.csr_array]:
        return self.regions.select_images(rows), to_count_matrix(self.captions[rows])


@dataclass(frozen=True)
class _ValidationTrial:
    """A trainer for a sample of the training images, with the held-out ``regions`` and ``captions`` that score it."""

    trainer: CaptionTrainer
    initial_gaussians: DiagonalGaussians
    regions: RegionFeatures
    captions: sparse.csr_array

    def compute_perplexities(self, hyperparameters: CaptionHyperparameters, word_priors: list[float]) -> list[float]:
        """Fit once, and return the held-out perplexity under each word prior, which only smooths the fitted counts."""
        model, fit = self.trainer.fit_model(self.initial_gaussians, hyperparameters, TRIAL_SWEEPS, 0, "Tuning")
        coefficients = fit.parameters.gaussians.compute_natural_parameters(model.exponent)
        topics = model.infer_topics(self.regions, coefficients, fit.parameters.prior)[1]
        counts = fit.parameters.word_topics
        tables = (smooth_word_probabilities(counts, prior * model.word_weights) for prior in word_priors)
        return [compute_perplexity(topics, normalize_rows(table.T), self.captions) for table in tables]


def _compute_mean_inertia(points: Float64Array, means: Float64Array) -> float:
    """Return the mean squared distance to the nearest mean. scikit-learn's version would ignore ``n_jobs``."""
    squared_norms, chunks = np.square(means).sum(axis=1), np.array_split(points, len(points) // MIN_SEED_POINTS + 1)
    partial_sum = sum((squared_norms - 2 * chunk @ means.T).min(axis=1).sum() for chunk in chunks)
    return float(partial_sum + np.square(points).sum()) / len(points)


def _iter_search_directions(value: float, grid: tuple[float, ...]) -> Iterator[list[float]]:
    """Yield the grid values below ``value`` in descending order, and then those above it in ascending order."""
    yield sorted((candidate for candidate in grid if candidate < value), reverse=True)
    yield sorted(candidate for candidate in grid if candidate > value)
