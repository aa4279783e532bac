"""Tests of the options of ``suggest``."""

import re
from pathlib import Path

import polars as pl
import pytest
from support.commands import DOCUMENTS_CSV

import topicweave as tw

NEW_DOCUMENTS_CSV = "id,text,year,cites\nn1,Nurses treat patients.,2003,h1\nn2,Tariffs on steel.,2000,\n"


@pytest.fixture
def dated_cli(cli):
    """``cli``, with years and subjects in model.tw and two new documents in new.csv."""
    subjects = ["health", "trade", "health", "health", "trade", "trade", "wild", "wild", "wild", None]
    table = pl.read_csv(DOCUMENTS_CSV.encode(), infer_schema=False)
    table.with_columns(year=2000 + pl.int_range(10), subject=pl.Series(subjects)).write_csv("docs.csv")
    Path("new.csv").write_text(NEW_DOCUMENTS_CSV)
    assert "fixed weights" in cli("fit docs.csv --links links.csv --topics 3 --out model.tw").stderr
    return cli


def get_suggested_pairs(result):
    return result.table.select("document", "suggestion").rows()


def test_reasons_option_adds_explanation_columns(dated_cli):
    assert dated_cli("suggest model.tw new.csv").table.columns == ["document", "rank", "suggestion", "score"]
    best = dated_cli("suggest model.tw new.csv --reasons --keep title").table.row(0, named=True)
    assert list(best)[4:] == ["title", "topics", "words", "via"]
    assert {"nurses", "patients"} <= set(best["words"].split(", "))


@pytest.mark.parametrize(("width", "reasons"), [(80, ["words"]), (120, ["topics", "words", "via"])])
def test_terminal_width_selects_reason_columns(dated_cli, monkeypatch, width, reasons):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    header = re.sub(r"\x1b\[[\d;]*m", "", dated_cli("suggest model.tw new.csv").stdout.splitlines()[0])
    assert header.split()[4:] == reasons


def test_earlier_option_excludes_later_documents(dated_cli):
    assert set(get_suggested_pairs(dated_cli("suggest model.tw new.csv --earlier year"))) == {
        ("n1", document_id) for document_id in ("007", "7", "h1")
    }
    assert get_suggested_pairs(dated_cli("suggest model.tw --document 7 --earlier year")) == [("7", "007")]


@pytest.mark.parametrize("option", ["--links known.csv", "--links-column cites", "--links more.csv --drop-unknown"])
def test_known_links_match_python_api(dated_cli, option):
    Path("known.csv").write_text("source,target\nh1,n1\n")
    Path("more.csv").write_text("source,target\nn1,h1\nn2,nobody\nt1,t2\n")
    expected = tw.load("model.tw").suggest(tw.read_corpus("new.csv"), known=[["h1"], []])
    table = dated_cli(f"suggest model.tw new.csv {option}").table
    assert table["score"].cast(float).equals(expected["score"])
    assert ("n1", "h1") not in table.select("document", "suggestion").rows()


def test_warns_if_no_known_link_involves_new_document(dated_cli):
    assert "None of the known links" in dated_cli("suggest model.tw new.csv --links links.csv").stderr


def test_missing_option_ranks_links_of_training_documents(dated_cli):
    suggested_pairs = get_suggested_pairs(dated_cli("suggest model.tw --missing --top 1"))
    assert len(suggested_pairs) == 10
    assert {("7", "t2"), ("w3", "=SUM(A1)")} <= {(a, b.lstrip("'")) for a, b in suggested_pairs}
    assert get_suggested_pairs(dated_cli("suggest model.tw --document t2 --document 7 --top 1")) == [
        ("t2", "7"),
        ("7", "t2"),
    ]


def test_suggest_labels_for_new_and_training_documents(dated_cli):
    assert dated_cli("fit docs.csv --label-column subject --topics 3 --out labels.tw").status == 0
    table = dated_cli("suggest labels.tw new.csv --suggest-labels --top 1").table
    assert table.select("document", "label").rows() == [("n1", "health"), ("n2", "trade")]
    with_text = dated_cli("suggest labels.tw new.csv --suggest-labels --top 1 --keep text").table
    assert with_text["text"].to_list() == tw.read_corpus("new.csv").texts.to_list()
    expected = tw.load("labels.tw").missing_labels(tw.load("labels.tw").ids_[0])
    actual = dated_cli("suggest labels.tw --suggest-labels --document", expected["document"][0]).table
    assert actual["label"].to_list() == expected["label"].to_list()


def test_suggest_labels_defaults_to_ten(cli):
    rows = "".join(f"d{row},nurses tariff word{row % 12},area {row % 12}\n" for row in range(24))
    Path("areas.csv").write_text(f"id,text,area\n{rows}")
    assert cli("fit areas.csv --label-column area --topics 2 --max-iter 3 --out areas.tw").status == 0
    assert len(cli("suggest areas.tw --suggest-labels --query word1").table) == 10


def test_ignore_option_is_passed_to_model(cli):
    assert cli("fit docs.csv --links links.csv --ignore direction --ignore words --out model.tw").status == 0
    assert tw.load("model.tw").ignore == ["direction", "words"]
    cli("fit docs.csv --links links.csv --ignore fame --out model.tw").assert_failed_with("fame", "popularity")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("new.csv --missing", "take no new ones"),
        ("", "--document ID or --missing"),
        ("--document nobody", "'nobody'"),
        ("--query nurses --earlier year", "as a table"),
        ("new.csv --earlier date", "no column 'date'"),
        ("new.csv --suggest-labels", "not made from labels"),
        ("new.csv --suggest-labels --reasons", "not to --suggest-labels"),
        ("new.csv --links links.csv --links-column cites", "not both"),
        ("docs.csv --links links.csv", "--missing"),
        ("new.csv --links links.csv --out links.csv", "would be lost"),
    ],
)
def test_rejects_invalid_options(dated_cli, options, phrase):
    dated_cli(f"suggest model.tw {options}").assert_failed_with(phrase)


def test_rtm_supports_earlier_but_rejects_recommender_options(dated_cli):
    assert dated_cli("fit docs.csv --links links.csv --model rtm --topics 3 --out rtm.tw").status == 0
    assert dated_cli("suggest rtm.tw new.csv --earlier year").table.height == 3
    for options in ("--missing --reasons", "new.csv --reasons", "new.csv --links-column cites"):
        dated_cli(f"suggest rtm.tw {options}").assert_failed_with("--model recommender")
