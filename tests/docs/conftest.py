"""Small synthetic input files, with the names that the manual's examples use."""

import shutil

import numpy as np
import polars as pl
import pytest
from support import synthetic_images
from support.labelling_app import write_store

import topicweave as tw
from topicweave.cli.main import run_command_line

WORDS_BY_AREA = {
    "health": "rural clinics nurses doctors patients vaccines hospitals fund care insurance",
    "trade": "tariff imports steel duties exports customs quota goods ports markets",
    "defence": "war allies army navy defend troops enemy peace treaty missiles",
    "farms": "farm crops wheat drought cattle harvest soil dairy tax credit",
}
N_TRAINING_DOCUMENTS, N_NEW_DOCUMENTS = 120, 4


def _make_document_table(rng):
    rows = np.arange(N_TRAINING_DOCUMENTS + N_NEW_DOCUMENTS)
    areas = np.array(list(WORDS_BY_AREA))[rows % len(WORDS_BY_AREA)].tolist()
    texts = [" ".join(rng.choice(WORDS_BY_AREA[area].split(), 15)) for area in areas]
    return pl.DataFrame(
        {
            "id": [f"hr{row}" for row in rows],
            "title": [f"Bill {row} on {area}" for row, area in zip(rows, areas, strict=True)],
            "text": texts,
            "area": areas,
            "party": rng.choice(["Left", "Right"], len(rows)),
            "year": 1930 + rows // 4,
            "date": [f"{1930 + row // 4}-03-24" for row in rows],
            "references": [f"hr{(row + len(WORDS_BY_AREA)) % N_TRAINING_DOCUMENTS}" for row in rows],
        }
    )


def _write_text_inputs(directory, rng):
    documents = _make_document_table(rng)
    bills, new_bills = documents.head(N_TRAINING_DOCUMENTS), documents.tail(N_NEW_DOCUMENTS)
    related = bills.select(source="id", target="references")
    labels = bills.head(60).select(document="id", label="area")
    (directory / "parts").mkdir()
    tables = {
        "bills.csv": bills,
        "new.csv": new_bills,
        "related.csv": related,
        "new-links.csv": new_bills.select(source="id", target="references"),
        "labels.csv": pl.concat(labels.with_columns(annotator=pl.lit(f"simulated {n}")) for n in (1, 2)),
        "papers.xlsx": bills.select("title", doi="id", abstract="text"),
        "citations.csv": related,
        "speeches.csv": bills.group_by("year", maintain_order=True).agg(pl.col("text").str.join("\n\n")),
        "parts/1.parquet": bills.head(60),
        "parts/2.parquet": bills.tail(-60),
    }
    for name, table in tables.items():
        tw.write_table(table, directory / name)
    annotations = [(row, "simulated", label) for row, label in enumerate(labels["label"])]
    write_store(directory / "labels.db", tw.read_corpus(bills), annotations, [(0, 4, "simulated", "accept")])
    fit_arguments = [
        "fit",
        directory / "bills.csv",
        "--links",
        directory / "related.csv",
        "--out",
        directory / "bills.tw",
    ]
    assert run_command_line([*map(str, fit_arguments), "--topics", "8"]) == 0


def _write_image_inputs(directory, rng):
    rows = synthetic_images.write_two_band_images(directory / "photos", repeats=1)
    photos = pl.DataFrame(rows).select("file", pl.col("caption").str.replace("brick", "tiger"))
    tw.write_table(photos, directory / "photos.csv")
    synthetic_images.write_pattern_images(directory / "scenes", repeats=2)
    (directory / "new").mkdir()
    for name in ("new/1.jpg", "new/2.jpg", "beach.jpg", "kitchen.jpg"):
        synthetic_images.draw_two_band_image("sky", "sand", rng).save(directory / name)


@pytest.fixture(scope="session")
def example_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    _write_text_inputs(directory, rng)
    _write_image_inputs(directory, rng)
    return directory


@pytest.fixture
def example_working_directory(example_directory, tmp_path, monkeypatch):
    """Change to a copy of the input files, because the examples overwrite some of them."""
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "files"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
