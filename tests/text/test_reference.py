"""Comparison of the tokenizer with a reference implementation that reads one character at a time."""

import math
import unicodedata
from collections import Counter
from itertools import pairwise
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from topicweave.text import segmentation
from topicweave.text.tokenizer import Tokenizer

STOP_WORDS = ["ab"]
FRAGMENTS = [*"abBsSßéÉﬁＡ7कि   \n\t.,-_'’\u0301\u00ad\u00a0", "'s", "ab", " ba "]
ANY_TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join) | st.none(), max_size=8)
WORD_SEQUENCES = ["aa bb", "bb cc", "aa bb cc dd", "cc dd", "dd aa", "aa", "ab", "ee ee", ",", "\n", "7"]
PHRASE_TEXTS = st.lists(st.lists(st.sampled_from(WORD_SEQUENCES), min_size=5, max_size=30).map(" ".join), max_size=8)
BATCH_BYTES = st.sampled_from([1, 60, 1 << 20])


def iter_reference_tokens(text):
    text = unicodedata.normalize("NFKC", (text or "").replace("\u00ad", "").replace("’", "'")).lower()
    word = ""
    for character, next_character in pairwise(text + "  "):
        is_mark = unicodedata.category(character).startswith("M")
        if character.isalnum() or (word and (is_mark or (character == "'" and next_character.isalnum()))):
            word += character
            continue
        if word:
            yield word.removesuffix("'s").removeprefix("s'")
        word = ""
        if character not in " \t":
            yield character


def fold_case(word):
    return unicodedata.normalize("NFC", word.casefold())


def extract_reference_words(text):
    """Return the words of ``text``, with None for each token that is not counted."""
    return [
        token if len(token) >= 2 and any(map(str.isalpha, token)) and fold_case(token) not in STOP_WORDS else None
        for token in iter_reference_tokens(text)
    ]


def find_reference_phrases(documents):
    unigrams = Counter(word for document in documents for word in document if word)
    bigrams = Counter(pair for document in documents for pair in pairwise(document) if all(pair))
    total = unigrams.total()
    npmi = {
        (first, second): round(math.log(n * total / unigrams[first] / unigrams[second]) / math.log(total / n), 9)
        for (first, second), n in bigrams.items()
        if n >= 5 and first != second
    }
    return sorted((pair for pair in npmi if npmi[pair] >= 0.5), key=lambda p: (-npmi[p], p))


def assert_matches_reference(texts, documents, batch_bytes, **settings):
    documents = [[word for word in document if word] for document in documents]
    spellings = Counter(word for document in documents for word in document)
    display_forms = {}
    for word in sorted(spellings, key=lambda word: (-spellings[word], word)):
        display_forms.setdefault(fold_case(word), word)
    documents = [[display_forms[fold_case(word)] for word in document] for document in documents]
    document_frequencies = Counter(word for document in documents for word in set(document))
    vocabulary = sorted(word for word, n in document_frequencies.items() if n >= settings["min_df"])
    expected = [[document.count(word) for word in vocabulary] for document in documents]

    with mock.patch.object(segmentation, "BYTES_PER_BATCH", batch_bytes):
        counts, vectorizer = Tokenizer(None, STOP_WORDS, **settings).fit(texts)
        transformed = vectorizer.transform(texts)
        offsets, indices = vectorizer.encode_texts(texts)
    assert vectorizer.words == vocabulary
    for matrix in counts, transformed:
        assert matrix.toarray().tolist() == expected
        assert matrix.has_canonical_format
        assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == (np.float32, np.int32, np.int32)
    decoded = [[vocabulary[index] for index in indices[start:stop]] for start, stop in pairwise(offsets)]
    assert decoded == [[word for word in document if word in vocabulary] for document in documents]


@given(ANY_TEXTS, BATCH_BYTES, st.integers(1, 2))
def test_words(texts, batch_bytes, min_df):
    texts = [*texts, "zz", "zz"]
    assert_matches_reference(texts, [extract_reference_words(text) for text in texts], batch_bytes, min_df=min_df)


@given(PHRASE_TEXTS, BATCH_BYTES, st.integers(1, 2))
def test_phrases(texts, batch_bytes, min_df):
    # Filler tokens raise the NPMI of the bigrams.
    texts = [*texts, "zz " * 500, "zz"]
    documents = [extract_reference_words(text) for text in texts]
    for pair in find_reference_phrases(documents):
        for document in documents:
            for position in range(len(document) - 1):
                if tuple(document[position : position + 2]) == pair:
                    document[position : position + 2] = "_".join(pair), None
    assert_matches_reference(texts, documents, batch_bytes, min_df=min_df, phrases=True)
