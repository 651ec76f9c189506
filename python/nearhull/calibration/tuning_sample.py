"""A bounded part of a gallery on which to choose settings, divided into folds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..gallery.rows import Rows
from ..geometry.neighbours import nearest_samples
from ..spaces.whitening import class_means
from ..support.arrays import Floats, Indices, unit_rows
from .copies import copy_radius, find_copies, merged_groups
from .folds import dealt_folds, group_ranks

# The sample has about this many entries, but its rows are kept within these limits.
_ENTRIES = 1 << 23
_FEWEST_ROWS = 2_000
_MOST_ROWS = 20_000
# Rather than cut classes below this size, the sample leaves classes out.
_LEAST_CLASS = 10
# Each class that is drawn brings so many of its nearest rivals, itself among them.
_RIVALS = 8


class TuningSample(NamedTuple):
    """Each array has an entry for each row. The rows of a set are neighbours."""

    samples: Floats
    codes: Indices
    sets: Indices
    # From `dealt_folds`, so -1 for a row that is never held out.
    folds: Indices
    # Whether sets or groups had to be split, since too few classes have two.
    splits_groups: bool

    @classmethod
    def of(cls, rows: Rows, groups: NDArray[Any]) -> "TuningSample":
        """From a gallery's rows and the group of each."""
        codes = np.unique(rows.labels, return_inverse=True)[1]
        chosen = _bounded(rows.samples, codes)
        samples = rows.samples[chosen]
        codes = np.unique(codes[chosen], return_inverse=True)[1]
        folds, splits_groups = copy_proof_folds(samples, codes, groups[chosen])
        return cls(samples, codes, rows.sets[chosen], folds, splits_groups)


def copy_proof_folds(samples: Floats, codes: Indices, groups: NDArray[Any]) -> tuple[Indices, bool]:
    """Folds that hold out groups and copies whole, and whether groups had to be split after all."""
    # Directions would take all rows far from the origin for copies, so these are the rows as given.
    copies = find_copies(samples, codes, copy_radius(samples, codes))
    folds = dealt_folds(codes, merged_groups(codes, groups, copies))
    if np.mean(folds >= 0) >= 1 / 2:
        return folds, False
    by_rows = dealt_folds(codes, merged_groups(codes, np.arange(len(codes)), copies))
    mixed = np.where(folds >= 0, folds, by_rows)
    return mixed, bool(np.any(mixed != folds))


def _bounded(samples: Floats, codes: Indices) -> Indices:
    """The sorted rows of the sample."""
    limit = int(np.clip(_ENTRIES // samples.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    if len(codes) <= limit:
        return np.arange(len(codes))
    rng = np.random.default_rng(0)
    sizes = np.bincount(codes)
    is_drawn = np.ones(len(sizes), bool)
    smallest_total = np.minimum(sizes, _LEAST_CLASS).sum()
    if smallest_total > limit:
        is_drawn = _classes_with_rivals(
            samples, codes, int(len(sizes) * limit / smallest_total), rng
        )
    caps = np.unique(np.geomspace(_LEAST_CLASS, limit, 64).astype(int))
    totals = np.minimum(sizes[is_drawn], caps[:, None]).sum(axis=1)
    cap = caps[max(totals.searchsorted(limit, side="right") - 1, 0)]
    shuffled = rng.permutation(np.flatnonzero(is_drawn[codes]))
    turns = group_ranks(codes[shuffled], shuffled).ranks
    return np.sort(shuffled[turns < cap])


def _classes_with_rivals(
    samples: Floats, codes: Indices, count: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """About `count` classes. Random ones alone would be far easier to tell apart than all are."""
    means = class_means(samples, codes, normalize=True)
    directions = unit_rows(means - means.mean(axis=0))
    # A class of one row holds nothing out, so the larger ones are drawn first.
    shuffled = rng.permutation(len(means))
    seeds = shuffled[np.argsort(np.bincount(codes)[shuffled] == 1, kind="stable")]
    seeds = seeds[: max(count // _RIVALS, 1)]
    is_drawn = np.zeros(len(means), bool)
    is_drawn[nearest_samples(directions, directions[seeds], _RIVALS).rows] = True
    is_drawn[seeds] = True
    return is_drawn
