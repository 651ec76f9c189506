"""Reading what users pass to a classifier into the rows and queries that the index takes."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..gallery.rows import Rows
from ..models.base import ClassModel, Queries
from ..support.arrays import (
    Doubles,
    Floats,
    Indices,
    as_rows,
    is_sets,
    read_sets,
    read_table,
    require_directions,
)
from ..support.labels import Label, Labels, as_ids, as_labels
from ..support.ragged import Ragged, offsets_of

# One vector a row, or a sequence of sets, each with one vector a row.
Data: TypeAlias = ArrayLike | Sequence[ArrayLike]
SampleId: TypeAlias = str | int | os.PathLike[str]
SampleIds: TypeAlias = ArrayLike | Sequence[SampleId] | Sequence[Sequence[SampleId]]
OneOrMoreLabels: TypeAlias = Label | Iterable[Label]


class Samples(NamedTuple):
    """What a classifier has enrolled, in the form that its `fit` takes.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features), or a list of such arrays for sets
    y : ndarray of shape (n_samples,) or (n_sets,)
    sample_ids : ndarray of shape (n_samples,), or a list of such arrays for sets
    """

    X: Floats | list[Floats]
    y: Labels
    sample_ids: Labels | list[Labels]

    @classmethod
    def of(cls, rows: Rows, *, as_sets: bool) -> "Samples":
        """From a gallery's rows."""
        if not as_sets:
            return cls(rows.samples, rows.labels, rows.ids)
        offsets = rows.set_offsets()
        return cls(rows.split_samples(), rows.labels[offsets[:-1]], list(Ragged(rows.ids, offsets)))


class NearestClasses(NamedTuple):
    """The nearest classes of each query, nearest first.

    Attributes
    ----------
    labels : ndarray of shape (n_queries, k)
    distances : ndarray of shape (n_queries, k)
    """

    labels: Labels
    distances: Doubles


def read_queries(
    estimator: BaseEstimator, kind: ClassModel | type[ClassModel], X: Data, *, reset: bool = False
) -> Queries:
    """A list of valid sets, or a 2-D array whose values are still to be checked.

    The features are checked against those of `estimator`, or with `reset` noted on it.
    """
    if kind.takes_vectors and not (kind.takes_sets and is_sets(X)):
        return read_table(estimator, X, reset)
    sets = read_sets(estimator, X, reset)
    if kind.is_angular:
        require_directions(sets)
    return sets


def read_rows(queries: Queries, y: ArrayLike, sample_ids: SampleIds | None, first_id: int) -> Rows:
    """Training data from `read_queries` as rows, with sets and default ids from `first_id`."""
    labels = as_labels(y, len(queries))
    if isinstance(queries, list):
        sizes = np.array([len(frames) for frames in queries])
        samples = np.concatenate(queries)
        labels = labels.repeat(sizes)
        sets = first_id + offsets_of(sizes)[:-1].repeat(sizes)
        if sample_ids is not None:
            sample_ids = _frame_ids(sample_ids, sizes)
    else:
        samples = as_rows(queries, "X")
        sets = first_id + np.arange(len(samples))
    if sample_ids is None:
        return Rows(samples, labels, first_id + np.arange(len(samples)), sets)
    return Rows(samples, labels, as_ids(sample_ids, len(samples)), sets)


def _frame_ids(sample_ids: Any, sizes: Indices) -> list[Any]:
    """An id for each frame of all sets, from a sequence of ids or one id for each set."""
    is_sequence = hasattr(sample_ids, "__len__") and not isinstance(sample_ids, str)
    if not is_sequence or len(sample_ids) != len(sizes):
        raise ValueError(f"sample_ids must have an entry for each of the {len(sizes)} sets")
    ids: list[Any] = []
    for index, (given, size) in enumerate(zip(sample_ids, sizes, strict=True)):
        is_one = isinstance(given, os.PathLike) or np.ndim(given) == 0
        if not is_one and len(given) != size:
            raise ValueError(f"set {index} has {size} frames, but {len(given)} sample_ids")
        ids.extend([given] * size if is_one else given)
    return ids
