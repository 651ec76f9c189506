"""Folds that hold out whole groups, and always leave each class something to train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Indices, rows_by_code

FOLDS = 5


def group_ranks(labels: NDArray[Any], groups: NDArray[Any]) -> tuple[Indices, Indices, Indices]:
    """For each row: its class's place, its group's place in that class, and the class's groups.

    Groups are counted in the order in which they first appear.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    ranks, counts = np.empty_like(classes), np.empty_like(classes)
    for rows in rows_by_code(classes):
        _, first, codes = np.unique(groups[rows], return_index=True, return_inverse=True)
        ranks[rows], counts[rows] = np.argsort(np.argsort(first))[codes], len(first)
    return classes, ranks, counts


def dealt_folds(labels: NDArray[Any], groups: NDArray[Any]) -> Indices:
    """The fold of each row, or -1 if its class has no other group."""
    classes, ranks, counts = group_ranks(labels, groups)
    return np.where(counts > 1, (classes + ranks) % FOLDS, -1)
