"""Tables that are read in chunks and shards give the same corpus as tables that are read at once."""

import gc
import gzip
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import topicweave as tw
from topicweave.cli.options import inputs
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.readers import table_corpus
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables import chunked
from topicweave.readers.tables.concatenation import ConcatenatedTable
from topicweave.readers.tables.reader import read_table

pytestmark = pytest.mark.usefixtures("small_blocks")


def assert_corpora_equal(streamed, in_memory):
    assert isinstance(streamed.counts, DiskCounts)
    assert (streamed.ids, streamed.vectorizer) == (in_memory.ids, in_memory.vectorizer)
    assert (streamed.counts[:] != in_memory.counts).nnz == 0
    assert streamed.metadata.equals(in_memory.metadata)
    assert streamed.texts.equals(in_memory.texts)
    assert (streamed.text_columns, streamed.id_column) == (in_memory.text_columns, in_memory.id_column)


@pytest.mark.parametrize(
    "source",
    ["parts", "parts/*.parquet", "**/part-*", "docs.csv", [f"parts/part-{n}.parquet" for n in range(12)]],
)
def test_accepts_directories_patterns_and_lists(input_directory, source):
    (input_directory / "parts" / "_SUCCESS").touch()
    (input_directory / "parts" / "README.md").write_text("Twelve parts")
    (input_directory / "parts" / "part-99.parquet").touch()
    assert_corpora_equal(tw.read_corpus(source, stream=True), tw.read_corpus("docs.csv"))


@pytest.mark.parametrize("options", [{"phrases": True, "stem": True}, {"min_df": 0.05, "max_df": 90, "max_words": 20}])
def test_tokenizer_statistics_span_all_shards(input_directory, documents, options):
    endings = pl.Series([" social security runs", " Social Security running", " running late"] * 100)
    table = documents.with_columns(pl.col("text") + endings.sort())
    table.write_parquet("all.parquet", row_group_size=70)
    assert_corpora_equal(tw.read_corpus("all.parquet", stream=True, **options), tw.read_corpus(table, **options))


def add_quotes_and_accents(documents):
    """Add quoted line breaks. Accents occur only in late rows, so that the start of the file is ASCII."""
    accents = pl.lit("; à Noël, où ça? déjà vu au café")
    suffix = pl.when(pl.col("year") > 2010).then(accents).otherwise(pl.lit(""))
    return documents.with_columns(pl.col("text").str.replace(" ", ' "quoted",\n\nnext ') + suffix)


SERIALIZERS = {
    "spreadsheet.csv": lambda table: (
        ("\ufeffOur bills\n\n" + table.write_csv(separator=";")).replace("\n", "\r\n").encode()
    ),
    "wide.csv": lambda table: table.write_csv().encode("utf-16"),
    "windows.csv": lambda table: table.write_csv().encode("cp1252"),
    "old-mac.tsv": lambda table: table.write_csv(separator="\t").replace("\n", "\r").encode(),
    "packed.csv.gz": lambda table: gzip.compress(table.write_csv().strip().encode()),
    "coloured.csv": lambda table: table.write_csv().replace("quoted", "\x1b[1mquoted", 1).encode(),
    "lines.jsonl": lambda table: table.write_ndjson().encode(),
    "list.json": lambda table: table.write_json().encode(),
}


@pytest.mark.parametrize("name", SERIALIZERS)
def test_streams_file_formats_and_encodings(tmp_path, documents, name):
    (tmp_path / name).write_bytes(SERIALIZERS[name](add_quotes_and_accents(documents)))
    streamed = tw.read_corpus(tmp_path / name, stream=True)
    in_memory = tw.read_corpus(tmp_path / name)
    assert_corpora_equal(streamed, in_memory)
    assert streamed.notices == in_memory.notices
    assert "café" in streamed.texts[-1]


CELLS = st.sampled_from(["", "a", '5" disk', '"x,y"', '"two\nlines"', ' "a ""b""\n"', "é", '""', "'=1"])


