"""Label suggestion: a label's score is the mean probability of a link to the documents that have the label."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.corpus import DocumentsLike
from topicweave.graph.links import QueryLinksLike
from topicweave.models.mixins.link_suggestion import LinkQuerySet, SuggestsLinks
from topicweave.search.queries import LinkQueries
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.messages import InputError, log_warning
from topicweave.utils.ranking import select_top_k
from topicweave.utils.validation import validate_integer


class LabelSuggestionMixin(SuggestsLinks):
    """The methods that suggest labels, for a network that was built from labels."""

    def suggest_labels(self, X: DocumentsLike, top: int = 3, *, known: QueryLinksLike | None = None) -> pl.DataFrame:
        """Suggest the most probable labels of each new document.

        Parameters
        ----------
        X : documents
            A document with neither a known word nor a known link gets no rows.
        top : int, default 3
            The number of labels per document.
        known : list of lists of ids, or matrix, optional
            As for ``suggest``.

        Returns
        -------
        DataFrame
            ``document, rank, label, score, share``. ``score`` is the mean probability of a link to the documents that
            have the label, and ``share`` is that score divided by the sum of the scores of all labels.

        Raises
        ------
        InputError
            If the training links were not built from labels.
        """
        return self._rank_labels(self._get_labels(), self._attach_known_links(self._build_query_set(X), known), top)

    def missing_labels(
        self, documents: str | Iterable[str] | None = None, top: int = 3, *, keep: str | Sequence[str] = ()
    ) -> pl.DataFrame:
        """Suggest labels for training documents.

        Parameters
        ----------
        documents : str or list of str, optional
            Ids of training documents. By default, all that have no label.
        top : int, default 3
            The number of labels per document.
        keep : str or list of str
            Metadata columns of the documents to add, or ``"text"``.

        Returns
        -------
        DataFrame
            As for ``suggest_labels``.
        """
        labels = self._get_labels()
        if documents is None:
            documents = self._corpus.ids.gather(np.setdiff1d(np.arange(len(self.ids_)), labels["row"]))
            if not len(documents):
                log_warning("Every training document has a label already.", "all_documents_labelled")
        self._select_metadata_columns(keep, [], np.arange(0))  # Reject an unknown column before the scoring.
        table = self._rank_labels(labels, self._build_training_query_set(documents, None), top)
        rows = np.fromiter(map(self._corpus.row_by_id.__getitem__, table["document"]), np.intp)
        return self._append_metadata(table, rows, keep)

    @abstractmethod
    def _attach_known_links(self, query_set: LinkQuerySet, known: QueryLinksLike | None) -> LinkQuerySet: ...

    def _get_labels(self) -> pl.DataFrame:
        """Return the distinct ``row, label`` pairs of the training documents."""
        if self._links.labels is None:
            raise InputError("The model's links were not made from labels, so it has no labels to suggest.")
        return self._links.labels.select("row", "label").unique().sort("row", "label")

    def _rank_labels(self, labels: pl.DataFrame, query_set: LinkQuerySet, top: int) -> pl.DataFrame:
        names, columns, sizes = np.unique(labels["label"].to_numpy(), return_inverse=True, return_counts=True)
        shape, top = (len(self.ids_), len(names)), min(validate_integer("top", top, 1), len(names))
        averaging = sparse.csc_array((1 / sizes[columns], (labels["row"].to_numpy(), columns)), shape)
        query_set.warn_without_evidence("Such a document gets no labels.")

        def rank_block(_: slice, queries: LinkQueries, scores: NDArray[np.floating]) -> list[NDArray[np.number]]:
            scores[queries.known_links.nonzero()] = 1
            means = scores @ averaging
            top_labels, fractions = select_top_k(means, top), normalize_rows(means, np.finfo(float).tiny)
            return [top_labels, *(np.take_along_axis(values, top_labels, axis=1) for values in (means, fractions))]

        indices, scores, fractions = map(np.vstack, zip(*self._map_score_blocks(query_set, rank_block), strict=True))
        query_rows, ranks = np.indices(indices.shape).reshape(2, -1)
        columns_by_name = {
            "document": pl.Series(query_set.ids, dtype=pl.String).gather(query_rows),
            "rank": ranks + 1,
            "label": pl.Series(names.tolist(), dtype=pl.String).gather(indices.ravel()),
            "score": scores.ravel(),
            "share": fractions.ravel(),
        }
        return pl.DataFrame(columns_by_name).filter(query_set.has_evidence[query_rows])
