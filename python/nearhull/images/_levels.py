"""Arrays of pixels to RGB levels from 0 to 255, with none of their levels lost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..support.extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

# An 8-bit RGB image. Pillow has no deeper colour mode, so a picture with finer levels is an array
# of shape (height, width, 3) on the same scale, with fractions.
Picture: TypeAlias = "Image | NDArray[np.float32]"

# Bounds the relative rounding of an 8-bit level that was stored as a float32 from 0 to 1.
# Neighbouring 16-bit levels differ by 15 times as much, or more.
_FLOAT32_ROUNDING = 1e-6


def white_level(dtype: np.dtype[Any], bit_depth: int | None) -> int:
    """Return the value that stands for white in an array of `dtype`."""
    if dtype.kind in "bf":
        return 1
    if dtype.itemsize == 1:
        return 255
    if bit_depth is not None:
        return (1 << bit_depth) - 1
    is_uint16 = dtype.kind == "u" and dtype.itemsize == 2
    return 65535 if is_uint16 else 255


def from_array(pixels: NDArray[Any], white: int) -> Picture:
    """Return the picture of grey, RGB or RGBA `pixels` whose values run from 0 to `white`."""
    if pixels.size == 0:
        raise ValueError("it has no pixels")
    if pixels.shape[2:] == (1,):
        pixels = pixels[:, :, 0]
    pillow = require("PIL.Image", "images")
    if pixels.dtype == np.uint8:
        return to_rgb(pillow.fromarray(pixels))

    _check_range(pixels, white)
    levels = np.multiply(pixels, 255 / white, dtype=np.float64).clip(0, 255)
    rounded = np.rint(levels)
    # An 8-bit picture in a wider type gives the very features of its 8-bit copy.
    if np.allclose(levels, rounded, rtol=_FLOAT32_ROUNDING, atol=0):
        return to_rgb(pillow.fromarray(rounded.astype(np.uint8)))

    levels = np.atleast_3d(levels)
    if levels.shape[2] == 4:
        opacity = levels[:, :, 3:] / 255
        levels = opacity * levels[:, :, :3] + (1 - opacity) * 255
    height, width, _ = levels.shape
    return np.broadcast_to(levels.astype(np.float32), (height, width, 3))


def to_rgb(image: Image) -> Image:
    """Return an image of at most 8 bits a channel in RGB, laid over white."""
    if image.has_transparency_data:
        # Dropping alpha would expose whatever colour the encoder left in invisible pixels.
        layer = image.convert("RGBA")
        image = require("PIL.Image", "images").new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _check_range(pixels: NDArray[Any], white: int) -> None:
    lowest = pixels.min()
    highest = pixels.max()
    is_float = pixels.dtype.kind == "f"
    # Arithmetic on floats may overshoot a little. Half an 8-bit level is forgiven.
    slack = 0.5 / 255 if is_float else 0
    if -slack <= float(lowest) and float(highest) <= white + slack:
        return
    cause = f"{pixels.dtype} pixels must lie in [0, {white}], but these span [{lowest}, {highest}]"
    if not is_float and white < int(highest) <= 65535:
        cause += ". Set bit_depth to the number of bits in use"
    raise ValueError(cause)
