"""The ``Links`` interface that models and measures use, and its implementation as an edge list."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pkgutil import resolve_name

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
lazy import polars as pl
lazy from scipy.sparse.csgraph import connected_components

from topicweave.corpus.ids import validate_ids
from topicweave.corpus.indexing import resolve_row_indices
from topicweave.utils.input_types import MatrixLike, RowSelector, SparseMatrix, TableSource
from topicweave.utils.messages import InputError, format_count
lazy from topicweave.corpus.corpus import Corpus

#: A network, or its square adjacency matrix.
type LinksLike = Links | SparseMatrix | NDArray[np.number] | NDArray[np.bool_]
#: A matrix of shape (n_queries, n_training_documents), or a list of training ids for each query.
type QueryLinksLike = MatrixLike | Iterable[Iterable[object]]

EDGES_PER_BLOCK = 1 << 16


class Links(ABC):
    """A network over the documents of a corpus. Models treat it as undirected.

    Create one with :func:`topicweave.read_links` or a ``from_`` method. ``links[rows]`` is the subgraph that those
    documents induce, so scikit-learn's cross-validation splits the links along with the corpus.

    Attributes
    ----------
    n_documents : int
        The number of nodes.
    ids : list of str or None
        The document ids. If they are known, a model rejects a corpus that has other ids.
    notices : tuple of str
        The warnings that reading the links produced.
    labels : polars.DataFrame or None
        For a network from :meth:`from_labels`, the cleaned labels, in the columns ``row`` (the document's index),
        ``annotator`` and ``label``.
    """

    labels: pl.DataFrame | None = None

    def __init__(self, n_documents: int, ids: Sequence[str] | None, notices: Sequence[str]) -> None:
        self.n_documents = n_documents
        self.ids = None if ids is None else list(ids)
        self.notices = tuple(notices)

    @staticmethod
    def from_edges(
        sources: ArrayLike,
        targets: ArrayLike,
        n_documents: int,
        *,
        ids: Sequence[str] | None = None,
        notices: Sequence[str] = (),
    ) -> EdgeLinks:
        """Create a network from pairs of row indices. Duplicates are merged, self-links dropped and direction kept.

        Parameters
        ----------
        sources, targets : array-like of int, of shape (n_edges,)
            The row indices of the linked documents.
        n_documents : int
            The number of nodes.
        ids, notices : sequence of str, optional
            Values for the attributes of the same names.

        Returns
        -------
        Links
        """
        sources, targets = np.asarray(sources), np.asarray(targets)
        if sources.ndim != 1 or sources.shape != targets.shape:
            raise InputError("`sources` and `targets` must be one-dimensional and of the same length.")
        endpoints = np.concatenate([sources, targets])
        is_integer = endpoints.dtype.kind in "iu"
        if endpoints.size and not (is_integer and 0 <= endpoints.min() <= endpoints.max() < n_documents):
            raise InputError(f"`sources` and `targets` must be from 0 to {n_documents - 1}. For ids, use read_links.")
        is_not_loop = sources != targets
        pairs = (sources[is_not_loop].astype(np.int32), targets[is_not_loop].astype(np.int32))
        directed = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(n_documents, n_documents))
        return EdgeLinks(directed, None if ids is None else validate_ids(ids, n_documents), notices)

    @staticmethod
    def from_matrix(
        matrix: SparseMatrix | NDArray[np.number | np.bool_], *, ids: Sequence[str] | None = None
    ) -> EdgeLinks:
        """Create a network from an adjacency matrix.

        Parameters
        ----------
        matrix : sparse matrix or ndarray of shape (n_documents, n_documents)
            A positive entry links its row to its column. Weights are ignored.
        ids : sequence of str, optional
            The document ids.

        Returns
        -------
        Links
        """
        if not (sparse.issparse(matrix) or isinstance(matrix, np.ndarray)):
            raise InputError(
                f"Links must be a Links or a square sparse matrix, not a {type(matrix).__name__}. "
                "read_links makes Links from a file, a table or a graph."
            )
        if len(shape := matrix.shape) != 2 or shape[0] != shape[1]:
            raise InputError(
                f"A matrix of links must be square, documents by documents, but its shape is {shape}. "
                "For cross-validation, pass Links.from_matrix(matrix), which is split on both axes."
            )
        if matrix.dtype.kind not in "biuf":
            raise InputError(f"A matrix of links needs real numbers, not {matrix.dtype}. For ids, use read_links.")
        entries = sparse.coo_array(matrix)
        if len(invalid := np.flatnonzero(~np.isfinite(entries.data) | (entries.data < 0))):
            raise InputError(
                f"The matrix of links has {entries.data[invalid[0]]} at row {entries.row[invalid[0]]}, "
                f"column {entries.col[invalid[0]]}. Entries must be finite and not negative."
            )
        is_link = entries.data > 0
        return Links.from_edges(entries.row[is_link], entries.col[is_link], shape[0], ids=ids)

    @staticmethod
    def from_labels(
        source: TableSource,
        corpus: Corpus,
        *,
        min_annotators: int | None = None,
        synonyms: TableSource | None = None,
        ignore: str | Iterable[str] = (),
        separator: str | None = None,
        drop_unknown: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Links:
        """Link the documents that have a label in common, ignoring case, spacing and Unicode form.

        Parameters
        ----------
        source : path, data frame, list of tuples, dict, column name or list of column names
            A table of (document, annotator, label), in which the annotator is optional, or a table of documents with
            a column for each annotator. A dict maps ids to labels. Each named column of the corpus's metadata counts
            as an annotator. A label store of ``topicweave label`` provides its labels and verdicts.
        corpus : Corpus
            The documents that the ids refer to.
        min_annotators : int, optional
            The minimum number of annotators who each gave both documents the same label. By default, labels match
            whoever gave them, so 1 is stricter than the default.
        synonyms : path, data frame or dict, optional
            Labels to merge, in the columns ``label`` and ``same_as``. See :func:`topicweave.propose_synonyms`.
        ignore : str or list of str, optional
            Labels to exclude.
        separator : str, optional
            The separator of the labels in a cell, or ``"none"``. The default is semicolons, vertical bars and line
            breaks, and also commas if the resulting parts occur as labels elsewhere.
        drop_unknown : bool, default False
            Drop and count the labels whose ids are not in the corpus, instead of raising an error.
        encoding, sheet : str, optional
            The text encoding, and the sheet of a workbook. Both are detected by default.

        Returns
        -------
        Links
        """
        # readers/ imports graph/, so an import here would be a cycle. The reader is resolved at call time instead.
        read_labels = resolve_name("topicweave.readers.labels.network:read_labels")
        return read_labels(source, corpus, min_annotators, synonyms, ignore, separator, drop_unknown, encoding, sheet)

    @property
    @abstractmethod
    def degrees(self) -> NDArray[np.int64]:
        """The number of documents linked to each document."""

    @abstractmethod
    def pool[T: np.number](self, matrix: NDArray[T]) -> NDArray[T]:
        """Compute the first stage of :meth:`neighbour_sums`, whose result all documents share."""

    @property
    @abstractmethod
    def gather(self) -> sparse.csr_array:
        """The second stage of :meth:`neighbour_sums`: a float32 matrix that multiplies the result of :meth:`pool`."""

    @property
    def work(self) -> int:
        """The approximate number of additions that :meth:`neighbour_sums` needs for each column."""
        return int(self.gather.nnz)

    def neighbour_sums[T: np.number](self, matrix: NDArray[T]) -> NDArray[T]:
        """Return ``adjacency @ matrix``: for each document, the sum of its neighbours' rows of ``matrix``."""
        return self.gather @ self.pool(matrix)

    @abstractmethod
    def between(self, rows: ArrayLike, columns: ArrayLike) -> sparse.csr_array:
        """Return the boolean adjacency matrix between the documents with the indices ``rows`` and ``columns``."""

    @abstractmethod
    def edge_blocks(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        """Yield blocks of source and target indices. Each linked pair occurs once, with the lower index first."""

    @abstractmethod
    def components(self) -> NDArray[np.integer]:
        """Return the index of each document's connected component, counted from 0."""

    @abstractmethod
    def _build_induced_subgraph(self, rows: NDArray[np.intp], ids: list[str] | None) -> Links:
        """Return the subgraph that ``rows`` induce."""

    @property
    @abstractmethod
    def rejected_pairs(self) -> sparse.csr_array:
        """A symmetric boolean matrix of the pairs that a verdict rejected."""

    @property
    def is_observed(self) -> NDArray[np.bool_]:
        """Whether each document's links are known. A document without a label has unknown links."""
        return np.ones(self.n_documents, bool)

    @property
    def observed(self) -> Links:
        """The subnetwork of the documents in ``is_observed``, in which an absent link is a true non-link."""
        return self if self.is_observed.all() else self._build_induced_subgraph(np.flatnonzero(self.is_observed), None)

    @property
    def density(self) -> float:
        """The fraction of observed pairs that are linked: the base rate of a link."""
        observed = self.observed
        return observed.n_links / max(observed.n_links + observed.n_unlinked, 1)

    @property
    def n_links(self) -> int:
        """The number of linked pairs, whatever their direction."""
        return int(self.degrees.sum()) // 2

    @property
    def n_unlinked(self) -> int:
        """The number of pairs without a link, unknown ones included. ``observed.n_unlinked`` excludes those."""
        return self.n_documents * (self.n_documents - 1) // 2 - self.n_links

    @property
    def shape(self) -> tuple[int, int]:
        """The tuple ``(n_documents, n_documents)``, which lets scikit-learn split the links along with the corpus."""
        return self.n_documents, self.n_documents

    def __len__(self) -> int:
        return self.n_documents

    def __getitem__(self, key: RowSelector) -> Links:
        rows = resolve_row_indices(key, self.n_documents)
        return self._build_induced_subgraph(rows, None if self.ids is None else [self.ids[row] for row in rows])

    def __repr__(self) -> str:
        return f"<Links: {format_count(self.n_links, 'link')} among {format_count(self.n_documents, 'document')}>"


class EdgeLinks(Links):
    """A network stored as a sparse adjacency matrix. ``directed[source, target]`` keeps the input's direction."""

    def __init__(
        self,
        directed: sparse.csr_array,
        ids: Sequence[str] | None = None,
        notices: Sequence[str] = (),
        rejected_pairs: sparse.csr_array | None = None,
    ) -> None:
        super().__init__(directed.shape[0], ids, notices)
        self.directed = directed
        self._rejected_pairs = rejected_pairs

    @property
    def rejected_pairs(self) -> sparse.csr_array:
        return sparse.csr_array(self.shape, dtype=bool) if self._rejected_pairs is None else self._rejected_pairs.copy()

    @cached_property
    def gather(self) -> sparse.csr_array:
        return (self.directed + self.directed.T).tocsr().astype(np.float32)

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        return np.diff(self.gather.indptr).astype(np.int64)

    def pool[T: np.number](self, matrix: NDArray[T]) -> NDArray[T]:
        return matrix

    def between(self, rows: ArrayLike, columns: ArrayLike) -> sparse.csr_array:
        return self.gather[rows][:, columns].astype(bool)

    def edge_blocks(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        pairs = sparse.triu(self.gather, format="coo")
        for start in range(0, pairs.nnz, EDGES_PER_BLOCK):
            yield pairs.row[start : start + EDGES_PER_BLOCK], pairs.col[start : start + EDGES_PER_BLOCK]

    def components(self) -> NDArray[np.integer]:
        return connected_components(self.directed, directed=False)[1]

    def _build_induced_subgraph(self, rows: NDArray[np.intp], ids: list[str] | None) -> EdgeLinks:
        return EdgeLinks(self.directed[rows][:, rows], ids, rejected_pairs=self.rejected_pairs[rows][:, rows])
