"""Conversion of in-memory documents to a Corpus."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard

import polars as pl
from scipy import sparse

from topicweave.corpus.bag_of_words import detect_bag_format, get_gensim_vocabulary
from topicweave.corpus.corpus import Corpus
from topicweave.corpus.data_frames import has_text_column, is_eager_frame
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.text.segmentation import is_missing
from topicweave.utils.messages import InputError
lazy from topicweave.readers.corpus import read_corpus


def to_corpus(X: Any, *, prefer_text: Sequence[str] = (), prefer_id: str | None = None) -> Corpus:
    """Convert a corpus, texts, a count matrix, a data frame, or lists of tokens or (word id, count) pairs.

    ``prefer_text`` and ``prefer_id`` apply to a data frame of texts, as in :func:`read_corpus`.
    """
    if isinstance(X, Corpus):
        return X
    if sparse.issparse(X) or isinstance(X, DiskCounts):
        return Corpus.from_counts(X)
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    if is_eager_frame(X) and has_text_column(X):
        return read_corpus(X, prefer_text=prefer_text, prefer_id=prefer_id)
    if isinstance(X, os.PathLike | Mapping):
        raise InputError(f"Expected texts or counts, not a {type(X).__name__}. Read it with read_corpus.")
    if _is_document_sequence(X):
        bag_format, documents = detect_bag_format(X)
        if bag_format is not None:
            return Corpus.from_lists(documents, vocabulary=get_gensim_vocabulary(X))
        X = X if hasattr(X, "shape") else list(documents)
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        raise InputError("Expected texts or counts, not a list of records. Read it with read_corpus.")
    if _contains_texts(X):
        return Corpus.from_texts(X)
    return Corpus.from_counts(X)


def _is_document_sequence(X: object) -> TypeGuard[Iterable[object]]:
    """Return whether ``X`` is a one-dimensional iterable, and neither a single text nor a matrix."""
    is_one_dimensional = isinstance(X, Iterable) and len(getattr(X, "shape", [0])) == 1
    return is_one_dimensional and not (sparse.issparse(X) or isinstance(X, str | bytes))


def _contains_texts(X: object) -> bool:
    if not _is_document_sequence(X):
        return isinstance(X, str | bytes)
    return isinstance(next((item for item in X if not is_missing(item)), ""), str | bytes)
