"""Tests of ``evaluate`` and ``tune``."""

from pathlib import Path

import polars as pl
import pytest
from support.synthetic_networks import make_planted_corpus

import topicweave as tw


@pytest.fixture
def bills_cli(cli):
    planted = make_planted_corpus(n_documents=120)
    documents = pl.DataFrame({"text": planted.texts, "area": planted.labels}).with_row_index("id")
    documents.with_columns(year=2000 + pl.col("id") // 10).write_csv("bills.csv")
    documents.select(document="id", annotator=pl.lit("a"), label="area").write_csv("labels.csv")
    return cli


def test_tune_recommends_topic_count_and_plots_curves(bills_cli):
    result = bills_cli("tune bills.csv --labels labels.csv --topics 1,2,4,8 --folds 3")
    assert result.stderr.splitlines()[-1].startswith("Recommended: K = 4.")
    assert set(result.table.filter(recommended="true")["n_components"]) == {"4"}
    assert Path("bills-tuning.png").read_bytes().startswith(b"\x89PNG")


def test_tune_searches_additional_parameters(bills_cli):
    options = "--topics 3 --rho 10,1e4 --grid link=exponential,sigmoid --plot curves.pdf --per-fold --folds 2"
    table = bills_cli(f"tune bills.csv --labels labels.csv --model rtm {options}").table
    assert table.filter(model="RTM", measure="link_rank").select("rho", "link", "fold").n_unique() == 8
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")


def test_evaluate_matches_python_api(bills_cli):
    options = "--topics 4 --folds 2 --time year --gold area --reference bills.csv --seed 3 --top 5"
    result = bills_cli(f"evaluate bills.csv --labels labels.csv --model rtm {options} --out result.parquet")
    assert "100.0% of the links" in result.stderr
    corpus = tw.read_corpus("bills.csv")
    links = tw.Links.from_labels("labels.csv", corpus)
    settings = {"folds": 2, "time": "year", "gold": "area", "reference": corpus, "random_state": 3, "top": 5}
    assert pl.read_parquet("result.parquet").equals(tw.evaluate(corpus, links, tw.RTM(4), **settings).summary)


def test_evaluate_accepts_tiny_corpus_with_empty_document(cli):
    assert "neighbour" in cli("evaluate docs.csv --links links.csv --topics 3").table["model"]


def test_narrow_terminal_shows_every_measure(bills_cli, monkeypatch):
    measures = set(bills_cli("evaluate bills.csv --labels labels.csv --topics 4 --folds 2").table["measure"])
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    output = bills_cli("evaluate bills.csv --labels labels.csv --topics 4 --folds 2").stdout
    assert measures <= set(output.split())
    assert max(map(len, output.splitlines())) <= 60


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("tune docs.csv --plot curves.gif", ".png"),
        ("tune docs.csv --plot nowhere/curves.png", "no directory"),
        ("tune docs.csv --grid link", "--grid takes"),
        ("tune docs.csv --topics 2,few", "whole number"),
        ("evaluate docs.csv --out docs.csv", "input of this command"),
        ("evaluate docs.csv --time title", "not a time"),
        ("evaluate docs.csv --folds 1", "--folds"),
    ],
)
def test_rejects_invalid_options(cli, command_line, message):
    cli(command_line).assert_failed_with(message)
