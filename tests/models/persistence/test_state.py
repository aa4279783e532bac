"""A loaded state reads each section once, on first use, from any thread."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import topicweave as tw
from topicweave.io.archive import Archive, write_archive
from topicweave.models.persistence.training_data import TrainingCounts, TrainingTexts

PATH = Path(__file__).parents[2] / "stored" / "format-1" / "lda.tw"


@pytest.fixture
def read_sections(monkeypatch):
    """The name of each section that is read from any archive."""
    names, read_section = [], Archive.__getitem__
    monkeypatch.setattr(Archive, "__getitem__", lambda archive, name: names.append(name) or read_section(archive, name))
    return names


def test_sections_load_lazily(read_sections):
    model = tw.load(PATH)
    assert TrainingCounts in model._state
    assert TrainingTexts in model._state
    assert read_sections == []
    assert model.components_.shape == model.components_.shape
    assert read_sections == ["topic_words"]
    model.topics()
    assert not {"counts", "texts", "metadata"} & set(read_sections)


def test_dir_computes_no_search_index(read_sections):
    assert "similar" in dir(tw.load(PATH))
    assert "counts" not in read_sections


def test_concurrent_threads_share_one_copy(read_sections):
    model, barrier = tw.load(PATH), threading.Barrier(8)

    def get_ids(_):
        barrier.wait(30)
        return model.ids_

    with ThreadPoolExecutor(8) as pool:
        assert len({id(ids) for ids in list(pool.map(get_ids, range(8)))}) == 1
    assert read_sections == ["ids"]


def test_pickle_omits_cached_values():
    model = tw.load(PATH)
    expected = len(pickle.dumps(model))
    model.similar(documents=model.ids_[0])
    assert len(pickle.dumps(model)) == expected


def test_saving_preserves_unknown_sections(tmp_path):
    archive, path = Archive(PATH), tmp_path / "model.tw"
    write_archive(path, archive.header, {name: archive[name] for name in archive} | {"future": [1, 2]})
    tw.load(path).save(tmp_path / "copy.tw")
    assert Archive(tmp_path / "copy.tw")["future"] == [1, 2]
