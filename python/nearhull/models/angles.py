"""What the methods that compare sets by their angles share: dimensions, and uneven classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _core
from ..geometry.subspaces import Dimension
from ..support.arrays import Doubles, Floats, Indices
from ..support.job import Job
from .base import Candidates, ClassModel, Evidence, Measure, Wanted
from .uneven import challenges, large_classes

# A smaller mean squared sine is the rounding of float32 features, or of a cosine near 1.
_ZERO_SINE_SQUARED = 1e-12


class SetDimension(NamedTuple):
    """How many dimensions or generators a set gets."""

    most: Dimension
    # Whether it also gets no more than it has distinct views.
    counts_views: bool = False

    def of(self, sets: Sequence[Floats], job: Job) -> Sequence[Any]:
        """The limit for each of `sets`."""
        if self.counts_views and isinstance(self.most, int):
            return _core.view_counts(job.call(), sets, self.most)
        return [self.most] * len(sets)


@dataclass(frozen=True)
class AngleModel(ClassModel):
    """A class and a query are both cones or both subspaces."""

    dimension: SetDimension
    query_dimension: SetDimension

    takes_vectors: ClassVar[bool] = False
    takes_sets: ClassVar[bool] = True
    is_angular: ClassVar[bool] = True


class Spans(ABC):
    """The cones or subspaces of all classes in one space, and the papers' distances to them."""

    # The number of generators or axes of each class.
    dimensions: Indices

    @abstractmethod
    def span(self, sets: Sequence[Floats], dimensions: Sequence[Any], job: Job) -> Sequence[Any]:
        """The cone or subspace of each query in this space. Its length is its dimension."""

    @abstractmethod
    def distances(self, spans: Sequence[Any], classes: Indices | None, job: Job) -> Doubles:
        """The mean squared sine of the angles between each query and each of `classes`."""

    def candidates(
        self, spans: Sequence[Any], classes: Indices | None, wanted: Wanted, job: Job
    ) -> Candidates:
        """The nearest of `classes`, numbered by their places there."""
        return Candidates.among(snapped(self.distances(spans, classes, job)), wanted)

    @abstractmethod
    def angles(self, span: Any, place: int, job: Job) -> Doubles:
        """The angles between one query and one class."""

    @abstractmethod
    def frame_distances(self, frames: Floats, place: int, job: Job) -> Doubles:
        """The squared sine between each of some non-zero frames and one class."""


class AngleClasses(NamedTuple):
    """The classes as they were fitted, and in the space in which the method measures them."""

    own: Spans
    measured: Spans


class AngleQueries(NamedTuple):
    """A block of sets."""

    sets: list[Floats]
    spans: Sequence[Any]
    # The leading direction of each set, which only a gallery with small classes asks for.
    leading: Callable[[], Sequence[Any]]


def snapped(squared_sines: Doubles) -> Doubles:
    """With those that are only rounding set to zero."""
    return np.where(squared_sines < _ZERO_SINE_SQUARED, 0.0, squared_sines.clip(max=1))


@dataclass(frozen=True, eq=False)
class AngleMeasure(Measure):
    """Sets against classes of any sizes: the papers' distances, and the small ones' challenges."""

    model: AngleModel
    classes: Callable[[], AngleClasses]

    def encode(self, queries: list[Floats], job: Job) -> AngleQueries:
        own, measured = self.classes()
        spans = measured.span(queries, self.model.query_dimension.of(queries, job), job)
        leading = cache(lambda: own.span(queries, [1] * len(queries), job))
        return AngleQueries(queries, spans, leading)

    def distances(self, encoded: AngleQueries, classes: Indices | None, job: Job) -> Doubles:
        own, measured = self.classes()
        asked = np.arange(len(own.dimensions)) if classes is None else classes
        distances = np.empty((len(encoded.spans), len(asked)))
        for rows, is_large in self._groups(encoded):
            spans = [encoded.spans[row] for row in rows]
            if is_large[asked].all():
                distances[rows] = snapped(measured.distances(spans, classes, job))
                continue
            # A challenge needs the nearest of all the large classes, whichever are asked for.
            whole = np.empty((len(rows), len(is_large)))
            large = np.flatnonzero(is_large)
            whole[:, large] = snapped(measured.distances(spans, large, job))
            self._add_challenges(whole, encoded, rows, is_large, job)
            distances[rows] = whole[:, asked]
        return distances

    def candidates(self, encoded: AngleQueries, wanted: Wanted, job: Job) -> Candidates:
        own, measured = self.classes()
        groups = self._groups(encoded)
        # All distances that are snapped to zero tie, so the search must find every one of them.
        wanted = wanted._replace(slack=max(wanted.slack, _ZERO_SINE_SQUARED**2))
        if all(is_large.all() for _, is_large in groups):
            found = measured.candidates(encoded.spans, None, wanted, job)
            return found._replace(distances=snapped(found.distances))
        distances = np.full((len(encoded.spans), len(own.dimensions)), np.inf)
        for rows, is_large in groups:
            spans = [encoded.spans[row] for row in rows]
            large = np.flatnonzero(is_large)
            found = measured.candidates(spans, large, wanted._replace(needs_distances=True), job)
            part = distances[rows]
            owners = np.repeat(np.arange(len(rows)), np.diff(found.offsets))
            part[owners, large[found.classes]] = snapped(found.distances)
            self._add_challenges(part, encoded, rows, is_large, job)
            distances[rows] = part
        return Candidates.among(distances, wanted)

    def _groups(self, encoded: AngleQueries) -> list[tuple[Indices, Any]]:
        """The queries of each dimension, and which classes are large for them."""
        dimensions = self.classes().own.dimensions
        query_dimensions = np.array([len(span) for span in encoded.spans])
        # Up to the smallest class's dimension, all queries have the same large classes.
        query_dimensions = query_dimensions.clip(dimensions.min(), dimensions.max())
        return [
            (np.flatnonzero(query_dimensions == dimension), large_classes(dimensions, dimension))
            for dimension in np.unique(query_dimensions).tolist()
        ]

    def _add_challenges(
        self, distances: Doubles, encoded: AngleQueries, rows: Indices, is_large: Any, job: Job
    ) -> None:
        """Fill in the small classes' columns of `distances`, which holds the nearest large one."""
        small = np.flatnonzero(~is_large)
        if len(small) == 0:
            return
        own = self.classes().own
        leading = [encoded.leading()[row] for row in rows]
        champions = np.where(is_large, distances, np.inf).argmin(axis=1)
        champion_sines = np.empty(len(rows))
        for champion in np.unique(champions):
            wins = np.flatnonzero(champions == champion)
            spans = [leading[row] for row in wins]
            champion_sines[wins] = own.distances(spans, np.array([champion]), job)[:, 0]
        results = challenges(
            sines=snapped(own.distances(leading, small, job)),
            dimension_ratios=own.dimensions[small] / own.dimensions[champions, None],
            champion_sines=champion_sines,
            champion_distances=distances[np.arange(len(rows)), champions],
        )
        distances[:, small] = snapped(results)

    def evidence(
        self, encoded: AngleQueries, rows: Indices, place: int, job: Job
    ) -> list[Evidence]:
        measured = self.classes().measured

        def explain(row: int) -> Evidence:
            frames = encoded.sets[row]
            is_usable = self.model.usable_rows(frames)
            frame_distances = np.ones(len(frames))
            frame_distances[is_usable] = measured.frame_distances(frames[is_usable], place, job)
            angles = measured.angles(encoded.spans[row], place, job)
            return Evidence(angles=angles, frame_distances=snapped(frame_distances))

        return [explain(row) for row in rows.tolist()]
