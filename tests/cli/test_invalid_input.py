"""Tests that invalid input gives a one-line error and changes no file."""

import pickle
from pathlib import Path

import pytest
from support.commands import DOCUMENTS_CSV, LINKS_CSV


@pytest.mark.parametrize(
    ("command_line", "phrases"),
    [
        ("fit missing.csv --out new.tw", ["missing.csv"]),
        ("fit docs.csv", ["--out"]),
        ("fit docs.csv --out nowhere/new.tw", ["nowhere"]),
        ("fit docs.csv --out docs.csv", ["docs.csv", "would be lost"]),
        ("fit docs.csv --links links.csv --out links.csv", ["would be lost"]),
        ("fit docs.csv --text body --out model.tw", ["'body'", "--text"]),
        ("fit docs.csv --topics 0 --out model.tw", ["--topics", "0"]),
        ("fit docs.csv --topics many --out model.tw", ["--topics", "integer"]),
        ("fit docs.csv --topics 1000000 --out model.tw", ["--topics", "10,000"]),
        ("fit docs.csv --model rtm --out model.tw", ["needs links"]),
        ("fit docs.csv --model magic --out model.tw", ["--model", "magic"]),
        ("fit docs.csv --link sigmoid --out model.tw", ["--link", "lda"]),
        ("fit docs.csv --min-df often --out model.tw", ["--min-df", "often"]),
        ("fit docs.csv --min-df 9 --out model.tw", ["--min-df"]),
        ("fit docs.csv --threads 0 --out model.tw", ["--threads"]),
        ("fit docs.csv --links links.csv --links-column title --out model.tw", ["not both"]),
        ("fit docs.csv --links unknown_ids.csv --out model.tw", ["'h9'", "line 10", "--drop-unknown"]),
        ("fit duplicate_ids.csv --out model.tw", ["'h1'", "--id"]),
        ("suggest model.tw", ["--query"]),
        ("suggest model.tw docs.csv --top 0", ["--top"]),
        ("suggest model.tw docs.csv --keep author", ["'author'", "--keep"]),
        ("suggest model.tw docs.csv --out result.doc", [".csv"]),
        ("transform model.tw docs.csv --out docs.csv", ["would be lost"]),
        ("topics docs.csv", ["not a topicweave model"]),
        ("topics pickled.tw", ["not a topicweave model"]),
        ("topics truncated.tw", ["truncated"]),
    ],
)
def test_invalid_input_gives_one_error_and_preserves_files(fitted_cli, command_line, phrases):
    Path("unknown_ids.csv").write_text(LINKS_CSV + "h1,h9\n")
    Path("duplicate_ids.csv").write_text(DOCUMENTS_CSV + "h1,Again,More nurses.\n")
    Path("pickled.tw").write_bytes(pickle.dumps({"model": "RTM"}))
    Path("truncated.tw").write_bytes(Path("model.tw").read_bytes()[:-200])
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    fitted_cli(command_line).assert_failed_with(*phrases)
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files


def test_drop_unknown_ignores_links_to_unknown_ids(cli):
    Path("unknown_ids.csv").write_text(LINKS_CSV + "h1,h9\n")
    dropped = cli("fit docs.csv --links unknown_ids.csv --drop-unknown --topics 3 --out a.tw")
    assert dropped.table.equals(cli("fit docs.csv --links links.csv --topics 3 --out b.tw").table)
