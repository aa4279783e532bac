import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV

from topicweave.corpus.corpus import Corpus
from topicweave.readers.in_memory import to_corpus
from topicweave.text.tokenizer import Tokenizer, Vectorizer
from topicweave.utils.messages import InputError

TEXTS = ["tax tax farm", None, "farm wheat", "nurse"]


@pytest.fixture
def corpus():
    return Corpus.from_texts(TEXTS, ids=["007", "7", "c", "d"], metadata={"year": [1, 2, 3, 4]})


@pytest.fixture
def fit_sizes(monkeypatch):
    """Record the number of texts in each call of ``Tokenizer.fit``."""
    sizes, fit = [], Tokenizer.fit
    monkeypatch.setattr(Tokenizer, "fit", lambda self, texts: sizes.append(len(texts)) or fit(self, texts))
    return sizes


def test_texts_are_counted_lazily_and_once(corpus, fit_sizes):
    subset = corpus[[2, 0]]
    assert (len(corpus), repr(subset), fit_sizes) == (4, "<Corpus: 2 documents>", [])
    assert subset.vocabulary == corpus.vocabulary == ["farm", "nurse", "tax", "wheat"]
    assert subset.counts.toarray().tolist() == [[1, 0, 0, 1], [1, 0, 2, 0]]
    assert (repr(corpus), fit_sizes) == ("<Corpus: 4 documents, 4 words>", [4])


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        (-1, [3]),
        (slice(1, 3), [1, 2]),
        (np.array([True, False, True, False]), [0, 2]),
        ((np.array([2, 2, 0]), ...), [2, 2, 0]),
        (slice(0), []),
    ],
)
def test_subset(corpus, key, rows):
    subset = pickle.loads(pickle.dumps(corpus[key]))
    assert subset.ids == [corpus.ids[row] for row in rows]
    assert subset.metadata["year"].to_list() == [row + 1 for row in rows]
    assert subset.texts.to_list() == [TEXTS[row] or "" for row in rows]
    np.testing.assert_array_equal(subset.counts.toarray(), corpus.counts.toarray()[rows])


class TokenCounter(BaseEstimator):
    def __init__(self, weight=1):
        self.weight = weight

    def fit(self, X, y=None):
        self.vectorizer_ = X.vectorizer
        return self

    def score(self, X, y=None):
        return self.weight * float(X.counts_for(None, self.vectorizer_).sum())


def test_grid_search(corpus, fit_sizes):
    search = GridSearchCV(TokenCounter(), {"weight": [1, 2]}, cv=2, error_score="raise").fit(corpus)
    assert search.cv_results_["mean_test_score"].tolist() == [3, 6]
    assert fit_sizes == [4]


def test_counts_for_does_not_fit_a_vocabulary(corpus, fit_sizes):
    counts = Corpus.from_texts(["the", "Wheat, barley"]).counts_for(corpus.vocabulary, corpus.vectorizer)
    assert counts.toarray().tolist() == [[0, 0, 0, 0], [0, 0, 0, 1]]
    assert fit_sizes == [4]


def test_counts_are_reused_only_for_an_equal_vectorizer(corpus):
    loaded = Vectorizer.from_json(corpus.vectorizer.to_json())
    assert corpus.counts_for(loaded.words, loaded) is corpus.counts
    other = Tokenizer(stem=True).fit(["farms nursing taxes wheat"])[1]
    assert corpus.counts_for(other.words, other) is not corpus.counts


def test_counts_texts_in_an_external_vocabulary():
    new_corpus = Corpus.from_texts(["The NASA x-ray in New York", "new"])
    counts = new_corpus.counts_for(["x", "NASA", "the", "new_york", "new", "nasa"], None)
    assert counts.toarray().tolist() == [[1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0]]


def test_counts_are_matched_by_word():
    new_corpus = Corpus.from_counts([[1, 2, 3]], vocabulary={"farm": 2, "tax": 0, "rye": 1})
    assert new_corpus.counts_for(["farm", "nurse", "tax"], None).toarray().tolist() == [[3, 0, 1]]
    assert Corpus.from_counts([[1, 2]]).counts_for(["a", "b"], None).toarray().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("new_corpus", "vocabulary", "message"),
    [
        (Corpus.from_texts(["tax"]), None, "cannot read texts"),
        (Corpus.from_counts([[1]]), ["a", "b"], "1 column, but the model has 2 words"),
        (Corpus.from_counts([[1]], vocabulary=["c"]), ["a", "b"], "no word in common"),
    ],
)
def test_rejects_unalignable_documents(new_corpus, vocabulary, message):
    with pytest.raises(InputError, match=message):
        new_corpus.counts_for(vocabulary, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": [7, "7"]}, "0 and 1 both have the id '7'"),
        ({"ids": ["a", None]}, "1 has no id"),
        ({"ids": ["a"]}, "1 id for 2 documents"),
        ({"metadata": pd.DataFrame({"year": [1]})}, "1 row for 2 documents"),
        ({"vocabulary": ["a"]}, "1 word, but the counts have 2 columns"),
    ],
)
def test_rejects_inconsistent_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_counts(np.eye(2), **arguments)


@pytest.mark.parametrize("convert", [list, tuple, iter, np.array, pd.Series, pl.Series])
def test_to_corpus_accepts_text_collections(convert):
    corpus = to_corpus(convert([None, "tax"]))
    assert (corpus.ids, corpus.vocabulary, corpus.metadata.width) == (["0", "1"], ["tax"], 0)
    assert to_corpus(corpus) is corpus


@pytest.mark.parametrize("convert", [list, np.array, sparse.csr_matrix, sparse.dok_array, pd.DataFrame])
def test_to_corpus_keeps_empty_columns(convert):
    corpus = to_corpus(convert([[0, 1, 0], [0, 2, 0]]))
    assert corpus[1].counts.toarray().tolist() == [[0, 2, 0]]
    assert corpus.texts is corpus.vocabulary is corpus.vectorizer is None


@pytest.mark.parametrize("source", ["bills.csv", Path("bills.csv"), {"a": "tax"}])
def test_to_corpus_error_suggests_read_corpus(source):
    with pytest.raises(InputError, match="read_corpus"):
        to_corpus(source)
