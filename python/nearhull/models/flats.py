"""Classes as subspaces, affine hulls, disks and balls, whose distances are matrix products.

Each class is the points ``origin + c @ basis`` within `radius` of the origin. The radius may be
infinite. A ball stores no basis, since it fills all directions.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _core
from ..geometry.subspaces import TRUSTED_SQUARE, Dimension, affine_frame, span_axes, zero_level
from ..support.arrays import Arrays, Doubles, Floats, Indices, squared_lengths
from ..support.job import Job, Stopping, blocks, length_of
from ..support.ragged import Ragged
from ..support.segment import Segment, column, for_each_segment
from .base import Candidates, ClassModel, Fitted, Measure, Wanted, decompose_each, deferred

# A block of queries has about this many products with the classes, and this many rows.
_BLOCK_ENTRIES = 1 << 20
_FEWEST_ROWS = 32
_MOST_ROWS = 512
# With fewer entries in all bases, the products with all classes take less time than a search.
_SEARCHED_ENTRIES = 1 << 16
# So they do if more than this share of the classes is wanted.
_SEARCHED_SHARE = 0.05


class Flat(NamedTuple):
    """One class."""

    origin: Doubles
    basis: Doubles
    radius: float = np.inf


class Offsets(NamedTuple):
    """The squared lengths of queries' offsets from origins: whole, within the flat and off it."""

    whole: Doubles
    along: Doubles
    across: Doubles


class Flats(ClassModel):
    """What all these models share."""

    has_bases: ClassVar[bool] = True

    @abstractmethod
    def flats(self, classes: list[Floats], job: Job) -> list[Flat]:
        """The flat of each class."""

    def distance(self, offsets: Offsets, radius: Doubles) -> Doubles:
        """The distances from flats of these radii."""
        return np.sqrt(offsets.across)

    def fit(self, classes: Iterable[Floats], job: Job) -> Fitted:
        flats = self.flats(list(classes), job)
        return {
            "frame": [np.vstack([flat.origin, flat.basis]) for flat in flats],
            "radius": [np.array([flat.radius]) for flat in flats],
        }

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        stack = deferred(lambda: FlatStack.of(segments), earlier)
        entries = sum(segment.fitted["frame"].values.size for segment in segments)
        if not self.has_bases or entries < _SEARCHED_ENTRIES:
            return FlatMeasure(self, stack)

        def build(missing: list[Segment]) -> list[_core.Segment]:
            columns = [(part.fitted["frame"], part.fitted["radius"]) for part in missing]
            flats = [(rows.values, rows.offsets, radii.values.tolist()) for rows, radii in columns]
            return _core.prepare_flats(job.call(), flats, are_subspaces=self.grows_with_norm)

        usable = earlier.segments if isinstance(earlier, SearchedFlatMeasure) else {}
        parts = for_each_segment(segments, usable, build)
        return SearchedFlatMeasure(self, stack, _core.Store(list(parts.values())), parts)


@dataclass(frozen=True)
class Subspaces(Flats):
    """A class is the leading part of the span of its samples."""

    dimension: Dimension

    grows_with_norm: ClassVar[bool] = True

    def flats(self, classes: list[Floats], job: Job) -> list[Flat]:
        origin = np.zeros(classes[0].shape[1])
        bases = decompose_each(lambda at: span_axes(classes[at], self.dimension), classes, job)
        # The search is quickest if the first axis points toward the samples.
        for basis, samples in zip(bases, classes, strict=True):
            basis[:1] *= np.copysign(1.0, basis[:1] @ samples[0])[:, None]
        return [Flat(origin, basis) for basis in bases]


@dataclass(frozen=True)
class AffineHulls(Flats):
    """A class is the leading part of the affine hull of its samples."""

    dimension: Dimension

    def flats(self, classes: list[Floats], job: Job) -> list[Flat]:
        frames = decompose_each(lambda at: affine_frame(classes[at], self.dimension), classes, job)
        return [Flat(origin, basis) for origin, basis in frames]


@dataclass(frozen=True)
class Disks(AffineHulls):
    """A class is its smallest enclosing ball, cut by its affine hull."""

    def flats(self, classes: list[Floats], job: Job) -> list[Flat]:
        hulls = super().flats(classes, job)
        balls = _core.enclosing_balls(job.call(), classes)
        disks = []
        for hull, (centre, radius) in zip(hulls, balls, strict=True):
            # A hull of less than full rank cuts the ball off its centre.
            origin = hull.origin + hull.basis @ (centre - hull.origin) @ hull.basis
            squared_radius = max(radius**2 - float(squared_lengths(centre - origin)), 0.0)
            disks.append(Flat(origin, hull.basis, np.sqrt(squared_radius)))
        return disks

    def distance(self, offsets: Offsets, radius: Doubles) -> Doubles:
        past_the_rim = (np.sqrt(offsets.along) - radius).clip(0)
        distances: Doubles = np.sqrt(offsets.across + past_the_rim**2)
        return distances


