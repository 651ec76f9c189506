"""Classes as hulls, cones and polyhedral regions, which the core searches and solves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np

from .. import _core
from ..support.arrays import Arrays, Doubles, Floats, Indices
from ..support.job import Job, Stopping
from ..support.ragged import Ragged
from ..support.segment import Segment, for_each_segment
from .base import Candidates, ClassModel, Evidence, Measure, Wanted


@dataclass(frozen=True)
class Polytopes(ClassModel):
    """A class is a convex set that its samples span. They are all that is stored."""

    stopping: Stopping
    # Without this, no copy is made for the scan, and a search opens every class.
    is_scanned: bool = field(default=True, kw_only=True)

    uses_blas: ClassVar[bool] = False

    def shape(self) -> _core.Shape:
        """The core's name for the set."""
        raise NotImplementedError

    def vertices(self, segment: Segment) -> Ragged:
        """The points that span each class."""
        return segment.samples

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        return PolytopeMeasure(self, CoreStore.of(self, segments, earlier and earlier.classes, job))


@dataclass(frozen=True)
class Hulls(Polytopes):
    """A class is the convex hull of its samples."""

    def shape(self) -> _core.Shape:
        return _core.Shape.hull()


@dataclass(frozen=True)
class Cones(Polytopes):
    """A class is the cone of the non-negative combinations of its samples."""

    grows_with_norm: ClassVar[bool] = True

    def shape(self) -> _core.Shape:
        return _core.Shape.cone()


@dataclass(frozen=True)
class Regions(Polytopes):
    """A class is the polyhedral conic region of Cevikalp et al. (2021)."""

    extended: bool
    metric: Literal["l1", "l2"]

    def shape(self) -> _core.Shape:
        return _core.Shape.region(extended=self.extended, metric=self.metric)


@dataclass(frozen=True, eq=False)
class CoreStore:
    """The core's view of all classes, and its parts, which the next edit may use again."""

    store: _core.Store
    segments: dict[Segment, _core.Segment]
    # The most samples with which a class keeps its Gram matrix.
    gram_limit: int

    @classmethod
    def of(
        cls, model: Polytopes, segments: Sequence[Segment], earlier: "CoreStore | None", job: Job
    ) -> "CoreStore":
        """Prepare the segments that `earlier` lacks, or that gain or lose a Gram matrix."""
        call = job.call(model.stopping, counted=True)
        gram_limit = _gram_limit(segments, call)
        usable = {} if earlier is None else earlier.segments
        if earlier is not None and earlier.gram_limit != gram_limit:
            unchanged = min(earlier.gram_limit, gram_limit)
            usable = {key: part for key, part in usable.items() if key.largest_class <= unchanged}

        def build(missing: list[Segment]) -> list[_core.Segment]:
            classes = [(part.values, part.offsets) for part in map(model.vertices, missing)]
            shape = model.shape()
            return _core.prepare(call, shape, classes, gram_limit, is_searched=model.is_scanned)

        parts = for_each_segment(segments, usable, build)
        return cls(_core.Store(list(parts.values())), parts, gram_limit)


def _gram_limit(segments: Sequence[Segment], call: _core.Call) -> int:
    large = [part.samples.sizes for part in segments if part.largest_class > _core.CHEAP_GRAM]
    return _core.gram_limit(
        call,
        sizes=np.concatenate(large).tolist() if large else [],
        n_rows=sum(segment.n_rows for segment in segments),
        n_features=segments[0].samples.values.shape[1],
    )


@dataclass(frozen=True, eq=False)
class PolytopeMeasure(Measure):
    """Single vectors against polytopes."""

    model: Polytopes
    classes: CoreStore

    prunes: ClassVar[bool] = True

    def distances(self, encoded: Any, classes: Indices | None, job: Job) -> Doubles:
        call = job.call(self.model.stopping, counted=True)
        return self.classes.store.distances(call, encoded, classes)

    def lower_bounds(self, encoded: Any, classes: Indices, job: Job) -> Doubles:
        return self.classes.store.lower_bounds(job.call(self.model.stopping), encoded, classes)

    def candidates(self, encoded: Any, wanted: Wanted, job: Job) -> Candidates:
        call = job.call(self.model.stopping, counted=True)
        return Candidates(*self.classes.store.search(call, encoded, wanted))

    def evidence(self, encoded: Any, rows: Indices, place: int, job: Job) -> list[Evidence]:
        call = job.call(self.model.stopping)
        _, weights, members, offsets = self.classes.store.project(call, encoded[rows], place)
        return [
            Evidence.weighted(members[start:stop], weights[start:stop])
            for start, stop in pairwise(offsets)
        ]


@dataclass(frozen=True)
class HullPairs(Hulls):
    """A class and a query are both convex hulls (Cevikalp and Triggs 2010)."""

    takes_vectors: ClassVar[bool] = False
    takes_sets: ClassVar[bool] = True

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        return HullPairMeasure(self, CoreStore.of(self, segments, earlier and earlier.classes, job))

    def shape(self) -> _core.Shape:
        return _core.Shape.hull_pair()


class HullPairMeasure(PolytopeMeasure):
    """The hulls of sets against those of the classes."""

    def evidence(
        self, encoded: list[Floats], rows: Indices, place: int, job: Job
    ) -> list[Evidence]:
        call = job.call(self.model.stopping)
        store = self.classes.store

        def explain(frames: Floats) -> Evidence:
            _, weights, members, _ = store.project(call, [frames], place)
            frame_distances = store.project(call, frames, place)[0]
            return Evidence.weighted(members, weights)._replace(frame_distances=frame_distances)

        return [explain(encoded[row]) for row in rows]
