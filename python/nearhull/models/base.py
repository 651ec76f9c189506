"""The contract between the index and each kind of class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..support.arrays import Arrays, Doubles, Floats, Indices, unit_rows
from ..support.job import Job
from ..support.ragged import offsets_of
from ..support.segment import Segment

Built = TypeVar("Built")
# A block of valid queries: the rows of an array, or a list of sets.
Queries: TypeAlias = Any
# For each name, one array for each class.
Fitted: TypeAlias = Mapping[str, Sequence[NDArray[Any]]]


class Wanted(NamedTuple):
    """Which classes a search has to find for each query."""

    # The `n_nearest`, and all whose squared distance is within `slack` of the last of those.
    n_nearest: int
    slack: float = 0.0
    # Without this, a class that has beaten all the others may get only an upper bound.
    needs_distances: bool = True


class Candidates(NamedTuple):
    """For each query, the wanted classes and any that nearly tie with them, nearest first."""

    # The entries of query `i` lie between `offsets[i]` and `offsets[i + 1]`.
    offsets: Indices
    classes: Indices
    distances: Doubles

    @classmethod
    def among(cls, distances: Doubles, wanted: Wanted) -> "Candidates":
        """From the whole matrix of queries and classes."""
        last = min(wanted.n_nearest, distances.shape[1]) - 1
        cutoffs = distances.min(axis=1) if last == 0 else np.partition(distances, last)[:, last]
        cutoffs = np.hypot(cutoffs, np.sqrt(wanted.slack)) * (1 + _core.TIE_MARGIN)
        queries, classes = np.nonzero(distances <= cutoffs[:, None])
        found = distances[queries, classes]
        order = np.lexsort((found, queries))
        offsets = offsets_of(np.bincount(queries, minlength=len(distances)))
        return cls(offsets, classes[order], found[order])


class Evidence(NamedTuple):
    """What a class knows of one query. The fields are those of `Explanation`."""

    # The rows of the class that make up its nearest point, heaviest first, if it has such.
    rows: Indices | None = None
    weights: Doubles | None = None
    angles: Doubles | None = None
    frame_distances: Doubles | None = None

    @classmethod
    def weighted(cls, rows: Indices, weights: Doubles) -> "Evidence":
        """From the members of a nearest point, in any order."""
        order = np.argsort(-weights, kind="stable")
        return cls(rows=rows[order], weights=weights[order])


class ClassModel(ABC):
    """A kind of class with its settings. It is immutable, and holds no class itself."""

    # What a sample or a query may be.
    takes_vectors: ClassVar[bool] = True
    takes_sets: ClassVar[bool] = False
    # Whether only the directions of samples count, so that distances have no unit.
    is_angular: ClassVar[bool] = False
    # Whether a query's distances are in proportion to its norm.
    grows_with_norm: ClassVar[bool] = False
    # Whether it holds vectors that were learned from the samples of all classes.
    is_learned: ClassVar[bool] = False
    # Whether it multiplies matrices in NumPy.
    uses_blas: ClassVar[bool] = True

    def relearned(self, samples: Floats, codes: Indices) -> "ClassModel":
        """With its vectors learned from these samples alone, whose classes are `codes`."""
        return self

    def fit(self, classes: Iterable[Floats], job: Job) -> Fitted:
        """The arrays that describe each class alone, given its samples. They are saved."""
        return {}

    def fit_shared(self, segments: Sequence[Segment], job: Job) -> Arrays:
        """The arrays that are fitted to all classes together. They are saved too."""
        return {}

    @abstractmethod
    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> "Measure":
        """All classes, ready for queries. `earlier` is the result before an edit, or `None`."""

    def usable_rows(self, rows: Floats) -> NDArray[np.bool_]:
        """Which of the samples or frames the model takes into account."""
        return np.asarray(rows.any(axis=1)) if self.is_angular else np.ones(len(rows), bool)

    def comparable(self, rows: Floats) -> Floats:
        """Samples or frames in the form in which ties look for the nearest one."""
        return unit_rows(rows) if self.is_angular else rows


@dataclass(frozen=True, eq=False)
class Measure(ABC):
    """The classes of a gallery, ready for queries. Nothing in it is saved."""

    model: ClassModel

    # Whether `candidates` does without the whole matrix of distances.
    prunes: ClassVar[bool] = False

    def encode(self, queries: Queries, job: Job) -> Any:
        """What the other methods take in the place of a block of queries. It is worked out once."""
        return queries

    @abstractmethod
    def distances(self, encoded: Any, classes: Indices | None, job: Job) -> Doubles:
        """From each query (a row) to each of `classes` (a column), or for `None` to all."""

    def candidates(self, encoded: Any, wanted: Wanted, job: Job) -> Candidates:
        """The nearest classes of each query."""
        return Candidates.among(self.distances(encoded, None, job), wanted)

    def lower_bounds(self, encoded: Any, classes: Indices, job: Job) -> Doubles:
        """At most the `distances`, and perhaps much cheaper."""
        return self.distances(encoded, classes, job)

    def evidence(self, encoded: Any, rows: Indices, place: int, job: Job) -> list[Evidence]:
        """What explains each of the queries `rows` by the class at `place`."""
        return [Evidence()] * len(rows)


def deferred(build: Callable[[], Built], earlier: Measure | None) -> Callable[[], Built]:
    """`build`, run once: now for a new gallery, but after an edit by the first query.

    That suits a copy of all classes, which would make a run of enrolments quadratic.
    """
    once = cache(build)
    if earlier is None:
        once()
    return once


def decompose_each(
    decompose: Callable[[int], Built], classes: Sequence[Floats], job: Job
) -> list[Built]:
    """An SVD or the like for the place of each class, on the job's threads and progress bar."""
    work = sum(samples.size * min(samples.shape) for samples in classes)
    return job.map(decompose, range(len(classes)), work=work, steps=lambda _: 1)
