"""Many arrays of unlike length as one flat array and offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Indices


def offsets_of(sizes: ArrayLike) -> Indices:
    """Where parts of these sizes start when they lie end to end, and where the last one ends."""
    sizes = np.asarray(sizes)
    offsets = np.zeros(len(sizes) + 1, np.intp)
    offsets[1:] = sizes.cumsum()
    return offsets


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """A copy of `parts`, end to end. Numbers do not turn into text, nor integers into floats."""
    is_mixed = len({part.dtype.kind for part in parts}) > 1
    return np.concatenate(parts, dtype=object if is_mixed else None)


@dataclass(frozen=True, eq=False)
class Ragged:
    """Part `i` is ``values[offsets[i]:offsets[i + 1]]``. A part may be empty."""

    values: NDArray[Any]
    offsets: Indices

    @classmethod
    def of(cls, parts: Sequence[NDArray[Any]]) -> "Ragged":
        """A copy of `parts`."""
        return cls(joined(parts), offsets_of([len(part) for part in parts]))

    @classmethod
    def concatenate(cls, pieces: Sequence["Ragged"]) -> "Ragged":
        """A copy of the parts of all `pieces`."""
        sizes = np.concatenate([piece.sizes for piece in pieces])
        return cls(joined([piece.values for piece in pieces]), offsets_of(sizes))

    @property
    def sizes(self) -> Indices:
        """The length of each part."""
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, part: int) -> NDArray[Any]:
        return self.values[self.offsets[part] : self.offsets[part + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def between(self, start: int, stop: int) -> "Ragged":
        """A view of the parts from `start` up to `stop`."""
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, parts: Indices | None) -> "Ragged":
        """A copy of some parts, or for `None` all of them as they are."""
        if parts is None:
            return self
        starts = self.offsets[parts]
        sizes = self.offsets[parts + 1] - starts
        offsets = offsets_of(sizes)
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
        return Ragged(self.values[rows], offsets)

    def sums(self, terms: NDArray[Any]) -> NDArray[Any]:
        """For each part, the sum of its columns of `terms`, which has a column for each value."""
        is_filled = self.sizes > 0
        if is_filled.all():
            return np.add.reduceat(terms, self.offsets[:-1], axis=1)
        sums = np.zeros((len(terms), len(self)))
        sums[:, is_filled] = np.add.reduceat(terms, self.offsets[:-1][is_filled], axis=1)
        return sums


@dataclass(frozen=True, eq=False)
class Chunks:
    """Arrays that a file stores end to end, and gives back apart, with no copy of the whole."""

    parts: Sequence[NDArray[Any]]
