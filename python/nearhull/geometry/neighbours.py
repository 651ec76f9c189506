"""Nearest samples, which break ties and explain answers."""

from typing import NamedTuple

import numpy as np

from ..support.arrays import Doubles, Floats, Indices, squared_lengths
from ..support.job import blocks

_BLOCK_ENTRIES = 1 << 20


class Neighbours(NamedTuple):
    """For each query, the rows of its nearest samples, and its distance from the first."""

    rows: Indices
    gaps: Doubles


def nearest_samples(samples: Floats, queries: Floats, count: int = 1) -> Neighbours:
    """Each query's `count` nearest samples, nearest first."""
    # Centring keeps the digits that expanding the square would lose far from the origin.
    centre = samples[0].astype(np.float64)
    count = min(count, len(samples))
    nearest = np.zeros((len(queries), count), np.intp)
    scores = np.full((len(queries), count), np.inf)
    for panel in blocks(len(samples), _BLOCK_ENTRIES // samples.shape[1]):
        centred = samples[panel] - centre
        half_squares = squared_lengths(centred) / 2
        for rows in blocks(len(queries), _BLOCK_ENTRIES // max(centred.shape)):
            # The best so far stand first, and compete with the samples of this panel.
            rivals = np.hstack([scores[rows], half_squares - (queries[rows] - centre) @ centred.T])
            best = rivals.argmin(axis=1)[:, None] if count == 1 else _least(rivals, count)
            earlier = np.take_along_axis(nearest[rows], best.clip(max=count - 1), 1)
            nearest[rows] = np.where(best < count, earlier, best - count + panel.start)
            scores[rows] = np.take_along_axis(rivals, best, 1)
    offsets = np.subtract(queries, samples[nearest[:, 0]], dtype=np.float64)
    return Neighbours(nearest, np.sqrt(squared_lengths(offsets)))


def _least(values: Doubles, count: int) -> Indices:
    places = np.argpartition(values, count - 1, axis=1)[:, :count]
    return np.take_along_axis(places, np.take_along_axis(values, places, 1).argsort(axis=1), 1)
