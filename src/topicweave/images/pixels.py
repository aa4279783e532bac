"""Decoding of a JPEG or PNG file to upright pixels at a fixed resolution."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin

from topicweave.utils.messages import InputError

MAX_PIXELS = 120_000_000
MAX_ASPECT_RATIO = 8.0  # A more elongated image is distorted, so that its short side keeps enough pixels.
# Image.open would emit DecompressionBombWarning for a large photograph, and warning filters are not thread-safe.
_DECODERS_BY_MAGIC = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"\x89P": PngImagePlugin.PngImageFile}


def read_pixels(path: Path, side: int, *, grey: bool = False) -> NDArray[np.uint8]:
    """Decode an image and resize it to about ``side**2`` pixels. Transparent pixels become white.

    Returns an array of shape (height, width, 3) in RGB, or (height, width) if ``grey``. Raises ``InputError`` if the
    file is missing, corrupt, too large, or not a JPEG or PNG.
    """
    try:
        with path.open("rb") as file:
            image = _open_image(file, side)
            return np.asarray(_apply_exif_orientation(_resize_image(image, side, "L" if grey else "RGB"), image))
    except MemoryError:
        raise
    except InputError as error:
        reason = str(error)
    except Exception as error:  # The decoders raise many exception types for corrupt data.
        reason = getattr(error, "strerror", None) or "the file is corrupt or truncated"
    raise InputError(f"Cannot read the image {path}: {reason}.")


def _open_image(file: BinaryIO, side: int) -> Image.Image:
    if (decoder := _DECODERS_BY_MAGIC.get(file.read(2))) is None:
        raise InputError("it is not a JPEG or PNG file")
    file.seek(0)
    image: Image.Image = decoder(file)
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"it has {image.width:,} by {image.height:,} pixels, and the limit is {MAX_PIXELS:,}")
    image.draft(None, (2 * side, 2 * side))  # A large JPEG is decoded at a fraction of its size.
    return image


def _resize_image(image: Image.Image, side: int, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's conversion would clip 16-bit grey values instead of scaling them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    width_factor = math.sqrt(min(max(image.width / image.height, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO))
    size = round(side * width_factor), round(side / width_factor)
    return image.convert(mode).resize(size, Image.Resampling.BICUBIC, reducing_gap=3)


def _apply_exif_orientation(resized: Image.Image, original: Image.Image) -> Image.Image:
    """Rotate or flip ``resized`` according to the EXIF orientation of ``original``.

    Only that tag is copied, because Pillow re-serializes all tags when it transposes, which fails for malformed ones.
    """
    tag, resized.info = ExifTags.Base.Orientation, {}
    resized.getexif()[tag] = original.getexif().get(tag, 1)
    return ImageOps.exif_transpose(resized)
