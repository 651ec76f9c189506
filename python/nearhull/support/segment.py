"""A run of neighbouring classes in a few flat arrays, which is the unit that an edit copies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from numpy.typing import NDArray

from .arrays import Floats, Indices, frozen
from .ragged import Ragged, joined

Built = TypeVar("Built")


@dataclass(frozen=True, eq=False)
class Segment:
    """Some classes, with a part of each array for each class. All arrays are read-only.

    Attributes
    ----------
    samples : Ragged of shape (n_rows, n_features)
    ids : ndarray of shape (n_rows,)
    sets : ndarray of shape (n_rows,)
        A number that the rows of one set share, and no other row of the gallery has.
    fitted : dict of Ragged
        What the class model fitted to each class alone, such as ``"basis"``.
    """

    samples: Ragged
    ids: NDArray[Any]
    sets: Indices
    fitted: Mapping[str, Ragged]
    # These are read for every segment at every edit, so they are worked out once.
    n_classes: int = field(init=False)
    n_rows: int = field(init=False)
    largest_class: int = field(init=False)

    def __post_init__(self) -> None:
        complete = {
            "samples": _frozen(self.samples),
            "ids": frozen(self.ids),
            "sets": frozen(self.sets),
            "fitted": {name: _frozen(column) for name, column in self.fitted.items()},
            "n_classes": len(self.samples),
            "n_rows": len(self.ids),
            "largest_class": int(self.samples.sizes.max()),
        }
        vars(self).update(complete)

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrays may come out of a pickle unaligned, which the constructor mends.
        return Segment, (self.samples, self.ids, self.sets, self.fitted)

    @classmethod
    def concatenate(cls, pieces: Sequence["Segment"]) -> "Segment":
        """A copy of the classes of all `pieces`, which keeps none of their arrays alive."""
        return cls(
            samples=Ragged.concatenate([piece.samples for piece in pieces]),
            ids=joined([piece.ids for piece in pieces]),
            sets=joined([piece.sets for piece in pieces]),
            fitted={name: column(pieces, name) for name in pieces[0].fitted},
        )

    def between(self, start: int, stop: int) -> "Segment":
        """A view of the classes from `start` up to `stop`."""
        rows = slice(self.samples.offsets[start], self.samples.offsets[stop])
        return Segment(
            samples=self.samples.between(start, stop),
            ids=self.ids[rows],
            sets=self.sets[rows],
            fitted={name: column.between(start, stop) for name, column in self.fitted.items()},
        )


def _frozen(column: Ragged) -> Ragged:
    return Ragged(frozen(column.values), frozen(column.offsets))


def column(segments: Sequence[Segment], name: str) -> Ragged:
    """A copy of one fitted array of all classes."""
    return Ragged.concatenate([segment.fitted[name] for segment in segments])


def class_samples(segments: Sequence[Segment]) -> list[Floats]:
    """A view of the samples of each class."""
    return [samples for segment in segments for samples in segment.samples]


def for_each_segment(
    segments: Sequence[Segment],
    earlier: Mapping[Segment, Built],
    build: Callable[[list[Segment]], Sequence[Built]],
) -> dict[Segment, Built]:
    """What `build` makes of each segment, in order. Those in `earlier` are not built again."""
    missing = [segment for segment in segments if segment not in earlier]
    known = {**earlier, **dict(zip(missing, build(missing), strict=True))}
    return {segment: known[segment] for segment in segments}
