"""Topic prevalence in the whole training corpus and in groups of its documents."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.metadata.clusters import compute_cluster_indices
from topicweave.io.tables.cells import cast_to_text
from topicweave.io.tables.table import Table
from topicweave.measures.effects import estimate_group_proportions
from topicweave.models.mixins.topics import TopicTableMixin
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import SlicePrevalence, TopicAssignments
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.readers.labels.cells import split_label_cells
from topicweave.text.label_normalization import merge_spellings
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows_l1
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count, format_name_list, log_warning
from topicweave.utils.validation import validate_number

BYTES_PER_ROW = 200
METADATA_DESCRIPTION = "The metadata of the training documents"


class GroupComparisonMixin(TopicTableMixin):
    """The method that compares topic proportions between groups of training documents."""

    def topics_by(
        self,
        column: str | Sequence[str],
        *,
        level: float = 0.95,
        separator: str | None = None,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """Estimate the mean topic proportions for each value of a metadata column.

        Parameters
        ----------
        column : str or list of str
            Several columns give a group for each combination of their values that occurs.
            A document counts under each item of a list, and under null if it has no value. Empty documents are
            excluded. Spellings that differ only in case or spacing are one value, as for labels.
            Unless a column has that name, "labels" selects the labels that the model's links were made from.
        level : float, default 0.95
            The confidence level of the interval from ``low`` to ``high``, which is conditional on the topics.
        separator : str, optional
            The separator of several values in a text cell.
        cluster : str, optional
            A metadata column, such as the author. The intervals allow for correlation between documents that have
            the same value in it. The paragraphs of one source document are always one cluster.

        Returns
        -------
        DataFrame
            ``COLUMN, topic, documents, share, low, high``, then ``clusters`` (the group's number of independent
            clusters), ``token_fraction`` (the topic's fraction of the group's tokens) and ``mean_proportion``,
            which equals ``share``.
        """
        level = validate_number("level", level, 0.5, 0.9999)
        names = list(column) if isinstance(column, Sequence) and not isinstance(column, str) else [column]
        group_values, membership = self._find_groups([self._get_grouping_column(name) for name in names], separator)
        result = estimate_group_proportions(
            membership, self.document_topics_, level, self._get_cluster_indices(cluster)
        )
        groups, topics = np.indices(result.means.shape).reshape(2, -1)
        columns = {
            "topic": topics,
            "documents": result.sizes[groups],
            "share": result.means,
            "low": result.low,
            "high": result.high,
            "clusters": result.cluster_counts[groups],
            "token_fraction": self._compute_token_fractions(membership),
            "mean_proportion": result.means,
        }
        table = pl.DataFrame({name: values.ravel() for name, values in columns.items()}, nan_to_null=True)
        table = self._insert_topic_names(table)
        for index, values in enumerate(group_values):
            name = values.name
            while name in table.columns:
                name += "_kept"
            table.insert_column(index, values.gather(groups).alias(name))
        return table

    def _get_prevalence_columns(self) -> Mapping[str, Float64Array | pl.Series]:
        if SlicePrevalence in self._state:
            return self._state[SlicePrevalence].table.to_dict()
        return {"token_fraction": self.topic_shares_, "mean_proportion": self._mean_proportions}

    @derived_property
    def _mean_proportions(self) -> Float64Array:
        is_nonempty = self._corpus.lengths > 0
        return self._topic_model._average_proportions(is_nonempty / np.count_nonzero(is_nonempty))

    def _average_proportions(self, weights: Float64Array) -> Float64Array:
        """Return the sum of the rows of ``document_topics_``, weighted by ``weights``."""
        return np.einsum("d,dk->k", weights, self.document_topics_)

    @property
    def _token_assignments(self) -> NDArray[np.floating]:
        """Each topic's fraction of each document's tokens. Where the model stores them, they exclude the prior."""
        return self._state[TopicAssignments].means if TopicAssignments in self._state else self.document_topics_

    def _compute_token_fractions(self, membership: sparse.csr_array) -> Float64Array:
        """Return each topic's fraction of each group's tokens, or NaN. ``membership`` is (n_groups, n_documents)."""
        with np.errstate(invalid="ignore"):
            return normalize_rows_l1(sparse.csr_array(membership * self._corpus.lengths) @ self._token_assignments)

    def _get_cluster_indices(self, cluster: str | None = None) -> NDArray[np.intp]:
        """Return each training document's cluster: its source document, merged by the metadata column ``cluster``."""
        if not isinstance(cluster, str | None):
            raise InputError(f"`cluster` must be the name of a column, not {type(cluster).__name__}.")
        metadata, values = self.metadata_, None
        if cluster is not None:
            values = metadata[Table(metadata, METADATA_DESCRIPTION).resolve_column(cluster, "`cluster`")]
        return compute_cluster_indices(metadata, len(self._corpus.lengths), values)

    def _get_grouping_column(self, column: str) -> pl.Series:
        metadata, links = Table(self.metadata_, METADATA_DESCRIPTION), self._state.get(TrainingLinks)
        if column != "labels" or links is None or links.labels is None or metadata.find_columns(column):
            return metadata.frame[metadata.resolve_column(column, "`column`")]
        labels_by_row = links.labels.group_by(pl.col("row").cast(pl.Int64)).agg(labels="label")
        all_rows = pl.DataFrame({"row": np.arange(len(self.ids_), dtype=np.int64)})
        return all_rows.join(labels_by_row, "row", "left", maintain_order="left")["labels"]

    def _find_groups(self, columns: list[pl.Series], separator: str | None) -> tuple[list[pl.Series], sparse.csr_array]:
        """Return each column's value per group, and the (n_groups, n_documents) membership of non-empty documents."""
        names = [column.name for column in columns]
        if not names or len(set(names)) < len(names):
            raise InputError(f"`column` must name one or more different columns, not {names}.")
        # Only text columns are split. If there is none, _build_membership_table rejects the separator.
        is_text = [column.dtype in (pl.String, pl.Categorical) for column in columns]
        keys = [f"value_{index}" for index in range(len(columns))]
        pairs = pl.Series("row", self._corpus.nonempty_rows, pl.get_index_type()).to_frame()
        for key, column, is_split in zip(keys, columns, is_text, strict=True):
            memberships = _build_membership_table(column, separator if is_split or not any(is_text) else None)
            pairs = pairs.join(memberships.rename({"value": key}), "row")
        groups = pairs.group_by(keys).agg(pl.col("row").unique().sort()).sort(keys, nulls_last=True)
        n_bytes = BYTES_PER_ROW * len(groups) * len(self.topic_shares_)
        require_memory(
            n_bytes, f"A table of {format_count(len(groups), 'group')}", "Choose a column with fewer values."
        )

        rows, indptr = groups["row"].explode().to_numpy(), np.append(0, groups["row"].list.len().cum_sum())
        membership = sparse.csr_array((np.ones(len(rows)), rows, indptr), (len(groups), len(self._corpus.lengths)))
        return [groups[key].alias(name) for key, name in zip(keys, names, strict=True)], membership


def _build_membership_table(cells: pl.Series, separator: str | None) -> pl.DataFrame:
    """Return a table ``row, value`` with one row for each value in each cell."""
    cells = cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
    if separator is not None and (not separator or cells.dtype != pl.String):
        raise InputError(f"`separator` needs a character and a text column, not {separator!r} and {cells.dtype}.")
    pairs = cells.to_frame("value").with_row_index("row")
    if separator is not None:
        items = split_label_cells(pairs, ["value"], separator)[0]
        items = items.select(row="entry", value=cast_to_text(items["label"])).drop_nulls()
        pairs = pairs.select("row").join(items, "row", "left")
    elif cells.dtype in (pl.List, pl.Array):
        pairs = pairs.explode("value", empty_as_null=True)
    elif cells.dtype == pl.String and len(joined := cells.filter(cells.str.contains(";"))):
        message = f"Took {format_name_list([joined[0]])} as one value. `separator=';'` would split it."
        log_warning(message, "unsplit_group_values")
    if pairs["value"].dtype == pl.String:
        return pairs.with_columns(value=merge_spellings(cast_to_text(pairs["value"]), "value")[0])
    return pairs.fill_nan(None)
