"""The settings of timm's evaluation transform, and the resizing that they describe."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import as_count
from ..support.extras import require
from ._checks import check_positive
from ._levels import Picture

# Limits what a saved file can make the preprocessing allocate; far above any timm model.
_MAX_RESIZED_SIDE = 4096
_INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "box", "hamming", "lanczos")
_CROP_MODES = ("center", "squash", "border")

# A reduced JPEG decoding filters less well than the resizing that follows it. With no margin,
# the cosine to ResNet-50's exact features falls below 0.99 on detailed photos.
_DRAFT_MARGIN = 2


class Resize:
    """timm's resizing and cropping, to levels from 0 to 255 of shape (height, width, 3).

    It runs in worker threads and does no torch arithmetic, which would start a team of threads
    in each.
    """

    def __init__(self, preprocessing: dict[str, Any]) -> None:
        create = require("timm.data", "images").create_transform
        self._rgb = create(**preprocessing, normalize=False)
        # Pillow resizes floats one channel at a time. A border takes that channel's mean.
        self._channels = [
            create(**preprocessing | {"mean": [mean]}, normalize=False)
            for mean in preprocessing["mean"]
        ]

    def __call__(self, picture: Picture) -> NDArray[Any]:
        if not isinstance(picture, np.ndarray):
            levels: NDArray[np.uint8] = self._rgb(picture).numpy()
            return levels.transpose(1, 2, 0)
        pillow = require("PIL.Image", "images")
        planes = [
            transform(pillow.fromarray(picture[:, :, channel])).numpy()[0]
            for channel, transform in enumerate(self._channels)
        ]
        # Bicubic resizing overshoots at edges, which 8-bit resizing clips too.
        return np.dstack(planes).clip(0, 255)


def draft_side(preprocessing: dict[str, Any]) -> int:
    """Return the length below which neither side of a JPEG may be reduced while decoding.

    One length serves both sides, since the EXIF orientation may swap them after decoding.
    """
    side = _resized_side(preprocessing["input_size"], preprocessing["crop_pct"])
    return _DRAFT_MARGIN * math.ceil(side)


def with_image_size(preprocessing: dict[str, Any], size: tuple[int, int]) -> dict[str, Any]:
    """Return `preprocessing` for inputs of another height and width, with the same crop ratio."""
    if _resized_side(size, preprocessing["crop_pct"]) > _MAX_RESIZED_SIDE:
        raise ValueError(
            f"image_size={size} is too large: before the crop, a side may have at most "
            f"{_MAX_RESIZED_SIDE} pixels."
        )
    return preprocessing | {"input_size": [3, *size]}


def _resized_side(size: Sequence[int], crop_pct: float) -> float:
    """Return the longer side of the box that an image is resized to before its crop."""
    return max(size) / min(crop_pct, 1)


def check_preprocessing(config: Any) -> dict[str, Any]:
    """Return the six settings of timm's evaluation transform as JSON values, and no others."""
    try:
        size = [as_count(side, "input_size") for side in config["input_size"]]
        mean = [float(value) for value in config["mean"]]
        std = [check_positive("std", value) for value in config["std"]]
        crop_pct = check_positive("crop_pct", config["crop_pct"])
        interpolation, crop_mode = config["interpolation"], config["crop_mode"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The network's preprocessing is invalid: {error!r}") from error
    if not (
        len(size) == len(mean) == len(std) == size[0] == 3
        and _resized_side(size, crop_pct) <= _MAX_RESIZED_SIDE
        and np.isfinite(mean).all()
        and interpolation in _INTERPOLATIONS
        and crop_mode in _CROP_MODES
    ):
        raise ValueError(f"The network's preprocessing is invalid: {config!r}")
    return {
        "input_size": size,
        "mean": mean,
        "std": std,
        "crop_pct": crop_pct,
        "interpolation": interpolation,
        "crop_mode": crop_mode,
    }
