"""``topicweave network`` writes each link in the direction in which it was read."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import topicweave as tw
from topicweave.cli.main import run_command_line
from topicweave.graph import export
from topicweave.readers.tables.reader import read_table

EXPECTED_EDGES = [("b", "a"), ("c", "a"), ("d", "e"), ("e", "d")]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    references = {"a": "", "b": "a", "c": "a", "d": "e", "e": "d"}
    rows = [f"{id},farm tax,Title {id},{cited}\n" for id, cited in references.items()]
    Path("docs.csv").write_text("id,text,title,references\n" + "".join(rows))
    Path("citations.csv").write_text("citing,cited\nc,a\nb,a\nd,e\ne,d\nc,a\n")


def export_network(options, output_path):
    assert run_command_line(["network", "docs.csv", *options.split(), "--out", output_path]) == 0
    return output_path


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("options", ["--links citations.csv", "--links-column references"])
def test_edge_list_keeps_direction(options, suffix):
    rows = read_table(export_network(f"{options} --keep title", f"edges.{suffix}")).frame.rows()
    assert rows == [(source, target, f"Title {source}", f"Title {target}") for source, target in EXPECTED_EDGES]


def test_standard_output_keeps_direction(capsys):
    assert run_command_line(["network", "docs.csv", "--links", "citations.csv"]) == 0
    assert capsys.readouterr().out.split() == ["source,target", *map(",".join, EXPECTED_EDGES)]


def test_graphml_is_directed():
    graph = nx.read_graphml(export_network("--links citations.csv", "network.graphml"))
    assert graph.is_directed()
    assert list(graph.edges) == EXPECTED_EDGES


def test_verdicts_are_tallied_by_pair_and_keep_direction():
    votes = ["a,c,accept", "d,e,reject", "e,b,accept", "e,b,accept", "b,e,reject", "d,a,accept", "a,d,reject"]
    Path("verdicts.csv").write_text("\n".join(["source,target,verdict", *votes]))
    output_path = export_network("--links citations.csv --verdicts verdicts.csv", "edges.csv")
    assert read_table(output_path).frame.rows() == [("b", "a"), ("c", "a"), ("e", "b")]


def test_direction_is_kept_across_blocks(monkeypatch):
    monkeypatch.setattr(export, "_ROWS_PER_BLOCK", 7)
    adjacency = (np.random.default_rng(0).random((30, 30)) < 0.1) & ~np.eye(30, dtype=bool)
    tw.write_network(tw.Links.from_matrix(adjacency), "edges.csv")
    assert np.loadtxt("edges.csv", int, delimiter=",", skiprows=1).tolist() == np.argwhere(adjacency).tolist()
