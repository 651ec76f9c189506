"""Hulls with a ridge on their weights and a charge for their size, in a learned space."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _core
from ..spaces.whitening import Scatter, Whitening
from ..support.arrays import Arrays, Doubles, Floats, Indices
from ..support.job import Job
from ..support.ragged import Ragged
from ..support.segment import Segment
from .base import Candidates, ClassModel, Evidence, Fitted, Measure, Queries, Wanted
from .polytopes import CoreStore, Hulls, PolytopeMeasure

# Classes go through the whitening in batches of about this many rows.
_BATCH_ROWS = 4096
# If the first few queries want more than this share of the classes, measuring all is quicker.
_PROBES = 4
_CROWDED = 0.3


class Settings(NamedTuple):
    """The choices of `HullClassifier`, and what was measured on held-out rows."""

    normalize: bool
    shrinkage: float
    # Whether whitened rows keep something of their length.
    keeps_lengths: bool
    # Half the mean squared distance between a held-out row and the rows of its class. It is the
    # unit of the next three.
    spread: float
    ridge: float
    size_charge: float
    temperature: float
    # The temperature of a set falls with its length to this power, up to this length.
    set_power: float
    set_length: int
    # The mean and the standard deviation of a held-out row's squared distance from its class.
    own_mean: float
    own_deviation: float

    def temperatures(self, lengths: Indices) -> Doubles:
        """What the squared distances of queries of these lengths are divided by in the softmax."""
        counted = np.minimum(lengths, self.set_length)
        temperatures: Doubles = self.spread * self.temperature / counted**self.set_power
        return temperatures


@dataclass(frozen=True)
class ChargedHulls(Hulls):
    """Both terms are in squared distances. A set is at the root mean square of its frames'."""

    ridge: float
    size_charge: float

    takes_sets: ClassVar[bool] = True

    def shape(self) -> _core.Shape:
        return _core.Shape.hull(ridge=self.ridge, size_charge=self.size_charge)

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        return TrackMeasure(self, CoreStore.of(self, segments, earlier and earlier.classes, job))


@dataclass(frozen=True)
class LearnedHulls(ChargedHulls):
    """The hulls are those of the whitened samples, which are stored as the ``"points"``."""

    whitening: Whitening
    settings: Settings

    uses_blas: ClassVar[bool] = True
    is_learned: ClassVar[bool] = True

    @classmethod
    def of(cls, stopping: Any, whitening: Whitening, settings: Settings) -> "LearnedHulls":
        """With the ridge and the charge that `settings` give."""
        return cls(
            stopping,
            ridge=settings.ridge * settings.spread,
            size_charge=settings.size_charge * settings.spread,
            whitening=whitening,
            settings=settings,
        )

    def relearned(self, samples: Floats, codes: Indices) -> ClassModel:
        return replace(self, whitening=learn_space(samples, codes, self.settings))

    def fit(self, classes: Iterable[Floats], job: Job) -> Fitted:
        batches: list[list[Floats]] = [[]]
        n_rows = 0
        for samples in classes:
            if n_rows >= _BATCH_ROWS:
                batches.append([])
                n_rows = 0
            batches[-1].append(samples)
            n_rows += len(samples)
        work = len(batches) * _BATCH_ROWS * self.whitening.axes.size
        parts = job.map(self._points, batches, work=work)
        return {"points": [points for part in parts for points in part]}

    def _points(self, classes: list[Floats]) -> Ragged:
        samples = Ragged.of(classes)
        pieces = np.array_split(samples.values, len(samples.values) // _BATCH_ROWS + 1)
        points = np.concatenate([self.whitening(rows).astype(np.float32) for rows in pieces])
        return Ragged(points, samples.offsets)

    def vertices(self, segment: Segment) -> Ragged:
        return segment.fitted["points"]

    def comparable(self, rows: Floats) -> Floats:
        return self.whitening(rows)


def learn_space(samples: Floats, codes: Indices, settings: Settings) -> Whitening:
    """The whitening of these classes, under settings that are chosen already."""
    scatter = Scatter.of(samples, codes, settings.normalize)
    return scatter.whitening(settings.shrinkage, settings.keeps_lengths)


class TrackMeasure(PolytopeMeasure):
    """Vectors, or sets of frames, against charged hulls."""

    def encode(self, queries: Queries, job: Job) -> Floats | tuple[Floats, Indices]:
        if not isinstance(queries, list):
            return self.model.comparable(queries)
        frames = Ragged.of(queries)
        return self.model.comparable(frames.values), frames.offsets

    def candidates(self, encoded: Any, wanted: Wanted, job: Job) -> Candidates:
        if wanted.slack > 0 and not isinstance(encoded, tuple) and len(encoded) > 8 * _PROBES:
            offsets, _, _ = self.classes.store.search(job.call(), encoded[:_PROBES], wanted)
            n_classes = sum(segment.n_classes for segment in self.classes.segments)
            if offsets[-1] > _CROWDED * _PROBES * n_classes:
                return Candidates.among(self.distances(encoded, None, job), wanted)
        return super().candidates(encoded, wanted, job)

    def evidence(self, encoded: Any, rows: Indices, place: int, job: Job) -> list[Evidence]:
        if not isinstance(encoded, tuple):
            return super().evidence(encoded, rows, place, job)
        call = job.call(self.model.stopping)

        def explain(frames: Floats) -> Evidence:
            distances, weights, members, _ = self.classes.store.project(call, frames, place)
            # A sample's weight in a set is its mean weight over the frames.
            shares = np.bincount(members, weights) / len(frames)
            used = np.flatnonzero(shares)
            return Evidence.weighted(used, shares[used])._replace(frame_distances=distances)

        return [explain(frames) for frames in Ragged(*encoded).take(rows)]
