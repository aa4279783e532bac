"""Warnings about the words of a typed query that a model ignores."""

import re

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import CountMatrix
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.text.phrases import PHRASE_DELIMITER
from topicweave.text.segmentation import fold_case, iter_tokenized_batches
from topicweave.text.vocabulary import compute_token_keys
from topicweave.utils.messages import format_name_list, log_warning

# Larger inputs are documents, in which unknown words are normal and a second tokenization is expensive.
MAX_TYPED_QUERIES, MAX_TYPED_BYTES = 20, 5000


def warn_unknown_words(training: TrainingCorpus, corpus: Corpus, counts: CountMatrix) -> None:
    """Log the words of typed queries that their ``counts`` omit, with the reason for each."""
    if description := describe_unknown_words(training, corpus, counts):
        log_warning(f"Ignored query words: {description}.", "unknown_query_words")


def describe_unknown_words(training: TrainingCorpus, corpus: Corpus, counts: CountMatrix) -> str:
    """Return ``'the' (stop word); 'zzz' (not in the vocabulary)``, or "" unless ``corpus`` is typed queries."""
    texts = corpus.stored_texts
    if not isinstance(texts, pl.Series) or corpus.text_columns or len(texts) > MAX_TYPED_QUERIES:
        return ""
    if texts.str.len_bytes().sum() > MAX_TYPED_BYTES:
        return ""
    vectorizer = training.query_vectorizer
    counted_keys = {
        key for index in counts[:].indices.tolist() for key in vectorizer.keys[index].split(PHRASE_DELIMITER)
    }
    words = list(dict.fromkeys(_split_words(texts)))
    words_by_reason: dict[str, list[str]] = {}
    for word, key in zip(words, compute_token_keys(vectorizer.tokenizer, words, vectorizer.stop_words), strict=True):
        if key not in counted_keys:
            words_by_reason.setdefault(_describe_omission(training, word, key), []).append(word)
    return "; ".join(
        f"{format_name_list(sorted(group))} ({reason})" for reason, group in sorted(words_by_reason.items())
    )


def _split_words(texts: pl.Series) -> list[str]:
    text = " ".join(texts.to_list())
    # The full tokenizer takes milliseconds, which would double the latency of a query.
    if text.isascii() and "'" not in text:
        return re.findall("[a-z0-9]+", text.lower())
    return [
        token
        for batch in iter_tokenized_batches(texts)
        for token in batch.distinct_tokens
        if any(map(str.isalnum, token))
    ]


def _describe_omission(training: TrainingCorpus, word: str, key: str | None) -> str:
    vectorizer = training.query_vectorizer
    if key is not None:
        return "part of a stop phrase" if key in training.seen_word_keys else "not in the vocabulary"
    if fold_case(word) in vectorizer.stop_words:
        return "stop word"
    if any(map(str.isalpha, word)):
        return f"shorter than min_length={vectorizer.tokenizer.min_length}"
    return "number"
