"""All samples of a gallery, in the order of their labels and cut into segments.

An edit builds new segments only where classes change, and shares the others with the old store.
A segment owns its arrays, so no removed sample stays behind in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..models.base import ClassModel
from ..support.arrays import Floats, Indices, frozen
from ..support.job import Job
from ..support.labels import Labels, in_one_type
from ..support.ragged import Ragged, joined, offsets_of
from ..support.segment import Segment
from .rows import Rows

# A segment of several classes has at most this many rows, and this many entries. It is then copied
# and prepared within a millisecond, and is still large enough for a matrix product.
_SEGMENT_ROWS = 512
_SEGMENT_ENTRIES = 1 << 18


def _row_limit(features: int) -> int:
    return min(_SEGMENT_ROWS, _SEGMENT_ENTRIES // features)


@dataclass(frozen=True, eq=False)
class Store:
    """A class is known by its place among the sorted `labels`."""

    labels: Labels
    segments: Sequence[Segment]

    def __post_init__(self) -> None:
        vars(self).update(labels=frozen(self.labels))

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.labels, self.segments)

    @classmethod
    def of(cls, rows: Rows, model: ClassModel, job: Job) -> "Store":
        """A copy of `rows`, with `model` fitted to each class."""
        labels, codes = np.unique(rows.labels, return_inverse=True)
        order = Ragged(np.argsort(codes, kind="stable"), offsets_of(np.bincount(codes)))
        runs = list(pairwise(_cuts(order.offsets, _row_limit(rows.samples.shape[1]))))
        segments = []
        for start, stop in runs:
            run = order.between(start, stop)
            samples = np.ascontiguousarray(rows.samples[run.values])
            segments.append(
                Segment(
                    samples=Ragged(samples, run.offsets),
                    ids=rows.ids[run.values],
                    sets=rows.sets[run.values],
                    fitted={},
                )
            )
        fitted = model.fit((samples for part in segments for samples in part.samples), job)
        if fitted:
            for index, (start, stop) in enumerate(runs):
                columns = {name: Ragged.of(arrays[start:stop]) for name, arrays in fitted.items()}
                segments[index] = replace(segments[index], fitted=columns)
        return cls(labels, segments)

    @property
    def n_features(self) -> int:
        """The length of a sample."""
        return int(self.segments[0].samples.values.shape[1])

    @cached_property
    def n_rows(self) -> int:
        """The number of samples."""
        return sum(segment.n_rows for segment in self.segments)

    @cached_property
    def sizes(self) -> Indices:
        """The number of samples of each class."""
        return np.concatenate([segment.samples.sizes for segment in self.segments])

    @cached_property
    def _starts(self) -> Indices:
        return offsets_of([segment.n_classes for segment in self.segments])

    def _locate(self, place: int) -> tuple[Segment, int]:
        index = int(self._starts.searchsorted(place, side="right")) - 1
        return self.segments[index], place - int(self._starts[index])

    def samples_of(self, place: int) -> Floats:
        """A view of the samples of one class."""
        segment, slot = self._locate(place)
        return segment.samples[slot]

    def ids_of(self, place: int) -> Labels:
        """A view of the ids of one class."""
        segment, slot = self._locate(place)
        return Ragged(segment.ids, segment.samples.offsets)[slot]

    def ids(self) -> Labels:
        """The id of each row."""
        return joined([segment.ids for segment in self.segments])

    def set_numbers(self) -> Indices:
        """The number of each row's set."""
        return np.concatenate([segment.sets for segment in self.segments])

    def first_set_numbers(self) -> Indices:
        """The number of each class's first set, which stays with the class when it is renamed."""
        return np.concatenate([part.sets[part.samples.offsets[:-1]] for part in self.segments])

    def rows(self, places: Indices | None = None) -> Rows:
        """A copy of the rows of one or more classes, or for `None` of all."""
        if places is None:
            pieces = self.segments
            labels = self.labels
        else:
            located = map(self._locate, places.tolist())
            pieces = [segment.between(slot, slot + 1) for segment, slot in located]
            labels = self.labels[places]
        return Rows(
            samples=np.concatenate([piece.samples.values for piece in pieces]),
            labels=labels.repeat(np.concatenate([piece.samples.sizes for piece in pieces])),
            ids=joined([piece.ids for piece in pieces]),
            sets=np.concatenate([piece.sets for piece in pieces]),
        )

    def find_ids(self, ids: set[Any]) -> Indices:
        """The places of the classes that have a sample with one of `ids`."""
        places = []
        for segment, start in zip(self.segments, self._starts.tolist(), strict=False):
            own_ids = segment.ids.tolist()
            if not ids.isdisjoint(own_ids):
                rows = [row for row, id_ in enumerate(own_ids) if id_ in ids]
                places.extend(start + segment.samples.offsets.searchsorted(rows, side="right") - 1)
        return np.unique(np.array(places, np.intp))

    def spliced(self, dropped: Indices, new: "Store | None") -> "Store":
        """This store less the classes at the sorted places `dropped`, and with those of `new`."""
        old_labels = self.labels
        new_labels = old_labels[:0]
        if new is not None:
            old_labels, new_labels = in_one_type(old_labels, new.labels)
        # Each new class goes before the old one at its position.
        positions = old_labels.searchsorted(new_labels)
        packer = _Packer(_row_limit(self.n_features))
        is_dropped = set(dropped.tolist())
        cuts = np.union1d(positions, dropped)
        new_stops = positions.searchsorted(cuts, side="right")
        old_start = 0
        new_start = 0
        for cut, new_stop in zip(cuts.tolist(), new_stops.tolist(), strict=True):
            self._pack(packer, old_start, cut)
            if new is not None:
                new._pack(packer, new_start, new_stop)
            old_start = cut + (cut in is_dropped)
            new_start = new_stop
        self._pack(packer, old_start, len(old_labels))

        kept_labels = np.delete(old_labels, dropped) if len(dropped) else old_labels
        labels = np.insert(kept_labels, positions - dropped.searchsorted(positions), new_labels)
        return Store(labels, packer.finish())

    def _pack(self, packer: "_Packer", start: int, stop: int) -> None:
        """Hand the classes from `start` up to `stop` to `packer`."""
        if start == stop:
            return
        first, last = (self._starts.searchsorted([start, stop - 1], side="right") - 1).tolist()
        offset = int(self._starts[first])
        packer.add(self.segments[first], start - offset, stop - offset)
        if last > first:
            packer.add_whole(self.segments[first + 1 : last])
            packer.add(self.segments[last], 0, stop - int(self._starts[last]))


