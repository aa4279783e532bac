"""Streaming memory-maps long metadata columns, and gives the same values as reading into memory."""

import pickle
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import topicweave as tw


@pytest.fixture
def long_table(input_directory, small_blocks, documents):
    """Write long.csv. ``notes`` is numeric in the first chunks, and long only in later ones."""
    appendices = [None if row % 7 == 0 else f" {row} " + "more wörds 😀 " * 40 for row in range(300)]
    notes = [str(row) if row < 150 else f"{row}" + "x" * 900 for row in range(300)]
    table = documents.with_columns(appendix=pl.Series(appendices), notes=pl.Series(notes), last=1)
    table.write_csv("long.csv")
    table.write_parquet("long.parquet")
    return table


@pytest.mark.parametrize("path", ["long.csv", "long.parquet"])
def test_streamed_metadata_equals_in_memory_metadata(long_table, path):
    actual, expected = tw.read_corpus(path, stream=True), tw.read_corpus(path)
    assert_frame_equal(actual.metadata, expected.metadata)
    assert_frame_equal(pickle.loads(pickle.dumps(actual[[299, 0, 3]])).metadata, expected.metadata[[299, 0, 3]])
    assert actual.notices == expected.notices


def test_column_that_is_numeric_or_absent_in_other_shards(input_directory):
    (input_directory / "mixed").mkdir()
    for index, columns in enumerate([{"notes": [7]}, {"notes": ["x" * 400]}, {}]):
        pl.DataFrame({"text": ["farm tax"], **columns}).write_parquet(f"mixed/{index}.parquet")
    assert tw.read_corpus("mixed", stream=True).metadata["notes"].to_list() == ["7", "x" * 400, None]


def test_saved_model_and_keep_option_have_the_long_columns(long_table, cli, monkeypatch):
    monkeypatch.setattr("topicweave.io.tables.mapped_columns.CHUNK_BYTES", 50_000)
    expected = tw.read_corpus("long.csv").metadata
    assert cli("fit long.csv --stream --model lda --topics 2 --out model.tw").status == 0
    assert_frame_equal(tw.load("model.tw").metadata_, expected)
    tw.load("model.tw").save("copy.tw")
    assert_frame_equal(pickle.loads(pickle.dumps(tw.load("copy.tw"))).metadata_, expected)
    output = cli("transform model.tw long.csv --stream --keep appendix,notes").table
    assert_frame_equal(output.select("appendix", "notes"), expected.select("appendix", "notes"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak resident set from /proc")
def test_peak_memory_is_below_the_size_of_a_long_column(tmp_path):
    (tmp_path / "parts").mkdir()
    for index in range(28):
        appendices = [f"{index}.{row} " + "more words " * 3640 + "end" for row in range(250)]
        pl.DataFrame({"text": "tax", "appendix": appendices}).write_parquet(tmp_path / f"parts/{index}.parquet")
    script = """
import os, pathlib, re
os.environ["POLARS_MAX_THREADS"] = "2"
import topicweave as tw
from topicweave.io.archive import Archive, write_archive

def get_peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

read_corpus, initial_bytes = tw.read_corpus, get_peak_bytes()
write_archive("model.tw", {}, {"metadata": read_corpus("parts", stream=True).metadata})
metadata = Archive("model.tw")["metadata"]
assert metadata.shape == (7000, 1) and metadata["appendix"][-1] == f"27.249 {'more words ' * 3640}end"
print(get_peak_bytes() - initial_bytes)
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) < 250e6
