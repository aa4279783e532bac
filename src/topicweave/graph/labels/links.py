"""A network in which documents that share labels are linked. It is stored by groups, never as a list of pairs."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.corpus.indexing import resolve_row_indices
from topicweave.graph.labels.adjacency import MIN_DENSE_DENSITY, GroupAdjacency, merge_components
from topicweave.graph.labels.groups import LabelGroups, build_incidence_matrix
from topicweave.graph.links import Links
from topicweave.utils.batching import partition_by_cost
from topicweave.utils.memory import require_memory

LABEL_SCHEMA = pl.Schema({"row": pl.Int32, "annotator": pl.String, "label": pl.String})
VERDICT_SCHEMA = pl.Schema({"source": pl.Int32, "target": pl.Int32, "accepted": pl.Boolean})
ENDPOINTS_PER_BLOCK = 1 << 20
_PEAK_BYTES_PER_LINK = 16
_PAIRS_PER_BATCH = 256


class LabelLinks(Links):
    """The network that cleaned ``labels`` and ``min_annotators`` define. Derived structures are computed lazily.

    ``verdicts`` override the labels for individual pairs of rows. Each pair must be listed once.
    """

    labels: pl.DataFrame

    def __init__(
        self,
        labels: pl.DataFrame,
        n_documents: int,
        min_annotators: int | None = None,
        ids: Sequence[str] | None = None,
        notices: Sequence[str] = (),
        verdicts: pl.DataFrame | None = None,
    ) -> None:
        super().__init__(n_documents, ids, notices)
        self.labels = labels.select(LABEL_SCHEMA.names()).cast(LABEL_SCHEMA).sort(pl.all())
        self.min_annotators = min_annotators
        endpoints = "source", "target"
        self.verdicts = (
            (VERDICT_SCHEMA.to_frame() if verdicts is None else verdicts)
            .select(source=pl.min_horizontal(endpoints), target=pl.max_horizontal(endpoints), accepted="accepted")
            .cast(VERDICT_SCHEMA)
            .sort(endpoints)
        )

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        group = self._groups.group_by_document
        adjacent_sizes = (self._adjacency @ self._groups.sizes.astype(np.float64)).astype(np.int64)
        return adjacent_sizes[group] - (group > 0) + self._verdict_deltas.sum(axis=1).astype(np.int64)

    @cached_property
    def is_observed(self) -> NDArray[np.bool_]:
        """Whether a document has labels from enough annotators to be linked.

        A verdict settles one pair and leaves the document's other pairs unknown. If all links come from verdicts
        on unobserved documents, the network is an edge list, in which every document is observed.
        """
        rows = self.labels.select("row", "annotator").unique()["row"].to_numpy()
        is_labelled = np.bincount(rows, minlength=len(self)) >= (self.min_annotators or 1)
        labelled_rows, has_accepted = np.flatnonzero(is_labelled), self.verdicts["accepted"].any()
        is_edge_list = has_accepted and not self._build_induced_subgraph(labelled_rows, None).n_links
        return np.ones(len(self), bool) if is_edge_list else is_labelled

    @property
    def rejected_pairs(self) -> sparse.csr_array:
        pairs = self.verdicts.filter(accepted=False)
        return Links.from_edges(pairs["source"], pairs["target"], len(self)).gather.astype(bool)

    def pool[T: np.number](self, matrix: NDArray[T]) -> NDArray[T]:
        """Return ``matrix`` stacked on one row for each group: the sum over the documents of its adjacent groups."""
        sums = (self._membership @ matrix).astype(np.result_type(matrix, np.float32))
        return np.concatenate([matrix, self._adjacency @ sums])

    @cached_property
    def gather(self) -> sparse.csr_array:
        """Each row takes its group's sum, subtracts the document's row, and adds the corrections from verdicts."""
        is_linked = self._groups.group_by_document > 0
        rows = np.flatnonzero(is_linked)
        columns = np.column_stack([rows, len(self) + self._groups.group_by_document[rows]]).astype(np.int32)
        indptr = np.append(0, 2 * np.cumsum(is_linked)).astype(np.int32)
        signs = np.tile(np.array([-1, 1], np.float32), len(rows))
        shape, deltas = (len(self), len(self) + len(self._groups)), self._verdict_deltas
        by_labels = sparse.csr_array((signs, columns.ravel(), indptr), shape)
        return by_labels + sparse.csr_array((deltas.data, deltas.indices, deltas.indptr), shape)

    @property
    def work(self) -> int:
        return super().work + self._adjacency.n_entries

    def between(self, rows: ArrayLike, columns: ArrayLike) -> sparse.csr_array:
        rows, columns = resolve_row_indices(rows, len(self)), resolve_row_indices(columns, len(self))
        groups = self._groups
        row_groups, row_inverse = np.unique(groups.group_by_document[rows], return_inverse=True)
        column_groups, column_inverse = np.unique(groups.group_by_document[columns], return_inverse=True)
        n_bytes = _PEAK_BYTES_PER_LINK * int(np.minimum(self.degrees[rows], len(columns)).sum())
        require_memory(n_bytes, "Listing these links as pairs", "Request fewer documents at a time.")
        by_group = groups.compute_adjacency(row_groups, groups.build_postings(column_groups))[:, column_inverse]
        by_group.sort_indices()
        linked = by_group[row_inverse]
        linked.data = np.repeat(rows, np.diff(linked.indptr)) != columns[linked.indices]
        linked.eliminate_zeros()
        # Every non-zero delta toggles its pair, so this is an exclusive or.
        return linked != self._verdict_deltas[rows][:, columns].astype(bool) if self._verdict_deltas.nnz else linked

    def edge_blocks(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        for rows in partition_by_cost(self.degrees, ENDPOINTS_PER_BLOCK):
            linked = self.between(rows, np.arange(rows[0], len(self)))
            sources, targets = np.repeat(rows, np.diff(linked.indptr)), linked.indices + rows[0]
            if (is_upper := sources < targets).any():
                yield sources[is_upper], targets[is_upper].astype(np.int32, copy=False)

    def components(self) -> NDArray[np.int64]:
        if self._verdict_deltas.nnz:
            return self._find_components_with_verdicts()
        group = self._groups.group_by_document
        singleton_components = len(self._groups) + np.arange(len(self))
        component = np.where(group > 0, self._adjacency.find_components()[group], singleton_components)
        return np.unique(component, return_inverse=True)[1]

    def count_annotators(self, sources: NDArray[np.integer], targets: NDArray[np.integer]) -> NDArray[np.int32]:
        """Return, for each linked pair, the number of annotators who gave both documents the same label."""
        groups, postings = self._annotator_groups
        distinct = np.flatnonzero(np.bincount(groups.group_by_document[sources]))
        votes = groups.count_votes(distinct, postings)
        votes = votes.toarray() if votes.nnz > MIN_DENSE_DENSITY * np.prod(votes.shape) else votes.sorted_indices()
        row_of_group = np.zeros(len(groups), np.int32)
        row_of_group[distinct] = np.arange(len(distinct))
        return votes[row_of_group[groups.group_by_document[sources]], groups.group_by_document[targets]]

    @cached_property
    def leading_label(self) -> tuple[str, float] | None:
        """The label that makes the most links alone, and their fraction of all links.

        It is None if no label makes a link alone. Links can still exist then: they come from verdicts, or from
        ``min_annotators`` annotators who each use a different label.
        """
        if not self.n_links:
            return None
        labels, threshold, rejected = self.labels, self.min_annotators, self.verdicts.filter(accepted=False)
        sizes = labels.group_by("label", *(["annotator"] if threshold else [])).agg(pl.col("row").n_unique())
        size = pl.col("row").cast(pl.Int64)
        # Branch and bound: a label's network is built only if its upper bound exceeds the best count so far.
        bounds = sizes.group_by("label").agg(bound=(size * (size - 1) // 2).sum() // (threshold or 1))
        best_label, max_links = "", -1
        for label, bound in bounds.sort("bound", "label", descending=[True, False]).iter_rows():
            if bound <= max_links:
                break
            n_links = LabelLinks(labels.filter(label=label), len(self), threshold, verdicts=rejected).n_links
            if n_links > max_links:
                best_label, max_links = label, n_links
        return (best_label, max_links / self.n_links) if max_links > 0 else None

    def _build_induced_subgraph(self, rows: NDArray[np.intp], ids: list[str] | None) -> LabelLinks:
        row_mapping = pl.DataFrame({"row": rows.astype(np.int32)}).with_row_index("new")
        labels = self.labels.join(row_mapping, on="row").with_columns(row="new")
        verdicts = self.verdicts
        for name in ("source", "target"):
            verdicts = verdicts.join(row_mapping, left_on=name, right_on="row").drop(name).rename({"new": name})
        return LabelLinks(labels, len(rows), self.min_annotators, ids, verdicts=verdicts)

    def _find_components_with_verdicts(self) -> NDArray[np.int64]:
        """Find the components of the documents without verdicts by groups, then add the others edge by edge."""
        has_verdict = np.diff(self._verdict_deltas.indptr) > 0
        verdict_rows, other_rows = np.flatnonzero(has_verdict), np.flatnonzero(~has_verdict)
        component: NDArray[np.integer] = np.empty(len(self), np.int64)
        component[verdict_rows] = len(other_rows) + np.arange(len(verdict_rows))
        if len(other_rows):
            component[other_rows] = self._build_induced_subgraph(other_rows, None).components()
        for batch in partition_by_cost(self.degrees[verdict_rows], ENDPOINTS_PER_BLOCK):
            sources, targets = self.between(verdict_rows[batch], np.arange(len(self))).nonzero()
            component = merge_components(component, verdict_rows[batch][sources], targets)
        return np.unique(component, return_inverse=True)[1]

    @cached_property
    def _verdict_deltas(self) -> sparse.csr_array:
        """Shape (n_documents, n_documents): 1 where a verdict adds a link, and -1 where it removes one."""
        sources, targets, accepted = (column.to_numpy() for column in self.verdicts)
        signs = accepted.astype(np.float32)
        if len(signs):
            signs -= self._has_common_labels(sources, targets)
        upper = sparse.csr_array((signs, (sources, targets)), self.shape)
        return (upper + upper.T).tocsr()

    def _has_common_labels(self, sources: NDArray[np.integer], targets: NDArray[np.integer]) -> NDArray[np.bool_]:
        groups = self._groups
        matches = []
        for batch in partition_by_cost(np.ones(len(sources), np.int64), _PAIRS_PER_BATCH):
            postings = groups.build_postings(groups.group_by_document[targets[batch]])
            matches.append(groups.compute_adjacency(groups.group_by_document[sources[batch]], postings).diagonal() > 0)
        return np.concatenate(matches)

    @cached_property
    def _groups(self) -> LabelGroups:
        return LabelGroups(self.labels, len(self), self.min_annotators)

    @cached_property
    def _annotator_groups(self) -> tuple[LabelGroups, sparse.csr_array]:
        groups = self._groups if self.min_annotators else LabelGroups(self.labels, len(self), 1)
        return groups, groups.build_postings()

    @cached_property
    def _adjacency(self) -> GroupAdjacency:
        return GroupAdjacency(self._groups)

    @cached_property
    def _membership(self) -> sparse.csc_array:
        # float64, because a group may have a million members. CSC, so that a product reads its operand in row order.
        incidence = build_incidence_matrix(self._groups.group_by_document, np.arange(len(self)), len(self._groups))
        return incidence.astype(np.float64).tocsc()


def is_valid_verdict_table(table: pl.DataFrame, n_documents: int) -> bool:
    """Return whether ``table`` is valid as the ``verdicts`` of a network of ``n_documents``."""
    if table.schema != VERDICT_SCHEMA or any(column.has_nulls() for column in table):
        return False
    is_valid_pair = (table["source"] >= 0) & (table["source"] < table["target"]) & (table["target"] < n_documents)
    return is_valid_pair.all() and not table.drop("accepted").is_duplicated().any()
