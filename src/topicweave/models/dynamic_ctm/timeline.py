"""The tables and plots of a dynamic model. Each table starts with the columns ``slice, label, time``."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
lazy from matplotlib.figure import Figure

from topicweave.corpus.metadata.time_slices import TimeSlices
from topicweave.corpus.metadata.times import TimeArray
from topicweave.inference.priors.logistic_normal import compute_logit_correlation
from topicweave.io.files import PathLike
from topicweave.measures.design_effects import build_membership_matrix
from topicweave.models.base import TopicModel
from topicweave.models.dynamic_ctm.intervals import ClusteredSlices
from topicweave.models.dynamic_ctm.schema import SliceParameters
from topicweave.models.dynamic_ctm.trends import interpolate_topic_words
from topicweave.models.mixins.topics import TopicSelection
from topicweave.models.persistence.caching import derived_property
from topicweave.models.rendering import render_figure
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError
from topicweave.utils.ranking import select_top_k
from topicweave.utils.validation import make_parameter_error, validate_integer, validate_number

MAX_PLOTTED_PAIRS, MAX_PANELS = 9, 100


class TimelineMixin(TopicModel):
    """The tables and plots of a model with time slices."""

    def trends(self, topic: TopicSelection = None, *, level: float = 0.95, cluster: str | None = None) -> pl.DataFrame:
        """Estimate each topic's smoothed mean proportion in each slice, with confidence intervals.

        Parameters
        ----------
        topic : int, str or list of them, optional
            The topics, by number or name. The default is all.
        level : float, default 0.95
            The confidence level of the intervals, which are conditional on the fitted topics.
        cluster : str, optional
            A metadata column by which to cluster the errors, in addition to the source document, as in ``topics_by``.

        Returns
        -------
        polars.DataFrame
            Columns ``slice, label, time, topic, share, low, high``, followed by the unsmoothed ``token_fraction`` and
            ``mean_proportion`` of the slice's documents.
        """
        topics = self._resolve_topic_indices(topic)
        level, proportions = validate_number("level", level, 0.5, 0.9999), self._slice_parameters.shares
        clusters, has_words = self._get_cluster_indices(cluster), self._corpus.lengths > 0
        slices = ClusteredSlices(self._document_slices, len(proportions), clusters, self.document_topics_, has_words)
        if (design_effects := self._slice_parameters.design_effects) is None:
            design_effects = np.ones(len(proportions))
        low, high = slices.compute_intervals(proportions, self._slice_parameters.errors, design_effects, level)
        columns = {"share": proportions, "low": low, "high": high} | self._slice_prevalence
        selected_columns = {name: values[:, topics] for name, values in columns.items()}
        return self._build_slice_table({"topic": topics} | selected_columns).fill_nan(None)

    @property
    def _document_slices(self) -> NDArray[np.intp]:
        return TimeSlices(self._slice_parameters.slices).assign_slices(self.times_)

    @derived_property
    def _slice_prevalence(self) -> dict[str, Float64Array]:
        """Return ``token_fraction`` and ``mean_proportion`` as slices by topics, with NaN for an empty slice."""
        members = build_membership_matrix(self._document_slices, self._corpus.lengths > 0)
        is_nonempty = (self._slice_parameters.slices["documents"] > 0).to_numpy()
        token_fractions, mean_proportions = np.full((2, *self._slice_parameters.shares.shape), np.nan)
        token_fractions[is_nonempty] = self._compute_token_fractions(members)
        mean_proportions[is_nonempty] = members @ self.document_topics_ / members.sum(axis=1)[:, None]
        return {"token_fraction": token_fractions, "mean_proportion": mean_proportions}

    def words_over_time(self, topic: TopicSelection = None, top: int = 10) -> pl.DataFrame:
        """List the most probable words of topics in each slice.

        Parameters
        ----------
        topic : int, str or list of them, optional
            The topics, by number or name. The default is all.
        top : int, default 10
            The number of words for each topic and slice.

        Returns
        -------
        polars.DataFrame
            Columns ``slice, label, time, topic, rank, word, probability``.
        """
        topics, top = self._resolve_topic_indices(topic), validate_integer("top", top, 1)
        observed_words, words, probabilities = np.flatnonzero(self._corpus.word_totals), [], []
        for slice_index in range(len(self.slices_)):
            table = self._get_slice_topic_words(slice_index, topics)[:, observed_words]
            top_words = select_top_k(table, top)
            words.append(self._lookup_words(observed_words[top_words].ravel()))
            probabilities.append(np.take_along_axis(table, top_words, axis=1).ravel())
        topic_indices, ranks = np.indices(top_words.shape).reshape(2, -1)
        return self._build_slice_table(
            {"topic": topics[topic_indices], "rank": ranks + 1, "word": words, "probability": probabilities}
        )

    def correlations_over_time(self, topic: TopicSelection = None) -> pl.DataFrame:
        """List, for each slice, the correlation of every pair of topics that includes a selected topic.

        Parameters
        ----------
        topic : int, str or list of them, optional
            The topics, by number or name. The default is all.

        Returns
        -------
        polars.DataFrame
            Columns ``slice, label, time, topic, other, correlation``.
        """
        pairs = np.array(np.triu_indices(len(self.topic_shares_), 1))
        topics, others = pairs[:, np.isin(pairs, self._resolve_topic_indices(topic)).any(axis=0)]
        values = compute_logit_correlation(self._slice_parameters.covariances)[:, topics, others]
        return self._build_slice_table({"topic": topics, "other": others, "correlation": values})

    def typical_over_time(
        self, topic: TopicSelection = None, top: int = 1, *, keep: str | Sequence[str] = ()
    ) -> pl.DataFrame:
        """List the most representative documents of topics in each slice, scored as in ``typical_documents``.

        Parameters
        ----------
        topic : int, str or list of them, optional
            The topics, by number or name. The default is all.
        top : int, default 1
            The number of documents for each topic and slice.
        keep : str or list of str, optional
            Metadata columns to append.

        Returns
        -------
        polars.DataFrame
            Columns ``slice, label, time, topic, rank, document, score``.
        """
        slices = self.slices_.select("slice", "label", "time")
        distinct = self._find_distinct_rows()
        document_slices = self._document_slices[distinct]
        topics, tables, document_rows = self._resolve_topic_indices(topic), [], []
        for slice_index in np.unique(document_slices).tolist():
            table, rows = self._rank_typical_documents(distinct[document_slices == slice_index], topics, top)
            tables.append(slices[slice_index].join(table, how="cross", maintain_order="right"))
            document_rows.append(rows)
        return self._append_metadata(pl.concat(tables), np.concatenate(document_rows), keep)

    def plot_trends(
        self,
        path: PathLike | None = None,
        topic: TopicSelection = None,
        *,
        level: float = 0.95,
        cluster: str | None = None,
    ) -> Figure:
        """Plot ``trends`` for at most 100 topics.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save the figure in.
        topic, level, cluster
            As for ``trends``.

        Returns
        -------
        matplotlib.figure.Figure
        """
        table = self.trends(self._resolve_topic_indices(topic)[:MAX_PANELS].tolist(), level=level, cluster=cluster)
        return render_figure("topic_trends", path, table, self._format_topic_titles(), level)

    def plot_words(self, path: PathLike | None = None, *, topic: int | str, top: int = 25) -> Figure:
        """Plot a heat map of one topic's word probabilities over the slices.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save the figure in.
        topic : int or str
        top : int, default 25
            The number of words. They are ranked by their maximum times their pooled probability.

        Returns
        -------
        matplotlib.figure.Figure
        """
        if len(topics := self._resolve_topic_indices(topic)) != 1:
            raise make_parameter_error("topic", topic, "one topic")
        topic, labels = int(topics[0]), self.slices_["label"].to_list()
        table = np.concatenate([self._get_slice_topic_words(index, [topic]) for index in range(len(labels))]).T
        # The maximum alone would favour slices in which the topic is rare and its estimate is noisy.
        top_words = select_top_k(table.max(axis=1) * self.components_[[topic]], validate_integer("top", top, 1, 200))[0]
        words, title = self._lookup_words(top_words), self._format_topic_titles()[topic]
        return render_figure("word_heatmap", path, table[top_words], words, labels, title)

    def plot_correlations(self, path: PathLike | None = None, topic: TopicSelection = None) -> Figure:
        """Plot the nine pairs of ``correlations_over_time`` that have the highest maximum.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save the figure in.
        topic : int, str or list of them, optional
            The topics, by number or name. The default is all.

        Returns
        -------
        matplotlib.figure.Figure
        """
        table = self.correlations_over_time(topic)
        if table.is_empty():
            raise InputError("A model with one topic has no correlations to plot.")
        peaks = table.group_by("topic", "other").agg(peak=pl.max("correlation"))
        pairs = peaks.sort("peak", "topic", "other", descending=[True, False, False]).head(MAX_PLOTTED_PAIRS)
        table = pairs.join(table, ["topic", "other"], maintain_order="left_right")
        return render_figure("correlation_trends", path, table, self._format_topic_titles())

    def _build_slice_table(self, columns: Mapping[str, ArrayLike]) -> pl.DataFrame:
        """Build a long table from ``columns``, each of shape (n_slices, n_rows) or (n_rows,)."""
        slices = self.slices_.select("slice", "label", "time")
        shape = len(slices), np.size(columns["topic"])
        values = pl.DataFrame({name: np.broadcast_to(column, shape).ravel() for name, column in columns.items()})
        return self._insert_topic_names(slices[np.repeat(np.arange(shape[0]), shape[1])].hstack(values))

    @property
    def slices_(self) -> pl.DataFrame:
        """Each ``slice``, with its ``label``, ``start``, central ``time`` and count of non-empty ``documents``."""
        return self._slice_parameters.slices.with_row_index("slice").cast({"slice": pl.Int64})

    @property
    def times_(self) -> TimeArray:
        """The training documents' times: ``datetime64`` for years and dates, and otherwise floats."""
        return self._slice_parameters.times["time"].to_numpy()

    def _get_slice_topic_words(
        self, slice_index: int, topics: slice | list[int] | NDArray[np.integer] = slice(None)
    ) -> Float64Array:
        slices, topic_words = self._slice_parameters.slices, self._slice_parameters.topic_words
        times, is_nonempty = TimeSlices(slices).normalized_times, (slices["documents"] > 0).to_numpy()
        return interpolate_topic_words(topic_words[:, topics], times[is_nonempty], times[slice_index])

    @property
    def _slice_parameters(self) -> SliceParameters:
        return self._state[SliceParameters]
