"""No command replaces a file that it reads, or a file of another type."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from support.commands import DOCUMENTS_CSV
from support.labelling_app import write_store

import topicweave as tw


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_rejected_before_fit(cli, command_line, *phrases):
    files_before = read_all_files()
    result = cli(command_line)
    result.assert_failed_with(*phrases)
    assert "Fitted" not in result.stderr
    assert "delete" not in result.stderr.lower()
    assert read_all_files() == files_before


@pytest.fixture
def implicit_inputs(fitted_cli):
    for directory in ("ldac", "texts", "shards"):
        Path(directory).mkdir()
    Path("ldac/counts.ldac").write_text("2 0:2 1:1\n2 1:1 2:3\n")
    Path("ldac/vocab.txt").write_text("clinics\nnurses\ntariffs\n")
    Path("ldac/documents.csv").write_text("id,year\na,1990\nb,1991\n")
    documents = pl.read_csv("docs.csv", infer_schema=False)
    for index, text in enumerate(documents["text"]):
        Path(f"texts/{index}.txt").write_text(text or "")
    for index, shard in enumerate(documents.iter_slices(5)):
        shard.write_parquet(f"shards/part-{index}.parquet")
    Path("symbolic.csv").symlink_to("ldac/documents.csv")
    Path("hard.csv").hardlink_to("ldac/documents.csv")
    return fitted_cli


@pytest.mark.parametrize(
    "command_line",
    [
        "transform model.tw ldac/counts.ldac --out ldac/documents.csv",
        "transform model.tw ldac --out symbolic.csv",
        "similar model.tw ldac --out hard.csv",
        "fit ldac/counts.ldac --out ldac/vocab.txt",
        "fit texts --out texts/0.txt",
        "fit texts --out texts/9.txt",  # an empty document
        "fit texts --out new.tw --checkpoint texts/9.txt",
        "label texts --store texts/9.txt --port 0",
        "fit shards --stream --out shards/part-1.parquet",
        "evaluate docs.csv --reference ldac --topics 2 --folds 2 --out ldac/documents.csv",
    ],
)
def test_implicit_input_is_not_replaced(implicit_inputs, monkeypatch, command_line):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert_rejected_before_fit(implicit_inputs, command_line, "would be lost")


@pytest.fixture
def files_of_each_type(fitted_cli):
    write_store(Path("labels.db"), tw.read_corpus("docs.csv"), [(0, "simulated", "health")])
    assert fitted_cli("fit docs.csv --topics 2 --checkpoint fit.ckpt --out lda.tw").status == 0
    Path("other.csv").write_text(DOCUMENTS_CSV)
    Path("notes.md").write_text("Notes")
    Path("one_byte.db").write_text("x")
    Image.new("RGB", (4, 4)).save("docs-tuning.png")
    for source, copy in (("labels.db", "store.csv"), ("lda.tw", "lda.html"), ("lda.tw", "lda.graphml")):
        shutil.copy(source, copy)
    return fitted_cli


@pytest.mark.parametrize(
    ("command_line", "phrase"),
    [
        ("fit docs.csv --out labels.db", "is a label store"),
        ("fit docs.csv --out other.csv", "is a table of documents"),
        ("fit docs.csv --out fit.ckpt", "is a checkpoint"),
        ("fit docs.csv --out notes.md", "another type"),
        ("fit docs.csv --out new.tw --checkpoint docs.csv", "docs.csv is"),
        ("fit docs.csv --out new.tw --checkpoint other.csv", "not a checkpoint"),
        ("fit docs.csv --out new.tw --checkpoint labels.db", "not a checkpoint"),
        ("fit docs.csv --out new.tw --blocks new.tw", "both a model and a directory"),
        ("fit docs.csv --out new.tw --blocks labels.db", "labels.db"),
        ("topics model.tw --out docs.csv", "is a table of documents"),
        ("sample model.tw --out docs.csv", "is a table of documents"),
        ("topics model.tw --out store.csv", "is a label store"),
        ("report model.tw --out lda.html", "is a model"),
        ("network docs.csv --links links.csv --out lda.graphml", "is a model"),
        ("tune docs.csv --topics 2,3 --folds 2", "docs-tuning.png"),
        ("label docs.csv --store one_byte.db --port 0", "not a label store"),
        ("label docs.csv --store lda.tw --port 0", "not a label store"),
    ],
)
def test_file_of_another_type_is_not_replaced(files_of_each_type, monkeypatch, command_line, phrase):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert_rejected_before_fit(files_of_each_type, command_line, phrase)


@pytest.mark.parametrize(
    "command_line",
    [
        "fit docs.csv --topics 2 --out model.tw --checkpoint fit.ckpt --blocks blocks",
        "report model.tw --out page.html",
        "network docs.csv --links links.csv --out network.graphml",
        "network docs.csv --links links.csv --keep text --out out.csv",
        *(
            f"transform model.tw docs.csv --keep text --out out.{suffix}"
            for suffix in ("csv", "tsv", "jsonl", "parquet", "xlsx")
        ),
        "transform model.tw docs.csv --top 2 --keep text --out out.csv",
        "transform model.tw docs.csv --word-topics --keep text --out out.csv",
        "transform model.tw docs.csv --further-words 2 --keep text --out out.csv",
        "topics model.tw --out out.csv",
        "topics model.tw --name 0=Health --out out.csv",
        "topics model.tw --coherence --out out.csv",
        "topics model.tw --find clinics --out out.csv",
        "topics model.tw --by title --out out.csv",
        "topics model.tw --typical --keep text --out out.csv",
        "similar model.tw --query clinics --keep text --out out.csv",
        "suggest model.tw --query clinics --keep text --reasons --out out.csv",
        "suggest model.tw --missing --keep text --out out.csv",
        "sample model.tw --out out.csv",
    ],
)
def test_command_replaces_its_earlier_output(fitted_cli, command_line):
    output_path = Path(command_line.partition("--out ")[2].split()[0])
    inodes = []
    for _ in range(2):
        result = fitted_cli(command_line)
        assert result.status == 0, result.stderr
        inodes.append(output_path.stat().st_ino)
    assert inodes[0] != inodes[1]


def test_unknown_keep_column_of_images_is_rejected_before_fit(cli):
    Path("images").mkdir()
    Image.new("RGB", (32, 32)).save("images/a.png")
    Path("images/a.txt").write_text("black square")
    assert_rejected_before_fit(cli, "fit images --model corr-lda --keep missing --out model.tw", "'missing'")
