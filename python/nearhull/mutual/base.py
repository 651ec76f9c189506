"""Validation, ties and explanations for classifiers whose query is a set of vectors."""

import os
from abc import abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._arrays import (
    Doubles,
    Floats,
    Indices,
    as_count,
    read_sets,
    require_directions,
    rows_by_code,
    unit_rows,
)
from .._base import GalleryClassifier
from .._explanation import SIMILAR_SAMPLES, Evidence
from .._gallery import Batch, ClassEntry, Gallery
from .._job import ACTIVE_SET, Job
from .._labels import as_ids, as_labels
from ..geometry.neighbours import nearest_samples
from ..geometry.subspaces import automatic_dimension
from .uneven import large_classes, levelled

# The automatic dimensions of a class and of a query, where the features allow as many.
CLASS_DIMENSION, QUERY_DIMENSION = 30, 7
# A smaller mean squared sine is the rounding of float32 features, or of a cosine near 1.
_ZERO_SINE_SQUARED = 1e-12


class SetClassifier(GalleryClassifier):
    """A classifier of sets, each a 2-D array with a view or frame in each row."""

    # Whether only the samples' directions count.
    _is_angular: ClassVar[bool] = True

    @abstractmethod
    def _frame_distances(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        """The distance of each frame on its own from one class."""

    def _angles(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles | None:
        """The angles between a set and one class."""
        return None

    def _support(self, entry: ClassEntry, frames: Floats, job: Job) -> Evidence:
        """The samples of a class that explain a set."""
        gaps = nearest_samples(self._comparable(frames), self._comparable(entry.samples))[1]
        rows = np.flatnonzero(self._counts(entry.samples))
        return Evidence(rows[np.argsort(gaps, kind="stable")[:SIMILAR_SAMPLES]])

    @staticmethod
    def _snapped(dissimilarities: Doubles) -> Doubles:
        dissimilarities[dissimilarities < _ZERO_SINE_SQUARED] = 0.0
        return dissimilarities

    def _magnitude(self, query: Floats) -> float:
        return (
            1.0 if self._is_angular else float(np.sqrt(np.square(query, dtype=float).sum(1).min()))
        )

    def _automatic(self, dimension: int) -> int:
        return min(dimension, automatic_dimension(self.n_features_in_))

    def _view_counts(self, sets: list[Floats], most: int, job: Job) -> list[int]:
        return _core.view_counts(job.call(ACTIVE_SET), sets, most)

    def _levelled(
        self,
        distances: Doubles,
        dimensions: Indices,
        query_dimensions: Indices,
        sines: Callable[[], Doubles],
    ) -> Doubles:
        is_large = large_classes(dimensions, query_dimensions)
        if is_large.all():
            return self._snapped(distances)
        own = self._snapped(sines().clip(0, 1))
        return self._snapped(levelled(self._snapped(distances), is_large, own, dimensions))

    def _query_dimensions(self) -> list[int]:
        """What the dimension of a long query's model may be, where that is a fixed count."""
        given = getattr(self, "n_query_components", None)
        if given == "auto":
            return [self._automatic(QUERY_DIMENSION), QUERY_DIMENSION]
        return [int(given)] if isinstance(given, Integral) else []

    def _counts(self, frames: Floats) -> Any:
        """Which frames the model takes into account."""
        return frames.any(axis=1) if self._is_angular else np.ones(len(frames), bool)

    def _usable(self, frames: Floats) -> Floats:
        counts = self._counts(frames)
        return frames if counts.all() else frames[counts]

    def _comparable(self, frames: Floats) -> Floats:
        return unit_rows(self._usable(frames)) if self._is_angular else frames

    def _read_sets(self, X: Any, reset: bool) -> list[Floats]:
        sets = read_sets(self, X, reset)
        if self._is_angular:
            require_directions(sets)
        return sets

    def _read_batch(self, X: Any, y: Any, sample_ids: Any, gallery: Gallery | None) -> Batch:
        sets = self._read_sets(X, reset=gallery is None)
        classes, codes = np.unique(as_labels(y, len(sets)), return_inverse=True)
        sizes = np.array([len(frames) for frames in sets])
        first = gallery.n_enrolled if gallery else 0
        ids = first + np.arange(sizes.sum())
        if sample_ids is not None:
            ids = as_ids(_frame_ids(sample_ids, sizes), len(ids))
        set_ids = np.split(ids, np.cumsum(sizes)[:-1])
        entries = []
        for members in rows_by_code(codes):
            samples = np.ascontiguousarray(np.concatenate([sets[member] for member in members]))
            pooled_ids = np.concatenate([set_ids[member] for member in members])
            entries.append(ClassEntry(samples, pooled_ids, sizes[members]))
        return Batch(classes, entries)

    def _read_queries(self, X: Any) -> list[Floats]:
        return self._read_sets(X, reset=False)

    def _sample_gaps(self, entry: ClassEntry, queries: list[Floats], rows: Indices) -> Doubles:
        samples = self._comparable(entry.samples)
        return np.array(
            [nearest_samples(samples, self._comparable(queries[r]))[1].min() for r in rows]
        )

    def _evidence(
        self, gallery: Gallery, index: int, queries: list[Floats], rows: Indices, job: Job
    ) -> list[Evidence]:
        def explain(frames: Floats) -> Evidence:
            counts, own = self._counts(frames), np.ones(len(frames))
            own[counts] = self._frame_distances(gallery, index, frames[counts], job)
            support = self._support(gallery.entries[index], frames, job)
            angles = self._angles(gallery, index, frames, job)
            return support._replace(angles=angles, frame_distances=own)

        with job.uncounted():
            return [explain(queries[row]) for row in rows]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def discriminant_count(n_discriminants: object) -> int | None:
    """The parameter of the constrained methods as a count, or `None` for automatic."""
    if n_discriminants == "auto":
        return None
    return as_count(n_discriminants, "n_discriminants", ' or "auto"')


def _frame_ids(sample_ids: Any, sizes: Indices) -> list[Any]:
    """An id for each frame of all sets, from a sequence of ids or one id for each set."""
    is_sequence = hasattr(sample_ids, "__len__") and not isinstance(sample_ids, str)
    if not is_sequence or len(sample_ids) != len(sizes):
        raise ValueError(f"sample_ids must have an entry for each of the {len(sizes)} sets")
    ids: list[Any] = []
    for index, (given, size) in enumerate(zip(sample_ids, sizes, strict=True)):
        is_one = isinstance(given, os.PathLike) or np.ndim(given) == 0
        if not is_one and len(given) != size:
            raise ValueError(f"set {index} has {size} frames, but {len(given)} sample_ids")
        ids.extend([given] * size if is_one else given)
    return ids
