"""The fitted state of a classifier: one immutable snapshot, stored class by class."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arrays import Arrays, Floats, Indices, Labels, as_rows, label_kind
from ._job import Job

Built = TypeVar("Built")


@dataclass(frozen=True, eq=False)
class ClassEntry:
    """One class of a gallery. Its arrays are read-only.

    Attributes
    ----------
    samples : ndarray of shape (n_samples, n_features)
    sample_ids : ndarray of shape (n_samples,)
    sizes : ndarray
        The rows of each set in `samples`, in order; all ones if the classifier takes vectors.
    model : dict of ndarray
        What was fitted to this class alone, such as ``"basis"`` or ``"generators"``.
    """

    samples: Floats
    sample_ids: NDArray[Any]
    sizes: Indices
    model: Arrays = field(default_factory=dict)
    prepared: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for array in (self.samples, self.sample_ids, self.sizes, *self.model.values()):
            array.flags.writeable = False

    def joined(self, other: "ClassEntry") -> "ClassEntry":
        """This class with the samples of `other` after its own, not yet fitted."""
        ids = [self.sample_ids, other.sample_ids]
        is_mixed = ids[0].dtype.kind != ids[1].dtype.kind
        return ClassEntry(
            np.concatenate([self.samples, other.samples]),
            np.concatenate(ids, dtype=object if is_mixed else None),
            np.concatenate([self.sizes, other.sizes]),
        )


class Batch(NamedTuple):
    """Labelled samples on their way into a gallery: sorted labels, and an entry for each."""

    classes: Labels
    entries: list[ClassEntry]


@dataclass(frozen=True, eq=False)
class Gallery:
    """All that a classifier has learned.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    entries : tuple of ClassEntry
        One for each class.
    settings : dict
        The parameters that the models were fitted with.
    n_enrolled : int
        The samples ever given, which is also the next default sample id.
    shared : dict of ndarray
        What was fitted to all classes together, such as ``"projection"``.
    """

    classes: Labels
    entries: tuple[ClassEntry, ...]
    settings: dict[str, Any]
    n_enrolled: int
    shared: Arrays = field(default_factory=dict)
    prepared: Any = field(default=None, repr=False)

    def index(self, label: object) -> int:
        """The place of the class `label`."""
        if label_kind(label) == label_kind(self.classes[0]):
            for index in np.flatnonzero(self.classes == label):
                return int(index)
        raise ValueError(f"{label!r} is not a class of this model")

    def without(self, index: int) -> "Gallery":
        """This gallery less one class."""
        if len(self.entries) == 1:
            raise ValueError("the only class cannot be forgotten; fit a new model instead")
        entries = self.entries[:index] + self.entries[index + 1 :]
        return replace(self, classes=np.delete(self.classes, index), entries=entries)

    def merged(self, batch: Batch) -> tuple["Gallery", list[int]]:
        """This gallery with `batch` added, and the places of the classes that are to be fitted."""
        known, given = label_kind(self.classes[0]), label_kind(batch.classes[0])
        if known != given:
            raise ValueError(f"y holds {given} labels, but this model's classes are {known}")
        classes = np.union1d(self.classes, batch.classes)
        places = np.searchsorted(classes, batch.classes).tolist()
        entries, is_new = list(self.entries), ~np.isin(batch.classes, self.classes)
        for place, entry, new in zip(places, batch.entries, is_new, strict=True):
            if new:
                entries.insert(place, entry)
            else:
                entries[place] = entries[place].joined(entry)
        count = self.n_enrolled + sum(len(entry.samples) for entry in batch.entries)
        return replace(self, classes=classes, entries=tuple(entries), n_enrolled=count), places

    def deferred(self, build: Callable[[], Built]) -> Callable[[], Built]:
        """`build`, run once: now in a new gallery, but in a revised one by the first query.

        That suits a copy of all classes, which would make a run of enrolments quadratic.
        """
        once = cache(build)
        if self.prepared is None:
            once()
        return once

    def export(self) -> dict[str, Any]:
        """Plain containers and arrays, without what can be prepared again."""
        return {**_stored(self), "entries": [_stored(entry) for entry in self.entries]}

    @classmethod
    def restore(cls, state: dict[str, Any], features: int) -> "Gallery":
        """The unprepared gallery that `export` describes, whose samples have `features`."""
        entries = tuple(ClassEntry(**entry) for entry in state["entries"])
        consistent = (len(e.samples) == len(e.sample_ids) == e.sizes.sum() > 0 for e in entries)
        if state["classes"].shape != (len(entries),) or not all(consistent):
            raise ValueError("its classes, samples and ids do not match")
        for entry in entries:
            as_rows(entry.samples, "a class", features)
        fitted = [state["shared"], *(entry.model for entry in entries)]
        if any(np.isnan(array).any() for arrays in fitted for array in arrays.values()):
            raise ValueError("a fitted array holds NaN")
        return cls(**{**state, "entries": entries})


def decompose_each(
    decompose: Callable[[Floats], Built], entries: Sequence[ClassEntry], job: Job
) -> list[Built]:
    """An SVD or the like of each class's samples, on the job's threads and progress bar."""
    work = sum(entry.samples.size * min(entry.samples.shape) for entry in entries)
    return job.map(decompose, [entry.samples for entry in entries], work, lambda _: 1)


def _stored(part: ClassEntry | Gallery) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name != "prepared"}


def as_ids(sample_ids: Any, count: int, first: int) -> NDArray[Any]:
    """Text or an integer for each of `count` samples; by default their numbers from `first`."""
    if sample_ids is None:
        return np.arange(first, first + count)
    ids = np.asarray(sample_ids)
    if ids.shape != (count,):
        raise ValueError(f"sample_ids must name {count} samples, but has shape {ids.shape}")
    if ids.dtype == object and all(isinstance(id_, str | os.PathLike | Integral) for id_ in ids):
        ids = np.array([os.fspath(id_) if isinstance(id_, os.PathLike) else id_ for id_ in ids])
    if ids.dtype.kind not in "iuU":
        raise ValueError(f"sample_ids must be text, paths or integers, but are {ids.dtype}")
    return ids
