"""The fitted state of a classifier: one immutable snapshot, stored class by class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arrays import Arrays, Floats, Indices, as_rows, frozen
from ._job import Job
from ._labels import Labels, in_one_type, joined_ids, label_kind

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
        for name in ("samples", "sample_ids", "sizes"):
            object.__setattr__(self, name, frozen(getattr(self, name)))
        self.model.update({name: frozen(array) for name, array in self.model.items()})

    def joined(self, other: "ClassEntry") -> "ClassEntry":
        """This class with the samples of `other` after its own, not yet fitted."""
        return ClassEntry(
            np.concatenate([self.samples, other.samples]),
            joined_ids([self.sample_ids, other.sample_ids]),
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", frozen(self.classes))
        self.shared.update({name: frozen(array) for name, array in self.shared.items()})

    def without(self, places: Indices) -> "Gallery":
        """This gallery less some classes."""
        kept = np.delete(np.arange(len(self.entries)), places)
        if len(kept) == 0:
            raise ValueError("a model needs a class, so its only classes cannot be forgotten")
        entries = tuple(self.entries[place] for place in kept.tolist())
        return replace(self, classes=self.classes[kept], entries=entries)

    def merged(self, batch: Batch) -> tuple["Gallery", list[int]]:
        """This gallery with `batch` added, and the places of the classes that are to be fitted."""
        known, given = label_kind(self.classes[0]), label_kind(batch.classes[0])
        if known != given:
            raise ValueError(f"y holds {given} labels, but this model's classes are {known}")
        old_classes, new_classes = in_one_type(self.classes, batch.classes)
        classes = np.union1d(old_classes, new_classes)
        places = np.searchsorted(classes, new_classes).tolist()
        entries, is_new = list(self.entries), ~np.isin(new_classes, old_classes)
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
