"""The size of a class as far as it bears on thresholds: copies and tracks count once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..support.arrays import Doubles, Floats, Indices
from .copies import copy_radius, find_copies, merged_groups
from .folds import group_ranks
from .groups import Groups
from .held_out import set_means

# The copies of this many sets of a class are looked for. Past that, size hardly matters.
_CANDIDATES = 256


class Sets(NamedTuple):
    """The sets of some rows. A single vector is a set. Each array has an entry for each set."""

    # Where each starts among the rows, and where the last ends.
    offsets: Indices
    codes: Indices
    # A number that sets share if they are in one group or are copies.
    groups: Indices
    # Whether all copies of the set are known.
    is_candidate: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: Rows, groups: Groups, index: Index, radius: float) -> "Sets":
        """From rows of the classes of `index`."""
        offsets = rows.set_offsets()
        codes = np.unique(rows.labels[offsets[:-1]], return_inverse=True)[1]
        ranks, counts = group_ranks(codes, np.arange(len(codes)))
        is_candidate = ranks % -(-counts // _CANDIDATES) == 0
        copies = find_copies(set_points(rows, index), codes, radius, is_candidate)
        merged = merged_groups(codes, groups.of(rows.sets[offsets[:-1]]), copies)
        return cls(offsets, codes, merged, is_candidate)

    def class_sizes(self, lengths: Indices | None = None) -> Doubles:
        """Each class's number of groups, times the root of the mean length of its sets.

        `lengths` may give shorter ones for the sets, with 0 for those that are hidden.
        """
        lengths = np.diff(self.offsets) if lengths is None else lengths
        present = np.flatnonzero(lengths)
        codes = self.codes[present]
        firsts = np.unique(self.groups[present], return_index=True)[1]
        mean_lengths = np.bincount(codes, lengths[present]) / np.bincount(codes)
        return np.asarray(np.bincount(codes[firsts]) * np.sqrt(mean_lengths))


def set_points(rows: Rows, index: Index) -> Floats:
    """The points among which copies are looked for: one for each set."""
    frames = index.model.comparable(rows.samples) if index.model.is_angular else rows.samples
    return set_means(frames, rows.set_offsets())


def radius_of(rows: Rows, index: Index) -> float:
    """The distance below which two sets of a gallery with these rows may be copies."""
    codes = np.unique(rows.labels[rows.set_offsets()[:-1]], return_inverse=True)[1]
    return copy_radius(set_points(rows, index), codes)


def sizes_after_edit(
    old: Index, sizes: Doubles, new: Index, groups: Groups, radius: float
) -> Doubles:
    """The sizes of the classes of `new`. Only those that differ from `old` are counted again."""
    # A class is unchanged if it begins with the same set and has as many rows.
    old_firsts = old.store.first_set_numbers()
    new_firsts = new.store.first_set_numbers()
    order = np.argsort(old_firsts)
    matches = order[old_firsts.searchsorted(new_firsts, sorter=order).clip(max=len(order) - 1)]
    is_same = (old_firsts[matches] == new_firsts) & (old.store.sizes[matches] == new.store.sizes)
    updated = sizes[matches]
    changed = np.flatnonzero(~is_same)
    if len(changed):
        updated[changed] = Sets.of(new.store.rows(changed), groups, new, radius).class_sizes()
    return np.asarray(updated)
