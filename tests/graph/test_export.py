import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from support.label_reference import (
    build_label_links,
    compute_reference_network,
    generate_labellings,
    make_empty_corpus,
    make_numbered_corpus,
)

import topicweave as tw
from topicweave.graph.export import build_edge_table
from topicweave.graph.labels import links as label_links
from topicweave.readers.tables.reader import read_table

SPECIAL_IDS = ["007", "7", "=SUM(A1)", '<a b="c">&amp;', "São\tTomé", "alone"]


@pytest.fixture
def escaped_network(monkeypatch):
    monkeypatch.setattr(label_links, "ENDPOINTS_PER_BLOCK", 3)
    corpus = make_empty_corpus(SPECIAL_IDS, title=["a\x0c&b", None, *"cdef"], year=range(2000, 2006))
    triples = [(row, "a", "<R&D>") for row in range(4)] + [(0, "b", "007"), (1, "b", "007"), (4, "a", "007")]
    return build_label_links(triples, corpus), corpus


@given(generate_labellings())
def test_annotator_counts_equal_brute_force(labelling):
    triples, n_documents, threshold = labelling
    linked, votes = compute_reference_network(*labelling)
    expected = [(f"d{source}", f"d{target}", votes[source, target]) for source, target in np.argwhere(np.triu(linked))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(label_links, "ENDPOINTS_PER_BLOCK", 15)
        assert (
            build_edge_table(build_label_links(triples, make_numbered_corpus(n_documents), threshold))
            .read_head(n_documents * n_documents)
            .rows()
            == expected
        )


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_edge_list_round_trip(escaped_network, tmp_path, suffix):
    (links, corpus), path = escaped_network, tmp_path / f"edges.{suffix}"
    tw.write_network(links, path)
    table, all_rows = read_table(path), np.arange(len(links))
    assert table.get_text_column("annotators").to_list() == [*"21101101"]
    assert (tw.read_links(path, corpus).between(all_rows, all_rows) != links.between(all_rows, all_rows)).nnz == 0


def test_graphml_keeps_ids_and_labels_as_text(escaped_network, tmp_path):
    links, corpus = escaped_network
    tw.write_network(links, tmp_path / "network.graphml", metadata=corpus.metadata)
    graph = nx.read_graphml(tmp_path / "network.graphml")
    assert list(graph) == SPECIAL_IDS
    assert not graph.is_directed()
    assert graph.nodes["007"] == {"labels": "007; <R&D>", "title": "a &b", "year": 2000}
    assert graph.nodes["São\tTomé"]["labels"] == "007"
    assert graph.nodes["alone"] == {"title": "f", "year": 2005}
    assert list(graph.edges(data="annotators")) == build_edge_table(links).read_head(100).rows()


def test_writes_networks_without_labels_or_links(tmp_path):
    tw.write_network(tw.Links.from_edges([2], [0], 3), tmp_path / "one.graphml")
    assert list(nx.read_graphml(tmp_path / "one.graphml").edges) == [("2", "0")]
    tw.write_network(tw.Links.from_edges([], [], 3), tmp_path / "none.parquet")
    assert pl.read_parquet(tmp_path / "none.parquet").schema == {"source": pl.String, "target": pl.String}


def test_rejects_networks_that_the_format_cannot_store(tmp_path):
    with pytest.raises(tw.InputError, match="control character"):
        tw.write_network(tw.Links.from_edges([0], [1], 2, ids=["a\x01", "b"]), tmp_path / "a.graphml")
    with pytest.raises(tw.InputError, match="1,124,250"):
        tw.write_network(
            build_label_links([(row, "a", "x") for row in range(1500)], make_numbered_corpus(1500)), tmp_path / "a.xlsx"
        )
    assert not list(tmp_path.iterdir())
