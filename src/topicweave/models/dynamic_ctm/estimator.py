"""The dynamic correlated topic model as a scikit-learn estimator."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import map_rows_to_dense, materialize_counts, select_count_rows
from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN, compute_cluster_indices
from topicweave.corpus.metadata.time_slices import TimeSlices
from topicweave.corpus.metadata.times import TimeFormat, parse_times, parse_times_with_format
from topicweave.corpus.metadata.values import resolve_document_values
from topicweave.engine.executors.threads import ThreadPool
from topicweave.io.tables.table import Table
from topicweave.kernels.simd import round_up_to_lanes
from topicweave.measures.perplexity import compute_perplexity, split_tokens, table_perplexity
from topicweave.models.admixture import check_topic_redundancy
from topicweave.models.ctm.estimator import CTM
from topicweave.models.ctm.model import CTM_WARMUP_SWEEPS
from topicweave.models.ctm.schema import LogisticNormalParameters
from topicweave.models.dynamic_ctm import trends
from topicweave.models.dynamic_ctm.intervals import ClusteredSlices
from topicweave.models.dynamic_ctm.model import DynamicCTMModel, DynamicParameters
from topicweave.models.dynamic_ctm.schema import SliceParameters, TimeFormatRecord, TimingRecord
from topicweave.models.dynamic_ctm.timeline import TimelineMixin
from topicweave.models.fit_warnings import warn_if_not_converged
from topicweave.models.persistence.fields import StateComponent
from topicweave.models.persistence.schema import (
    FitHistory,
    SlicePrevalence,
    TopicAssignments,
    TopicDistributions,
    Topics,
)
from topicweave.models.persistence.time_formats import parse_training_times
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import capture_warnings, format_count, log_warning
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import resolve_seed, validate_integer

STATIC_SWEEPS = CTM_WARMUP_SWEEPS + 15
# Peak bytes for each (word, topic, non-empty slice), and for each (topic, topic, slice).
BYTES_PER_CELL, BYTES_PER_PAIR = 24, 160


class DynamicCTM(TimelineMixin, CTM):
    """A correlated topic model whose words, topic proportions and correlations drift over time slices.

    Inherited attributes, such as ``components_`` and ``correlation_``, are pooled over all slices. ``at`` returns the
    model of one slice.

    Parameters
    ----------
    n_components : int, optional
        The number of topics, K. The default is that of :class:`LDA`.
    slices : str or int, optional
        A calendar unit ("hour", "day", "week", "month", "quarter", "year", "decade", "century", or a multiple such as
        "5 years"), or a number of equal slices. The default is the finest unit that gives at most 30 slices.
    max_iter : int, default 200
        The maximum number of sweeps of the dynamic model, which is warm-started from a short static fit.
    topic_word_prior, init, tol, random_state, n_jobs
        As for :class:`LDA`.
    """

    method = "tangent"

    # With scikit-learn's metadata routing, ``times`` is requested by default.
    __metadata_request__fit: ClassVar = {"times": True}
    __metadata_request__transform: ClassVar = {"times": True}
    __metadata_request__score: ClassVar = {"times": True}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        slices: str | int | None = None,
        topic_word_prior: float | None = None,
        init: str = "scouted",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.slices = slices
        self.topic_word_prior = topic_word_prior
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: DocumentsLike, y: object = None, *, times: str | ArrayLike | None = None) -> Self:
        """Fit the model to documents and their times.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        y : ignored
        times : str or array-like of shape (n_documents,), optional
            Years, dates or numbers, or the name of the metadata column that holds them.

        Returns
        -------
        self
        """
        corpus = self._validate_training_corpus(X)
        counts = materialize_counts(corpus.counts, "DynamicCTM")
        if times is None:
            log_warning("`times` was not given, so all documents are in one slice and nothing drifts.", "no_times")
        column = pl.zeros(len(corpus), eager=True) if times is None else resolve_document_values(corpus, times, "times")
        parsed_times, time_format = parse_times_with_format(column, corpus.ids)
        slices = TimeSlices.from_times(parsed_times, None if times is None else self.slices)
        document_slices, seed = slices.assign_slices(parsed_times), resolve_seed(self.random_state)
        self._check_memory(counts, len(slices), len(np.unique(document_slices)))

        static_model = CTM(
            self.n_components, topic_word_prior=self.topic_word_prior, init=self.init, n_jobs=self.n_jobs
        )
        static_model.set_params(max_iter=min(validate_integer("max_iter", self.max_iter, 1), STATIC_SWEEPS), tol=0)
        with capture_warnings():  # The static fit's topic numbers are not the final ones.
            state, static, _ = static_model._fit_static_model(corpus, seed)
        clusters, design_effects = compute_cluster_indices(corpus.metadata, len(corpus)), np.ones(len(slices))
        if SOURCE_DOCUMENT_COLUMN in corpus.metadata.columns:
            proportions = static.topic_means[:, : static.topics.n_topics].astype(np.float64)
            has_words = state[TrainingCorpus].lengths > 0
            clustered_slices = ClusteredSlices(document_slices, len(slices), clusters, proportions, has_words)
            design_effects = clustered_slices.compute_design_effects().mean(axis=1)
        model = DynamicCTMModel(
            counts, document_slices, slices.normalized_times, static, seed, clusters, design_effects
        )
        with ThreadPool(self.n_jobs) as threads, limit_blas_threads():
            fit = self._run_engine(model, seed, threads)
        warn_if_not_converged(fit, self.tol)
        smoothing = {
            "words": model.word_variance,
            "popularity": fit.parameters.mean_walk.variance,
            "decay": model.covariance_smoothing.decay,
            "pooled_documents": model.covariance_smoothing.pooled_documents,
        }
        stored_format = TimeFormatRecord(time_format.is_dated, time_format.is_serial, time_format.is_day_first)
        timing = TimingRecord(column.name if isinstance(times, str) else None, smoothing, stored_format)
        summary = state[FitHistory].summary
        state = state.replace(
            *_build_state_components(model, fit.parameters, slices, pl.DataFrame({"time": parsed_times}), timing),
            FitHistory.from_result(fit, summary.method, summary.seed, summary.word_prior),
            without=(TopicAssignments,),
        )
        check_topic_redundancy(state)
        self._state = state
        return self

    def transform(self, X: DocumentsLike, *, times: str | ArrayLike | None = None) -> Float64Array:
        """Infer each document's topic proportions under the topics and the prior of its time slice.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        times : str or array-like of shape (n_documents,), optional
            The documents' times, or the name of their metadata column. The default is the column that ``fit`` used.
            A time outside the fitted range uses the nearest slice.

        Returns
        -------
        ndarray of shape (n_documents, n_topics)
        """
        corpus, counts = self._vectorize_documents(X)
        self._warn_empty_documents(corpus, counts, f"The result is {self._EMPTY_RESULT_DESCRIPTION}.")
        result = np.empty((len(corpus), len(self.mean_)))
        for rows, model in self._iter_slice_models(corpus, times):
            result[rows] = map_rows_to_dense(model._infer_proportions, select_count_rows(counts, rows))
        return result

    def fit_transform(  # type: ignore[override]
        self, X: DocumentsLike, y: object = None, *, times: str | ArrayLike | None = None
    ) -> Float64Array:
        """Call ``fit``, and then ``transform`` on the same documents and ``times``."""
        documents = list(X) if isinstance(X, Iterator) else X
        return self.fit(documents, times=times).transform(documents, times=times)

    def perplexity(self, X: DocumentsLike, *, times: str | ArrayLike | None = None) -> float:
        """Compute the document-completion perplexity, with each document under the model of its time slice.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        times : str or array-like of shape (n_documents,), optional
            The documents' times, or the name of their metadata column. The default is the column that ``fit`` used.
            A time outside the fitted range uses the nearest slice.

        Returns
        -------
        float
        """

        def compute_slice_perplexity(model: CTM, counts: sparse.csr_array) -> float:
            observed, held_out = split_tokens(counts)
            return compute_perplexity(model._infer_proportions(observed), model.components_, held_out)

        return self._compute_pooled_perplexity(X, times, compute_slice_perplexity)

    def table_perplexity(self, X: DocumentsLike, *, times: str | ArrayLike | None = None) -> float:
        """Compute ``perplexity`` from the slices' word probabilities alone, to compare with any other topic model."""
        return self._compute_pooled_perplexity(
            X, times, lambda model, counts: table_perplexity(model.components_, counts)
        )

    def score(self, X: DocumentsLike, y: object = None, *, times: str | ArrayLike | None = None) -> float:
        """Return the negative logarithm of ``perplexity``, for scikit-learn's model selection."""
        return -float(np.log(self.perplexity(X, times=times)))

    def at(self, time: Any) -> CTM:
        """Return the static model of one time slice.

        Parameters
        ----------
        time : str, number or date
            A time, or a slice label such as "1890s".

        Returns
        -------
        CTM
            It has the same topic numbers and names, and the training documents of all slices.
        """
        if isinstance(time, str) and time in (labels := self.slices_["label"].to_list()):
            slice_index = labels.index(time)
        else:
            # A year is a valid argument even if the training column held a spreadsheet's day numbers.
            time_format = self._get_time_format()._replace(is_serial=None)
            slice_index = int(self._assign_slices(Corpus.from_texts([""], ids=[time]), [time], time_format)[0])
        model = self._build_slice_model(slice_index)
        columns = {name: values[slice_index] for name, values in self._slice_prevalence.items()}
        model._state.set_component(SlicePrevalence(pl.DataFrame(columns, nan_to_null=True)))
        return model

    @property
    def smoothing_(self) -> dict[str, float]:
        """The learned smoothing strengths, by name."""
        return protect_value(self._slice_parameters.timing.smoothing)

    def _get_time_format(self) -> TimeFormat:
        timing = self._slice_parameters.timing
        if (stored := timing.time_format) is not None:
            return TimeFormat(is_dated=stored.is_dated, is_serial=stored.is_serial, is_day_first=stored.is_day_first)
        # The entry is optional in a model file. The stored column determines the same format.
        if timing.column is not None and timing.column in self.metadata_.columns:
            with capture_warnings():
                return parse_training_times(self._corpus, timing.column, "times")[1]
        return TimeFormat(is_dated=TimeSlices(self._slice_parameters.slices).is_dated)

    def _get_axis_sizes(self) -> dict[str, int]:
        return super()._get_axis_sizes() | {"T": len(self.slices_), "S": len(self._slice_parameters.topic_words)}

    def _check_memory(self, counts: sparse.csr_array, n_slices: int, n_nonempty_slices: int) -> None:
        topic_count = self._validate_topic_count(counts)
        width = round_up_to_lanes(topic_count)
        require_memory(
            width * (BYTES_PER_CELL * n_nonempty_slices * counts.shape[1] + BYTES_PER_PAIR * n_slices * width),
            f"Fitting {format_count(topic_count, 'topic')} over {format_count(n_slices, 'slice')}",
            "Use fewer `slices`, topics or words.",
        )

    def _assign_slices(self, corpus: Corpus, times: str | ArrayLike, time_format: TimeFormat) -> NDArray[np.intp]:
        slices, column = TimeSlices(self._slice_parameters.slices), resolve_document_values(corpus, times, "times")
        return slices.assign_slices(parse_times(column, corpus.ids, time_format)) if len(corpus) else np.arange(0)

    def _iter_slice_models(
        self, corpus: Corpus, times: str | ArrayLike | None
    ) -> Iterator[tuple[NDArray[np.intp], CTM]]:
        """Yield the rows of the documents in each slice, with that slice's static model."""
        column = self._slice_parameters.timing.column
        if times is None and column is not None and Table(corpus.metadata).find_columns(column):
            times = column
        if times is None:
            if len(self._slice_parameters.slices) > 1:
                log_warning(
                    "The documents have no times, so the pooled topics of all slices were used. Pass `times`.",
                    "no_query_times",
                )
            yield np.arange(len(corpus)), self
            return
        slices = self._assign_slices(corpus, times, self._get_time_format())
        for slice_index in np.unique(slices).tolist():
            yield np.flatnonzero(slices == slice_index), self._build_slice_model(slice_index)

    def _compute_pooled_perplexity(
        self,
        X: DocumentsLike,
        times: str | ArrayLike | None,
        compute_slice_perplexity: Callable[[CTM, sparse.csr_array], float],
    ) -> float:
        corpus, counts = self._vectorize_in_memory(X)
        token_counts = split_tokens(counts)[1].sum(axis=1, dtype=np.float64)
        if not token_counts.any():
            return compute_slice_perplexity(self, counts)  # This raises the error for input without tokens.
        log_losses = [
            token_counts[rows].sum() * np.log(compute_slice_perplexity(model, to_count_matrix(counts[rows])))
            for rows, model in self._iter_slice_models(corpus, times)
            if token_counts[rows].any()
        ]
        return float(np.exp(sum(log_losses) / token_counts.sum()))

    def _build_slice_model(self, slice_index: int) -> CTM:
        parameters, model = self._slice_parameters, CTM(len(self.mean_), n_jobs=self.n_jobs)
        model._state = self._state.replace(
            self._state[Topics].replace(shares=parameters.shares[slice_index]),
            TopicDistributions(self._get_slice_topic_words(slice_index), parameters.shares[slice_index]),
            self._state[LogisticNormalParameters].replace(
                mean=parameters.means[slice_index], covariance=parameters.covariances[slice_index]
            ),
            without=(SliceParameters,),
        )
        return model


