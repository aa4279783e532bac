import json

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from topicweave.corpus.corpus import Corpus
from topicweave.readers.corpus import read_corpus
from topicweave.readers.links import read_links
from topicweave.readers.references import links_from_column
from topicweave.utils.messages import InputError

IDS = ["007", "7", "café", "b", "c"]
PAIRS = [("7", "007"), ("café", "b"), ("b", "c")]


def make_corpus(ids, **metadata):
    return read_corpus(pl.DataFrame({"id": ids, "text": ["tide"] * len(ids), **metadata}))


def get_id_pairs(links):
    return {(links.ids[row], links.ids[column]) for row, column in zip(*links.directed.nonzero(), strict=True)}


def format_pairs(template):
    return "".join(template.format(*pair) + "\n" for pair in PAIRS)


@pytest.fixture(scope="module")
def corpus():
    return make_corpus(IDS)


@pytest.mark.parametrize(
    "content",
    [
        "source,target\n" + format_pairs("{},{}"),
        "Weight;Target;Source\n" + format_pairs("7;{1};{0}"),
        "cited,citing\n" + format_pairs("{1},{0}"),
        "kind,first,second\n" + format_pairs("cites,{},{}"),
        ",first,second\n" + format_pairs("7,{},{}"),
        "Harbour links, by hand\n\nfrom,to\n" + format_pairs(" {} , {} "),
        "source target\n" + format_pairs("{} {}"),
        format_pairs("{},{}"),
        format_pairs("{},{},0.5"),
        format_pairs("{}\t{}"),
        format_pairs("  {}   {} 2"),
        format_pairs("{} {} {{'weight': 2, 'kind': 'a'}}"),
        "# Harbour links\n# Nodes: 5, edges: 3\n" + format_pairs("{} {}"),
        "# Harbour links\n# FromNode\tToNode\n" + format_pairs("{}\t{}"),
        format_pairs("{},{}").replace("é", "e\u0301"),
        format_pairs('{{"source": "{}", "target": "{}"}}'),
    ],
)
def test_reads_edge_list_files(write_file, corpus, content):
    links = read_links(write_file("links.txt", content), corpus)
    assert get_id_pairs(links) == set(PAIRS)


@pytest.mark.parametrize(
    "source",
    [
        PAIRS,
        [(7, "007", 0.5), *PAIRS[1:]],
        np.array(PAIRS),
        pd.DataFrame(PAIRS),
        pl.DataFrame(PAIRS, schema=["a", "b"], orient="row"),
        [{"target": target, "source": source} for source, target in PAIRS],
        nx.DiGraph(PAIRS),
        nx.MultiDiGraph(PAIRS),
        sparse.coo_array(([1, 2, 3], ([1, 2, 3], [0, 3, 4])), shape=(5, 5)),
        sparse.coo_array(([1, 2, 3], ([1, 2, 3], [0, 3, 4])), shape=(5, 5)).toarray(),
    ],
)
def test_reads_in_memory_links(corpus, source):
    links = read_links(source, corpus)
    assert (get_id_pairs(links), links.notices) == (set(PAIRS), ())


def test_explicit_endpoint_columns(write_file, corpus):
    path = write_file("links.csv", "one,two,three\n" + format_pairs("c,{1},{0}"))
    with pytest.raises(InputError, match=r"'one', 'two', 'three'.*`source_column`"):
        read_links(path, corpus)
    assert get_id_pairs(read_links(path, corpus, source_column="Three", target_column="two")) == set(PAIRS)


def test_one_warning_counts_duplicates_and_self_links(write_file, corpus):
    links = read_links(write_file("links.csv", "source,target\n" + format_pairs("{},{}") + "c,b\nb,c\nb,b\n"), corpus)
    assert get_id_pairs(links) == {*PAIRS, ("c", "b")}
    [message] = links.notices
    assert "merged 2 repeated or reversed links and dropped 1 self link, leaving 3 links" in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\nb,c\n\nb,07\n", "line 4: no document has the id '07'"),
        ("zz,b\nb,c\n", "line 1: no document has the id 'zz'"),
        ("98,99\nb,c\n", "line 1: no document has the id '98'"),
        ("source,target\nb,c\nb,\n", "line 3: the link lacks an id"),
    ],
)
def test_unknown_ids_are_rejected_or_dropped(write_file, corpus, content, message):
    path = write_file("links.csv", content)
    with pytest.raises(InputError, match=f"{message}.*`drop_unknown=True`"):
        read_links(path, corpus)
    links = read_links(path, corpus, drop_unknown=True)
    assert get_id_pairs(links) == {("b", "c")}
    assert "Dropped 1 link " in links.notices[0]


