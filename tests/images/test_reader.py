"""Reading images and captions from directories, tables and lists of paths."""

import shutil
import struct
import sys
import zlib

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import topicweave as tw


def test_path_containers_are_equivalent(caption_model, scene_model, image_root):
    for model in (caption_model, scene_model):
        paths = sorted((image_root / "new-patterns").rglob("*.png"))
        expected = model.predict_proba(image_root / "new-patterns")
        names = list(map(str, paths))
        for source in (iter(paths), np.array(names), pl.Series(names), pl.DataFrame({"path": names})):
            assert_array_equal(model.predict_proba(source), expected)
        with pytest.raises(tw.InputError, match="paths of the image files"):
            model.predict_proba([Image.new("L", (9, 9))])
        with pytest.raises(tw.InputError, match="nowhere"):
            model.predict_proba("nowhere")


def test_directory_table_and_path_list_are_equivalent(caption_model, image_root):
    table = pl.read_csv(image_root / "bands.csv")
    paths = [image_root / name for name in table["file"]]
    from_paths = tw.CorrLDA(random_state=0, n_jobs=1).fit(paths, table["caption"])
    assert_array_equal(from_paths.components_, caption_model.components_)
    images = tw.read_images(image_root / "bands")
    assert dict(zip(images.paths, images.texts, strict=True)) == dict(zip(paths, table["caption"], strict=True))
    for frame in (table, table.to_dicts()):
        assert tw.read_images(frame, image_folder=image_root).paths == paths


def test_reads_irregular_table(image_root, tmp_path, caplog):
    rows = ["Holiday", "", "File Name;Keywords", "new\\sky-sand-0.png;sky", " new/sky-grass-0.png ;"]
    (tmp_path / "a.csv").write_bytes("\r\n".join([*rows, "new/sky-sand-0.png;dune"]).encode("utf-8-sig"))
    images = tw.read_images(tmp_path / "a.csv", image_folder=image_root)
    assert images.ids == ["new/sky-sand-0.png", "new/sky-grass-0.png"]
    assert images.texts.to_list() == ["sky\ndune", ""]
    assert "captions of all its rows" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,caption\nsky,blue\n", "no column of JPEG or PNG files"),
        ("one,other\na.jpg,b.jpg\n", "`file_column`"),
        ("file,caption,text\na.jpg,b,c\n", "`text`"),
        ("file,caption\na.jpg,b\n,c\n", "line 3"),
        ("file,caption\na.jpg,b\n", "`image_folder`"),
        ("file,caption\n", "no images"),
        ("a.jpg,sky\nb.jpg,sea\n", "header"),
    ],
)
def test_rejects_invalid_table(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(tw.InputError, match=message):
        tw.read_images(tmp_path / "a.csv")


def make_oversized_png():
    def make_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return (
        b"\x89PNG\r\n\x1a\n"
        + make_chunk(b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0))
        + make_chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda valid_bytes: b"", "not a JPEG or PNG"),
        (lambda valid_bytes: b"<html>Not found</html>", "not a JPEG or PNG"),
        (lambda valid_bytes: valid_bytes[:300], "truncated"),
        (lambda valid_bytes: make_oversized_png(), "20,000 by 20,000 pixels"),
    ],
)
def test_unreadable_files_are_reported_or_skipped(scene_model, image_root, content, reason, tmp_path, caplog):
    shutil.copy(image_root / "patterns/bars/0.png", valid_path := tmp_path / "good.png")
    for name in ("bad.png", "worse.jpg"):
        (tmp_path / name).write_bytes(content(valid_path.read_bytes()))
    with pytest.raises(tw.InputError, match=f"bad.png: .*{reason}.*worse.jpg.*`skip_unreadable=True`"):
        scene_model.predict(tmp_path)
    assert tw.read_images(tmp_path, skip_unreadable=True).ids == ["good.png"]
    assert "Skipped 2 unreadable images: 'bad.png', 'worse.jpg'" in caplog.text


def test_fit_reports_missing_file(image_root):
    with pytest.raises(tw.InputError, match=r"gone\.jpg: No such file"):
        tw.SceneModel(2, codebook_size=4).fit([image_root / "patterns/bars/0.png", image_root / "gone.jpg"], [0, 1])


def test_directory_skips_hidden_and_unsupported_files(image_root, tmp_path, caplog):
    for name in ("a.PNG", "._a.png", "b.gif"):
        shutil.copy(image_root / "patterns/bars/0.png", tmp_path / name)
    assert tw.read_images(tmp_path).ids == ["a.PNG"]
    assert "Skipped 1 file" in caplog.text


def test_missing_extra_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    with pytest.raises(tw.InputError, match=r'pip install "\.\[images\]"'):
        tw.read_images(["a.jpg"])
