"""The groups that users give, such as tracks, kept by the numbers of their sets."""

from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..support.arrays import Indices
from ..support.labels import as_groups


class Groups(NamedTuple):
    """A key for each of the sorted `sets` that was given a group. Any other set is its own."""

    sets: Indices
    keys: NDArray[np.int64]

    @classmethod
    def none(cls) -> "Groups":
        """Those of a gallery that was given no groups."""
        return cls(np.empty(0, np.intp), np.empty(0, np.int64))

    def extended(self, rows: Rows, groups: ArrayLike | None) -> "Groups":
        """With the `groups` of newly enrolled `rows`, one for each set."""
        if groups is None:
            return self
        sets = rows.sets[rows.set_offsets()[:-1]]
        names, codes = as_groups(groups, len(sets))
        # A digest lets a track go on in a later call, and keeps no names.
        digests = (blake2b(str(name).encode(), digest_size=7).digest() for name in names)
        keys = np.array([int.from_bytes(digest, "big") for digest in digests], np.int64)
        # An enrolment that added nothing has left its numbers to this one.
        earlier = self.sets < sets[0]
        return Groups(np.r_[self.sets[earlier], sets], np.r_[self.keys[earlier], keys[codes]])

    def within(self, index: Index) -> "Groups":
        """Less the sets that have left `index`."""
        if len(self.sets) == 0:
            return self
        is_kept = np.isin(self.sets, index.store.set_numbers())
        return Groups(self.sets[is_kept], self.keys[is_kept])

    def of(self, sets: Indices) -> NDArray[Any]:
        """The key of each of these sets. Those with no group get negative ones."""
        if len(self.sets) == 0:
            return -1 - sets
        places = self.sets.searchsorted(sets).clip(max=len(self.sets) - 1)
        return np.where(self.sets[places] == sets, self.keys[places], -1 - sets)
