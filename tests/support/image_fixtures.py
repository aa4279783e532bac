"""Fixtures of synthetic image files and models fitted to them. A directory's conftest.py imports them.

pytest treats each import as a separate fixture, so the work is cached here to do it once per session.
"""

from functools import cache

import polars as pl
import pytest

import topicweave as tw
from support.synthetic_images import write_pattern_images, write_two_band_images


@cache
def _write_images(root):
    pl.DataFrame(write_two_band_images(root / "bands")).write_csv(root / "bands.csv")
    pl.DataFrame(write_two_band_images(root / "new", 1, seed=1)).write_csv(root / "new.csv")
    write_pattern_images(root / "patterns")
    write_pattern_images(root / "new-patterns", 1, seed=1)
    return root


@cache
def _fit_caption_model(root):
    model = tw.CorrLDA(random_state=0).fit(root / "bands.csv")
    model.save(root / "caption.tw")
    return model


@cache
def _fit_scene_model(root):
    model = tw.SceneModel(4, codebook_size=20, random_state=0).fit(root / "patterns")
    model.save(root / "scene.tw")
    return model


@pytest.fixture
def image_root(tmp_path_factory):
    """A directory with captioned images in bands/ and new/, their CSV files, and patterns/ and new-patterns/."""
    return _write_images(tmp_path_factory.getbasetemp() / "synthetic-images")


@pytest.fixture
def caption_model(image_root):
    """Corr-LDA fitted to bands.csv, also saved as caption.tw."""
    return _fit_caption_model(image_root)


@pytest.fixture
def scene_model(image_root):
    """A scene model fitted to patterns/, also saved as scene.tw."""
    return _fit_scene_model(image_root)
