"""Word segmentation and Unicode normalization of texts.

Texts are first split at spaces into *chunks*, which is cheap. Chunks repeat, so normalization and the regular
expression that splits a chunk into *tokens* (words, numbers and punctuation) run on the distinct chunks only.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
lazy from icu4py.breakers import WordBreaker

from topicweave.utils.batching import split_at_costs
from topicweave.utils.messages import InputError

BYTES_PER_BATCH = 1 << 22
# Each batch in flight takes memory, and a single thread assigns the token ids of all batches.
MAX_THREADS = 4

# The id of a token that is not counted, such as a stop word, a number or punctuation.
GAP_ID = -1

_WORD_PATTERN = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*"
# Punctuation and line breaks are tokens too, so that phrases do not span them.
_VISIBLE_CHARACTER_PATTERN = r"[\S\n\r\v\f\x85\u2028\u2029]"
_TOKEN_PATTERN = rf"{_WORD_PATTERN}(?:'{_WORD_PATTERN})*|{_VISIBLE_CHARACTER_PATTERN}"
_UNSPACED_SCRIPT_PATTERN = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CLITIC_SUFFIX_PATTERN = r"'(?:s|d|m|ll|re|ve)$"
_ELISION_PREFIX_PATTERN = r"^(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|(?:a|da|de|ne|su|que)ll|quest|un)'"

# NFKC would append "TM" to a word, and turn an acute accent into a space.
_PRE_NFKC_REPLACEMENTS = {"™": "®", "℠": "®", "\u200b": " "} | dict.fromkeys("’‘ʼ´", "'")
# NFKC decomposes a Thai and a Lao vowel that ICU's dictionaries store composed, and lowercasing İ adds a dot.
_POST_NFKC_REPLACEMENTS = {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3", "i\u0307": "i"}

_TEXT_COLUMN = pl.col("text")
# Without spaces around a line break, the words on either side would form a new distinct chunk.
_SPLIT_CHUNKS_EXPR = _TEXT_COLUMN.str.replace_all("\n", " \n ", literal=True).str.split(" ")
_NORMALIZE_TEXT_EXPR = (
    _TEXT_COLUMN.str.replace_many(_PRE_NFKC_REPLACEMENTS)
    .str.replace_all(r"\p{Default_Ignorable_Code_Point}", "")
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_many(_POST_NFKC_REPLACEMENTS)
)
_STRIP_CLITICS_EXPR = _TEXT_COLUMN.str.replace(_CLITIC_SUFFIX_PATTERN, "").str.replace(_ELISION_PREFIX_PATTERN, "")


class TokenSequences(NamedTuple):
    """Token ids in reading order. Those of text ``d`` are ``indices[offsets[d] : offsets[d + 1]]``."""

    offsets: NDArray[np.int64]
    indices: NDArray[np.int32]

    @staticmethod
    def from_batches(batches: Iterable[TokenSequences]) -> TokenSequences:
        """Concatenate ``batches``, of which there must be at least one."""
        offsets, indices = zip(*batches, strict=True)
        return TokenSequences(compute_offsets(np.concatenate(list(map(np.diff, offsets)))), np.concatenate(indices))

    def drop_gaps(self) -> TokenSequences:
        positions = np.flatnonzero(self.indices != GAP_ID)
        return TokenSequences(np.searchsorted(positions, self.offsets), self.indices[positions])

    def map_ids(self, new_ids: NDArray[np.int32]) -> TokenSequences:
        """Replace each id by its entry in ``new_ids``, preserving gaps."""
        return TokenSequences(self.offsets, np.append(new_ids, np.int32(GAP_ID)).take(self.indices))

    def to_counts(self, n_words: int) -> sparse.csr_array:
        """Return the count matrix of shape (n_texts, n_words). The sequences must have no gaps."""
        entries = (np.ones(len(self.indices), np.float32), self.indices, self.offsets.astype(np.int32))
        # Converting to CSC and back sorts the indices in linear time.
        by_word = sparse.csr_array(entries, shape=(len(self.offsets) - 1, n_words)).tocsc()
        by_word.sum_duplicates()
        return by_word.tocsr()


@dataclass(frozen=True)
class TokenizedBatch:
    """A batch of texts, dictionary-encoded at two levels.

    Attributes
    ----------
    text_chunks : TokenSequences
        For each text, indices into ``chunks``.
    chunk_tokens : TokenSequences
        For each distinct chunk, indices into ``distinct_tokens``.
    distinct_tokens : list of str
        Normalized tokens without clitics. Stripping a clitic can make two entries equal.
    chunks : polars.Series
        The distinct chunks, before normalization.
    tokens_with_clitics : polars.Series
        ``distinct_tokens`` before their clitics were stripped.
    """

    text_chunks: TokenSequences
    chunk_tokens: TokenSequences
    distinct_tokens: list[str]
    chunks: pl.Series
    tokens_with_clitics: pl.Series

    def encode_tokens(self, token_ids: NDArray[np.int32], *, gaps: bool) -> TokenSequences:
        """Return the texts as ids. ``token_ids`` has an id or ``GAP_ID`` for each of ``distinct_tokens``.

        ``gaps=False`` drops the tokens whose id is ``GAP_ID``.
        """
        chunk_ids = self.chunk_tokens.map_ids(token_ids)
        if not gaps:
            chunk_ids = chunk_ids.drop_gaps()
        # Row indexing of a CSR matrix concatenates ragged lists in one pass, where NumPy needs several.
        entries = (chunk_ids.indices, np.zeros_like(chunk_ids.indices), chunk_ids.offsets.astype(np.int32))
        gathered = sparse.csr_array(entries, shape=(len(chunk_ids.offsets) - 1, 1))[self.text_chunks.indices]
        return TokenSequences(gathered.indptr[self.text_chunks.offsets].astype(np.int64), gathered.data)

    def count_occurrences(self) -> NDArray[np.float64]:
        """Return the number of occurrences of each of ``distinct_tokens``."""
        offsets, tokens = self.chunk_tokens
        chunk_counts = np.bincount(self.text_chunks.indices, minlength=len(offsets) - 1)
        return np.bincount(tokens, np.repeat(chunk_counts, np.diff(offsets)), len(self.distinct_tokens)).astype(float)


def to_text_series(texts: Iterable[object]) -> pl.Series:
    """Convert a list, array or Series of texts to a Polars Series. Missing values become empty strings."""
    if isinstance(texts, str | bytes):
        raise InputError("Expected a list of texts, not one string. Use [text], or read_corpus for a file.")
    if not isinstance(texts, Iterable) or len(getattr(texts, "shape", ())) > 1:
        raise InputError(f"Expected a flat list of texts, not a {type(texts).__name__}.")
    if isinstance(texts, pl.Series) and texts.dtype == pl.String:
        return texts.fill_null("") if texts.has_nulls() else texts
    strings = [text if isinstance(text, str) else _fill_missing_text(text, row) for row, text in enumerate(texts)]
    try:
        return pl.Series("text", strings, pl.String)
    except UnicodeEncodeError as error:
        row = strings.index(error.object)
        raise InputError(f"Text {row} is not valid Unicode. Read its file with the correct `encoding`.") from error


def is_missing(value: object) -> bool:
    """Return whether ``value`` is None, NaN or ``pandas.NA``."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def _fill_missing_text(value: object, row: int) -> str:
    if not is_missing(value):
        raise InputError(f"Text {row} is of type {type(value).__name__}. Each document must be one string.")
    return ""