@settings(max_examples=20)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), min_size=1, max_size=25), st.integers(60, 90))
def test_cells_and_line_numbers_are_independent_of_chunk_size(tmp_path_factory, rows, chunk_bytes):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_text("id,text,note\n" + "a,b,c\n" * 70 + "\n".join(map(",".join, rows)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunked, "BYTES_PER_CHUNK", chunk_bytes)
        concatenated = ConcatenatedTable.from_chunks(
            list(chunked.read_table_chunks([path], TableReadOptions("utf-8", expected_columns=["id"]), [])), str(path)
        )
    expected = read_table(path, encoding="utf-8", expected=["id"])
    assert concatenated.frame.rows() == expected.frame.rows()
    assert list(map(concatenated.format_location, range(len(concatenated)))) == list(
        map(expected.format_location, range(len(expected)))
    )


def test_shards_may_differ_in_order_case_and_types(tmp_path):
    for year, columns in {
        2020: {"id": [7, 8], "text": ["tax law", "tax cut"], "score": [1, 2], "note": [None, None]},
        2021: {"Text": ["farm aid"], "ID": ["007"], "score": [0.5], "note": ["new"]},
    }.items():
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame(columns).write_parquet(tmp_path / f"year={year}" / "0.parquet")
    corpus = tw.read_corpus(tmp_path)
    assert corpus.ids == ["7", "8", "007"]
    assert corpus.metadata.rows() == [(1, None, 2020), (2, None, 2020), (0.5, "new", 2021)]


def test_streams_inputs_above_the_size_limit(input_directory, monkeypatch):
    assert not isinstance(tw.read_corpus("parts").counts, DiskCounts)
    monkeypatch.setattr(table_corpus, "MAX_IN_MEMORY_SHARD_BYTES", 20_000)
    monkeypatch.setattr(inputs, "MAX_IN_MEMORY_FILE_BYTES", 40_000)
    Path("docs.csv.gz").write_bytes(gzip.compress(Path("docs.csv").read_bytes()))
    for source in (Path("parts"), Path("docs.csv.gz")):
        assert isinstance(inputs.ReaderOptions().read_corpus(source).counts, DiskCounts)
        assert not isinstance(inputs.ReaderOptions(stream=False).read_corpus(source).counts, DiskCounts)
    assert not isinstance(tw.read_corpus("docs.csv.gz").counts, DiskCounts)


def write_shards(directory, *names):
    for name in names:
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"text": "rural clinics"}\n' if ".json" in name else "text\nrural clinics\n")


def test_a_pattern_skips_unfinished_parts_and_empty_archives(tmp_path):
    write_shards(tmp_path, "part-0.csv", "_temporary/0/part-0.csv")
    (tmp_path / "part-1.csv.gz").write_bytes(gzip.compress(b""))
    assert len(tw.read_corpus(tmp_path / "**/*.csv*")) == 1


def test_a_partition_with_one_value_is_a_column(tmp_path):
    write_shards(tmp_path, "year=2024/part-0.json", "year=2024/part-1.json")
    assert tw.read_corpus(tmp_path).metadata["year"].to_list() == [2024, 2024]


def test_text_files_in_subdirectories_are_documents(tmp_path):
    write_shards(tmp_path, "001/notes.txt", "002/notes.txt", "index2020.csv")
    assert tw.read_corpus(tmp_path).ids == ["001/notes", "002/notes"]


def test_symlinked_directory_is_read_once(tmp_path):
    write_shards(tmp_path, "texts/own/a.txt", "elsewhere/b.txt")
    for link, target in {
        "texts/far": "elsewhere",
        "texts/again": "texts/own",
        "elsewhere/back": "texts",
    }.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert tw.read_corpus(tmp_path / "texts").ids == ["far/b", "own/a"]


