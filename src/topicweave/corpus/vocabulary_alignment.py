"""Alignment of new documents' texts or counts to the columns of a fitted model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, DiskCounts, map_row_blocks
from topicweave.corpus.disk_texts import iter_text_chunks
from topicweave.io.tables.disk_table import DiskTable
from topicweave.text.counts import to_count_matrix
from topicweave.text.tokenizer import Vectorizer
from topicweave.utils.messages import InputError, format_count

_NO_VOCABULARY_MESSAGE = (
    "The model was fitted on counts without a vocabulary, so it cannot read texts. "
    "Pass counts with the same columns, or fit it on a corpus that has a vocabulary."
)


def align_texts(
    texts: pl.Series | DiskTable, model_words: Sequence[str] | None, vectorizer: Vectorizer | None
) -> CountMatrix:
    """Count ``texts`` with the model's vectorizer, or else in ``model_words``. Texts on disk give counts on disk."""
    if model_words is None:
        raise InputError(_NO_VOCABULARY_MESSAGE)
    transform = (vectorizer or Vectorizer.from_words(model_words)).transform
    if isinstance(texts, DiskTable):
        return DiskCounts.write(map(transform, iter_text_chunks(texts)))
    return transform(texts)


def align_by_word_id(counts: CountMatrix, n_words: int | None, vectorizer: Vectorizer | None) -> sparse.csr_array:
    """Resize counts that came from word ids to ``n_words`` columns. Higher ids are out of vocabulary."""
    if vectorizer is not None and counts.nnz:
        raise InputError(
            "The model assigned its own word ids, which these ids cannot be matched to. "
            "Pass their words too: read_corpus(documents, vocabulary=dictionary)."
        )
    resized = counts[:].copy()
    resized.resize(counts.shape[0], n_words or counts.shape[1])
    return to_count_matrix(resized)


def align_by_word(
    counts: CountMatrix, words: list[str] | None, model_words: Sequence[str] | None, *, is_token_lists: bool
) -> CountMatrix:
    """Reorder the columns of ``counts`` from ``words`` to ``model_words``. Without both, columns match by position.

    Token lists are treated like texts: they need ``model_words``, and may have no word in common with them.
    """
    if model_words is None:
        if is_token_lists:
            raise InputError(_NO_VOCABULARY_MESSAGE)
        return counts
    n_columns, n_words = counts.shape[1], len(model_words)
    if words is None and n_columns != n_words:
        raise InputError(
            f"The counts have {format_count(n_columns, 'column')}, but the model has "
            f"{format_count(n_words, 'word')}. Pass the counts' `vocabulary` to match them by word."
        )
    if words is None or words == list(model_words):
        return counts
    column_by_word = {word: column for column, word in enumerate(model_words)}
    column_pairs = [(column, column_by_word[word]) for column, word in enumerate(words) if word in column_by_word]
    if not column_pairs and is_token_lists:
        return to_count_matrix(sparse.csr_array((counts.shape[0], n_words)))
    if not column_pairs:
        raise InputError("The counts and the model have no word in common. Check the counts' `vocabulary`.")
    entries = np.ones(len(column_pairs), np.float32), tuple(np.array(column_pairs).T)
    projection = sparse.csr_array(entries, shape=(n_columns, n_words))
    return map_row_blocks(lambda block: to_count_matrix(block @ projection), counts)
