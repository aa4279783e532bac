"""Decoding of pixel modes, EXIF orientation and transparency."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from support.synthetic_images import draw_two_band_image

from topicweave.images.pixels import read_pixels

COLOUR_IMAGE = draw_two_band_image("sky", "brick", np.random.default_rng(0))
GREY_IMAGE = COLOUR_IMAGE.convert("L")


def save_and_read_pixels(image, path, **options):
    image.save(path, **options)
    return read_pixels(path, 48).astype(float)


@pytest.mark.parametrize(
    ("image", "name", "reference"),
    [
        (COLOUR_IMAGE, "a.JPG", COLOUR_IMAGE),
        (COLOUR_IMAGE.convert("CMYK"), "a.jpeg", COLOUR_IMAGE),
        (COLOUR_IMAGE.convert("RGBA"), "a.png", COLOUR_IMAGE),
        (COLOUR_IMAGE.quantize(), "a.png", COLOUR_IMAGE),
        (COLOUR_IMAGE.resize((3000, 2400)), "a.jpg", COLOUR_IMAGE),
        (GREY_IMAGE, "a.jpg", GREY_IMAGE.convert("RGB")),
        (GREY_IMAGE.convert("LA"), "a.png", GREY_IMAGE),
        (Image.fromarray(np.asarray(GREY_IMAGE).astype(np.uint16) * 257), "a.png", GREY_IMAGE),
        (Image.new("1", (60, 48), 1), "a.png", Image.new("RGB", (60, 48), "white")),
    ],
    ids=["jpeg", "cmyk", "alpha", "palette", "large", "grey", "grey alpha", "16 bits", "1 bit"],
)
def test_every_pixel_mode_decodes_to_reference(image, name, reference, tmp_path):
    assert (
        np.abs(
            save_and_read_pixels(image, tmp_path / name) - save_and_read_pixels(reference, tmp_path / "clean.png")
        ).mean()
        < 6
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    ("orientation", "transposition"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (4, "FLIP_TOP_BOTTOM")]
)
def test_exif_orientation_is_applied(orientation, transposition, suffix, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = save_and_read_pixels(
        COLOUR_IMAGE.transpose(Image.Transpose[transposition]), tmp_path / f"a{suffix}", exif=exif
    )
    assert np.abs(stored - save_and_read_pixels(COLOUR_IMAGE, tmp_path / "clean.png")).mean() < 6


def test_transparent_pixels_become_white(tmp_path):
    transparent = COLOUR_IMAGE.copy()
    transparent.putalpha(0)
    assert (save_and_read_pixels(transparent, tmp_path / "a.png") == 255).all()
    assert (save_and_read_pixels(Image.new("P", (9, 9)), tmp_path / "b.png", transparency=0) == 255).all()
