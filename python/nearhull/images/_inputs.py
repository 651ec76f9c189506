"""Reading `X` as single samples or as sets, and giving results back in the same grouping."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from ..support.extras import require
from ._checks import check_bit_depth
from ._decoding import decode, describe
from ._levels import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

Rows: TypeAlias = NDArray[np.float32]
ImageLike: TypeAlias = "str | os.PathLike[str] | Image | NDArray[np.generic]"
ImagesOrSets: TypeAlias = "Iterable[ImageLike] | Iterable[Iterable[ImageLike]]"
FeaturesOrSets: TypeAlias = "ArrayLike | Sequence[ArrayLike]"

_CHANNEL_COUNTS = (1, 3, 4)

# On the scale of 0 to 255, 12-bit data that is read as 16-bit stays below this level.
_NEARLY_BLACK = 16


@dataclass(frozen=True)
class Grouping:
    """How consecutive rows make up the entries of `X`."""

    sizes: NDArray[np.intp]
    in_sets: bool

    @property
    def starts(self) -> NDArray[np.intp]:
        """The first row of each entry."""
        return np.cumsum(self.sizes) - self.sizes

    def split(self, rows: Rows) -> Rows | list[Rows]:
        """Return one array a set, or `rows` itself for single samples."""
        return np.split(rows, self.starts[1:]) if self.in_sets else rows

    def mean(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the mean row of each entry."""
        return np.add.reduceat(rows, self.starts) / self.sizes[:, None]


class Images:
    """The images of `X` in one flat run, checked in form but not yet decoded."""

    def __init__(self, X: Any, bit_depth: int | None = None, draft_side: int | None = None) -> None:
        self._bit_depth = check_bit_depth(bit_depth)
        self._draft_side = draft_side
        # The brightest level of each decoded picture that has more than 8 bits, by index.
        self._deep_peaks: dict[int, float] = {}
        if _is_image(X):
            raise ValueError(
                f"X must be a sequence of images or of sets, but is {_describe(X)}. "
                "Pass [image] for one image, and list_images(folder) for a folder."
            )
        entries = _members(X, "X")
        in_sets = not _is_image(entries[0])
        self._sources: list[tuple[Any, str]] = []
        sizes = []
        for i, entry in enumerate(entries):
            members = [entry] if _is_image(entry) else _members(entry, f"X[{i}]")
            if _is_image(entry) == in_sets:
                raise ValueError(f"X mixes single images and sets: compare X[0] and X[{i}].")
            for j, member in enumerate(members):
                place = f"X[{i}][{j}]" if in_sets else f"X[{i}]"
                if not _is_image(member):
                    raise _not_an_image(member, place)
                self._sources.append((member, place))
            sizes.append(len(members))
        self.grouping = Grouping(np.array(sizes, dtype=np.intp), in_sets)

    def __len__(self) -> int:
        return len(self._sources)

    def decode(self, index: int) -> Picture:
        """Return one image in RGB."""
        source, place = self._sources[index]
        picture = decode(source, place, bit_depth=self._bit_depth, draft_side=self._draft_side)
        if isinstance(picture, np.ndarray):
            self._deep_peaks[index] = float(picture.max())
        return picture

    def warn_if_nearly_black(self) -> None:
        """Warn if the deep images decoded so far look like 10- or 12-bit data read as 16-bit."""
        if self._bit_depth is not None or not self._deep_peaks:
            return
        if max(self._deep_peaks.values()) >= _NEARLY_BLACK:
            return
        first = describe(*self._sources[min(self._deep_peaks)])
        warnings.warn(
            f"Every image of more than 8 bits, such as {first}, stays below 1/16 of white, so the "
            "network sees it as nearly black. For 10- or 12-bit data in 16-bit integers, set "
            "bit_depth=10 or 12. If the images really are this dark, set bit_depth=16.",
            stacklevel=2,
        )


def read_features(X: Any) -> tuple[Rows, Grouping]:
    """Stack a 2-D array of features, or a sequence of them, into finite float32 rows."""
    is_sequence = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    if not (is_sequence and len(X) > 0 and np.ndim(X[0]) == 2):
        rows = _feature_rows(X, "X")
        return rows, Grouping(np.ones(len(rows), dtype=np.intp), in_sets=False)
    sets = [_feature_rows(entry, f"X[{i}]") for i, entry in enumerate(X)]
    for i, rows in enumerate(sets):
        if rows.shape[1] != sets[0].shape[1]:
            raise ValueError(
                f"X[{i}] has {rows.shape[1]} features, but X[0] has {sets[0].shape[1]}."
            )
    sizes = np.array([len(rows) for rows in sets], dtype=np.intp)
    return np.concatenate(sets), Grouping(sizes, in_sets=True)


def _feature_rows(values: Any, place: str) -> Rows:
    try:
        rows: Rows = check_array(values, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"With model=None, {place} must hold features. {error}") from error
    return rows


def _is_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        has_channels = value.ndim == 3 and value.shape[2] in _CHANNEL_COUNTS
        return value.dtype.kind in "biuf" and (value.ndim == 2 or has_channels)
    return isinstance(value, str | os.PathLike | require("PIL.Image", "images").Image)


def _members(value: Any, place: str) -> list[Any]:
    if isinstance(value, np.ndarray):
        is_collection = value.ndim >= (1 if value.dtype.kind in "OU" else 3)
    else:
        # A set has no order to match labels by, and a table iterates over its column names.
        is_collection = (
            isinstance(value, Iterable)
            and not isinstance(value, bytes | set | frozenset | Mapping)
            and getattr(value, "ndim", 1) == 1
        )
    if not is_collection:
        raise _not_an_image(value, place)
    if not (members := list(value)):
        raise ValueError(f"{place} holds no images.")
    return members


def _not_an_image(value: Any, place: str) -> ValueError:
    return ValueError(
        f"{place} is {_describe(value)}. X is a sequence of images or of sets of images, and an "
        "image is a path, a PIL image, or a NumPy array of shape (height, width) or "
        "(height, width, channels) with 1, 3 or 4 channels."
    )


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"of type {type(value).__name__}"
