"""Nearest samples, which break ties and explain answers."""

import numpy as np

from .._arrays import Doubles, Floats, Indices, squared_lengths
from .._job import blocks

_BLOCK_ENTRIES = 1 << 20


def nearest_samples(samples: Floats, queries: Floats, count: int = 1) -> tuple[Indices, Doubles]:
    """Each query's `count` nearest samples, nearest first, and its distance from the first."""
    # Centring keeps the digits that expanding the square would lose far from the origin.
    centre = samples[0].astype(np.float64)
    count = min(count, len(samples))
    nearest, scores = (
        np.zeros((len(queries), count), np.intp),
        np.full((len(queries), count), np.inf),
    )
    for panel in blocks(len(samples), _BLOCK_ENTRIES // samples.shape[1]):
        centred = samples[panel.start : panel.stop] - centre
        half_squares = squared_lengths(centred) / 2
        for block in blocks(len(queries), _BLOCK_ENTRIES // max(centred.shape)):
            rows = slice(block.start, block.stop)
            rivals = np.hstack([scores[rows], half_squares - (queries[rows] - centre) @ centred.T])
            best = rivals.argmin(axis=1)[:, None] if count == 1 else _least(rivals, count)
            earlier = np.take_along_axis(nearest[rows], best.clip(max=count - 1), 1)
            nearest[rows] = np.where(best < count, earlier, best - count + panel.start)
            scores[rows] = np.take_along_axis(rivals, best, 1)
    offsets = np.subtract(queries, samples[nearest[:, 0]], dtype=np.float64)
    return nearest, np.sqrt(squared_lengths(offsets))


def _least(values: Doubles, count: int) -> Indices:
    places = np.argpartition(values, count - 1, axis=1)[:, :count]
    return np.take_along_axis(places, np.take_along_axis(values, places, 1).argsort(axis=1), 1)
