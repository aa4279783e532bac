"""Probabilistic latent semantic indexing as a scikit-learn estimator."""

from typing import Self

import numpy as np

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix, DiskCounts
from topicweave.engine.executors.cluster import SchedulerLike
from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.engine.loop import run_fit_loop
from topicweave.inference.initialization import initialize_topics_by_merging
from topicweave.io.files import PathLike
from topicweave.measures.perplexity import compute_perplexity, split_tokens
from topicweave.models.admixture import Admixture
from topicweave.models.incremental.documents import PartialFitUpdate
from topicweave.models.persistence.schema import FitHistory
from topicweave.models.plsi.model import TemperedEM, create_plsi_model
from topicweave.text.counts import to_count_matrix
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.validation import validate_number

TEMPERING_GRID = 1.0, 0.9, 0.8, 0.7, 0.6, 0.5
TRIAL_TRAINING_FRACTION, TRIAL_SWEEPS = 0.9, 30
MAX_TRIAL_ENTRIES = 5_000_000  # non-zero counts, for a stochastic or out-of-core fit


class PLSI(Admixture):
    """Probabilistic latent semantic indexing, fitted by tempered EM.

    Parameters
    ----------
    tempering : float, optional
        The exponent of the E-step (Hofmann's beta). 1 is plain EM, which overfits. By default, trial fits lower it
        from 1 for as long as the perplexity of a held-out tenth of the tokens improves.
    n_components, init, max_iter, tol, random_state, n_jobs, batch_size, checkpoint, scheduler
        As for :class:`LDA`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tempering: float | None = None,
        init: str = "scouted",
        max_iter: int = 300,
        tol: float = 3e-5,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        checkpoint: PathLike | None = None,
        scheduler: SchedulerLike | None = None,
    ) -> None:
        self.n_components = n_components
        self.tempering = tempering
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.batch_size = batch_size
        self.checkpoint = checkpoint
        self.scheduler = scheduler

    def fit(self, X: DocumentsLike, y: object = None) -> Self:
        """Fit the model to a collection of documents.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        y : ignored

        Returns
        -------
        self
        """
        corpus = self._validate_training_corpus(X)
        n_topics, seed = self._validate_topic_count(corpus.counts), self._resolve_fit_seed()
        if self.tempering is None:
            exponent = self._tune_tempering(corpus.counts, n_topics, seed)
        else:
            exponent = validate_number("tempering", self.tempering, 0.1, 1)
        model = create_plsi_model(corpus.counts, n_topics, exponent)
        self._state = self._fit_model(model, corpus, seed, "tempered", exponent)[0]
        return self

    def partial_fit(self, X: DocumentsLike, y: object = None) -> Self:
        """Add documents to the model, and update its topics from a warm start. An unfitted model calls ``fit``.

        The vocabulary stays that of the first fit. Other words are dropped, with a warning.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
            The new documents.
        y : ignored

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        update, exponent = PartialFitUpdate(self, X), self.tempering_
        counts = update.corpus.counts
        model = create_plsi_model(counts, self._validate_topic_count(counts, is_partial_fit=True), exponent)
        self._state = update.fit_model(model, "tempered", tempering=exponent)[0]
        return self

    @property
    def tempering_(self) -> float:
        """The exponent of the E-step that the fit used. ``partial_fit`` keeps it."""
        return validate_number("tempering", self._state[FitHistory].summary.tempering, 0.1, 1)

    def _get_fold_in_method(self) -> TemperedEM:
        return TemperedEM(self.tempering_)

    def _tune_tempering(self, counts: CountMatrix, n_topics: int, seed: int) -> float:
        """Lower the exponent along ``TEMPERING_GRID`` until the held-out perplexity of a trial fit stops improving."""
        if isinstance(counts, DiskCounts) or self.batch_size is not None:
            uniform = np.random.default_rng([seed, 2]).random(counts.shape[0])
            counts = to_count_matrix(counts[np.flatnonzero(uniform < MAX_TRIAL_ENTRIES / counts.nnz)])
        training, held_out = split_tokens(counts, TRIAL_TRAINING_FRACTION)
        held_out = to_count_matrix(held_out * (training.sum(axis=0) > 0))
        if held_out.nnz == 0:
            return TEMPERING_GRID[0]
        best_exponent, min_perplexity = TEMPERING_GRID[0], np.inf
        with ThreadPool(self.n_jobs) as threads:
            initial_topics = initialize_topics_by_merging(training, n_topics, seed, threads)
            for exponent in TEMPERING_GRID:
                model = create_plsi_model(training, n_topics, exponent)
                model.initial_topics, task = initial_topics, f"Trying a tempering of {exponent}"
                fit = run_fit_loop(
                    model, ThreadExecutor(model, threads), seed=seed, max_iter=TRIAL_SWEEPS, tol=0, task=task
                )
                means = fit.parameters.topic_means[:, :n_topics]
                topics = fit.parameters.topics.probabilities[:, :n_topics]
                perplexity = compute_perplexity(normalize_rows(means), normalize_rows(topics.T), held_out)
                if perplexity >= min_perplexity:
                    break
                best_exponent, min_perplexity = exponent, perplexity
        return best_exponent