def iter_tokenized_batches(source: Iterable[object]) -> Iterator[TokenizedBatch]:
    """Tokenize texts in batches of about ``BYTES_PER_BATCH``, and yield them in order. There is at least one."""
    texts = to_text_series(source)
    byte_counts = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64)
    if (n_bytes := byte_counts.max(initial=0)) < BYTES_PER_BATCH:
        yield _tokenize_batch(texts)
        return
    bounds = split_at_costs(byte_counts, np.arange(BYTES_PER_BATCH, n_bytes + 1, BYTES_PER_BATCH), len(texts))
    n_threads = min(pl.thread_pool_size(), MAX_THREADS)
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(_tokenize_batch, (texts[start:stop] for start, stop in bounds), buffersize=n_threads)


def normalize_words(words: Iterable[str]) -> list[str]:
    """Apply the normalization of running text to each of ``words``, without splitting it."""
    normalized = _apply_text_expression(_NORMALIZE_TEXT_EXPR.str.strip_chars(), to_text_series(words))
    return _apply_text_expression(_STRIP_CLITICS_EXPR, normalized).to_list()


def count_visible_characters(texts: pl.Series) -> NDArray[np.uint32]:
    """Return the number of characters of each text that become part of a token after normalization."""
    return _apply_text_expression(_NORMALIZE_TEXT_EXPR.str.count_matches(_VISIBLE_CHARACTER_PATTERN), texts).to_numpy()


def fold_case(word: str) -> str:
    """Return the case-folded matching key of ``word``. It is not for display: it changes ß and the final sigma."""
    return word if word.isascii() else unicodedata.normalize("NFC", word.casefold())


def _apply_text_expression(expression: pl.Expr, texts: pl.Series) -> pl.Series:
    return texts.to_frame("text").select(expression).to_series()


def _tokenize_batch(texts: pl.Series) -> TokenizedBatch:
    text_chunks, chunks = _factorize_lists(_apply_text_expression(_SPLIT_CHUNKS_EXPR, texts))
    normalized_chunks = _segment_unspaced_scripts(_apply_text_expression(_NORMALIZE_TEXT_EXPR, chunks))
    chunk_tokens, tokens = _factorize_lists(normalized_chunks.str.extract_all(_TOKEN_PATTERN))
    stripped_tokens = _apply_text_expression(_STRIP_CLITICS_EXPR, tokens).to_list()
    return TokenizedBatch(text_chunks, chunk_tokens, stripped_tokens, chunks, tokens)


def _segment_unspaced_scripts(chunks: pl.Series) -> pl.Series:
    """Insert spaces at ICU's word boundaries in scripts that are written without spaces."""
    is_unspaced = chunks.str.contains(_UNSPACED_SCRIPT_PATTERN)
    if not is_unspaced.any():
        return chunks
    segmented = [" ".join(WordBreaker(chunk, "")) for chunk in chunks.filter(is_unspaced)]
    return chunks.scatter(is_unspaced.arg_true(), segmented)


def _factorize_lists(lists: pl.Series) -> tuple[TokenSequences, pl.Series]:
    """Dictionary-encode lists of strings: return the lists as indices, and the distinct strings."""
    categories = pl.Categories.random()
    encoded = lists.explode(empty_as_null=False).cast(pl.Categorical(categories))
    indices = encoded.to_physical().to_numpy().view(np.int32)
    # Polars may reserve a category id without assigning a string to it.
    return TokenSequences(compute_offsets(lists.list.len().to_numpy()), indices), categories.to_series().fill_null("")


def compute_offsets(sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """Return the prefix sums of ``sizes`` with a leading 0, like a CSR ``indptr``."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
