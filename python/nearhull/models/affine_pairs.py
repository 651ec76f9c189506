"""A class and a query as two affine hulls, at their distance (Cevikalp and Triggs 2010)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..geometry.subspaces import (
    TRUSTED_SQUARE,
    Dimension,
    affine_frame,
    principal_axes,
    zero_level,
)
from ..support.arrays import Arrays, Doubles, Floats, Indices, squared_lengths
from ..support.job import Job
from ..support.ragged import Ragged
from ..support.segment import Segment
from .base import Evidence, Measure, deferred
from .flats import AffineHulls, Flat, FlatStack, exact_distances

# A query's direction with less than this outside a class's hull lies in it, but for rounding.
_PARALLEL = 1e-5
# A query that spreads less than this share of its distance from the classes is standing still.
_STILL = 0.01


@dataclass(frozen=True)
class AffinePairs(AffineHulls):
    """If `adapts_queries`, a query gets fewer dimensions where it has no room or stands still."""

    query_dimension: Dimension
    adapts_queries: bool

    takes_vectors: ClassVar[bool] = False
    takes_sets: ClassVar[bool] = True

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        return AffinePairMeasure(self, deferred(lambda: FlatStack.of(segments), earlier))


@dataclass(frozen=True, eq=False)
class AffinePairMeasure(Measure):
    """The affine hulls of sets against those of the classes."""

    model: AffinePairs
    stack: Callable[[], FlatStack]

    def distances(self, encoded: list[Floats], classes: Indices | None, job: Job) -> Doubles:
        frames = self.stack().frames
        origins = frames.values[frames.offsets[:-1]]
        chosen = frames.take(classes)
        rows = job.map(
            lambda query: _flat_distances(chosen, self._flat_of(query, origins)),
            encoded,
            work=sum(query.size for query in encoded) * len(chosen.values),
            steps=lambda _: 1,
        )
        return np.array(rows)

    def _flat_of(self, query: Floats, origins: Doubles) -> Flat:
        dimension = self.model.query_dimension
        if not (self.model.adapts_queries and isinstance(dimension, int)):
            return Flat(*affine_frame(query, dimension))
        # Two flats always meet if their dimensions add up to the number of features.
        largest = int(self.stack().frames.sizes.max()) - 1
        room = max(query.shape[1] - largest - 1, 0)
        nearest = np.sqrt(squared_lengths(origins - query.mean(axis=0, dtype=np.float64)).min())
        return Flat(*affine_frame(query, min(dimension, room), least_spread=_STILL * nearest))

    def evidence(
        self, encoded: list[Floats], rows: Indices, place: int, job: Job
    ) -> list[Evidence]:
        return [
            Evidence(frame_distances=exact_distances(self.model, self.stack(), place, encoded[row]))
            for row in rows
        ]


def _flat_distances(classes: Ragged, query: Flat) -> Doubles:
    """From one flat to each of the classes'.

    Off a class's flat, the query's directions and offset have a small Gram matrix, whose last
    Schur complement is the squared distance.
    """
    rows = np.vstack([query.basis, query.origin])
    grams = np.empty((len(classes), len(rows), len(rows)))
    squared_offsets = np.empty(len(classes))
    whole = np.eye(len(rows))
    for place, frame in enumerate(classes):
        rows[-1] = query.origin - frame[0]
        inside = rows @ frame[1:].T
        whole[-1] = whole[:, -1] = rows @ rows[-1]
        grams[place] = whole - inside @ inside.T
        squared_offsets[place] = whole[-1, -1]
    values, vectors = np.linalg.eigh(grams[:, :-1, :-1])
    parts = np.einsum("cij,ci->cj", vectors, grams[:, :-1, -1])
    squares = grams[:, -1, -1] - (parts**2 / values.clip(TRUSTED_SQUARE)).sum(axis=1)
    distances: Doubles = np.sqrt(squares.clip(0))
    is_unsure = squares * values.min(axis=1, initial=1) <= TRUSTED_SQUARE * squared_offsets
    for place in np.flatnonzero(is_unsure).tolist():
        distances[place] = _exact_flat_distance(classes[place], query)
    return distances


def _exact_flat_distance(frame: Doubles, query: Flat) -> float:
    offset = query.origin - frame[0]
    basis = frame[1:]
    rows = np.vstack([query.basis, offset])
    # The second pass makes the remainders orthogonal to working precision.
    for _ in range(2):
        rows -= rows @ basis.T @ basis
    outside = principal_axes(rows[:-1], noise=_PARALLEL).axes
    distance = float(np.sqrt(squared_lengths(rows[-1] - outside @ rows[-1] @ outside)))
    return distance if distance > zero_level(np.linalg.norm(offset), query.origin) else 0.0
