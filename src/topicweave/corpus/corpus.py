"""The ``Corpus`` container: ids, metadata, and texts or counts."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.bag_of_words import count_id_pairs, count_token_lists, detect_bag_format, to_word_list
from topicweave.corpus.data_frames import extract_counts_and_vocabulary, is_eager_frame
from topicweave.corpus.disk_counts import (
    CountMatrix,
    DiskCounts,
    DiskCountsPickleProxy,
    materialize_counts,
    select_count_rows,
)
from topicweave.corpus.disk_texts import fit_vectorize_texts, materialize_texts, select_text_rows
from topicweave.corpus.ids import validate_ids
from topicweave.corpus.indexing import resolve_row_indices
from topicweave.corpus.vocabulary_alignment import align_by_word, align_by_word_id, align_texts
from topicweave.io.tables.disk_table import DiskTable
from topicweave.io.tables.pandas_conversion import convert_pandas_columns
from topicweave.io.tables.table import is_pandas
from topicweave.text.counts import to_count_matrix
from topicweave.text.segmentation import to_text_series
from topicweave.text.tokenizer import Tokenizer, Vectorizer
from topicweave.utils.input_types import DataFrameLike, MatrixLike, MetadataLike, RowSelector
from topicweave.utils.messages import InputError, format_count

#: A corpus, a count matrix, a data frame, or an iterable of texts, token lists or (word id, count) lists.
type DocumentsLike = Corpus | MatrixLike | DataFrameLike | Iterable[object]

_EMPTY_METADATA = pl.DataFrame()


class _VectorizedCorpus(NamedTuple):
    counts: CountMatrix
    vocabulary: list[str] | None
    vectorizer: Vectorizer | None


class Corpus:
    """A collection of documents with their ids and metadata.

    Create one with :func:`topicweave.read_corpus`, :meth:`from_texts` or :meth:`from_counts`. ``corpus[rows]``
    selects documents and keeps the vocabulary of the whole corpus. Texts are tokenized on first access to
    ``counts``, ``vocabulary`` or ``vectorizer``.

    Attributes
    ----------
    ids : list of str
        A unique id for each document.
    metadata : polars.DataFrame
        One row for each document, or no columns.
    stored_texts : polars.Series, DiskTable or None
        The texts, which are on disk if the corpus is streamed.
    tokenizer : Tokenizer or None
        The settings for counting the texts.
    text_columns : tuple of str
        The columns that the texts were read from.
    id_column : str or None
        The column that the ids were read from.
    notices : tuple of str
        The warnings that reading the documents produced.
    """

    def __init__(
        self, n_documents: int, ids: Iterable[object] | None, metadata: MetadataLike | None, notices: Sequence[str]
    ):
        self.ids = validate_ids(ids, n_documents)
        self.metadata = validate_metadata(metadata, n_documents)
        self.notices = tuple(notices)
        self.stored_texts: pl.Series | DiskTable | None = None
        self._loaded_texts: pl.Series | None = None
        self._cache_directory: Path | None = None
        self.tokenizer: Tokenizer | None = None
        self.text_columns: tuple[str, ...] = ()
        self.id_column: str | None = None
        self._vectorized: _VectorizedCorpus | None = None
        self._parent_selection: tuple[Corpus, NDArray[np.intp]] | None = None
        # True for lists of tokens or word ids, whose columns cover only the words that occur.
        self._has_implicit_vocabulary = False

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None] | DiskTable,
        *,
        ids: Iterable[object] | None = None,
        metadata: MetadataLike | None = None,
        tokenizer: Tokenizer | None = None,
        text_columns: Sequence[str] = (),
        id_column: str | None = None,
        notices: Sequence[str] = (),
        blocks: Path | None = None,
    ) -> Corpus:
        """Create a corpus with one document for each text.

        Parameters
        ----------
        texts : iterable of str
            A missing value is an empty document.
        ids : iterable, optional
            Unique ids, which are converted to strings. The default is the row numbers.
        metadata : data frame or dict of columns, optional
            One row for each document.
        tokenizer : Tokenizer, optional
            The settings for counting the texts.
        text_columns, id_column, notices : optional
            Values for the attributes of the same names.
        blocks : Path, optional
            A directory in which to cache the counts of streamed texts.

        Returns
        -------
        Corpus
        """
        series = texts if isinstance(texts, DiskTable) else to_text_series(texts)
        corpus = cls(len(series), ids, metadata, notices)
        corpus.stored_texts, corpus._cache_directory = series, blocks
        corpus.tokenizer = tokenizer or Tokenizer()
        corpus.text_columns, corpus.id_column = tuple(text_columns), id_column
        return corpus

    @classmethod
    def from_counts(
        cls,
        counts: MatrixLike | DataFrameLike | DiskCounts,
        *,
        vocabulary: Iterable[str] | None = None,
        ids: Iterable[object] | None = None,
        metadata: MetadataLike | None = None,
        notices: Sequence[str] = (),
    ) -> Corpus:
        """Create a corpus with one document for each row of a count matrix. No column is pruned.

        Parameters
        ----------
        counts : sparse matrix, array or data frame of shape (n_documents, n_words)
            Non-negative counts, which may be fractional.
        vocabulary : iterable of str, optional
            The word of each column. The default for a data frame is its column names.
        ids, metadata, notices : optional
            As in :meth:`from_texts`.

        Returns
        -------
        Corpus
        """
        if is_eager_frame(counts):
            counts, names = extract_counts_and_vocabulary(counts)
            vocabulary = names if vocabulary is None else vocabulary
        matrix = counts if isinstance(counts, DiskCounts) else to_count_matrix(counts)
        corpus = cls(matrix.shape[0], ids, metadata, notices)
        corpus._vectorized = _VectorizedCorpus(matrix, _validate_vocabulary(vocabulary, matrix.shape[1]), None)
        return corpus

    @classmethod
    def from_lists(cls, documents: Iterable[object], *, vocabulary: Iterable[object] | None = None) -> Corpus:
        """Create a corpus from lists of tokens, or from gensim's lists of ``(word id, count)`` pairs.

        Parameters
        ----------
        documents : iterable of lists
            It is iterated once, so it may be a generator.
        vocabulary : list of str or mapping, optional
            The words, as a list, a gensim ``Dictionary`` or another mapping between ids and words.

        Returns
        -------
        Corpus
        """
        words = None if vocabulary is None else to_word_list(vocabulary)
        bag_format, documents = detect_bag_format(documents)
        if bag_format == "tokens":
            counts, words = count_token_lists(documents, words)
        else:
            counts = count_id_pairs(documents, None if words is None else len(words))
        corpus = cls.from_counts(counts, vocabulary=words)
        corpus._has_implicit_vocabulary = vocabulary is None
        return corpus

    @property
    def texts(self) -> pl.Series | None:
        """The texts, or None. For a streamed corpus, this loads all of them into memory."""
        if not isinstance(self.stored_texts, DiskTable):
            return self.stored_texts
        if self._loaded_texts is None:
            self._loaded_texts = materialize_texts(self.stored_texts)
        return self._loaded_texts

    @property
    def counts(self) -> CountMatrix:
        """The counts, of shape (n_documents, n_words): a sparse matrix, or :class:`DiskCounts` if streamed."""
        return self._ensure_vectorized().counts

    @property
    def vocabulary(self) -> list[str] | None:
        """The word of each column, or None for counts without a vocabulary."""
        return self._ensure_vectorized().vocabulary

    @property
    def vectorizer(self) -> Vectorizer | None:
        """The vectorizer that counted the texts, or None if the corpus was created from counts."""
        return self._ensure_vectorized().vectorizer

    def counts_for(
        self, vocabulary: Sequence[str] | None, vectorizer: Vectorizer | None, n_words: int | None = None
    ) -> sparse.csr_array:
        """Return these documents' counts in the columns of a fitted model.

        Parameters
        ----------
        vocabulary : sequence of str or None
            The model's words.
        vectorizer : Vectorizer or None
            The model's vectorizer, which takes precedence over ``vocabulary``. If both are None, a count matrix is
            returned unchanged, and the caller must check its width.
        n_words : int, optional
            The number of columns for lists of word ids, if the model has no vocabulary.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_documents, n_words)
        """
        return materialize_counts(self.streamed_counts_for(vocabulary, vectorizer, n_words), "Holding all the counts")

    def streamed_counts_for(
        self, vocabulary: Sequence[str] | None, vectorizer: Vectorizer | None, n_words: int | None = None
    ) -> CountMatrix:
        """Return the result of :meth:`counts_for`, as :class:`DiskCounts` if the corpus is streamed."""
        if vectorizer is not None:
            if self._vectorized is not None and self._vectorized.vectorizer == vectorizer:
                return self.counts
            vocabulary = vectorizer.words
        if self.stored_texts is not None:
            return align_texts(self.stored_texts, vocabulary, vectorizer)
        if self._has_implicit_vocabulary and self.vocabulary is None:
            return align_by_word_id(self.counts, n_words if vocabulary is None else len(vocabulary), vectorizer)
        return align_by_word(self.counts, self.vocabulary, vocabulary, is_token_lists=self._has_implicit_vocabulary)

    @property
    def shape(self) -> tuple[int]:
        """The tuple ``(n_documents,)``, which lets scikit-learn split a corpus without tokenizing it."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, key: RowSelector) -> Corpus:
        rows = resolve_row_indices(key, len(self))
        subset = copy.copy(self)
        subset.ids = [self.ids[row] for row in rows.tolist()]
        subset.metadata = self.metadata[rows] if self.metadata.width else self.metadata
        texts, subset._loaded_texts = self.stored_texts, None
        subset.stored_texts = None if texts is None else select_text_rows(texts, rows)
        subset._vectorized, subset._parent_selection = None, (self, rows)
        # Selecting rows of existing counts is cheap, and releases the reference to the parent corpus.
        if self._vectorized is not None:
            subset._ensure_vectorized()
        return subset

    def __copy__(self) -> Corpus:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def __getstate__(self) -> dict[str, object]:
        """Embed counts that are on disk, because their directory may be deleted before the pickle is loaded."""
        state = vars(self) | {"_loaded_texts": None}
        if self._vectorized is not None and isinstance(self.counts, DiskCounts):
            state["_vectorized"] = self._vectorized._replace(counts=DiskCountsPickleProxy(self.counts))
        return state

    def __repr__(self) -> str:
        words = "" if self._vectorized is None else f", {format_count(self.counts.shape[1], 'word')}"
        return f"<Corpus: {format_count(len(self), 'document')}{words}>"

    def _ensure_vectorized(self) -> _VectorizedCorpus:
        selection = self._parent_selection  # Read first, because another thread may finish counting and clear it.
        if self._vectorized is not None:
            return self._vectorized
        if selection is not None:
            parent, rows = selection
            self._vectorized = parent._ensure_vectorized()._replace(counts=select_count_rows(parent.counts, rows))
            self._parent_selection = None
        else:
            assert self.tokenizer is not None
            assert self.stored_texts is not None
            counts, vectorizer = fit_vectorize_texts(self.stored_texts, self.tokenizer, self._cache_directory)
            self._vectorized = _VectorizedCorpus(counts, vectorizer.words, vectorizer)
        return self._vectorized


def validate_metadata(metadata: MetadataLike | None, n_documents: int) -> pl.DataFrame:
    """Return ``metadata`` as a Polars frame that has ``n_documents`` rows or no columns."""
    if metadata is None:
        return _EMPTY_METADATA.clone()
    # Polars would need pyarrow for a pandas frame.
    frame = pl.DataFrame(convert_pandas_columns(metadata) if is_pandas(metadata) else metadata)
    if frame.width and frame.height != n_documents:
        n_rows = format_count(frame.height, "row")
        raise InputError(f"The metadata has {n_rows} for {format_count(n_documents, 'document')}.")
    return frame


def _validate_vocabulary(vocabulary: Iterable[str] | None, n_columns: int) -> list[str] | None:
    if vocabulary is None:
        return None
    words = to_word_list(vocabulary)
    if len(words) != n_columns:
        n_words = format_count(len(words), "word")
        raise InputError(f"The vocabulary has {n_words}, but the counts have {format_count(n_columns, 'column')}.")
    return words
