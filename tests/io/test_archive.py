import gc
import io
import json
import pickle
import time
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

from topicweave.io import archive as archive_module
from topicweave.io.archive import Archive, write_archive
from topicweave.utils.messages import InputError

HEADER = {"model": "LDA", "topics": 2}
SECTIONS = {
    "components": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "inner/scalar": np.array(2.5),
    "inner/nothing": np.empty((0, 4), np.int64),
    "counts": sparse.csr_array(np.array([[0, 2, 1], [0, 0, 0], [3, 0, 0]], np.float32)),
    "metadata": pl.DataFrame({"title": ["São", None], "day": [date(2020, 1, 2), None], "refs": [["a"], []]}),
    "words": ["税", None, {"a": 1.5}],
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.tw"
    write_archive(path, HEADER, SECTIONS)
    return path


@pytest.fixture(params=["in memory", "open file"])
def storage_mode(request, monkeypatch):
    if request.param == "open file":
        monkeypatch.setattr(archive_module, "MAX_IN_MEMORY_BYTES", 0)


def assert_equals_reference(archive):
    assert archive.header == HEADER
    assert set(archive) == set(SECTIONS)
    for name in "components", "inner/scalar", "inner/nothing":
        np.testing.assert_array_equal(archive[name], SECTIONS[name], strict=True)
    np.testing.assert_array_equal(archive["counts"].toarray(), SECTIONS["counts"].toarray(), strict=True)
    assert_frame_equal(archive["metadata"], SECTIONS["metadata"])
    assert archive["words"] == SECTIONS["words"]


def replace_members(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in members.items():
            new.writestr(name, content)


def encode_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_round_trip(path):
    archive = Archive(path)
    assert_equals_reference(archive)
    assert archive["components"].flags.carray
    assert "counts" in archive
    assert "texts" not in archive
    with pytest.raises(InputError, match="no section 'texts'"):
        archive["texts"]


def test_same_content_gives_same_bytes(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    archive = Archive(path)
    sections = {name: archive[name] for name in reversed(SECTIONS)}
    sections["metadata"] = pl.concat([sections["metadata"][:1], sections["metadata"][1:]], rechunk=False)
    write_archive(path, {"topics": np.int64(2), "model": "LDA"}, sections)
    assert path.read_bytes() == before


@pytest.mark.usefixtures("storage_mode")
def test_survives_replacement_and_deletion(path):
    archive = Archive(path)
    write_archive(path, {}, {"words": ["other"]})
    assert_equals_reference(archive)
    path.unlink()
    assert_equals_reference(pickle.loads(pickle.dumps(archive)))
    assert_equals_reference(archive)


def test_small_archive_survives_in_place_write(path):
    archive = Archive(path)
    path.write_bytes(b"other")
    assert_equals_reference(archive)


def test_large_archive_detects_in_place_write(path, monkeypatch):
    monkeypatch.setattr(archive_module, "MAX_IN_MEMORY_BYTES", 0)
    other = path.with_name("other.tw")
    write_archive(path, {}, {"a": np.zeros(50_000)})
    write_archive(other, {}, {"a": np.ones(50_000)})
    archive = Archive(path)
    path.write_bytes(other.read_bytes())
    with pytest.raises(InputError, match="damaged"):
        archive["a"]


@pytest.mark.usefixtures("storage_mode")
def test_concurrent_reads(path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(assert_equals_reference, [Archive(path)] * 40))


@pytest.mark.usefixtures("storage_mode")
def test_closes_file_handles(path):
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Archive(path)["words"]
        path.write_bytes(b"other")
        with pytest.raises(InputError):
            Archive(path)
        gc.collect()
    assert not caught


def test_rejects_truncation_at_any_offset(path):
    content = path.read_bytes()
    for length in [1, 4, 35, *range(50, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            Archive(path)


def test_flipped_byte_is_rejected_or_harmless(path):
    content = path.read_bytes()
    n_rejected = 0
    for offset in range(0, len(content), 7):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x55]) + content[offset + 1 :])
        try:
            assert_equals_reference(Archive(path))
        except InputError:
            n_rejected += 1
    assert len(content) / 14 < n_rejected < len(content) // 7  # Bytes such as timestamps are harmless.


def make_zip(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"id,text\n",
        pickle.dumps({"a": 1}),
        make_zip("sheet.xml", "<a/>"),
        make_zip("sheet.xml", "<a/>")[:-9],
        make_zip("manifest.json", '{"name": "an extension"}'),
    ],
    ids=["table", "pickle", "zip", "half a zip", "zip with a manifest"],
)
def test_rejects_other_file_formats(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a topicweave model"):
        Archive(path)


def test_rejects_missing_file_empty_file_and_directory(path):
    path.write_bytes(b"")
    for invalid_path, message in [(path, "is empty"), (path.parent, "Cannot read"), (f"{path}2", "Cannot read")]:
        with pytest.raises(InputError, match=message):
            Archive(invalid_path)


def test_rejects_newer_format(path):
    replace_members(path, {"manifest.json": json.dumps({"format": "topicweave", "version": 2})}, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match=r"newer format 2.*Upgrade"):
        Archive(path)


def test_rejects_compressed_sections(path):
    replace_members(path, {"sections/components.npy": encode_npy(np.zeros(1 << 20))}, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="sizes"):
        Archive(path)


def test_rejects_pickles_on_write_and_read(path):
    class Marker:
        def __reduce__(self):
            return open, (str(path.with_name("ran")), "w")

    with pytest.raises(ValueError, match="allow_pickle"):
        write_archive(path, {}, {"components": np.array([Marker()])})
    replace_members(path, {"sections/components.npy": encode_npy(np.array([Marker()]))})
    with pytest.raises(InputError, match="damaged"):
        Archive(path)["components"]
    assert not path.with_name("ran").exists()


def test_invalid_shape_affects_only_its_section(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**15,)})
    replace_members(path, {"sections/components.npy": header.getvalue()})
    archive = Archive(path)
    assert archive["words"] == SECTIONS["words"]
    with pytest.raises(InputError, match="section 'components'"):
        archive["components"]


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("indices", [1, 3, 0]),
        ("indices", [1, -1, 0]),
        ("indices", [1, 2**32, 0]),
        ("indices", [1.0, 2.0, 0.0]),
        ("indptr", [0, 3, 2, 3]),
        ("indptr", [0, 9, 0, 0]),
        ("indptr", [1, 2, 2, 3]),
        ("indptr", [0, 3]),
        ("data", [1.0]),
    ],
)
def test_sparse_indices_are_checked(path, part, values):
    replace_members(path, {f"sections/counts.{part}.npy": encode_npy(np.array(values))})
    with pytest.raises(InputError, match="section 'counts'"):
        Archive(path)["counts"]


def test_stored_names_are_unchanged(path):
    with zipfile.ZipFile(path) as archive:
        manifest, names = json.loads(archive.read("manifest.json")), archive.namelist()
    assert manifest.keys() == {"format", "version", "header", "sections"}
    assert [manifest["sections"][name] for name in ("components", "counts", "metadata", "words")] == [
        {"kind": "array"},
        {"kind": "sparse", "shape": [3, 3]},
        {"kind": "table"},
        {"kind": "json"},
    ]
    members = "components.npy counts.data.npy counts.indices.npy counts.indptr.npy metadata.parquet words.json"
    assert {f"sections/{member}" for member in members.split()} <= set(names)
