"""Queries with no known word, and the words of a query that a model ignores."""

import numpy as np
import pytest
from support.synthetic_networks import make_planted_corpus, make_word

import topicweave as tw

KNOWN_WORD, DOCUMENT_COUNT = make_word(0), 120


@pytest.fixture(scope="module", params=[tw.LinkRecommender, tw.RTM])
def fitted(request):
    """Documents "empty" and "linked" have no words. Only the second has a (simulated) label."""
    planted = make_planted_corpus(DOCUMENT_COUNT)
    ids = [f"d{row}" for row in range(DOCUMENT_COUNT)]
    texts = [*planted.texts, "", ""]
    texts[:5] = [f"{text} {KNOWN_WORD}" for text in texts[:5]]
    corpus = tw.Corpus.from_texts(texts, ids=[*ids, "empty", "linked"])
    labels = dict(zip(ids[:90], map(str, planted.labels[:90]), strict=True)) | {"linked": "0"}
    model = request.param(n_components=4, max_iter=20, random_state=0)
    return model.fit(corpus, links=tw.Links.from_labels(labels, corpus)), planted.labels


def test_a_query_without_known_words_gets_no_rows(fitted, caplog):
    model, _ = fitted
    assert model.suggest(["zzzqqq", KNOWN_WORD, ""], 2)["document"].to_list() == ["1", "1"]
    assert "2 documents with no word that the model knows" in caplog.text
    assert model.suggest(["zzzqqq"]).is_empty()
    assert set(model.missing_links(["empty", "linked", "d0"])["document"]) == {"linked", "d0"}
    if isinstance(model, tw.LinkRecommender):
        assert model.suggest_labels(["zzzqqq", KNOWN_WORD], 1)["document"].to_list() == ["1"]
        assert "empty" not in model.missing_labels()["document"]
        assert model.suggest(["zzzqqq"], 3, known=[["d0"]]).height == 3


def test_link_scores_without_evidence_are_the_base_rate(fitted):
    model, classes = fitted
    sizes = np.bincount([*classes[:90], 0])
    np.testing.assert_allclose(model.link_scores(["zzzqqq"]), (sizes @ (sizes - 1)) / (91 * 90))


def test_an_empty_document_is_ranked_by_its_links(fitted):
    model, classes = fitted
    rows = model.missing_links("linked", 3)["suggestion"].str.strip_prefix("d").cast(int)
    assert classes[rows].tolist() == [0, 0, 0]


@pytest.mark.parametrize("method", ["suggest", "similar", "transform", "find_topics"])
@pytest.mark.parametrize("punctuation", [",", "'s —"])
def test_ignored_words_are_named_with_the_reason(fitted, method, punctuation, caplog):
    query = f"The {KNOWN_WORD.upper()}{punctuation} zzzqqq 1999"
    getattr(fitted[0], method)(query if method == "find_topics" else [query])
    assert caplog.messages == [
        "Ignored query words: 'zzzqqq' (not in the vocabulary); '1999' (number); 'the' (stop word)."
    ]


def test_known_words_and_whole_corpora_get_no_warning(fitted, caplog):
    fitted[0].suggest([KNOWN_WORD])
    fitted[0].transform([f"the {KNOWN_WORD}"] * 100)
    assert not caplog.messages


def test_stems_and_phrases_are_known_words(caplog):
    texts = ["social security pays pensions", "tariffs raise prices"] * 20
    tokenizer = tw.Tokenizer(stem=True, phrases=True, max_df=1.0)
    model = tw.LDA(2, random_state=0).fit(tw.Corpus.from_texts(texts, tokenizer=tokenizer))
    caplog.clear()
    model.transform(["Social Security paying pension"])
    assert not caplog.messages


def test_find_topics_gives_the_reason_when_no_word_is_known(fitted):
    with pytest.raises(tw.InputError, match=r"'the' \(stop word\)"):
        fitted[0].find_topics("the")


def test_an_rtm_saved_without_counts_finds_missing_links(fitted, tmp_path):
    model, classes = fitted
    model.save(tmp_path / "model.tw", texts=False)
    table = tw.load(tmp_path / "model.tw").missing_links(["empty", "d100"], 3)
    assert table["document"].to_list() == ["d100"] * 3
    assert set(classes[table["suggestion"].str.strip_prefix("d").cast(int)]) == {classes[100]}