def test_warns_about_guessed_header(write_file, corpus):
    assert "'yy', 'zz'" in read_links(write_file("links.csv", "yy,zz\nb,c\n"), corpus).notices[0]


def test_empty_edge_list(write_file, corpus):
    assert read_links(write_file("links.csv", "source,target\n"), corpus).n_links == 0
    assert read_links([], corpus).n_links == 0
    with pytest.raises(InputError, match="is empty"):
        read_links(write_file("links.txt", "# No links yet\n\n"), corpus)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (sparse.eye_array(4), "5 documents"),
        (sparse.eye_array(5, 4), "square"),
        (["bc"], "not a pair"),
        ({"b": "c"}, "not a dict"),
        (pl.DataFrame({"source": ["b"]}), "which two columns"),
        ([("x", "y")], "ids such as '007'"),
    ],
)
def test_rejects_invalid_sources(corpus, source, message):
    with pytest.raises(InputError, match=message):
        read_links(source, corpus, drop_unknown=True)


def test_detects_one_based_row_numbers():
    corpus = read_corpus(["salt", "fog", "ice"])
    assert read_links([(0, 1)], corpus).notices == ()
    assert "row numbers from 0" in read_links([(1, 2)], corpus).notices[0]
    with pytest.raises(InputError, match="count from 1"):
        read_links([(1, 2), (2, 3)], corpus, drop_unknown=True)


@pytest.mark.parametrize(
    "cells",
    [
        [["b", "c", "outside"], [], ["a"], None],
        ["b; c; outside;", "", "a", None],
        ["b,c,outside", None, " a ", None],
        ["b|c|outside", None, "a", None],
        ["b  c outside", None, "a", None],
        ["b\nc\noutside", None, "a", None],
        ["b, c; Smith, d 12", None, "a", None],
        ['["b", "c", "out, d"]', "[]", '["\\u0061"]', None],
        ["['b' 'c' 'outside']", "[]", "['a']", None],
        ["[b, c, outside]", "[]", "a", None],
    ],
)
def test_parses_reference_lists(cells):
    links = links_from_column(make_corpus(list("abcd"), Cites=cells), "cites")
    assert get_id_pairs(links) == {("a", "b"), ("a", "c"), ("c", "a")}
    assert "Dropped 1 reference " in links.notices[0]


def test_parses_numeric_references(write_file):
    corpus = read_corpus(write_file("log.csv", "id,text,parent\n1,a,\n2,b,1.0\n3,c,2.0\n"))
    assert get_id_pairs(links_from_column(corpus, "parent")) == {("2", "1"), ("3", "2")}


IDS_WITH_SEPARATORS = ["Oak, 2001", "Oak", "10.1/x;2-y", "p|q", "Elm Street", "O'Neil", "[7]", "Ünal"]


@pytest.mark.parametrize(
    "serialize", [json.dumps, repr, *(separator.join for separator in (";", "; ", "|", ",", ", ", " "))]
)
def test_ids_that_contain_separators(serialize):
    rng = np.random.default_rng(0)
    # The comma takes precedence over the space, so "Oak, 2001 p|q" would be read as "Oak" and "2001 p|q".
    candidates = IDS_WITH_SEPARATORS[1:] if serialize(["a", "b"]) == "a b" else IDS_WITH_SEPARATORS
    for n_cited in (1, 2, 2, 3, 4, len(candidates)):
        cited = rng.choice(candidates, n_cited, replace=False).tolist()
        corpus = make_corpus(
            ["new", *IDS_WITH_SEPARATORS], cites=[serialize(cited), *[None] * len(IDS_WITH_SEPARATORS)]
        )
        assert get_id_pairs(links_from_column(corpus, "cites")) == {("new", id) for id in cited}


def test_rejects_missing_column_and_column_without_ids():
    corpus = make_corpus(["a", "b"], cites=["x", "y"])
    with pytest.raises(InputError, match=r"no column 'refs'.*'cites'"):
        links_from_column(corpus, "refs")
    with pytest.raises(InputError, match=r"No reference in 'cites', such as 'x'"):
        links_from_column(corpus, "cites")


def test_reads_directory_with_one_table(write_file):
    corpus = Corpus.from_texts(["tide", "salt"], ids=["a", "b"])
    assert read_links(write_file("links/links.csv", "source,target\na,b\n").parent, corpus).n_links == 1


@pytest.mark.parametrize("header", ["source,target\n", ""])
def test_matches_integer_ids_saved_as_floats(write_file, header):
    corpus = Corpus.from_texts(["tide"] * 4, ids=["7", "8", "9", "9.0"])
    links = read_links(write_file("links.csv", f"{header}7.0,8.0\n8.0,9.0\n"), corpus)
    assert [indices.tolist() for indices in links.directed.nonzero()] == [[0, 1], [1, 3]]
