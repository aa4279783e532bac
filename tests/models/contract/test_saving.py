"""Saving and loading preserve a model."""

import io
import pickle
import zipfile

import polars as pl
import pytest
from support.contract import COUNTS, IDS, TEXTS, assert_same_outputs, clone_with_parameters, fit_clone, make_corpus

import topicweave as tw
from topicweave.models.persistence.serialization import serialize_estimator


@pytest.mark.parametrize("X", [COUNTS, make_corpus(metadata={"year": range(36)})], ids=["counts", "corpus"])
def test_save_load_round_trip(model, X, tmp_path):
    fitted = fit_clone(model, X)
    fitted.save(tmp_path / "model.tw")
    loaded = tw.load(tmp_path / "model.tw")
    (tmp_path / "model.tw").rename(tmp_path / "first.tw")
    assert (serialize_estimator(loaded, 0), loaded.ids_) == (
        serialize_estimator(clone_with_parameters(model), 0),
        fitted.ids_,
    )
    assert loaded.topics().equals(fitted.topics())
    assert loaded.metadata_.equals(fitted.metadata_)
    assert_same_outputs(fitted, loaded, X)
    assert_same_outputs(fitted, pickle.loads(pickle.dumps(loaded)), X)
    loaded.save(tmp_path / "model.tw")
    assert (tmp_path / "model.tw").read_bytes() == (tmp_path / "first.tw").read_bytes()


def read_decompressed_content(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return b"".join(
        pl.read_parquet(io.BytesIO(content)).write_csv().encode() if name.endswith(".parquet") else content
        for name, content in members.items()
    )


def test_saving_without_texts_leaves_none_in_the_file(model, tmp_path):
    titles = [f"Confidential: Item #{row}" for row in range(36)]
    table = pl.DataFrame({"id": IDS, "title": titles, "body": TEXTS, "year": range(36)})
    fitted = fit_clone(model, tw.read_corpus(table, text=["title", "body"]))
    fitted.save(tmp_path / "with.tw")
    fitted.save(tmp_path / "without.tw", texts=False, keep="year", keep_counts=True)
    with_texts, without_texts = (
        read_decompressed_content(tmp_path / "with.tw"),
        read_decompressed_content(tmp_path / "without.tw"),
    )
    for text in titles + TEXTS:
        assert text.encode() in with_texts
        assert text.encode() not in without_texts
    loaded = tw.load(tmp_path / "without.tw")
    assert (loaded.texts_, loaded.metadata_.columns) == (None, ["year"])
    assert fitted.texts_ is not None
    assert_same_outputs(fitted, loaded, TEXTS)
