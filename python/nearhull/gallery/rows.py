"""Labelled samples as flat arrays, on their way into a store or out of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Floats, Indices
from ..support.labels import Labels, in_one_type
from ..support.ragged import Ragged, joined


class Rows(NamedTuple):
    """Each array has an entry for each row. The rows of a set are neighbours."""

    samples: Floats
    labels: Labels
    ids: Labels
    # A number that the rows of one set share. A single vector is a set of its own.
    sets: Indices

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        """A copy of all `parts`."""
        labels = parts[0].labels
        for part in parts[1:]:
            labels = np.concatenate(in_one_type(labels, part.labels))
        return cls(
            samples=np.concatenate([part.samples for part in parts]),
            labels=labels,
            ids=joined([part.ids for part in parts]),
            sets=np.concatenate([part.sets for part in parts]),
        )

    def take(self, which: Indices | NDArray[np.bool_]) -> "Rows":
        """A copy of some rows."""
        return Rows(self.samples[which], self.labels[which], self.ids[which], self.sets[which])

    def set_offsets(self) -> Indices:
        """Where each set starts, and where the last one ends."""
        starts = np.flatnonzero(self.sets[1:] != self.sets[:-1]) + 1
        return np.concatenate([[0], starts, [len(self.sets)]])

    def split_samples(self) -> list[Floats]:
        """A view of the frames of each set."""
        return list(Ragged(self.samples, self.set_offsets()))

    def repeats_of(self, earlier: "Rows") -> NDArray[np.bool_]:
        """Whether each row has the label, the id and the values of a row of `earlier`."""
        names = list(zip(self.labels.tolist(), self.ids.tolist(), strict=True))
        earlier_names = list(zip(earlier.labels.tolist(), earlier.ids.tolist(), strict=True))
        common = set(names).intersection(earlier_names)
        known = {
            (name, _value_key(sample))
            for name, sample in zip(earlier_names, earlier.samples, strict=True)
            if name in common
        }
        pairs = zip(names, self.samples, strict=True)
        return np.array(
            [name in common and (name, _value_key(row)) in known for name, row in pairs]
        )


def _value_key(sample: Floats) -> bytes:
    # Adding zero gives -0.0 the bytes of 0.0.
    return (sample.astype(np.float64) + 0.0).tobytes()
