"""Equivalence classes of documents that have the same labels, and the matches between those classes."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


class LabelGroups:
    """A partition of the documents in which the members of a group have the same neighbours.

    A *key* is what two documents must have in common: a label or, with ``min_annotators``, an (annotator, label)
    pair. A *vote* is the set of one annotator's keys on one group. It counts once, however many of its keys match.

    Attributes
    ----------
    group_by_document : ndarray of shape (n_documents,)
        The group index. Group 0 has no keys and no links. Every other group is a clique.
    sizes : ndarray of shape (n_groups,)
        The number of documents in each group.
    group_keys : sparse matrix of shape (n_groups, n_keys)
        The boolean incidence matrix.
    threshold : int
        The number of matching votes that makes a link.
    """

    def __init__(self, labels: pl.DataFrame, n_documents: int, min_annotators: int | None) -> None:
        self.threshold = min_annotators or 1
        voter = pl.lit(0, pl.UInt32) if min_annotators is None else encode_ordinal("annotator")
        assignments = (
            labels.select("row", encode_ordinal("label"), voter=voter)
            .unique()
            # Keys and documents that cannot make a link would only split groups.
            .filter(pl.len().over("voter", "label") > 1)
            .filter(pl.col("voter").n_unique().over("row") >= self.threshold)
            .select("row", "voter", key=encode_ordinal(pl.struct("voter", "label")))
            .sort("row", "key")
        )
        row_groups = assignments.group_by("row", maintain_order=True).agg("key")
        row_groups = row_groups.select("row", group=encode_ordinal(pl.col("row").min().over("key")) + 1)
        self.group_by_document = np.zeros(n_documents, np.int32)
        self.group_by_document[row_groups["row"].to_numpy()] = row_groups["group"].to_numpy()
        self.sizes = np.bincount(self.group_by_document, minlength=1)

        assignments = assignments.join(row_groups.unique("group", keep="first"), on="row", maintain_order="left")
        group, key = assignments["group"], assignments["key"]
        vote = assignments.select(encode_ordinal(pl.struct("group", "voter"))).to_series()
        self.group_keys = build_incidence_matrix(group, key, len(self.sizes))
        self._group_votes = build_incidence_matrix(group, vote, len(self.sizes)).astype(np.int32)
        self._vote_keys = build_incidence_matrix(vote, key)

    def __len__(self) -> int:
        return len(self.sizes)

    def count_votes(self, rows: NDArray[np.integer], postings: sparse.csr_array) -> sparse.csr_array:
        """Count the annotators with a matching key, for the groups ``rows`` by the groups of ``postings``."""
        votes = self._group_votes[rows]
        matched = self._vote_keys[votes.indices] @ postings
        vote_indices = np.arange(votes.nnz, dtype=np.int32)
        return sparse.csr_array((votes.data, vote_indices, votes.indptr), (len(rows), votes.nnz)) @ matched

    def compute_adjacency(self, rows: NDArray[np.integer], postings: sparse.csr_array) -> sparse.csr_array:
        """Return the boolean matrix of where :meth:`count_votes` reaches the threshold."""
        if self.threshold == 1:
            return self.group_keys[rows] @ postings
        votes = self.count_votes(rows, postings)
        votes.data = votes.data >= self.threshold
        votes.eliminate_zeros()
        return votes

    def build_postings(self, groups: NDArray[np.integer] | slice = slice(None)) -> sparse.csr_array:
        """Return the inverted index of ``groups``, of shape (n_keys, len(groups))."""
        return self.group_keys[groups].T.tocsr()


def encode_ordinal(values: str | pl.Expr) -> pl.Expr:
    """Number the distinct values from 0, in their sorted order."""
    return (pl.col(values) if isinstance(values, str) else values).rank("dense") - 1


def build_incidence_matrix(rows: ArrayLike, columns: ArrayLike, n_rows: int | None = None) -> sparse.csr_array:
    """Return the smallest boolean matrix that is true at (``rows``, ``columns``), or one with ``n_rows`` rows."""
    rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    shape = rows.max(initial=-1) + 1 if n_rows is None else n_rows, columns.max(initial=-1) + 1
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
