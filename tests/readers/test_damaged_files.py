"""Property tests: a valid file gives the right values, and any other file a result or a one-line error."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.corruption import make_mutation_strategy, suppress_input_error

import topicweave as tw
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables import chunked
from topicweave.readers.tables.concatenation import ConcatenatedTable
from topicweave.readers.tables.reader import read_table

STORED = Path(__file__).parents[1] / "stored" / "labels-1"
CORPUS = tw.Corpus.from_texts(["tide", "salt", "fog"], ids=["a", "7", "Oak, 2001"])
INSERTIONS = [
    text.encode() for text in (*',;\t|"\n\r #{}[]:\0\x1b\x1f\ufeff\xa0é', '""', "\\ud800", "^a$", "x^", "null")
]
TABLE = 'id,text,year\na,"salt, ""wind""\nand fog",2001\n7,tide,\n'
TABLE_VALUES = [("a", 'salt, "wind"\nand fog', 2001), ("7", "tide", None)]


def read_documents(path):
    corpus = tw.read_corpus(path)
    metadata_rows = corpus.metadata.rows() or [()] * len(corpus)
    return [(id, text, *row) for id, text, row in zip(corpus.ids, corpus.texts, metadata_rows, strict=True)]


def get_edges(links):
    return sorted(zip(*(rows.tolist() for rows in links.directed.nonzero()), strict=True))


def get_labels(links):
    return sorted(links.labels.select("row", "label").rows())


# By file name: the content, a function that reads it, and the expected result.
FILES = {
    "documents.csv": (TABLE, read_documents, TABLE_VALUES),
    "documents.csv.gz": (TABLE, read_documents, TABLE_VALUES),
    "documents.jsonl": (
        '{"id": 7, "text": "tide", "tags": ["a", 1]}\n{"id": "a", "text": "fog"}\n',
        read_documents,
        [("7", "tide", ["a", "1"]), ("a", "fog", [])],
    ),
    "counts.ldac": (
        "2 0:4 1:1.5\n0\n1 1:3\n",
        lambda path: tw.read_corpus(path, vocabulary=["tide", "fog"]).counts.toarray().tolist(),
        [[4, 1.5], [0, 0], [0, 3]],
    ),
    "links.csv": (
        'source,target\na,7\n"Oak, 2001",a\n',
        lambda path: get_edges(tw.read_links(path, CORPUS)),
        [(0, 1), (2, 0)],
    ),
    "links.txt": (
        "# links\na 7 {'weight': 2}\n7 a\n",
        lambda path: get_edges(tw.read_links(path, CORPUS)),
        [(0, 1), (1, 0)],
    ),
    "labels.csv": (
        "document,annotator,label\na,x,sea; air\n7,y,sea\n",
        lambda path: get_labels(tw.Links.from_labels(path, CORPUS)),
        [(0, "air"), (0, "sea"), (1, "sea")],
    ),
    "synonyms.csv": (
        "label,same_as\nair,sea\n",
        lambda path: get_labels(tw.Links.from_labels({"a": "air", "7": "sea"}, CORPUS, synonyms=path)),
        [(0, "sea"), (1, "sea")],
    ),
    "verdicts.csv": (
        "source,target,verdict\na,7,accept\n",
        lambda path: get_edges(tw.apply_verdicts(None, path, CORPUS)),
        [(0, 1)],
    ),
}


def encode_file(name, text, encoding="utf-8"):
    return gzip.compress(text.encode(encoding), mtime=0) if name.endswith(".gz") else text.encode(encoding)


@pytest.mark.parametrize("name", FILES)
def test_reads_undamaged_file(write_file, name):
    text, read, expected = FILES[name]
    assert read(write_file(name, encode_file(name, text))) == expected


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=10)
@given(
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    n_leading=st.integers(0, 2),
    n_trailing=st.integers(0, 3),
)
def test_line_endings_encoding_and_empty_lines_do_not_change_values(
    tmp_path_factory, name, newline, encoding, n_leading, n_trailing
):
    text, read, expected = FILES[name]
    text = ("\n" * n_leading + text.rstrip() + "\n" * n_trailing).replace("\n", newline)
    (path := tmp_path_factory.mktemp("resaved") / name).write_bytes(encode_file(name, text, encoding))
    assert read(path) == expected


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=12)
@given(st.data())
def test_damaged_file_gives_result_or_input_error(tmp_path_factory, name, data):
    text, read, _ = FILES[name]
    path = tmp_path_factory.mktemp("damaged") / name
    path.write_bytes(data.draw(make_mutation_strategy(encode_file(name, text), INSERTIONS)))
    with suppress_input_error():
        read(path)


@settings(max_examples=20)
@given(make_mutation_strategy(TABLE.encode() * 2, INSERTIONS), st.integers(400, 520))
@example(TABLE.encode() * 2, 430)
def test_chunked_read_equals_whole_read(tmp_path_factory, content, chunk_bytes):
    path = tmp_path_factory.getbasetemp() / "chunks.csv"
    path.write_bytes(b"id,text,year\n" + b"a,b,c\n" * 64 + content)
    options, chunked_rows, whole_rows = TableReadOptions("utf-8", expected_columns=["id"]), None, None
    with pytest.MonkeyPatch.context() as patch, suppress_input_error():
        patch.setattr(chunked, "BYTES_PER_CHUNK", chunk_bytes)
        chunked_rows = ConcatenatedTable.from_chunks(
            list(chunked.read_table_chunks([path], options, [])), ""
        ).frame.rows()
    with suppress_input_error():
        whole_rows = read_table(path, encoding="utf-8", expected=["id"]).frame.rows()
    assert chunked_rows == whole_rows
    if content == TABLE.encode() * 2:
        assert chunked_rows[64:] == [("a", TABLE_VALUES[0][1], "2001"), ("7", "tide", None)] * 2


CELLS = st.lists(st.sampled_from(["a", "7", "Oak, 2001", "\\ud800", "\\", *",;|\n []'\""]), max_size=7).map("".join)


@settings(max_examples=15)
@given(st.lists(st.sampled_from(CORPUS.ids), min_size=1, unique=True), st.sampled_from([";", " ; ", "|", "\n"]))
def test_separated_cells_give_expected_references_and_labels(items, separator):
    cells = [None, None, None, separator.join(items) + separator]
    corpus = tw.Corpus.from_texts(["tide"] * 4, ids=[*CORPUS.ids, "new"], metadata={"cells": cells})
    assert get_edges(tw.links_from_column(corpus, "cells")) == sorted((3, CORPUS.ids.index(item)) for item in items)
    assert get_labels(tw.Links.from_labels("cells", corpus)) == sorted((3, item) for item in items)


@settings(max_examples=25)
@given(st.lists(CELLS, min_size=3, max_size=3))
def test_arbitrary_cells_give_valid_references_and_labels(cells):
    corpus = tw.Corpus.from_texts(CORPUS.texts, ids=CORPUS.ids, metadata={"cells": cells})
    with suppress_input_error():
        assert len(tw.links_from_column(corpus, "cells")) == 3
    with suppress_input_error():
        assert all(tw.Links.from_labels("cells", corpus).labels["label"].str.strip_chars())


def read_store_labels(path):
    return get_labels(tw.Links.from_labels(path, tw.read_corpus(STORED / "documents.csv")))


@pytest.mark.parametrize(
    "script", ["PRAGMA page_size = 1024; VACUUM", "CREATE INDEX by_label ON actions (label); CREATE TABLE notes (text)"]
)
def test_label_store_maintenance_does_not_change_labels(tmp_path, script):
    path = shutil.copyfile(STORED / "simulated.db", tmp_path / "store.db")
    expected = read_store_labels(path)  # tests/stored checks these values.
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    assert expected
    assert read_store_labels(path) == expected


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-900, 120), st.integers(0, 255)), min_size=1, max_size=3))
def test_damaged_label_store_gives_result_or_input_error(tmp_path_factory, edits):
    content, path = bytearray((STORED / "simulated.db").read_bytes()), tmp_path_factory.getbasetemp() / "store.db"
    for page, offset, byte in edits:  # A page has its header at the start and its rows at the end.
        content[page * 4096 + offset % 4096] = byte
    path.write_bytes(content)
    with suppress_input_error():
        tw.network_summary(tw.Links.from_labels(path, tw.read_corpus(STORED / "documents.csv"), drop_unknown=True))
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE actions RENAME TO old; CREATE VIEW actions AS SELECT * FROM old",
        "CREATE TRIGGER wipe AFTER INSERT ON actions BEGIN DELETE FROM actions; END",
        "UPDATE actions SET kind = 'accept', document = 1, other = 1 WHERE action = 1",
        "UPDATE documents SET id = x'ff'",
        """UPDATE documents SET fingerprint = '{"text": []}'""",
    ],
)
def test_rejects_label_store_edited_with_sql(tmp_path, script):
    path = shutil.copyfile(STORED / "simulated.db", tmp_path / "store.db")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    with pytest.raises(tw.InputError, match="is damaged"):
        read_store_labels(path)
