"""Incremental construction of the unpruned vocabulary, with token and document frequencies.

A *token* is a normalized spelling. Its *key* is the case-folded, optionally stemmed form under which it is counted.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.text.languages import stem_words
from topicweave.text.phrases import PhraseJoiner
from topicweave.text.segmentation import GAP_ID, TokenSequences, fold_case, iter_tokenized_batches
from topicweave.text.stop_phrases import StopPhraseFilter
from topicweave.utils.messages import format_count

# In Han and Hangul one character is often a whole word, so `min_length` does not apply.
_SYLLABIC_PATTERN = re.compile("[\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]")


class TokenKeySettings(Protocol):
    """The settings of a ``Tokenizer`` that determine the key of a token."""

    @property
    def language(self) -> str | None: ...
    @property
    def stem(self) -> bool: ...
    @property
    def min_length(self) -> int: ...


class VocabularyBuilder:
    """Assigns ids to tokens and keys in order of first occurrence, and accumulates their frequencies."""

    def __init__(
        self, settings: TokenKeySettings, stop_words: frozenset[str], stop_phrase_filter: StopPhraseFilter
    ) -> None:
        self._settings, self._stop_words, self._stop_phrase_filter = settings, stop_words, stop_phrase_filter
        self.key_ids: dict[str, int] = {}
        #: Shape (2, n_keys): the document frequency and the total count of each key.
        self.column_sums = np.zeros((2, 0))
        self._token_ids: dict[str, int] = {}
        self._key_id_by_token = np.empty(0, np.int32)
        self._token_counts = np.empty(0)

    def tokenize_texts(self, text_chunks: Iterable[pl.Series], *, gaps: bool) -> Iterator[TokenSequences]:
        """Yield batches of token ids, which are rows of :meth:`build_token_table`. This resets the token counts."""
        self._token_counts[:] = 0
        for batch in chain.from_iterable(map(iter_tokenized_batches, text_chunks)):
            tokens = batch.distinct_tokens
            self._add_tokens([token for token in dict.fromkeys(tokens) if token not in self._token_ids])
            token_ids = np.fromiter(map(self._token_ids.__getitem__, tokens), np.int32, len(tokens))
            np.add.at(self._token_counts, token_ids, batch.count_occurrences())
            counted_ids = np.where(self._key_id_by_token[token_ids] == GAP_ID, GAP_ID, token_ids)
            sequences, removed_ids = self._stop_phrase_filter.filter_tokens(batch, counted_ids, gaps=gaps)
            np.subtract.at(self._token_counts, removed_ids, 1)
            yield sequences

    def iter_count_blocks(self, text_chunks: Iterable[pl.Series], phrases: list[str]) -> Iterator[sparse.csr_array]:
        """Yield the count matrix of each batch. Columns are key ids, so later blocks may be wider."""
        for phrase in phrases:
            self.key_ids[phrase] = len(self.key_ids)
        joiner = PhraseJoiner(phrases, self.key_ids) if phrases else None
        for tokens in self.tokenize_texts(text_chunks, gaps=bool(phrases)):
            tokens = tokens.map_ids(self._key_id_by_token)
            n_keys = len(self.key_ids)
            block = (joiner(tokens).drop_gaps() if joiner else tokens).to_counts(n_keys)
            self.column_sums = np.pad(self.column_sums, [(0, 0), (0, n_keys - self.column_sums.shape[1])])
            self.column_sums += [np.bincount(block.indices, weights, n_keys) for weights in (None, block.data)]
            yield block

    def build_token_table(self) -> pl.DataFrame:
        """Return a row for each token: its spelling ``word``, its ``key`` (null if not counted) and its count ``n``."""
        keys = pl.Series([*self.key_ids, None], dtype=pl.String).gather(self._key_id_by_token)
        totals = np.where(self._key_id_by_token == GAP_ID, 0, self._token_counts)
        return pl.DataFrame({"word": pl.Series(list(self._token_ids), dtype=pl.String), "key": keys, "n": totals})

    def choose_display_forms(self) -> dict[str, str]:
        """Map each key to its most frequent token."""
        by_frequency = self.build_token_table().drop_nulls().sort("n", "word", descending=[False, True])
        return dict(zip(by_frequency["key"].to_list(), by_frequency["word"].to_list(), strict=True))

    def compute_word_frequencies(self) -> dict[str, float]:
        """Return the count of each case-folded word, stop words included."""
        totals: dict[str, float] = defaultdict(float)
        for token, total in zip(self._token_ids, self._token_counts.tolist(), strict=True):
            if _has_letter(token):
                totals[fold_case(token)] += total
        return totals

    def explain_empty_vocabulary(self, n_documents: int) -> str:
        """Return the cause and the remedy for an error message."""
        if not self.compute_word_frequencies():
            return f"there is no word in the {format_count(n_documents, 'document')}. Set `text` to the text column."
        return "every word is a stop word or too short. Use `language=None`, fewer `stop_words` or lower `min_length`."

    def _add_tokens(self, tokens: list[str]) -> None:
        keys = compute_token_keys(self._settings, tokens, self._stop_words)
        key_ids = [GAP_ID if key is None else self.key_ids.setdefault(key, len(self.key_ids)) for key in keys]
        self._token_ids.update((token, token_id) for token_id, token in enumerate(tokens, len(self._token_ids)))
        self._key_id_by_token = np.append(self._key_id_by_token, np.array(key_ids, np.int32))
        self._token_counts = np.append(self._token_counts, np.zeros(len(tokens)))


def compute_token_keys(settings: TokenKeySettings, tokens: list[str], stop_words: frozenset[str]) -> list[str | None]:
    """Return the key of each token, or None for a token that is too short, has no letter or is a stop word."""
    keys = stem_words(tokens, settings.language) if settings.stem else tokens
    return [
        fold_case(key)
        if (len(token) >= settings.min_length or _SYLLABIC_PATTERN.search(token))
        and _has_letter(token)
        and fold_case(token) not in stop_words
        else None
        for token, key in zip(tokens, keys, strict=True)
    ]


def select_columns(block: sparse.csr_array, columns: NDArray[np.intp]) -> sparse.csr_array:
    """Return ``columns`` of ``block``, which is first widened in place if it has too few."""
    block.resize(block.shape[0], max(block.shape[1], int(columns.max()) + 1))
    return block.tocsc()[:, columns].tocsr()


def _has_letter(token: str) -> bool:
    return token.isalpha() or any(map(str.isalpha, token))
