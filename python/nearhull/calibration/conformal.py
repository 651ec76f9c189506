"""Novelty scores, and the thresholds that held-out known queries give them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Doubles, Floats, Indices, take


class Known(NamedTuple):
    """Labelled rows or sets. Those of one group, such as the frames of a track, are near copies."""

    X: Any
    y: NDArray[Any]
    groups: NDArray[np.int64]

    def take(self, places: Indices) -> "Known":
        """Some of them."""
        return Known(take(self.X, places), self.y[places], self.groups[places])


class Thresholds(NamedTuple):
    """The largest accepted novelty, by the nearest class's size and the query's length."""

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


class Rehearsal(NamedTuple):
    """A model's `distances`, and known queries that it has not seen."""

    distances: Callable[[Any], Doubles]
    known: Known
    # For each class and length, the threshold that it has already, or infinity.
    settled: Doubles


def novelty(distances: Doubles) -> Doubles:
    """The squared distance to the nearest class over the mean distance to the others.

    A query that is far from everything alike is not thereby unknown, and the ratio allows for that.
    """
    nearest: Doubles = distances.min(axis=1)
    if distances.shape[1] == 1:
        return nearest
    others = (distances.sum(axis=1) - nearest) / (distances.shape[1] - 1)
    nearest *= np.divide(nearest, others, out=np.ones_like(nearest), where=others > 0)
    return nearest


def groups_needed(rate: float) -> int:
    """The fewest held-out groups that can promise this false-reject rate."""
    return ceil(1 / rate - 1e-9) - 1


def conformal_quantile(scores: Doubles, groups: NDArray[Any], rate: float) -> float:
    """The least score that a query of a fresh group exceeds with a probability of at most `rate`.

    Each group weighs the same, and the fresh one counts as one more at infinity. If the groups are
    too few for that, it is the largest score.
    """
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(scores, kind="stable")
    covered = np.cumsum(1 / counts[codes[order]])
    place = np.searchsorted(covered[:-1], (1 - rate) * (len(counts) + 1) - 1e-7)
    return float(scores[order[place]])


def query_lengths(sets: Iterable[Floats], dimensions: Iterable[int]) -> Indices:
    """The lengths to calibrate for: 1, 2, 4, ..., the longest, and those that fill a model.

    Novelty peaks where a query has just enough frames for one of its model's `dimensions`, since
    none of its noise is then left out. A flat needs one frame more than a cone or a subspace.
    """
    longest = max(map(len, sets))
    peaks = [dimension + more for dimension in dimensions for more in (0, 1)]
    return np.unique(np.minimum([*2 ** np.arange(longest.bit_length() + 1), *peaks], longest))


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


def calibrated(trials: Iterable[Rehearsal], lengths: Indices, rate: float) -> Doubles:
    """The threshold for each length."""
    outcomes: list[list[list[Doubles]]] = [[] for _ in lengths]
    groups = []
    for distances, known, settled in trials:
        groups.append(known.groups)
        for found, length, limits in zip(outcomes, lengths, settled.T, strict=True):
            forms = _shortened(known.X, length) if isinstance(known.X, list) else [known.X]
            pairs = [
                np.array([novelty(d), limits[d.argmin(axis=1)]]) for d in map(distances, forms)
            ]
            found.append([pairs[0], pairs[-1]])
    pooled = np.concatenate(groups)

    def threshold(scores: Doubles, limits: Doubles) -> float:
        # A query that another threshold rejects has used up its share of the rate.
        return conformal_quantile(np.where(scores > limits, scores.max(), scores), pooled, rate)

    return np.array([max(threshold(*form) for form in np.concatenate(o, -1)) for o in outcomes])
