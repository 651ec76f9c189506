"""How queries whose classes are known fare against an index that has not seen them."""

from typing import NamedTuple

import numpy as np

from ..gallery.block import Ranking
from ..gallery.index import Index
from ..models.base import Queries
from ..support.arrays import Doubles, Floats, Indices, grouped, take
from ..support.job import ACTIVE_SET, Job
from ..support.ragged import Ragged

# Distances to three digits rank settings and suspects as well, and take a fraction of the time.
ROUGH = ACTIVE_SET._replace(tol=5e-4)


class HeldOut(NamedTuple):
    """Each query's nearest classes, and its distance from its own."""

    nearest: Ranking
    own: Doubles


def hold_out(index: Index, queries: Queries, places: Indices, count: int, job: Job) -> HeldOut:
    """Search for `count` classes. The own class of each query is at its entry of `places`."""
    nearest = index.search(queries, count, job)
    return HeldOut(nearest, own_distances(index, queries, places, nearest, job))


def own_distances(
    index: Index, queries: Queries, places: Indices, nearest: Ranking, job: Job
) -> Doubles:
    """The distance from each query to its class in `places`, which `nearest` may have."""
    is_own = nearest.places == places[:, None]
    distances: Doubles = np.where(is_own, nearest.distances, 0).sum(axis=1)
    missed = np.flatnonzero(~is_own.any(axis=1))
    for place, slots in grouped(places[missed]):
        rows = missed[slots]
        distances[rows] = index.distances(take(queries, rows), np.array([place]), job)[:, 0]
    return distances


def set_means(frames: Floats, offsets: Indices) -> Floats:
    """One point for each set, by which sets are found to be copies of each other."""
    if len(offsets) - 1 == len(frames):
        return frames
    return np.array([part.mean(axis=0, dtype=np.float64) for part in Ragged(frames, offsets)])