def _cuts(offsets: Indices, limit: int) -> list[int]:
    """The classes at which segments start, and the number of classes."""
    cuts = [0]
    while cuts[-1] < len(offsets) - 1:
        fitting = int(offsets.searchsorted(offsets[cuts[-1]] + limit, side="right")) - 1
        cuts.append(max(fitting, cuts[-1] + 1))
    return cuts


class _Packer:
    """Joins runs of classes into segments, and copies only those that are cut or merged."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._done: list[Segment] = []
        self._pieces: list[Segment] = []
        self._n_rows = 0
        self._has_view = False

    def add(self, segment: Segment, start: int, stop: int) -> None:
        """Add the classes of `segment` from `start` up to `stop`, or to its end."""
        is_whole = start == 0 and stop >= segment.n_classes
        piece = segment if is_whole else segment.between(start, min(stop, segment.n_classes))
        if self._n_rows + piece.n_rows > self._limit:
            self._close()
        self._pieces.append(piece)
        self._n_rows += piece.n_rows
        self._has_view |= not is_whole

    def add_whole(self, segments: Sequence[Segment]) -> None:
        """Add neighbouring segments. Only those at the ends may merge with others."""
        if segments:
            self.add(segments[0], 0, segments[0].n_classes)
        if len(segments) > 1:
            self._close()
            self._done += segments[1:-1]
            self.add(segments[-1], 0, segments[-1].n_classes)

    def finish(self) -> list[Segment]:
        """All segments."""
        self._close()
        return self._done

    def _close(self) -> None:
        if self._has_view or len(self._pieces) > 1:
            self._pieces = [Segment.concatenate(self._pieces)]
        self._done += self._pieces
        self._pieces = []
        self._n_rows = 0
        self._has_view = False
