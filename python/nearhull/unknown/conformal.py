"""Novelty scores, and the thresholds that held-out known queries give them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Doubles, Floats, Indices, take


class Known(NamedTuple):
    """Labelled rows or sets. Those of one group, such as the frames of a track, are near copies."""

    X: Any
    y: NDArray[Any]
    groups: NDArray[np.int64]

    def take(self, places: Indices) -> "Known":
        """Some of them."""
        return Known(take(self.X, places), self.y[places], self.groups[places])


class Thresholds(NamedTuple):
    """The largest accepted novelty, by the size of the nearest class and the length of the query."""

    # A class of at most `sizes[i]` groups has row i, and a larger one the last row.
    sizes: Indices
    lengths: Indices
    table: Doubles

    def of(self, sizes: Indices, lengths: Indices) -> Doubles:
        """Each query's threshold. Between two calibrated lengths, the more lenient one holds."""
        rows, above = np.searchsorted(self.sizes, sizes), np.searchsorted(self.lengths, lengths)
        below = np.searchsorted(self.lengths, lengths, side="right") - 1
        thresholds: Doubles = np.maximum(self.table[rows, above], self.table[rows, below])
        return thresholds


def novelty(distances: Doubles) -> Doubles:
    """The squared distance to the nearest class over the mean distance to the others.

    A query that is far from everything alike is not thereby unknown, and the ratio allows for that.
    """
    nearest: Doubles = distances.min(axis=1)
    if distances.shape[1] == 1:
        return nearest
    others = (distances.sum(axis=1) - nearest) / (distances.shape[1] - 1)
    return nearest * np.divide(nearest, others, out=np.ones_like(nearest), where=others > 0)


def groups_needed(rate: float) -> int:
    """The fewest held-out groups that can promise this false-reject rate."""
    return ceil(1 / rate - 1e-9) - 1


def conformal_quantile(scores: Doubles, groups: NDArray[Any], rate: float) -> float:
    """The least score that a query of a fresh group exceeds with a probability of at most `rate`.

    Each group weighs the same, and the fresh one counts as one more at infinity.
    """
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(scores, kind="stable")
    covered = np.cumsum(1 / counts[codes[order]])
    return float(scores[order[np.searchsorted(covered, (1 - rate) * (len(counts) + 1) - 1e-7)]])


def query_lengths(sets: Iterable[Floats]) -> Indices:
    """The lengths to calibrate for: 1, 2, 4, ... and the longest."""
    longest = max(map(len, sets))
    return np.array([*(2**power for power in range((longest - 1).bit_length())), longest])


def spread_out(frames: Floats, length: int) -> Floats:
    """At most `length` of the frames, evenly spaced."""
    if len(frames) <= length:
        return frames
    return frames[(2 * np.arange(length) + 1) * len(frames) // (2 * length)]


def _shortened(sets: Sequence[Floats], length: int) -> Iterator[list[Floats]]:
    """A short query may be a few scattered views, or a brief run of a track."""
    rng = np.random.default_rng(length)
    starts = [rng.integers(max(len(frames) - length, 0) + 1) for frames in sets]
    yield [frames[start : start + length] for frames, start in zip(sets, starts, strict=True)]
    if any(len(frames) > length for frames in sets):
        yield [frames[np.sort(rng.permutation(len(frames))[:length])] for frames in sets]


def calibrated(
    trials: Iterable[tuple[Callable[[Any], Doubles], Known]], lengths: Indices, rate: float
) -> Doubles:
    """The threshold for each length, from models' `distances` and queries that they have not seen."""
    scores: list[list[list[Doubles]]] = [[] for _ in lengths]
    groups = []
    for distances, known in trials:
        groups.append(known.groups)
        for found, length in zip(scores, lengths, strict=True):
            forms = _shortened(known.X, length) if isinstance(known.X, list) else [known.X]
            novelties = [novelty(distances(queries)) for queries in forms]
            found.append([novelties[0], novelties[-1]])
    pooled = np.concatenate(groups)
    return np.array(
        [max(conformal_quantile(s, pooled, rate) for s in np.hstack(found)) for found in scores]
    )