@pytest.mark.parametrize("rows", [[], [299, 3], np.arange(300)[::-1], np.arange(300) % 2 == 0])
def test_subset_of_a_streamed_corpus(input_directory, rows):
    subset, in_memory = tw.read_corpus("parts", stream=True)[rows], tw.read_corpus("docs.csv")[rows]
    for actual in (subset, pickle.loads(pickle.dumps(subset))):
        assert (actual.ids, actual.texts.to_list()) == (in_memory.ids, in_memory.texts.to_list())
        assert (actual.counts[:] != in_memory.counts).nnz == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\nx,a\nd30,b\n", r"more.csv, line 3: the id 'd30' is also on row 6 of parts.part-1.parquet"),
        ("id,words\nx,a\n", "more.csv has no column 'text'"),
        ("text\nalone\n", "more.csv, line 2: 'id' is empty"),
        ("id,text\n" + "x,a\n" * 5000 + "y,b,c\n", "more.csv, line 5002: this row has 3 cells"),
        ("id,text\n" + "x,a\n" * 5000 + 'y,"b\nz,c\n', "more.csv, line 5002: a double quote"),
    ],
    ids=["repeat", "no text", "no id", "wide", "quote"],
)
def test_error_names_the_shard_and_line(input_directory, content, message):
    Path("more.csv").write_text(content)
    with pytest.raises(tw.InputError, match=message):
        tw.read_corpus([Path("parts"), Path("more.csv")], stream=True)


def test_rejects_rows_above_the_length_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(chunked, "MAX_ROW_LENGTH", 20_000)
    (tmp_path / "long.csv").write_text("text\ntide\n" + "salt " * 10_000 + "\nfog\n")
    with pytest.raises(tw.InputError, match="line 3: this row is longer than the limit of 20,000"):
        tw.read_corpus(tmp_path / "long.csv", stream=True)


def test_rejects_invalid_shard_sets(input_directory):
    Path("parts/part-5.parquet").write_bytes(Path("parts/part-5.parquet").read_bytes()[:-20])
    Path("parts/result.csv").write_text("id,text\n")
    for source, message in [
        ("parts/*.parquet", "part-5.parquet as Parquet"),
        ("parts", "different formats"),
        ("parts/*.tsv", "No file matches"),
        (["docs.csv", "docs.csv"], "named twice"),
    ]:
        with pytest.raises(tw.InputError, match=message):
            tw.read_corpus(source)


def test_count_cache_requires_same_texts_and_settings(input_directory, documents, caplog):
    def read_stamp(**options):
        corpus = tw.read_corpus("docs.csv", blocks="blocks", **options)
        assert_corpora_equal(corpus, tw.read_corpus("docs.csv", **options))
        return corpus.counts.stamp

    stamps = [read_stamp()]
    assert read_stamp() == stamps[0]
    assert "Reused the counts in" in caplog.text
    (data_path,) = Path("blocks").glob("*.data")
    data_path.write_bytes(bytes(data_path.stat().st_size))
    stamps += [read_stamp(), read_stamp(min_df=9)]
    documents.with_columns(pl.col("text").reverse()).write_csv("docs.csv")
    stamps.append(read_stamp(min_df=9))
    gc.collect()
    assert len(set(stamps)) == 4
    assert len(list(Path("blocks").iterdir())) == 3


def test_reads_links_in_chunks_and_shards(input_directory, network):
    corpus, lines = tw.read_corpus("parts"), Path("links.csv").read_text().splitlines(keepends=True)
    Path("links-1.txt.csv").write_text("".join(lines[1:400]).replace(",", " "))
    Path("links-2.csv").write_text("".join([lines[0], *lines[400:], "d1,unknown\n"]))
    for source in ("links.csv", "links-*"):
        assert (tw.read_links(source, corpus, drop_unknown=True).directed != network.links.directed).nnz == 0
    Path("links.csv").write_text("".join([*lines, *lines[1:], "d1,unknown\n", *lines[1:]]))
    with pytest.raises(tw.InputError, match=r"line 1802: no document has the id 'unknown'. Drop the 1 link"):
        tw.read_links("links.csv", corpus)


def test_checks_memory_while_reading(input_directory, monkeypatch):
    corpus = tw.read_corpus("docs.csv")
    Path("many.csv").write_text("text\n" + "a\n" * 40_000)
    Path("many-links.csv").write_text("d1,d2\n" * 40_000)
    monkeypatch.setattr("topicweave.utils.memory.MIN_CHECKED_BYTES", 0)
    monkeypatch.setattr("topicweave.utils.memory._iter_memory_limits", lambda: [(500_000, 0)])
    with pytest.raises(tw.InputError, match=r"Holding the ids of \d,\d+ documents"):
        tw.read_corpus("many.csv", stream=True)
    with pytest.raises(tw.InputError, match=r"Holding 2\d,\d+ links"):
        tw.read_links("many-links.csv", corpus)
