"""A class and a query as two convex cones, compared by their angles (Sogi et al. 2018)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from ..geometry.cones import ray_sines, signed_halves
from ..spaces.base import Space
from ..support.arrays import Arrays, Doubles, Floats, Indices
from ..support.job import ANGLES, Job, Stopping
from ..support.segment import Segment, for_each_segment
from .angles import AngleClasses, AngleMeasure, AngleModel, Spans
from .base import Candidates, Fitted, Measure, Wanted, deferred


@dataclass(frozen=True)
class ConeSets(AngleModel):
    """The generators come from NMF, which ends by `stopping`. With a `space`, this is CMCM."""

    stopping: Stopping
    space: Space | None = None

    def fit(self, classes: Iterable[Floats], job: Job) -> Fitted:
        sets = list(classes)
        features = sets[0].shape[1]
        call = job.call(self.stopping, counted=True)
        cones = _core.cone_generators(call, sets, self.dimension.of(sets, job))
        # The cone of signed samples has a second half, which is stored apart to keep one width.
        return {
            "generators": [cone[:, :features] for cone in cones],
            "negative_halves": [cone[:, features:].reshape(-1, features) for cone in cones],
        }

    def fit_shared(self, segments: Sequence[Segment], job: Job) -> Arrays:
        if self.space is None:
            return {}
        projection = self.space.projection(_generators(segments), job)
        return {"projection": projection} if len(projection) else {}

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        def span_cones(missing: list[Segment]) -> list[list[_core.Cone]]:
            cones = iter(_core.span_cones(job.call(), _generators(missing)))
            return [[next(cones) for _ in range(segment.n_classes)] for segment in missing]

        parts = for_each_segment(segments, earlier.parts if earlier else {}, span_cones)
        projection = shared.get("projection")
        projected = None
        if projection is not None:
            cones = _projected(_generators(segments), projection, job)
            projected = _core.span_cones(job.call(), cones)

        def gather() -> AngleClasses:
            own = ConeSpans([cone for part in parts.values() for cone in part], self.stopping)
            if projected is None:
                return AngleClasses(own, own)
            return AngleClasses(own, ConeSpans(projected, self.stopping, projection))

        return ConeSetMeasure(self, deferred(gather, earlier), parts)


@dataclass(frozen=True, eq=False)
class ConeSetMeasure(AngleMeasure):
    """It keeps the prepared cones of each segment for the next edit."""

    parts: dict[Segment, list[_core.Cone]] = field(repr=False)


def _generators(segments: Sequence[Segment]) -> list[Doubles]:
    cones = []
    for segment in segments:
        halves = zip(segment.fitted["generators"], segment.fitted["negative_halves"], strict=True)
        for positive, negative in halves:
            cones.append(np.hstack([positive, negative]) if len(negative) else positive)
    return cones


def _projected(cones: Sequence[Doubles], projection: Doubles, job: Job) -> list[Doubles]:
    def project(cone: Doubles) -> Doubles:
        # Where one side has no negative half, that half is zero and adds nothing.
        width = min(cone.shape[1], projection.shape[1])
        return cone[:, :width] @ projection[:, :width].T

    return job.map(project, cones, work=projection.size * sum(map(len, cones)))


class ConeSpans(Spans):
    """The cones of all classes, perhaps after a `projection`."""

    def __init__(
        self, cones: list[_core.Cone], stopping: Stopping, projection: Doubles | None = None
    ) -> None:
        self._cones = cones
        self._store = _core.ConeStore(cones)
        self._stopping = stopping
        self._projection = projection
        self.dimensions = np.array([len(cone) for cone in cones])

    def _mapped(self, cones: list[Doubles], job: Job) -> list[Doubles]:
        return cones if self._projection is None else _projected(cones, self._projection, job)

    def span(self, sets: Sequence[Floats], dimensions: Sequence[Any], job: Job) -> list[Doubles]:
        return self._mapped(_core.cone_generators(job.call(self._stopping), sets, dimensions), job)

    def distances(self, spans: Sequence[Doubles], classes: Indices | None, job: Job) -> Doubles:
        return self._store.distances(job.call(ANGLES, counted=True), spans, classes)

    def candidates(
        self, spans: Sequence[Doubles], classes: Indices | None, wanted: Wanted, job: Job
    ) -> Candidates:
        call = job.call(ANGLES, counted=True)
        return Candidates(*self._store.search(call, spans, wanted, classes))

    def angles(self, span: Doubles, place: int, job: Job) -> Doubles:
        return _core.cone_angles(job.call(ANGLES), self._cones[place], span)

    def frame_distances(self, frames: Floats, place: int, job: Job) -> Doubles:
        [rays] = self._mapped([signed_halves(frames)], job)
        return ray_sines(self._cones[place].generators(), rays, job)
