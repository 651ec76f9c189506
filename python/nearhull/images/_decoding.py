"""One image, as a path, a PIL image or an array, to upright 8-bit RGB."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

_HEIC_REMEDY = (
    "To read HEIC, run `pip install pillow-heif` and call `pillow_heif.register_heif_opener()` "
    "first, or convert the file to JPEG."
)

# A PIL image loads lazily and not thread-safely, and one may occur twice in a batch.
_LAZY_LOAD = threading.Lock()


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Open an image file. A failure, here or in the block, is a ValueError that names it."""
    pillow = require("PIL.Image", "images")
    try:
        with pillow.open(path) as image:
            yield image
    # Pillow's PNG reader reports some damage as SyntaxError.
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        message = f"Cannot read the image {os.fspath(path)}: {str(error).rstrip('.')}."
        unknown_format = isinstance(error, pillow.UnidentifiedImageError)
        if unknown_format and Path(path).suffix.lower() in (".heic", ".heif"):
            message += f" {_HEIC_REMEDY}"
        raise ValueError(message) from error


def decode(source: Any, place: str) -> Image:
    """Return `source` in RGB. Errors name a file by its path, and anything else by `place`."""
    operations = require("PIL.ImageOps", "images")
    if isinstance(source, str | os.PathLike):
        with open_file(source) as image:
            image.load()
            operations.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    try:
        if isinstance(source, np.ndarray):
            return _to_rgb(_from_array(source))
        with _LAZY_LOAD:
            upright = operations.exif_transpose(source)
        return _to_rgb(upright)
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"Cannot read the image {place}: {str(error).rstrip('.')}.") from error


def _to_rgb(image: Image) -> Image:
    if 0 in image.size:
        raise ValueError("it has no pixels")
    # Pillow's own conversion of deep grey clips at 255 where it should rescale.
    if image.mode == "F":
        image = _from_array(np.asarray(image))
    elif image.mode.startswith("I"):
        image = _from_array(np.asarray(image), white=65535)
    if image.has_transparency_data:
        # Dropping alpha would expose whatever colour the encoder left in invisible pixels.
        layer = image.convert("RGBA")
        image = require("PIL.Image", "images").new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: NDArray[Any], white: int | None = None) -> Image:
    """Make an 8-bit image of values from 0 to `white`, which by default follows from the type."""
    if pixels.size == 0:
        raise ValueError("it has no pixels")
    if white is None:
        is_uint16 = pixels.dtype.kind == "u" and pixels.itemsize == 2
        white = 1 if pixels.dtype.kind in "bf" else 65535 if is_uint16 else 255
    if pixels.dtype != np.uint8:
        levels = np.rint(pixels * np.float64(255 / white))
        if not (levels.min() >= 0 and levels.max() <= 255):
            raise ValueError(
                f"{pixels.dtype} pixels must lie in [0, {white}], "
                f"but these span [{pixels.min()}, {pixels.max()}]"
            )
        pixels = levels.astype(np.uint8)
    if pixels.shape[2:] == (1,):
        pixels = pixels[:, :, 0]
    image: Image = require("PIL.Image", "images").fromarray(pixels)
    return image
