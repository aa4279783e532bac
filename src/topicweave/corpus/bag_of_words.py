"""Conversion of token lists, and of gensim's lists of (word id, count) pairs, to count matrices."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from numbers import Integral
from typing import Any, Literal, TypeGuard

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.text.counts import MAX_INDEX
from topicweave.utils.messages import InputError, format_count

type BagFormat = Literal["pairs", "tokens"]


def detect_bag_format(source: Iterable[object]) -> tuple[BagFormat | None, Iterator[Any]]:
    """Detect the format from the first non-empty document. Also return an iterator over all the documents.

    ``source`` is iterated only once, so it may be a generator.
    """
    remaining, consumed = iter(source), []
    for document in remaining:
        consumed.append(document)
        if not _is_list(document):
            return None, chain(consumed, remaining)
        for item in document:
            bag_format: BagFormat | None = "tokens" if isinstance(item, str) else "pairs" if _is_list(item) else None
            return bag_format, chain(consumed, remaining)
    return "pairs" if consumed else None, iter(consumed)


def get_gensim_vocabulary(source: object) -> Mapping[object, object] | None:
    """Return the mapping from ids to words that some of gensim's corpus classes have, or None."""
    candidates = (getattr(source, name, None) for name in ("dictionary", "id2word"))
    return next((mapping for mapping in candidates if isinstance(mapping, Mapping) and len(mapping)), None)


def to_word_list(vocabulary: Iterable[object]) -> list[str]:
    """Return the word of each column, from a list, a mapping of ids to words, or a mapping of words to ids."""
    if isinstance(vocabulary, Mapping):
        if all(isinstance(key, Integral) for key in vocabulary):
            if missing_ids := set(range(len(vocabulary))).difference(vocabulary):
                raise InputError(f"The vocabulary has no word with the id {min(missing_ids)}. Ids must be 0, 1, 2, ...")
            vocabulary = [vocabulary[column] for column in range(len(vocabulary))]
        else:
            vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
    return [word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in vocabulary]


def count_id_pairs(documents: Iterable[Iterable[tuple[int, float]]], n_words: int | None) -> sparse.csr_array:
    """Return the count matrix, with ``n_words`` columns or else one for each id up to the highest."""
    ids, values, indptr = array("q"), array("d"), [0]
    for row, document in enumerate(documents):
        try:
            ids.fromlist([word for word, _ in document])
            values.fromlist([value for _, value in document])
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Document {row} is not a list of (word id, count) pairs with integer ids.") from error
        indptr.append(len(ids))
    columns, limit = np.array(ids), MAX_INDEX if n_words is None else n_words
    if len(invalid := np.flatnonzero((columns < 0) | (columns >= limit))):
        row = int(np.searchsorted(indptr, invalid[0], side="right")) - 1
        expected = "Ids count from 0" if n_words is None else f"The vocabulary has {format_count(n_words, 'word')}"
        raise InputError(f"Document {row} has the word id {columns[invalid[0]]}. {expected}.")
    shape = len(indptr) - 1, n_words or int(columns.max(initial=0)) + 1
    return sparse.csr_array((np.array(values), columns, indptr), shape)


def count_token_lists(
    documents: Iterable[Sequence[str]], words: list[str] | None
) -> tuple[sparse.csr_array, list[str]]:
    """Count tokens without normalization. The columns are ``words``, or else all distinct tokens in sorted order."""
    token_ids: dict[str, int] = defaultdict(count().__next__)
    tokens, indptr = array("i"), [0]
    for row, document in enumerate(documents):
        if not _is_list(document) or not all(issubclass(item_type, str) for item_type in set(map(type, document))):
            raise InputError(f"Document {row} is not a list of strings, as those before it are.")
        tokens.extend(map(token_ids.__getitem__, document))
        indptr.append(len(tokens))
    words = sorted(map(str, token_ids)) if words is None else words
    # Words that never occur map to an additional, empty column.
    columns = [token_ids.get(word, len(token_ids)) for word in words]
    entries = np.ones(len(tokens), np.float32), np.array(tokens), indptr
    by_word = sparse.csr_array(entries, (len(indptr) - 1, len(token_ids) + 1)).tocsc()
    by_word.sum_duplicates()
    return by_word[:, columns].tocsr(), words


def convert_counts_to_texts(counts: sparse.csr_array, vocabulary: list[str] | None) -> pl.Series:
    """Expand integer counts to texts, with words in column order. No document may be empty."""
    words = pl.Series(vocabulary or [f"w{column}" for column in range(counts.shape[1])], dtype=pl.String)
    rows, repeats = counts.tocoo().row, counts.data.astype(np.intp)
    tokens = pl.DataFrame({"row": rows.repeat(repeats), "word": words.gather(counts.indices.repeat(repeats))})
    return tokens.group_by("row", maintain_order=True).agg(pl.col("word").str.join(" "))["word"]


def _is_list(value: object) -> TypeGuard[Sequence[object]]:
    """Return whether ``value`` is a sequence other than a string, or a dense array or Series of any library."""
    if (shape := getattr(value, "shape", None)) is not None:
        return len(shape) > 0 and not sparse.issparse(value)
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
