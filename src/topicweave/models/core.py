"""The base classes below the mixins: access to the fitted state, and conversion of input documents to counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from topicweave.corpus import disk_counts
from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.ids import UNKNOWN_ROW
from topicweave.corpus.metadata.selection import select_metadata_columns
from topicweave.models.fit_warnings import warn_missing_content
from topicweave.models.persistence.count_summaries import compute_checksums
from topicweave.models.persistence.schema import Topics
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import CountSummary, TrainingCorpus, TrainingCounts, TrainingTexts
from topicweave.models.unknown_words import warn_unknown_words
from topicweave.readers.in_memory import to_corpus
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError, report_progress
from topicweave.utils.read_only import MUTATING_METHODS, protect_value

MIN_CORPUS_TOKENS = 1e-6  # Counts may be fractional.
NO_KNOWN_WORDS = "no word that the model knows"


class CoreModel(TransformerMixin, BaseEstimator, ABC):
    """The fitted attributes and the ``transform`` method of every model."""

    n_jobs: int | None

    # ``fit`` assigns the state as its last step, so a failed fit leaves the estimator unchanged.
    _fitted_state: FittedState | None = None
    _EMPTY_RESULT_DESCRIPTION = "the prior's proportions"

    @property
    @abstractmethod
    def components_(self) -> Float64Array:
        """The weight of each word in each topic, with shape (n_topics, n_words)."""

    @property
    @abstractmethod
    def document_topics_(self) -> Float64Array:
        """The topics of the training documents, with shape (n_documents, n_topics)."""

    @property
    def topic_shares_(self) -> Float64Array:
        """Each topic's fraction of the training tokens or regions. For LSI, its explained variance ratio."""
        return protect_value(self._state[Topics].shares)

    @property
    def ids_(self) -> list[str]:
        """The ids of the training documents."""
        return self._corpus.read_only_ids

    @property
    def vocabulary_(self) -> list[str] | None:
        """The word of each column of ``components_``, or None after a fit on a matrix without a vocabulary."""
        return self._corpus.read_only_vocabulary

    @property
    def metadata_(self) -> pl.DataFrame:
        """The metadata columns of the training documents."""
        return protect_value(self._corpus.metadata)

    @property
    def texts_(self) -> pl.Series | None:
        """The training texts, or None if the model has none."""
        return protect_value(self._state[TrainingTexts].series) if TrainingTexts in self._state else None

    @property
    def n_features_in_(self) -> int:
        """The number of words."""
        return self.components_.shape[1]

    def transform(self, X: DocumentsLike) -> Float64Array:
        """Infer the topics of documents from their words.

        Returns
        -------
        ndarray of shape (n_documents, n_topics)
            Proportions that sum to 1, or for LSI the coordinates.
        """
        corpus, counts = self._vectorize_documents(X)
        self._warn_empty_documents(corpus, counts, f"The result is {self._EMPTY_RESULT_DESCRIPTION}.")
        return disk_counts.map_rows_to_dense(self._infer_proportions, counts)

    def fit_transform(self, X: DocumentsLike, y: object = None, **fit_arguments: object) -> Float64Array:
        """Call ``fit`` with ``fit_arguments``, such as ``links``, and then ``transform`` on the same documents."""
        documents = list(X) if isinstance(X, Iterator) else X  # They are read twice.
        return super().fit_transform(documents, y, **fit_arguments)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the column names of ``transform``: ``topic_0``, ``topic_1`` and so on. The argument is ignored."""
        return np.array([f"topic_{topic}" for topic in range(len(self.components_))], object)

    def __dir__(self) -> list[str]:
        # scikit-learn's version evaluates every attribute. Derived properties, which the class hides, are too costly.
        names = (name for name in object.__dir__(self) if name in vars(self) or hasattr(type(self), name))
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, object]:
        # A copy of a read-only model is independent of the original's owner, so it may be refitted.
        return {name: value for name, value in super().__getstate__().items() if name not in MUTATING_METHODS}

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_state is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    @abstractmethod
    def _infer_proportions(self, counts: sparse.csr_array) -> Float64Array:
        """Compute ``transform`` for counts that are aligned to the vocabulary."""

    @property
    def _state(self) -> FittedState:
        if self._fitted_state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted_state

    @_state.setter
    def _state(self, state: FittedState) -> None:
        self._fitted_state = state

    @property
    def _corpus(self) -> TrainingCorpus:
        return self._state[TrainingCorpus]

    @property
    def _topic_model(self) -> Self:
        """The model that produced the topics. A meta-estimator returns the model that it wraps."""
        return self

    def _get_or_compute[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        return self._state._get_or_compute(key, compute)

    def _validate_training_corpus(self, X: DocumentsLike) -> Corpus:
        corpus = to_corpus(X)
        if len(corpus) == 0:
            raise InputError("There are no documents to fit.")
        report_progress("Counting words")
        if disk_counts.compute_document_lengths(corpus.counts).sum() < MIN_CORPUS_TOKENS:
            raise InputError("Every document is empty: the counts are all zero.")
        consequence = f"Such a document keeps its row and gets {self._EMPTY_RESULT_DESCRIPTION}."
        warn_missing_content(corpus.ids, np.diff(corpus.counts.indptr) == 0, "document", "no words", consequence)
        return corpus

    def _read_query_corpus(self, X: DocumentsLike) -> Corpus:
        """Read ``X``, preferring the text and id columns of the training documents. Texts are not counted yet."""
        reading = self._corpus.reading
        return to_corpus(X, prefer_text=reading.text_columns, prefer_id=reading.id_column)

    def _align_to_vocabulary(self, X: DocumentsLike) -> tuple[Corpus, disk_counts.CountMatrix]:
        """Return the documents and their counts in the model's columns, on disk if the documents are streamed."""
        corpus = self._read_query_corpus(X)
        counts = corpus.streamed_counts_for(self.vocabulary_, self._corpus.vectorizer, self.n_features_in_)
        if counts.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {counts.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: one column for each word that it was fitted on."
            )
        return corpus, counts

    def _vectorize_documents(self, X: DocumentsLike) -> tuple[Corpus, disk_counts.CountMatrix]:
        """Call ``_align_to_vocabulary``, and drop the words that occur in no training document."""
        is_seen, (corpus, counts) = self._corpus.is_seen_word, self._align_to_vocabulary(X)

        def drop_unseen_words(block: sparse.csr_array) -> sparse.csr_array:
            if (mask := is_seen[block.indices]).all():
                return block
            return to_count_matrix(sparse.csr_array((block.data * mask, block.indices, block.indptr), block.shape))

        return corpus, counts if is_seen.all() else disk_counts.map_row_blocks(drop_unseen_words, counts)

    def _vectorize_in_memory(self, X: DocumentsLike) -> tuple[Corpus, sparse.csr_array]:
        corpus, counts = self._vectorize_documents(X)
        return corpus, disk_counts.materialize_counts(counts, "Holding the counts of these documents")

    def _warn_empty_documents(self, corpus: Corpus, counts: disk_counts.CountMatrix, consequence: str) -> None:
        warn_unknown_words(self._corpus, corpus, counts)
        warn_missing_content(corpus.ids, np.diff(counts.indptr) == 0, "document", NO_KNOWN_WORDS, consequence)

    def _lookup_words(self, columns: NDArray[np.integer]) -> list[str]:
        vocabulary = self.vocabulary_
        return [str(column) if vocabulary is None else vocabulary[column] for column in columns.tolist()]

    def _gather_texts(self, rows: NDArray[np.integer]) -> pl.Series | None:
        return self._state[TrainingTexts].gather(rows) if TrainingTexts in self._state else None

    def _select_metadata_columns(
        self, keep: str | Sequence[str], reserved_names: Sequence[str], rows: NDArray[np.intp]
    ) -> pl.DataFrame:
        """Return the columns ``keep`` of the training ``rows``, renamed where they collide with ``reserved_names``."""
        metadata, names = self.metadata_, [keep] if isinstance(keep, str) else keep
        # The texts are the largest section, so they are loaded only if a name is not a metadata column.
        texts = None if set(names) <= set(metadata.columns) else self._gather_texts(rows)
        return select_metadata_columns(metadata[rows] if metadata.width else metadata, texts, names, reserved_names)

    def _append_metadata(self, table: pl.DataFrame, rows: NDArray[np.intp], keep: str | Sequence[str]) -> pl.DataFrame:
        return table.hstack(self._select_metadata_columns(keep, table.columns, rows).get_columns())

    def _find_training_rows(self, documents: object) -> NDArray[np.intp]:
        """Return the training rows of one id or several, without duplicates."""
        values: Iterable[object] = (
            documents if np.iterable(documents) and not isinstance(documents, str) else [documents]
        )
        ids, row_by_id = list(dict.fromkeys(map(str, values))), self._corpus.row_by_id
        rows = np.array([row_by_id.get(document_id, UNKNOWN_ROW) for document_id in ids], np.intp)
        if len(unmatched := np.flatnonzero(rows == UNKNOWN_ROW)):
            rows[unmatched] = self._corpus.id_index.find_rows(pl.Series(ids, dtype=pl.String).gather(unmatched))
        if len(unmatched := np.flatnonzero(rows == UNKNOWN_ROW)):
            raise InputError(f"{ids[unmatched[0]]!r} is not the id of a training document.")
        return rows

    def _match_training_rows(self, X: object, corpus: Corpus, counts: disk_counts.CountMatrix) -> NDArray[np.intp]:
        """Return each document's training row, or ``UNKNOWN_ROW``. Ids may be row numbers, so counts must match too."""
        if not isinstance(X, Corpus) and corpus.id_column is None:
            return np.full(len(corpus), UNKNOWN_ROW, np.intp)
        row_by_id = self._corpus.row_by_id
        rows = np.array([row_by_id.get(document_id, UNKNOWN_ROW) for document_id in corpus.ids], np.intp)
        matched = np.flatnonzero(rows >= 0)
        for block in (matched[part] for part in disk_counts.partition_selected_rows(counts, matched) if len(matched)):
            rows[block[self._differs_from_training(counts[block], rows[block])]] = UNKNOWN_ROW
        return rows

    def _differs_from_training(self, counts: sparse.csr_array, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return whether each row of ``counts`` differs from the training document in ``rows``."""
        if TrainingCounts in self._state:
            return np.diff((counts != self._state[TrainingCounts].matrix[rows]).indptr) > 0
        checksums, lengths = self._state[CountSummary].documents["checksum"].to_numpy(), self._corpus.lengths
        return (compute_checksums(counts) != checksums[rows]) | (
            disk_counts.compute_document_lengths(counts) != lengths[rows]
        )
