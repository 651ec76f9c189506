"""Folds that hold out whole groups, and always leave each class something to train on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Indices
from ..support.ragged import offsets_of

FOLDS = 5


class GroupRanks(NamedTuple):
    """For each row: its group's place within its class, and how many groups that class has."""

    ranks: Indices
    counts: Indices


def group_numbers(codes: Indices, groups: NDArray[Any]) -> Indices:
    """The groups, numbered class by class in the order in which they first appear.

    An id that is used in two classes makes two groups.
    """
    ids = np.unique(groups, return_inverse=True)[1]
    _, first_rows, numbers = np.unique(
        codes * len(ids) + ids, return_index=True, return_inverse=True
    )
    renumbered: Indices = np.argsort(np.lexsort((first_rows, codes[first_rows])))[numbers]
    return renumbered


def group_ranks(codes: Indices, groups: NDArray[Any]) -> GroupRanks:
    """Where each row's group stands in its class. The classes are numbered by `codes`."""
    numbers = group_numbers(codes, groups)
    first_rows = np.unique(numbers, return_index=True)[1]
    counts = np.bincount(codes[first_rows])
    return GroupRanks(ranks=numbers - offsets_of(counts)[codes], counts=counts[codes])


def dealt_folds(codes: Indices, groups: NDArray[Any]) -> Indices:
    """The fold of each row, or -1 if its class has no other group.

    Each class starts one fold further on, so a fold takes rows from only some of the small ones.
    """
    ranks, counts = group_ranks(codes, groups)
    return np.where(counts > 1, (codes + ranks) % FOLDS, -1)
