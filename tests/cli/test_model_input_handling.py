"""Tests of unusual and invalid input on the command line, for every text model."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.commands import DOCUMENTS_CSV

TABLE = pl.read_csv(io.StringIO(DOCUMENTS_CSV), infer_schema=False).with_columns(year=2000 + pl.int_range(10) // 3)
MODELS = {
    "lda": "--max-iter 5",
    "plsi": "--max-iter 5 --tempering 0.9",
    "lsi": "",
    "ctm": "--max-iter 5",
    "dynamic-ctm": "--max-iter 5 --time year",
    "rtm": "--max-iter 5 --links links.csv",
    "recommender": "--max-iter 5 --links links.csv",
}


@pytest.fixture(params=MODELS)
def fit(cli, request):
    TABLE.write_csv("docs.csv")
    options = f"--model {request.param} {MODELS[request.param]} --out model.tw"
    return lambda command_line: cli(f"fit {command_line} {options}")


def test_streamed_spreadsheet_on_more_threads_matches_clean_csv(cli, fit):
    spreadsheet = "Our bills\n\n" + TABLE.rename(str.upper).write_csv(separator=";") + ";;;\n"
    Path("sheet.csv").write_bytes(spreadsheet.replace("\n", "\r\n").encode("utf-16"))
    clean = fit("docs.csv --topics 3 --threads 1").table, cli("transform model.tw docs.csv").table
    assert fit("sheet.csv --topics 3 --threads 3 --stream").table["words"].equals(clean[0]["words"])
    actual = cli("transform model.tw sheet.csv --stream").table
    assert actual["document"].equals(clean[1]["document"])
    np.testing.assert_allclose(actual[:, 1:].cast(float), clean[1][:, 1:].cast(float), atol=1e-4)


@pytest.mark.parametrize("n_topics", [1, 30])
def test_transform_keeps_empty_documents_and_escapes_formulas(cli, fit, n_topics):
    fit_result = fit(f"docs.csv --topics {n_topics}")
    assert "1 document with no words: 'blank'" in fit_result.stderr
    result = cli("transform model.tw docs.csv --keep title")
    assert "no word that the model knows: 'blank'" in result.stderr
    assert result.table["document"].str.strip_prefix("'").equals(TABLE["id"])
    assert result.table.row(6)[:: result.table.width - 1] == ("'=SUM(A1)", "'=1+1")
    values = result.table[:, 1:-1].cast(float).to_numpy()
    assert np.isfinite(values).all()
    assert "LSI" in fit_result.stderr or np.allclose(values.sum(axis=1), 1)


def test_invalid_input_preserves_model_file(cli, fit):
    assert fit("docs.csv --topics 2").status == 0
    original_bytes = Path("model.tw").read_bytes()
    pl.concat([TABLE, TABLE[2]]).write_csv("duplicate_ids.csv")
    TABLE.with_columns(text=pl.lit("the")).write_csv("wordless.csv")
    TABLE.rename({"text": "body", "title": "summary"}).write_csv("ambiguous.csv")
    Path("truncated.tw").write_bytes(original_bytes[:-100])
    fit("duplicate_ids.csv").assert_failed_with("'h1'", "line 12", "--id")
    fit("wordless.csv").assert_failed_with("vocabulary is empty")
    fit("ambiguous.csv").assert_failed_with("'summary', 'body'", "--text")
    fit("docs.csv --topics 10001").assert_failed_with("--topics", ",000")
    cli("transform truncated.tw docs.csv").assert_failed_with("truncated")
    assert Path("model.tw").read_bytes() == original_bytes