def _build_state_components(
    model: DynamicCTMModel, result: DynamicParameters, slices: TimeSlices, times: pl.DataFrame, timing: TimingRecord
) -> list[StateComponent]:
    """Convert the result of a fit to state components, with the topics sorted by decreasing share."""
    sizes = np.bincount(model.document_slices[model.rows], minlength=len(slices))
    pooled = result.drift.pooled
    order = np.argsort(-pooled.sizes, kind="stable")
    pairs = np.s_[:, order[:, None], order]
    means = result.mean_walk.means[:, order]
    covariances = np.array([normal.covariance for normal in result.logit_priors])[pairs]
    proportions, proportion_sums = result.proportions.take(order, axis=1).astype(np.float64), np.zeros_like(means)
    np.add.at(proportion_sums, model.document_slices, proportions)
    with limit_blas_threads():
        slice_proportions, errors = trends.estimate_topic_trends(
            means, covariances, result.mean_walk.covariances[pairs], proportion_sums
        )
        mean, within = np.average(means, 0, sizes), np.average(covariances, 0, sizes)
        between = (means - mean).T * sizes @ (means - mean) / sizes.sum()
    is_empty = model.lengths == 0
    proportions[is_empty] = slice_proportions[model.document_slices[is_empty]]
    return [
        Topics(normalize_rows(pooled.sizes[order])),
        TopicDistributions(normalize_rows(pooled.probabilities.T[order]), normalize_rows(sizes @ slice_proportions)),
        LogisticNormalParameters(mean, within + between, normalize_rows(proportions)),
        SliceParameters(
            slices=slices.table.with_columns(documents=sizes),
            times=times,
            timing=timing,
            topic_words=np.ascontiguousarray(result.drift.compute_probabilities().transpose(1, 2, 0)[:, order]),
            means=means,
            covariances=covariances,
            shares=slice_proportions,
            errors=errors,
            design_effects=model.design_effects,
        ),
    ]
