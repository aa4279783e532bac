import polars as pl
import pytest

import topicweave as tw
from topicweave.corpus.paragraphs import split_paragraphs


def make_corpus(*texts):
    years = pl.DataFrame({"year": range(1990, 1990 + len(texts))})
    return tw.Corpus.from_texts(texts, ids=list("abc")[: len(texts)], metadata=years)


@pytest.mark.parametrize("separator", ["\n\n", "\r\n\r\n", "\r\r", "\n \t\n\n\n", "\n\xa0\n", "\u2029", "\f"])
def test_blank_lines_separate_paragraphs_and_single_breaks_do_not(separator):
    paragraphs = split_paragraphs(make_corpus(f"\n one\nline{separator}two{separator}", "", "three"))
    assert paragraphs.ids == ["a#1", "a#2", "b#1", "c#1"]
    assert paragraphs.texts.to_list() == ["one\nline", "two", "", "three"]
    assert paragraphs.metadata.rows() == [("a", 1990), ("a", 1990), ("b", 1991), ("c", 1992)]


def test_lines_are_paragraphs_if_no_text_has_a_blank_line():
    paragraphs = split_paragraphs(make_corpus("one\r\ntwo", "three"))
    assert paragraphs.texts.to_list() == ["one", "two", "three"]
    assert "each line" in paragraphs.notices[-1]


def test_rejects_counts():
    with pytest.raises(tw.InputError, match="need texts"):
        split_paragraphs(tw.Corpus.from_counts([[1, 2]]))
