"""gensim's corpora, lists of tokens and data frames as documents."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import topicweave as tw
from topicweave.readers.in_memory import to_corpus


class Dictionary(Mapping):
    """Has the documented interface of ``gensim.corpora.Dictionary``: a mapping from ids to tokens."""

    def __init__(self, documents):
        tokens = dict.fromkeys(token for document in documents for token in sorted(document))
        self.token2id = {token: token_id for token_id, token in enumerate(tokens)}

    def __getitem__(self, token_id):
        return {value: token for token, value in self.token2id.items()}[token_id]

    def __iter__(self):
        return iter(self.token2id.values())

    def __len__(self):
        return len(self.token2id)

    def doc2bow(self, document):
        return sorted(Counter(self.token2id[token] for token in document).items())


class StreamedCorpus:
    """Has the interface of gensim's corpus classes: a sized iterable of (id, float count) lists, without indexing."""

    def __init__(self, bags, **attributes):
        self._bags = bags
        vars(self).update(attributes)

    def __iter__(self):
        return ([(token_id, float(count)) for token_id, count in bag] for bag in self._bags)

    def __len__(self):
        return len(self._bags)


TOKENS = [[], ["pear", "Fig", "pear"], ["the", "plum"], [], ["plum", "kiwi fruit", "pear"]]
DICTIONARY = Dictionary(TOKENS)
BAGS = [DICTIONARY.doc2bow(tokens) for tokens in TOKENS]
WORDS = ["Fig", "pear", "plum", "the", "kiwi fruit"]
COUNTS = np.array([[tokens.count(word) for word in WORDS] for tokens in TOKENS], np.float32)


def fit_lda(X):
    return tw.LDA(2, max_iter=5, tol=0, random_state=0).fit(X)


@pytest.mark.parametrize("convert", [list, iter, pd.Series])
@pytest.mark.parametrize("vocabulary", [DICTIONARY, DICTIONARY.token2id, dict(enumerate(WORDS)), WORDS])
@pytest.mark.parametrize("documents", [BAGS, TOKENS], ids=["pairs", "tokens"])
def test_lists_with_a_vocabulary(documents, vocabulary, convert):
    table = pl.DataFrame({"id": list("abcde"), "year": range(5)})
    corpus = tw.read_corpus(convert(documents), vocabulary=vocabulary, documents=table)
    assert (corpus.vocabulary, corpus.ids, corpus.metadata.columns) == (WORDS, list("abcde"), ["year"])
    assert_array_equal(corpus.counts.toarray(), COUNTS)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        pytest.param({}, None, id="MmCorpus"),
        pytest.param({"id2word": dict(enumerate(WORDS[:4]))}, WORDS[:4], id="BleiCorpus"),
        pytest.param({"dictionary": Dictionary(TOKENS[:3])}, WORDS[:4], id="TextCorpus"),
    ],
)
def test_streamed_gensim_corpus(attributes, words):
    for read in (to_corpus, tw.read_corpus):
        corpus = read(StreamedCorpus(BAGS[:3], **attributes))
        assert corpus.vocabulary == words
        assert_array_equal(corpus.counts.toarray(), COUNTS[:3, :4])


@pytest.mark.parametrize("convert", [list, iter, pl.Series, pd.Series])
def test_tokens_are_not_normalized(convert):
    corpus = to_corpus(convert(TOKENS))
    assert corpus.vocabulary == sorted(WORDS)
    assert_array_equal(corpus.counts.toarray(), COUNTS[:, np.argsort(WORDS)])


def test_transform_ignores_unknown_ids_and_tokens():
    model = fit_lda(tw.read_corpus(BAGS, vocabulary=DICTIONARY))
    expected = model.transform(COUNTS[[1, 0]])
    for new in (BAGS[1::2], [[*BAGS[1], (9, 2)], [(7, 1)]], [[*TOKENS[1], "lime"], ["lime"]]):
        assert_array_equal(model.transform(new), expected)
    for unknown in ([["lime"]], [[]]):
        assert_array_equal(model.transform(unknown), expected[1:])
    assert_array_equal(fit_lda(iter(BAGS)).transform(BAGS[1::2]), expected)


def test_text_model_rejects_word_ids_without_vocabulary():
    with pytest.raises(tw.InputError, match="vocabulary=dictionary"):
        fit_lda(["pear fig", "plum pear"]).transform(BAGS)


@pytest.mark.parametrize(
    ("documents", "vocabulary", "message"),
    [
        ([[(0, 1)], [(1.5, 1)]], None, "Document 1 is not a list of .word id"),
        ([[(0, 1)], [(1, 1, 1)]], None, "Document 1 is not a list of .word id"),
        ([[(0, 1)], [], [(-1, 1)]], None, "Document 2 has the word id -1"),
        ([[(0, 1)], [(2, 1)]], ["a", "b"], "Document 1 has the word id 2. The vocabulary has 2"),
        ([[(0, 1)], [(3, -1)]], None, "row 1, column 3 is -1"),
        ([[(0, 1)]], {0: "a", 2: "b"}, "no word with the id 1"),
        ([["a"], "b c"], None, "Document 1 is not a list of strings"),
        ([["a"], ["b", None]], None, "Document 1 is not a list of strings"),
    ],
)
def test_rejects_invalid_lists(documents, vocabulary, message):
    with pytest.raises(tw.InputError, match=message):
        tw.read_corpus(documents, vocabulary=vocabulary)


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame, pl.DataFrame, pl.LazyFrame, lambda d: pd.DataFrame(d).astype(pd.SparseDtype(float, 0))],
)
def test_columns_of_a_frame_of_counts_are_matched_by_name(frame):
    columns = dict(zip(WORDS, COUNTS.T, strict=True))
    model = fit_lda(frame(columns))
    assert model.vocabulary_ == WORDS
    assert_array_equal(model.transform(frame(dict(reversed(columns.items())))), model.transform(COUNTS))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frame_of_texts_is_read_by_the_columns_of_the_fit(frame):
    columns = {"key": ["a", "b"], "lead": ["pear fig", "plum pear"], "text": ["unrelated", "words"]}
    model = fit_lda(tw.read_corpus(frame(columns), text="lead"))
    assert_array_equal(model.transform(frame(columns)), model.transform(columns["lead"]))
    assert model.similar(frame(columns))["document", "similar"].rows() == [("a", "b"), ("b", "a")]


@pytest.mark.parametrize(
    "counts",
    [
        pd.DataFrame({"a": [1, 2], "b": [3, pd.NA]}),
        pd.DataFrame({"a": [1, 2], "b": [3, pd.NA]}, dtype="Int64"),
        pl.DataFrame({"a": [1, 2], "b": [3, None]}),
        [[1, 3], [2, pd.NA]],
    ],
)
def test_missing_count_error_names_row_and_column(counts):
    with pytest.raises(tw.InputError, match="row 1, column 1 is NaN or missing"):
        fit_lda(counts)
