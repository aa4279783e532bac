"""A table with one indicator column per label links the documents that share a marked column."""

import polars as pl
import pytest

import topicweave as tw

IDS = list("abcde")
HEALTH, TRADE = [1, 1, 0, 0, 0], [0, 0, 1, 1, 0]


def make_corpus(metadata=None):
    return tw.Corpus.from_texts(["some text"] * 5, ids=IDS, metadata=metadata)


def get_labels(links):
    return sorted(links.labels.select("row", "label").rows())


@pytest.mark.parametrize(("negative", "positive"), [("0", "1"), ("", "x"), ("FALSE", "TRUE"), ("no", "Yes")])
def test_one_hot_file(negative, positive, tmp_path):
    values = negative, positive
    rows = [f"{id_},{values[health]},{values[trade]}" for id_, health, trade in zip(IDS, HEALTH, TRADE, strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["document,health,trade", *rows]))
    links = tw.Links.from_labels(tmp_path / "labels.csv", make_corpus())
    assert links.n_links == 2
    assert get_labels(links) == [(0, "health"), (1, "health"), (2, "trade"), (3, "trade")]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.Boolean])
def test_one_hot_metadata_columns(dtype):
    corpus = make_corpus(pl.DataFrame({"health": HEALTH, "trade": TRADE}).cast(dtype))
    assert tw.Links.from_labels(["health", "trade"], corpus).n_links == 2


def test_multi_hot_columns_with_empty_negative_cells():
    table = pl.DataFrame({"document": IDS[:3], "health": ["x", "x", None], "trade": [None, "x", "x"]})
    links = tw.Links.from_labels(table, make_corpus())
    assert get_labels(links) == [(0, "health"), (1, "health"), (1, "trade"), (2, "trade")]


def test_ambiguous_binary_columns_raise_until_they_are_named_as_annotators():
    table = pl.DataFrame({"document": IDS, "first": HEALTH, "second": HEALTH})
    with pytest.raises(tw.InputError, match="could be labels or annotators"):
        tw.Links.from_labels(table, make_corpus())
    table = table.rename({"first": "annotator_1", "second": "annotator_2"})
    assert tw.Links.from_labels(table, make_corpus(), min_annotators=2).n_links == 4
