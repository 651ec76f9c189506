"""A class and a query as two subspaces, compared by their canonical angles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.subspaces import UNIT_NOISE, direction_axes, principal_axes
from ..spaces.base import Space
from ..spaces.kernel_span import KernelSpan
from ..support.arrays import Arrays, Doubles, Floats, Indices, squared_lengths, unit_rows
from ..support.job import Job, blocks, length_of
from ..support.ragged import Ragged, offsets_of
from ..support.segment import Segment, column
from .angles import AngleClasses, AngleMeasure, AngleModel, Spans
from .base import Fitted, Measure, decompose_each, deferred

# The query sets that share one product with the classes' bases.
_BLOCK_SETS = 16


@dataclass(frozen=True)
class SubspaceSets(AngleModel):
    """Subspaces come from uncentred PCA (MSM). With a `space`, this is CMSM or OMSM."""

    space: Space | None = None

    def fit(self, classes: Iterable[Floats], job: Job) -> Fitted:
        sets = list(classes)
        dimensions = self.dimension.of(sets, job)
        bases = decompose_each(lambda at: direction_axes(sets[at], dimensions[at]), sets, job)
        return {"basis": bases}

    def fit_shared(self, segments: Sequence[Segment], job: Job) -> Arrays:
        if self.space is None:
            return {}
        return fit_space(self.space, column(segments, "basis"), job)

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        def gather() -> AngleClasses:
            own = LinearSpans(column(segments, "basis"))
            return AngleClasses(own, LinearSpans.in_space(shared) if shared else own)

        return AngleMeasure(self, deferred(gather, earlier))


def fit_space(space: Space, bases: Ragged, job: Job) -> Arrays:
    """The projection, and the classes' bases after it. One class needs no space."""
    if len(bases) == 1:
        return {}
    projection = space.projection(list(bases), job)
    projected = Ragged.of([_orthonormal(basis @ projection.T) for basis in bases])
    return {
        "projection": projection,
        "projected_bases": projected.values,
        "projected_sizes": projected.sizes,
    }


def _orthonormal(rows: Doubles) -> Doubles:
    return principal_axes(rows, noise=UNIT_NOISE).axes


def mean_sines(cosines: Ragged, classes: Ragged) -> Doubles:
    """The mean squared sine between each query and class, from the products of their bases.

    `cosines` has a part for each query, and a column for each row of `classes`.
    """
    squares = cosines.sums(np.square(cosines.values).T).T
    n_angles = np.minimum.outer(cosines.sizes, classes.sizes).clip(1)
    distances: Doubles = 1 - classes.sums(squares) / n_angles
    return distances


def angles_of(cosines: Doubles) -> Doubles:
    """The canonical angles, from the products of two orthonormal bases."""
    angles: Doubles = np.arccos(np.linalg.svd(cosines, compute_uv=False).clip(max=1))
    return angles


class LinearSpans(Spans):
    """Orthonormal bases of all classes, perhaps after a `kernel` map and a `projection`."""

    def __init__(
        self, bases: Ragged, projection: Doubles | None = None, kernel: KernelSpan | None = None
    ) -> None:
        self._bases = bases
        self._projection = projection
        self._kernel = kernel
        self.dimensions = bases.sizes

    @classmethod
    def in_space(cls, arrays: Arrays, kernel: KernelSpan | None = None) -> "LinearSpans":
        """From the result of `fit_space`."""
        bases = Ragged(arrays["projected_bases"], offsets_of(arrays["projected_sizes"]))
        return cls(bases, arrays["projection"], kernel)

    def span(self, sets: Sequence[Floats], dimensions: Sequence[Any], job: Job) -> list[Doubles]:
        parts = job.map(
            lambda block: self._span_block(sets[block], dimensions[block]),
            blocks(len(sets), _BLOCK_SETS),
            work=sum(frames.size for frames in sets) * len(self._bases.values),
            steps=length_of,
        )
        return [basis for part in parts for basis in part]

    def _span_block(self, sets: Sequence[Floats], dimensions: Sequence[Any]) -> list[Doubles]:
        if self._kernel is None:
            bases = list(map(direction_axes, sets, dimensions))
        else:
            directions = Ragged.of([unit_rows(frames[frames.any(axis=1)]) for frames in sets])
            images = Ragged(self._kernel.coordinates(directions.values), directions.offsets)
            pairs = zip(images, dimensions, strict=True)
            bases = [principal_axes(image, most, UNIT_NOISE).axes for image, most in pairs]
        if self._projection is None:
            return bases
        return [_orthonormal(part) for part in _products(bases, self._projection)]

    def distances(self, spans: Sequence[Doubles], classes: Indices | None, job: Job) -> Doubles:
        bases = self._bases.take(classes)
        parts = job.map(
            lambda block: mean_sines(_products(spans[block], bases.values), bases),
            blocks(len(spans), _BLOCK_SETS),
            work=sum(map(len, spans)) * bases.values.size,
        )
        return np.vstack(parts)

    def angles(self, span: Doubles, place: int, job: Job) -> Doubles:
        return angles_of(span @ self._bases[place].T)

    def frame_distances(self, frames: Floats, place: int, job: Job) -> Doubles:
        directions = unit_rows(frames)
        if self._kernel is not None:
            directions = self._kernel.coordinates(directions)
        if self._projection is not None:
            directions = unit_rows(directions @ self._projection.T)
        return 1 - squared_lengths(directions @ self._bases[place].T)


def _products(parts: Sequence[Doubles], rows: Doubles) -> Ragged:
    """The inner products of each part with `rows`, by one matrix product."""
    stacked = Ragged.of(parts)
    return Ragged(stacked.values @ rows.T, stacked.offsets)
