"""In Python, a writer replaces only a file of the same type."""

import io
import os
import stat

import polars as pl
import pytest
from matplotlib.figure import Figure
from support.commands import DOCUMENTS_CSV
from support.labelling_app import write_store

import topicweave as tw
from topicweave.io.atomic import open_atomic
from topicweave.visualization.plots.figures import finalize_figure

DOCUMENT_TABLE = pl.read_csv(io.StringIO(DOCUMENTS_CSV), infer_schema=False)
SUFFIXES = {"model": ".tw", "table": ".csv", "report": ".html", "plot": ".png", "network": ".graphml"}


@pytest.fixture(scope="module")
def writers():
    corpus = tw.read_corpus(DOCUMENT_TABLE)
    model = tw.LDA(2, random_state=0).fit(corpus)
    links = tw.read_links(pl.DataFrame({"source": ["h1"], "target": ["h2"]}), corpus)
    return {
        "model": model.save,
        "table": lambda path: tw.write_table(model.topics(), path),
        "report": model.report().save,
        "plot": lambda path: finalize_figure(Figure((1, 1)), path),
        "network": lambda path: tw.write_network(links, path),
        "store": lambda path: write_store(path, corpus),
        "corpus": DOCUMENT_TABLE.write_csv,
    }


@pytest.mark.parametrize("new_type", SUFFIXES)
@pytest.mark.parametrize("existing_type", [*SUFFIXES, "store", "corpus"])
def test_writer_replaces_only_same_file_type(writers, tmp_path, existing_type, new_type):
    writers[existing_type](path := tmp_path / f"file{SUFFIXES.get(existing_type, '')}")
    path = path.rename(path.with_suffix(SUFFIXES[new_type]))
    content, inode = path.read_bytes(), path.stat().st_ino
    if existing_type == new_type:
        writers[new_type](path)
        assert path.stat().st_ino != inode
    else:
        with pytest.raises(tw.InputError, match="would be lost"):
            writers[new_type](path)
        assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_plot_replaces_plot_but_not_other_content(writers, tmp_path, suffix):
    writers["plot"](path := tmp_path / f"plot{suffix}")
    writers["plot"](path)
    path.write_bytes(path.read_bytes().replace(b"Matplotlib", b"Other tool"))
    with pytest.raises(tw.InputError, match="another type"):
        writers["plot"](path)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
@pytest.mark.parametrize("text_column", ["text", "speech"])
def test_corpus_is_replaced_only_by_corpus(writers, tmp_path, suffix, text_column):
    documents = DOCUMENT_TABLE.select("id", (pl.col("text") + " " + pl.col("text")).alias(text_column))
    tw.write_table(documents, path := tmp_path / f"docs{suffix}")
    with pytest.raises(tw.InputError, match="is a table of documents"):
        writers["table"](path)
    tw.write_table(documents.head(3), path)
    assert len(tw.read_corpus(path, text=text_column)) == 3


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
@pytest.mark.parametrize("row_count", [0, 1])
def test_table_replaces_its_earlier_version_with_longer_cells(tmp_path, suffix, row_count):
    tw.write_table(pl.DataFrame({"id": ["a"], "note": ["word " * 50]}), path := tmp_path / f"notes{suffix}")
    inode = path.stat().st_ino
    tw.write_table(pl.DataFrame({"id": ["a"], "note": ["word"]}).head(row_count), path)
    assert path.stat().st_ino != inode


def test_model_replaces_empty_file_and_truncated_model(writers, tmp_path):
    writers["model"](path := tmp_path / "model.tw")
    content = path.read_bytes()
    for size in (0, 200):
        path.write_bytes(content[:size])
        writers["model"](path)
        assert path.read_bytes() == content


def test_temporary_file_is_never_more_readable_than_its_target(tmp_path, monkeypatch):
    (path := tmp_path / "private").touch(0o600)
    monkeypatch.setattr("shutil.copymode", lambda *_: None)
    with open_atomic(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
