"""Detection of two-word phrases by normalized pointwise mutual information (NPMI), and their merging."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.text.segmentation import GAP_ID, TokenSequences

# Words never contain it, so a phrase cannot be mistaken for one.
PHRASE_DELIMITER = "_"
MIN_OCCURRENCES = 5
# NPMI is 0 for independent words, and 1 for words that only occur together.
MIN_NPMI = 0.5


def count_bigrams(batches: Iterable[TokenSequences]) -> pl.DataFrame:
    """Return the count ``n`` of each pair of adjacent token ids, ``first`` and ``second``."""
    totals = pl.DataFrame(schema={"first": pl.Int32, "second": pl.Int32, "n": pl.Int64})
    for tokens in batches:
        starts = _find_bigram_starts(tokens)
        pairs = pl.DataFrame({"first": tokens.indices[starts], "second": tokens.indices[starts + 1]})
        totals = pl.concat([totals, pairs.with_columns(n=pl.lit(1, pl.Int64))]).group_by("first", "second").sum()
    return totals


def choose_phrases(bigrams: pl.DataFrame, token_table: pl.DataFrame, min_occurrences: int) -> dict[str, str]:
    """Map the key of each phrase to its most frequent spelling, in descending order of NPMI.

    The ids in ``bigrams`` are rows of ``token_table``, which has the columns ``word``, ``key`` and ``n``.
    """
    n_tokens = token_table["n"].sum()
    token_table = token_table.with_columns(probability=pl.col("n").sum().over("key") / n_tokens)
    left, right = token_table[bigrams["first"]], token_table[bigrams["second"]]
    spellings = pl.DataFrame(
        {
            "key": left["key"] + PHRASE_DELIMITER + right["key"],
            "word": left["word"] + PHRASE_DELIMITER + right["word"],
            "independent_probability": left["probability"] * right["probability"],
            "n": bigrams["n"],
        }
    ).filter(left["key"] != right["key"])
    joint_probability = pl.col("n") / n_tokens
    # Rounded, so that the order is the same with any implementation of the logarithm.
    npmi = ((pl.col("independent_probability") / joint_probability).log() / joint_probability.log()).round(9)
    phrases = (
        spellings.filter(pl.col("n").sum().over("key") >= max(MIN_OCCURRENCES, min_occurrences))
        .sort("n", "word", descending=[True, False])
        .group_by("key")
        .agg(pl.col("word", "independent_probability").first(), pl.col("n").sum())
        .filter(npmi >= MIN_NPMI)
        .sort(-npmi, "key")
    )
    return dict(zip(phrases["key"], phrases["word"], strict=True))


class PhraseJoiner:
    """Replaces bigrams by phrase ids. Of two overlapping bigrams, the earlier one in ``phrases`` is merged."""

    def __init__(self, phrases: Sequence[str], key_ids: Mapping[str, int]) -> None:
        word_ids = np.array([[key_ids[word] for word in phrase.split(PHRASE_DELIMITER)] for phrase in phrases])
        codes = _encode_bigrams(word_ids[:, 0], word_ids[:, 1])
        self._ranks = np.argsort(codes)
        self._bigram_codes = codes[self._ranks]
        self._phrase_ids = np.array([key_ids[phrase] for phrase in phrases], np.int32)

    def __call__(self, tokens: TokenSequences) -> TokenSequences:
        """Return ``tokens`` with the phrase id at the first position of each phrase, and a gap at the second."""
        indices = tokens.indices.copy()
        starts = _find_bigram_starts(tokens)
        codes = _encode_bigrams(indices[starts], indices[starts + 1])
        positions = np.searchsorted(self._bigram_codes, codes).clip(max=len(self._bigram_codes) - 1)
        is_phrase = self._bigram_codes[positions] == codes
        starts, ranks = starts[is_phrase], self._ranks[positions[is_phrase]]
        while len(starts):
            overlaps = np.diff(starts) == 1
            next_ranks_higher = ranks[1:] < ranks[:-1]
            is_selected = np.ones(len(starts), bool)
            is_selected[:-1] &= ~(overlaps & next_ranks_higher)
            is_selected[1:] &= ~(overlaps & ~next_ranks_higher)
            indices[starts[is_selected]] = self._phrase_ids[ranks[is_selected]]
            indices[starts[is_selected] + 1] = GAP_ID
            is_pending = (indices[starts] != GAP_ID) & (indices[starts + 1] == tokens.indices[starts + 1])
            starts, ranks = starts[is_pending], ranks[is_pending]
        return TokenSequences(tokens.offsets, indices)


def _find_bigram_starts(tokens: TokenSequences) -> NDArray[np.intp]:
    """Return the positions of the words that are directly followed by a word of the same text."""
    is_word = tokens.indices != GAP_ID
    continues = np.append(is_word, False)
    continues[tokens.offsets] = False
    return np.flatnonzero(is_word & continues[1:])


def _encode_bigrams(left_ids: NDArray[np.integer], right_ids: NDArray[np.integer]) -> NDArray[np.int64]:
    return left_ids.astype(np.int64) << 32 | right_ids
