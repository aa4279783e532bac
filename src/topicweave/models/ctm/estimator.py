"""The correlated topic model as a scikit-learn estimator."""

from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix
from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.engine.executors.cluster import SchedulerLike
from topicweave.inference.parameters import LDAParameters
from topicweave.inference.priors import logistic_normal
from topicweave.inference.priors.correlated import CorrelatedParameters
from topicweave.io.files import PathLike
from topicweave.measures.design_effects import estimate_correlation_sample_size
from topicweave.measures.topic_graph import compute_default_penalty, estimate_partial_correlations
from topicweave.models.admixture import Admixture
from topicweave.models.ctm.model import CTM_METHODS, LogisticNormalFoldIn, create_ctm_model
from topicweave.models.ctm.schema import LogisticNormalParameters
from topicweave.models.mixins.priors import WordPriorMixin
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import FitHistory, TopicAssignments, TopicDistributions
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.models.rendering import render_figure
from topicweave.models.topic_count import resolve_topic_count
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import validate_choice, validate_integer, validate_number, validate_word_prior

# Updating one document costs O(K^2) with mean field, and O(K^3) with the Laplace approximation.
MAX_CTM_TOPICS = 1000


class CTM(WordPriorMixin, Admixture):
    """The correlated topic model, whose topic proportions are the softmax of normally distributed logits.

    Parameters
    ----------
    n_components : int, optional
        The number of topics, K. The default is that of :class:`LDA`.
    method : {"tangent", "mean_field"}, default "tangent"
        "tangent" is Ahmed and Xing's Laplace approximation, with a full covariance for each document. "mean_field" is
        Blei and Lafferty's bound, with a diagonal covariance, and is faster above about 100 topics.
    tol : float, default 5e-5
        As for :class:`LDA`.
    topic_word_prior, init, max_iter, batch_size, checkpoint, scheduler, random_state, n_jobs
        As for :class:`LDA`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "tangent",
        topic_word_prior: float | None = None,
        init: str = "scouted",
        max_iter: int = 300,
        tol: float = 5e-5,
        batch_size: int | None = None,
        checkpoint: PathLike | None = None,
        scheduler: SchedulerLike | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.topic_word_prior = topic_word_prior
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.batch_size = batch_size
        self.checkpoint = checkpoint
        self.scheduler = scheduler
        self.random_state = random_state
        self.n_jobs = n_jobs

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
        state, result, order = self._fit_static_model(self._validate_training_corpus(X), self._resolve_fit_seed())
        mean, covariance = result.prior.normal.mean[order], result.prior.normal.covariance[np.ix_(order, order)]
        expected_proportions = logistic_normal.sample_stratified_proportions(mean, covariance).mean(axis=0)
        proportions = result.topic_means.take(order, axis=1).astype(np.float64)
        proportions[state[TrainingCorpus].lengths == 0] = expected_proportions
        self._state = state.replace(
            LogisticNormalParameters(mean, covariance, normalize_rows(proportions)),
            state[TopicDistributions].replace(document_prior=expected_proportions),
            without=(TopicAssignments,),
        )
        return self

    @property
    def mean_(self) -> Float64Array:
        """The prior mean of the logits."""
        return protect_value(self._state[LogisticNormalParameters].mean)

    @property
    def covariance_(self) -> Float64Array:
        """The prior covariance of the logits, which is positive definite."""
        return protect_value(self._state[LogisticNormalParameters].covariance)

    @property
    def document_topics_(self) -> Float64Array:
        """The fitted topic proportions, with shape (n_documents, n_topics)."""
        return protect_value(self._state[LogisticNormalParameters].document_topics)

    @property
    def correlation_(self) -> Float64Array:
        """The correlation matrix of the centered logits, with shape (n_topics, n_topics)."""
        return logistic_normal.compute_logit_correlation(self.covariance_)

    def correlations(self) -> pl.DataFrame:
        """List the correlation of every pair of topics, in descending order.

        Returns
        -------
        polars.DataFrame
            Columns ``topic, other, correlation``.
        """
        topics, others = np.triu_indices(len(self.mean_), 1)
        table = pl.DataFrame({"topic": topics, "other": others, "correlation": self.correlation_[topics, others]})
        return self._insert_topic_names(table.sort("correlation", descending=True, maintain_order=True))

    def topic_graph(self, penalty: float | None = None) -> pl.DataFrame:
        """List the pairs of topics that have a positive partial correlation in a sparse estimate.

        Parameters
        ----------
        penalty : float between 0 and 1, optional
            A higher penalty gives fewer edges. The default increases as the number of documents decreases.

        Returns
        -------
        polars.DataFrame
            Columns ``topic, other, correlation, partial_correlation``.
        """
        if penalty is None:
            penalty = compute_default_penalty(len(self.mean_), self._estimate_effective_document_count())
        partial = estimate_partial_correlations(self.correlation_, validate_number("penalty", penalty, 0, 1))
        table = self.correlations()
        table = table.with_columns(partial_correlation=partial[table["topic"], table["other"]])
        return table.filter(pl.col("partial_correlation") > 0)

    def plot_graph(self, path: PathLike | None = None, penalty: float | None = None) -> Figure:
        """Plot ``topic_graph``.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save the figure in.
        penalty : float between 0 and 1, optional
            A higher penalty gives fewer edges. The default increases as the number of documents decreases.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return render_figure(
            "topic_graph", path, self.topic_graph(penalty), self._format_topic_titles(), self.topic_shares_
        )

    def _estimate_effective_document_count(self) -> int:
        """Return the number of independent documents that the topic correlations are based on."""
        has_words = self._corpus.lengths > 0
        if SOURCE_DOCUMENT_COLUMN not in self.metadata_.columns:
            return int(np.count_nonzero(has_words))
        return round(estimate_correlation_sample_size(self.document_topics_, self._get_cluster_indices(), has_words))

    def _fit_static_model(
        self, corpus: Corpus, seed: int
    ) -> tuple[FittedState, LDAParameters[CorrelatedParameters], NDArray[np.intp]]:
        resolve_topic_count(self, corpus.counts, MAX_CTM_TOPICS)
        word_prior = None if self.topic_word_prior is None else validate_word_prior(self.topic_word_prior)
        method = self.method.replace("-", "_") if isinstance(self.method, str) else self.method
        n_topics, method = self._validate_topic_count(corpus.counts), validate_choice("method", method, CTM_METHODS)
        model = create_ctm_model(
            corpus.counts, n_topics, word_prior, method, validate_integer("max_iter", self.max_iter, 1)
        )
        with limit_blas_threads():  # Setting the limit once here makes it free inside the blocks.
            return self._fit_model(model, corpus, seed, method=method)

    def _get_fold_in_method(self) -> LogisticNormalFoldIn:
        return self._fold_in_method

    @derived_property
    def _fold_in_method(self) -> LogisticNormalFoldIn:
        prior = logistic_normal.LogisticNormalPrior.from_covariance(self.mean_, self.covariance_)
        return LogisticNormalFoldIn(prior, self._state[FitHistory].summary.method)

    def _infer_proportions(self, counts: CountMatrix) -> Float64Array:
        return normalize_rows(self._infer_topic_counts(counts))

    def _sample_proportions(self, n_documents: int, rng: np.random.Generator) -> Float64Array:
        noise = rng.standard_normal((n_documents, len(self.mean_)))
        return logistic_normal.transform_noise_to_proportions(self.mean_, self.covariance_, noise)
