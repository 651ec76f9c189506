"""One image, as a path, a PIL image or an array, to an upright RGB picture."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..support.extras import require
from ._levels import Picture, from_array, to_rgb, white_level

if TYPE_CHECKING:
    from PIL.Image import Image

_HEIC_SUFFIXES = (".heic", ".heif", ".hif")
_HEIC_REMEDY = (
    "To read HEIC, run `pip install pillow-heif` and call `pillow_heif.register_heif_opener()` "
    "first, or convert the file to JPEG."
)

# Pillow reports a camera's JPEG as MPO when the file holds a second picture, such as a preview.
_JPEG_FORMATS = ("JPEG", "MPO")

_ORIENTATION_TAG = 0x0112
# For each EXIF orientation, the member of Pillow's `Transpose` that makes the image upright.
_TRANSPOSITIONS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}

# A PIL image loads lazily and not thread-safely, and one may occur twice in a batch.
_LAZY_LOAD = threading.Lock()


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Open an image file. A failure, here or in the block, is a ValueError that names it."""
    with _naming_failures(os.fspath(path)) as pillow, pillow.open(path) as image:
        yield image


def decode(
    source: Any, place: str, bit_depth: int | None = None, draft_side: int | None = None
) -> Picture:
    """Return `source` upright and in RGB. Errors name it as `describe` does.

    With `draft_side`, a JPEG file may be decoded at a reduced size whose sides are at least that
    long. A PIL image is never reduced, since that would change the caller's object.
    """
    if isinstance(source, str | os.PathLike):
        with open_file(source) as image:
            if draft_side is not None and image.format in _JPEG_FORMATS:
                image.draft(None, (draft_side, draft_side))
            return _from_image(_load_upright(image), bit_depth)
    with _naming_failures(describe(source, place)):
        if isinstance(source, np.ndarray):
            return from_array(source, white_level(source.dtype, bit_depth))
        with _LAZY_LOAD:
            upright = _load_upright(source)
        return _from_image(upright, bit_depth)


def describe(source: Any, place: str) -> str:
    """Name a file by its path, and anything else by its `place` and the file that it came from."""
    if isinstance(source, str | os.PathLike):
        return str(os.fspath(source))
    with _LAZY_LOAD:
        filename = getattr(source, "filename", None)
    return f"{place} ({filename})" if filename else place


@contextmanager
def _naming_failures(name: str) -> Iterator[Any]:
    """Give Pillow's `Image` module, and turn a failure into a ValueError about the image `name`."""
    pillow = require("PIL.Image", "images")
    try:
        yield pillow
    # Pillow's readers raise many unrelated types on a damaged file or a malformed tag.
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        message = f"Cannot read the image {name}: {cause}."
        is_unknown = isinstance(error, pillow.UnidentifiedImageError)
        if is_unknown and Path(name).suffix.lower() in _HEIC_SUFFIXES:
            message += f" {_HEIC_REMEDY}"
        raise ValueError(message) from error


def _load_upright(image: Image) -> Image:
    _load_without_mapping(image)
    # `ImageOps.exif_transpose` also rewrites the EXIF block, and fails on any tag of a wrong type.
    # Loading comes first, since it turns a TIFF and then removes the tag.
    orientation = image.getexif().get(_ORIENTATION_TAG)
    if orientation not in _TRANSPOSITIONS:
        return image
    transpose = require("PIL.Image", "images").Transpose
    return image.transpose(transpose[_TRANSPOSITIONS[orientation]])


def _load_without_mapping(image: Any) -> None:
    """Load `image` as if it came from a stream.

    Pillow memory-maps an uncompressed file whose name it knows. For a TIFF that lies on its side,
    it maps the rows with the upright width, which scrambles them.
    """
    filename = getattr(image, "filename", "")
    if not filename:
        image.load()
        return
    image.filename = ""
    try:
        image.load()
    finally:
        image.filename = filename


def _from_image(image: Image, bit_depth: int | None) -> Picture:
    if 0 in image.size:
        raise ValueError("it has no pixels")
    if not image.mode.startswith(("I", "F")):
        return to_rgb(image)

    # Pillow's own conversion of deep grey clips at 255 where it should rescale.
    pixels = np.asarray(image)
    white = white_level(pixels.dtype, bit_depth)
    # Mode I holds both 16-bit PGM files and integers of no stated depth.
    if image.mode == "I" and bit_depth is None and (image.format == "PPM" or pixels.max() > 255):
        white = 65535
    if "transparency" in image.info:
        pixels = np.where(pixels == image.info["transparency"], white, pixels)
    return from_array(pixels, white)
