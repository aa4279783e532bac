"""Region features and patch descriptors."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from skimage.color import rgb2lab
from support.synthetic_images import COLOURS, draw_two_band_image

from topicweave.images.patches import compute_patch_descriptors
from topicweave.images.regions import REGION_FEATURE_NAMES, compute_region_features

COLOUR_IMAGE = draw_two_band_image("sky", "brick", np.random.default_rng(0))


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (900, 1), (3, 700)])
def test_features_are_finite_for_any_size(size, tmp_path):
    COLOUR_IMAGE.resize(size).save(path := tmp_path / "a.png")
    for features in (
        compute_region_features(path, 12),
        compute_region_features(path, 1),
        compute_region_features(path, 200),
        compute_patch_descriptors(path),
    ):
        assert len(features)
        assert np.isfinite(features).all()


def test_region_features_match_area_position_and_colour(tmp_path):
    COLOUR_IMAGE.save(tmp_path / "a.png")
    table = pl.from_numpy(
        compute_region_features(tmp_path / "a.png", 12), list(REGION_FEATURE_NAMES), orient="row"
    ).sort("y")
    assert 6 <= len(table) <= 20
    assert table["area"].sum() == pytest.approx(1)
    assert table["area"].dot(table["x"]) == pytest.approx(0.5)
    for row, colour in ((0, "sky"), (-1, "brick")):
        assert_allclose(table["L", "a", "b"].row(row), rgb2lab(np.array(COLOURS[colour]) / 255), atol=8)


def test_grey_pattern_has_directional_texture_and_zero_chroma(image_root):
    features = dict(
        zip(REGION_FEATURE_NAMES, compute_region_features(image_root / "patterns/bars/0.png", 1)[0], strict=True)
    )
    assert features["change_across_1"] > 2 * features["change_down_1"]
    assert features["a"] == features["b_spread"] == 0
    orientations = compute_patch_descriptors(image_root / "patterns/bars/0.png").reshape(-1, 8, 16).mean(axis=(0, 2))
    assert set(np.argsort(-orientations)[:2]) == {0, 4}
