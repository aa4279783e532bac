"""A stop entry of several words removes that phrase and nothing else."""

import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import topicweave as tw
from topicweave.text.tokenizer import Vectorizer

STOP_ENTRIES = ["social security act"]
TEXTS = ["Amend the Social Security Act today", "national security act", "social security benefits"]


def tokenize(texts, **options):
    """Return each text's words, after checking that fitting and transforming give the same counts."""
    counts, vectorizer = tw.Tokenizer(**options).fit(texts)
    assert (vectorizer.transform(texts) != counts).nnz == 0
    offsets, indices = vectorizer.encode_texts(texts)
    return [
        " ".join(vectorizer.words[index] for index in indices[offsets[row] : offsets[row + 1]])
        for row in range(len(texts))
    ]


@pytest.mark.parametrize("stem", [False, True])
@pytest.mark.parametrize("phrases", [False, True])
def test_only_the_phrase_is_removed(stem, phrases):
    actual = tokenize(TEXTS, stop_words=STOP_ENTRIES, stem=stem, phrases=phrases)
    assert actual == ["amend today", "national security act", "social security benefits"]


@pytest.mark.parametrize(
    ("entry", "text", "expected"),
    [
        ("social security act", "SOCIAL-security\r\n  Act's title", "title"),
        ("social security act", "social security. Act now", "social security act now"),
        ("social security act", "social and security act", "social security act"),
        ("bill of rights", "bill of rights, bill on rights", "bill rights"),
        ("e-mail", "e-mail or mail", "mail"),
        ("title 18", "title 18 title 19", "title"),
        ("U.S. code", "U.S. Code, tax code", "tax code"),
        ("approx.", "approx ten", "ten"),
        ("---", "farm - tax", "farm tax"),
    ],
)
def test_matching_rules(entry, text, expected):
    assert tokenize([text], stop_words=[entry], language=None if "now" in text else "en") == [expected]


WORDS = st.sampled_from(["aa", "bb", "cc"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(WORDS, max_size=8), max_size=4),
    st.lists(st.lists(WORDS, min_size=2, max_size=4)),
)
def test_matches_equal_brute_force_and_never_span_documents(documents, phrases):
    documents, expected = [["dd"], *documents], []
    for words in documents:
        removed = {
            start + offset
            for phrase in phrases
            for start in range(len(words))
            if words[start : start + len(phrase)] == phrase
            for offset in range(len(phrase))
        }
        expected.append(" ".join(word for index, word in enumerate(words) if index not in removed))
    assert tokenize(list(map(" ".join, documents)), stop_words=map(" ".join, phrases)) == expected


def test_removed_tokens_affect_neither_stem_spellings_nor_learned_phrases():
    texts = ["farm social security act tax"] * 20 + ["securities"]
    assert set(tokenize(texts, stop_words=STOP_ENTRIES, stem=True, phrases=True)) == {
        "farm tax",
        "securities",
    }


def test_character_offsets_skip_the_phrase():
    text = "The Social Security Act gives Security"
    _, spans = tw.Tokenizer(stop_words=STOP_ENTRIES).fit([text])[1].encode_texts_with_spans([text])
    assert [text[start:stop] for start, stop in spans] == ["gives", "Security"]


def test_streamed_corpus_and_saved_model_remove_the_phrase(tmp_path):
    pl.DataFrame({"text": TEXTS}).write_csv(tmp_path / "docs.csv")
    corpus = tw.read_corpus(tmp_path / "docs.csv", stream=True, stop_words=STOP_ENTRIES)
    assert corpus.counts[:].sum(axis=1).tolist() == [2, 3, 3]
    tw.LDA(2, random_state=0).fit(corpus).save(tmp_path / "model.tw")
    actual = tw.load(tmp_path / "model.tw").transform(["Social Security Act today", "today", "security today"])
    assert actual[0].tolist() == actual[1].tolist() != actual[2].tolist()


def test_vectorizer_saved_without_stop_phrases_keeps_its_stop_words():
    saved = {
        "tokenizer": {"language": "english", "stop_words": ["security bonds"], "stem": True},
        "words": ["securities"],
        "keys": ["secur"],
        "stop_words": ["bonds", "security"],
        "phrases": [],
    }
    vectorizer = Vectorizer.from_json(json.loads(json.dumps(saved)))
    assert vectorizer.transform(["security", "securities"]).toarray().tolist() == [[0], [1]]
    with pytest.raises(tw.InputError, match="stop_phrases"):
        Vectorizer.from_json(saved | {"stop_phrases": [[1, 2]]})