@dataclass(frozen=True)
class Balls(Flats):
    """A class is the smallest ball around its samples."""

    stopping: Stopping

    has_bases: ClassVar[bool] = False

    def flats(self, classes: list[Floats], job: Job) -> list[Flat]:
        balls = _core.enclosing_balls(job.call(self.stopping, counted=True), classes)
        no_basis = np.empty((0, classes[0].shape[1]))
        return [Flat(centre, no_basis, radius) for centre, radius in balls]

    def distance(self, offsets: Offsets, radius: Doubles) -> Doubles:
        distances: Doubles = (np.sqrt(offsets.whole) - radius).clip(0)
        return distances


class FlatStack(NamedTuple):
    """All classes, laid out for one product with the queries."""

    # The origin of each class, and then its basis.
    frames: Ragged
    # The product of each of those rows with its class's origin.
    origin_products: Ragged
    radii: Doubles

    @classmethod
    def of(cls, segments: Sequence[Segment]) -> "FlatStack":
        """A copy of the classes of all segments."""
        frames = column(segments, "frame")
        origin_products = Ragged.of([frame @ frame[0] for frame in frames])
        return cls(frames, origin_products, column(segments, "radius").values)

    def take(self, classes: Indices | None) -> "FlatStack":
        """Some of the classes, or for `None` all."""
        radii = self.radii if classes is None else self.radii[classes]
        return FlatStack(self.frames.take(classes), self.origin_products.take(classes), radii)


@dataclass(frozen=True, eq=False)
class FlatMeasure(Measure):
    """Single vectors against flats."""

    model: Flats
    stack: Callable[[], FlatStack]

    def distances(self, encoded: Floats, classes: Indices | None, job: Job) -> Doubles:
        stack = self.stack().take(classes)
        rows = stack.frames.values
        size = np.clip(_BLOCK_ENTRIES // len(rows), _FEWEST_ROWS, _MOST_ROWS)
        parts = job.map(
            lambda block: self._by_products(stack, encoded[block].astype(np.float64, copy=False)),
            blocks(len(encoded), int(size)),
            work=len(encoded) * rows.size,
            steps=length_of,
        )
        return np.vstack(parts)

    def _by_products(self, stack: FlatStack, points: Doubles) -> Doubles:
        origins = stack.frames.offsets[:-1]
        products = points @ stack.frames.values.T
        sizes = squared_lengths(points)[:, None] + stack.origin_products.values[origins]
        whole = (sizes - 2 * products[:, origins]).clip(0)
        products -= stack.origin_products.values
        products[:, origins] = 0
        along = stack.frames.sums(np.square(products, out=products))
        distances = self.model.distance(Offsets(whole, along, (whole - along).clip(0)), stack.radii)

        # Expanding the square costs small distances their digits, so those are worked out again.
        is_unsure = distances**2 <= TRUSTED_SQUARE * sizes
        for place in np.flatnonzero(is_unsure.any(axis=0)).tolist():
            rows = is_unsure[:, place]
            distances[rows, place] = exact_distances(self.model, stack, place, points[rows])
        return distances


@dataclass(frozen=True, eq=False)
class SearchedFlatMeasure(FlatMeasure):
    """The same, but the core finds the nearest classes without measuring to all."""

    store: _core.Store
    segments: dict[Segment, _core.Segment]

    prunes: ClassVar[bool] = True

    def candidates(self, encoded: Floats, wanted: Wanted, job: Job) -> Candidates:
        if wanted.n_nearest > _SEARCHED_SHARE * sum(part.n_classes for part in self.segments):
            return super().candidates(encoded, wanted, job)
        return Candidates(*self.store.search(job.call(counted=True), encoded, wanted))


def exact_distances(model: Flats, stack: FlatStack, place: int, points: Floats) -> Doubles:
    """From each point to the class at `place`, to full precision."""
    origin = stack.frames[place][0]
    basis = stack.frames[place][1:]
    differences = points - origin
    inside = differences @ basis.T
    offsets = Offsets(
        whole=squared_lengths(differences),
        along=squared_lengths(inside),
        across=squared_lengths(differences - inside @ basis),
    )
    distances = model.distance(offsets, stack.radii[place])
    return np.where(distances > zero_level(np.sqrt(offsets.whole), origin), distances, 0.0)
