"""``Tokenizer``, which learns a vocabulary from texts, and ``Vectorizer``, which counts texts in that vocabulary."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.text import languages, segmentation
from topicweave.text.counts import to_count_matrix
from topicweave.text.phrases import PHRASE_DELIMITER, PhraseJoiner, choose_phrases, count_bigrams
from topicweave.text.pruning import prune_vocabulary, resolve_min_df
from topicweave.text.segmentation import GAP_ID, TokenizedBatch, TokenSequences, iter_tokenized_batches
from topicweave.text.spans import compute_token_spans
from topicweave.text.stop_phrases import StopPhrase, StopPhraseFilter, parse_stop_entries
from topicweave.text.vocabulary import VocabularyBuilder, compute_token_keys, select_columns
from topicweave.utils.messages import InputError, format_count, log_warning
from topicweave.utils.validation import make_parameter_error, validate_integer

type TextChunkFactory = Callable[[], Iterable[pl.Series]]
type BlockCollector[Blocks] = Callable[[Iterator[sparse.csr_array]], Blocks]


@dataclass(frozen=True)
class Tokenizer:
    """Settings for converting texts to word counts.

    Parameters
    ----------
    language : str or None, default "auto"
        The language of the stop list and the stemmer, as a name or an ISO 639-1 code. None or "none" disables both.
        "auto" uses English unless the texts are clearly in another language.
    stop_words : collection of str
        Additional words to remove. An entry of several words removes that phrase only.
    stem : bool, default False
        Count words with the same stem together, under their most frequent spelling.
    phrases : bool, default False
        Detect two-word collocations, and count each as one word, such as ``social_security``.
    min_df, max_df : int, float or None
        The minimum and maximum document frequency of a word, as a number (int) or a fraction (float) of the
        documents. None selects the limit from the corpus.
    max_words : int or None
        Keep at most this many words, in order of total count.
    min_length : int, default 2
        The minimum number of characters in a word.
    """

    language: str | None = "auto"
    stop_words: Iterable[str] = ()
    stem: bool = False
    phrases: bool = False
    min_df: int | float | None = None
    max_df: int | float | None = None
    max_words: int | None = None
    min_length: int = 2

    def __post_init__(self) -> None:
        # Canonical values make equivalent settings compare equal, and can be serialized as JSON.
        settings = {
            "language": languages.resolve_language(self.language),
            "stop_words": _validate_stop_words(self.stop_words),
            "stem": bool(self.stem),
            "phrases": bool(self.phrases),
            "min_df": _validate_count_or_fraction("min_df", self.min_df),
            "max_df": _validate_count_or_fraction("max_df", self.max_df),
            "max_words": None if self.max_words is None else validate_integer("max_words", self.max_words, 1),
            "min_length": validate_integer("min_length", self.min_length, 1),
        }
        for name, value in settings.items():
            object.__setattr__(self, name, value)
        if self.stem and self.language != languages.AUTO_LANGUAGE:
            languages.check_stemmer(self.language)

    def __eq__(self, other: object) -> bool:
        # Compare reprs, because max_df=1 means one document and max_df=1.0 means all.
        return isinstance(other, Tokenizer) and repr(self) == repr(other)

    def fit(self, texts: Iterable[str | None]) -> tuple[sparse.csr_array, Vectorizer]:
        """Learn a vocabulary from ``texts`` and count them.

        Parameters
        ----------
        texts : iterable of str
            One text for each document. A missing value is an empty document.

        Returns
        -------
        counts : scipy.sparse.csr_array of shape (n_documents, n_words)
        vectorizer : Vectorizer
            Counts new texts in the same columns.

        Raises
        ------
        InputError
            If no word remains after stop word removal and pruning.
        """
        series = segmentation.to_text_series(texts)
        blocks, columns, vectorizer = self.learn(lambda: [series], len(series), list)
        for position, block in enumerate(blocks):
            blocks[position] = select_columns(block, columns)  # In place, so that only one block is duplicated.
        return to_count_matrix(sparse.vstack(blocks)), vectorizer

    def learn[Blocks](
        self, parts: TextChunkFactory, n_documents: int, hold: BlockCollector[Blocks]
    ) -> tuple[Blocks, NDArray[np.intp], Vectorizer]:
        """Learn a vocabulary from texts that are read in chunks.

        Parameters
        ----------
        parts : callable
            Returns the texts as an iterable of Polars Series. It is called once for each pass over the texts.
        n_documents : int
            The total number of texts.
        hold : callable
            Consumes an iterator of unpruned count matrices and stores them, as ``list`` does.

        Returns
        -------
        blocks : object
            The return value of ``hold``.
        columns : ndarray of shape (n_words,)
            The columns of the blocks that form the vocabulary.
        vectorizer : Vectorizer
        """
        is_automatic = self.language == languages.AUTO_LANGUAGE
        tokenizer = replace(self, language=languages.FALLBACK_LANGUAGE) if is_automatic else self
        language = tokenizer.language
        custom_stop_words, stop_phrases = parse_stop_entries(self.stop_words)
        stop_words = languages.load_stop_words(language) | custom_stop_words
        builder = VocabularyBuilder(tokenizer, stop_words, StopPhraseFilter(stop_phrases))
        phrases: dict[str, str] = {}
        if self.phrases:
            bigrams = count_bigrams(builder.tokenize_texts(parts(), gaps=True))
            phrases = choose_phrases(bigrams, builder.build_token_table(), resolve_min_df(self.min_df, n_documents))
        blocks = hold(builder.iter_count_blocks(parts(), list(phrases)))
        frequencies = builder.compute_word_frequencies() if language else {}
        if language and (detected := languages.detect_other_language(frequencies, language)):
            if is_automatic and languages.has_varied_stop_words(frequencies, detected):
                log_warning(f"Detected {detected.title()} texts. Set `language` to override.", "detected_language")
                del blocks, builder, frequencies  # Free the first counts before the second pass.
                return replace(self, language=detected).learn(parts, n_documents, hold)
            mismatch = f"The texts look like {detected.title()}, but the stop words are {language.title()}."
            log_warning(f"{mismatch} Use `language='{detected}'`.", "language_mismatch")
        if not builder.key_ids:
            raise InputError(f"The vocabulary is empty: {builder.explain_empty_vocabulary(n_documents)}")

        spellings = builder.choose_display_forms() | phrases
        keys = sorted(spellings, key=spellings.__getitem__)
        key_ids = np.array([builder.key_ids[key] for key in keys])
        column_sums = builder.column_sums[:, key_ids]
        indices = prune_vocabulary(column_sums, n_documents, self.min_df, self.max_df, self.max_words)
        keys = [keys[index] for index in indices]
        words = [spellings[key] for key in keys]
        return blocks, key_ids[indices], Vectorizer(tokenizer, words, keys, stop_words, list(phrases), stop_phrases)


@dataclass(frozen=True, repr=False)
class Vectorizer:
    """A fitted vocabulary, with everything that is needed to count new texts in it.

    Attributes
    ----------
    tokenizer : Tokenizer
        The settings of the fit, with the language resolved.
    words : list of str
        The display form of each column.
    keys : list of str
        The matching key of each column: its word, case folded and optionally stemmed.
    stop_words : frozenset of str
        The language's and the user's stop words. They are stored, so that library updates do not change a model.
    phrases : list of str
        The keys of the bigrams to merge, in descending order of NPMI. Phrases that were pruned are included.
    stop_phrases : tuple of tuple of str
        The tokens of each stop entry of several words.
    """

    tokenizer: Tokenizer
    words: list[str]
    keys: list[str]
    stop_words: frozenset[str]
    phrases: list[str]
    stop_phrases: tuple[StopPhrase, ...] = ()

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Vectorizer:
        """Build a vectorizer for an external vocabulary, without stop words or stemming."""
        keys = [segmentation.fold_case(word) for word in segmentation.normalize_words(words)]
        phrases = [key for key in dict.fromkeys(keys) if key.count(PHRASE_DELIMITER) == 1]
        tokenizer = Tokenizer(language=None, phrases=bool(phrases), min_length=1)
        return cls(tokenizer, list(words), keys, frozenset(), phrases)

    def transform(self, texts: Iterable[str | None]) -> sparse.csr_array:
        """Return the count matrix of ``texts``, of shape (n_texts, n_words)."""
        blocks = [tokens.to_counts(len(self.words)) for tokens in self._iter_encoded_batches(texts)]
        return blocks[0] if len(blocks) == 1 else to_count_matrix(sparse.vstack(blocks))

    def encode_texts(self, texts: Iterable[str | None]) -> TokenSequences:
        """Return the column indices of each text's in-vocabulary words, in reading order."""
        return TokenSequences.from_batches(self._iter_encoded_batches(texts))

    def encode_texts_with_spans(self, texts: Iterable[str | None]) -> tuple[TokenSequences, NDArray[np.int64]]:
        """Return ``encode_texts(texts)`` and each token's (start, stop) character offsets, of shape (n_tokens, 2)."""
        sequences, spans = [], []
        for batch in iter_tokenized_batches(texts):
            unmerged, batch_spans = self._encode_batch(batch, gaps=True), compute_token_spans(batch)
            tokens = self._merge_phrases(unmerged) if self.phrases else unmerged
            is_known = tokens.indices != GAP_ID
            phrase_starts = np.flatnonzero(is_known & (tokens.indices != unmerged.indices))
            batch_spans[phrase_starts, 1] = batch_spans[phrase_starts + 1, 1]
            sequences.append(tokens.drop_gaps())
            spans.append(batch_spans[is_known])
        return TokenSequences.from_batches(sequences), np.concatenate(spans)

    def to_json(self) -> dict[str, object]:
        """Return this vectorizer as JSON-serializable lists and dictionaries."""
        return {
            "tokenizer": asdict(self.tokenizer) | {"stop_words": list(self.tokenizer.stop_words)},
            "words": list(self.words),
            "keys": None if self.keys == self.words else list(self.keys),
            "stop_words": sorted(self.stop_words),
            "phrases": list(self.phrases),
        } | ({"stop_phrases": [list(phrase) for phrase in self.stop_phrases]} if self.stop_phrases else {})

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Vectorizer:
        """Restore a vectorizer from the output of :meth:`to_json`."""
        try:
            words, keys, phrases = saved["words"], saved["keys"] or saved["words"], saved["phrases"]
            if len(keys) != len(words) or any(phrase.count(PHRASE_DELIMITER) != 1 for phrase in phrases):
                raise ValueError("words and keys must have equal lengths, and each phrase two words")
            stop_phrases = tuple(map(tuple, saved.get("stop_phrases", ())))
            if not all(phrase and set(map(type, phrase)) == {str} for phrase in stop_phrases):
                raise ValueError("stop_phrases must contain non-empty lists of strings")
            tokenizer, stop_words = Tokenizer(**saved["tokenizer"]), frozenset(saved["stop_words"])
            return cls(tokenizer, words, keys, stop_words, phrases, stop_phrases)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved vocabulary is damaged ({error}). Fit the model again.") from error

    def __hash__(self) -> int:
        return hash((self.tokenizer, len(self.words)))

    def __repr__(self) -> str:
        return f"<Vectorizer: {format_count(len(self.words), 'word')}>"

    @cached_property
    def _key_ids(self) -> dict[str, int]:
        """Map each key to its column. Keys that only phrase merging needs get ids of at least ``len(words)``."""
        key_ids: dict[str, int] = {}
        phrase_keys = [key for phrase in self.phrases for key in (phrase, *phrase.split(PHRASE_DELIMITER))]
        for key_id, key in enumerate([*self.keys, *phrase_keys]):
            key_ids.setdefault(key, key_id)
        return key_ids

    @cached_property
    def _phrase_joiner(self) -> PhraseJoiner:
        return PhraseJoiner(self.phrases, self._key_ids)

    @cached_property
    def _stop_phrase_filter(self) -> StopPhraseFilter:
        return StopPhraseFilter(self.stop_phrases)

    def _iter_encoded_batches(self, texts: Iterable[str | None]) -> Iterator[TokenSequences]:
        for batch in iter_tokenized_batches(texts):
            tokens = self._encode_batch(batch, gaps=bool(self.phrases))
            yield self._merge_phrases(tokens).drop_gaps() if self.phrases else tokens

    def _encode_batch(self, batch: TokenizedBatch, *, gaps: bool) -> TokenSequences:
        keys = compute_token_keys(self.tokenizer, batch.distinct_tokens, self.stop_words)
        key_ids = np.array([GAP_ID if key is None else self._key_ids.get(key, GAP_ID) for key in keys], np.int32)
        return self._stop_phrase_filter.filter_tokens(batch, key_ids, gaps=gaps)[0]

    def _merge_phrases(self, tokens: TokenSequences) -> TokenSequences:
        tokens = self._phrase_joiner(tokens)
        tokens.indices[tokens.indices >= len(self.words)] = GAP_ID
        return tokens


def _validate_stop_words(words: object) -> tuple[str, ...]:
    if words is None:
        return ()
    entries = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else None
    if entries is None or not all(isinstance(word, str) for word in entries):
        raise InputError("`stop_words` must be a list of strings. To use a language's stop list, set `language`.")
    return tuple(sorted(set(map(str, entries))))


def _validate_count_or_fraction(name: str, value: object) -> int | float | None:
    if value is None:
        return None
    if isinstance(value, Integral) and int(value) >= 0:
        return int(value)
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    raise make_parameter_error(name, value, "a whole number of documents or a fraction from 0.0 to 1.0")
