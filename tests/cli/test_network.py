"""Tests of ``network``, and of fitting on labels."""

from pathlib import Path

import networkx as nx
import pytest

import topicweave as tw

LABELS = "id,ann,bo\n007,health,care\nh1,health,care\nh2,Health,\n7,tariff,\nt1,,tariff\nt2,tariffs,\n"


@pytest.fixture
def labelled_cli(cli):
    Path("labels.csv").write_text(LABELS)
    return cli


def test_network_lists_links_and_prints_summary(labelled_cli):
    result = labelled_cli("network docs.csv --labels labels.csv")
    assert result.stdout == "source,target,annotators\n007,h1,2\n007,h2,1\n7,t1,0\nh1,h2,1\n"
    assert ["edges", "4"] in [command_line.split() for command_line in result.stderr.splitlines()]
    strict = labelled_cli("network docs.csv --labels labels.csv --min-annotators 2 --keep title")
    assert strict.table.rows() == [("007", "h1", "2", "Clinics", "Nurses")]


def test_network_accepts_edge_list(cli):
    summary = dict(cli("network docs.csv --links links.csv --summary").table.rows())
    assert (summary["nodes"], summary["edges"], summary["components"]) == ("10", "8", "3")
    assert cli("network docs.csv --links links.csv --out network.graphml").stdout == ""
    assert nx.read_graphml("network.graphml").has_edge("=SUM(A1)", "<script>")


def test_proposed_synonyms_apply_only_when_passed_back(labelled_cli):
    assert labelled_cli("network docs.csv --labels labels.csv --propose-synonyms --out synonyms.xlsx").status == 0
    assert "t2" not in labelled_cli("network docs.csv --labels labels.csv").stdout
    assert "t1,t2" in labelled_cli("network docs.csv --labels labels.csv --synonyms synonyms.xlsx").stdout


def test_fit_builds_links_from_labels_and_prints_warning(labelled_cli):
    result = labelled_cli("fit docs.csv --labels labels.csv --topics 3 --out model.tw")
    assert "'health' alone makes 75.0%" in result.stderr
    assert tw.load("model.tw").links_.n_links == 4
    assert labelled_cli("suggest model.tw --top 1 --query", "nurses and doctors").table.height == 1


def test_label_column_is_not_detected_as_text(cli):
    rows = "a,Nurses treat the patients in clinics,zebra\nb,Nurses visit the patients at home,zebra\n"
    Path("coded.csv").write_text("id,wording,description\n" + rows)
    assert cli("fit coded.csv --label-column description --topics 2 --out model.tw").status == 0
    model = tw.load("model.tw")
    assert "nurses" in model.vocabulary_
    assert "zebra" not in model.vocabulary_
    assert model.links_.labels.rows() == [(0, "description", "zebra"), (1, "description", "zebra")]


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("", ["needs --labels"]),
        ("--labels labels.csv --links links.csv", ["not both"]),
        ("--labels labels.csv --label-column title", ["not both"]),
        ("--links links.csv --min-annotators 0", ["--min-annotators needs --labels"]),
        ("--label-column area", ["'area'", "'title'"]),
        ("--label-column title --text title --text text", ["'title' was read as the text"]),
        ("--labels labels.csv --out labels.csv", ["would be lost"]),
        ("--labels labels.csv --summary --out summary.graphml", [".csv"]),
        ("--labels labels.csv --summary --propose-synonyms", ["only one"]),
        ("--links links.csv --propose-synonyms", ["--labels"]),
    ],
)
def test_rejects_invalid_options(labelled_cli, options, phrases):
    labelled_cli(f"network docs.csv {options}").assert_failed_with(*phrases)
