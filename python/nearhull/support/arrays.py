"""Users' arrays and sets, checked and in the forms that the rest of the package takes."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .. import _core

Floats: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Arrays: TypeAlias = dict[str, NDArray[Any]]

LARGEST_COUNT = 2**31 - 1
_FLOAT64 = np.dtype(np.float64)
_FLOAT32 = np.dtype(np.float32)


def _stacked(rows: Sequence[Any], name: str) -> NDArray[Any]:
    """A sequence of rows as one array, or an error that names the row that does not fit."""
    if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, rows))):
        for index, row in enumerate(rows):
            if np.ma.is_masked(row):
                raise ValueError(f"row {index} of {name} has masked entries: fill or drop them")
    try:
        return np.array(rows)
    except ValueError as error:
        raise ValueError(_misfit(rows, name) or f"{name} is not an array: {error}") from error


def _misfit(rows: Sequence[Any], name: str) -> str | None:
    """What is wrong with the first row whose length is not the usual one."""
    lengths = np.array([len(row) if hasattr(row, "__len__") else 0 for row in rows])
    if not lengths.any():
        return None
    usual = np.bincount(lengths[lengths > 0]).argmax()
    index = int(np.argmax(lengths != usual))
    if lengths[index] == usual:
        return None
    if not hasattr(rows[index], "__len__"):
        found = f"is {rows[index]!r}"
    elif lengths[index] == 0:
        found = "is empty"
    else:
        found = f"has {lengths[index]} entries"
    return f"row {index} of {name} {found}, but the other rows have {usual} entries"


def _unpacked(values: Any, name: str) -> Any:
    """A list of rows or a table's column of vectors as one array, and anything else as it is."""
    if issparse(values):
        raise ValueError(f"{name} is sparse, but dense data is needed: call its toarray()")
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries: fill or drop them")
    if isinstance(values, list | tuple):
        return _stacked(values, name)
    shape = tuple(getattr(values, "shape", ()))
    if not shape or shape[1:] not in ((), (1,)):
        return values
    column = np.asarray(values)
    if column.dtype == object and any(np.ndim(cell) for cell in column.flat):
        return _stacked(column.ravel().tolist(), name)
    # A polars column of arrays has one dimension more in NumPy.
    return values if column.shape == shape else column


def as_floats(values: ArrayLike | Sequence[ArrayLike], name: str) -> Floats:
    """An aligned array of float32 if it came so or in float16, and otherwise of float64."""
    if type(values) is np.ndarray and values.dtype in (_FLOAT64, _FLOAT32) and values.flags.aligned:
        return values
    unpacked = _unpacked(values, name)
    try:
        array = np.asarray(unpacked)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"its type is {array.dtype}")
        return np.require(array, _FLOAT32 if array.dtype.char in "ef" else _FLOAT64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error


def as_rows(
    values: ArrayLike | Sequence[ArrayLike], name: str, features: int | None = None
) -> Floats:
    """A finite 2-D array with a sample in each row."""
    rows = as_floats(values, name)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must be 2-D with a sample a row, but has shape {rows.shape}")
    if features not in (None, rows.shape[1]):
        raise ValueError(f"{name} has {rows.shape[1]} features, but {features} are expected")
    _core.validate(rows, name)
    return rows


def _first_entry(X: Any) -> Any:
    """The first row or set of a sequence, or `None` for a table or anything else."""
    if isinstance(X, list | tuple) or len(getattr(X, "shape", ())) in (1, 3):
        return next(iter(X), None)
    return None


def _refuse_paths(X: Any) -> None:
    first = _first_entry(X)
    if isinstance(first, str | os.PathLike):
        raise ValueError(
            f"X holds paths or text, such as {os.fspath(first)!r}, but features are needed. For "
            "images, put nearhull.images.CNNFeatures before the classifier in a pipeline"
        )


def read_table(estimator: BaseEstimator, X: Any, reset: bool) -> NDArray[Any]:
    """`X` as a 2-D array of its own type, whose features are noted or checked on `estimator`."""
    # scikit-learn's checks take longer than a small query does, so a plain array passes them by.
    is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) > 0
    if (
        is_plain
        and not reset
        and X.shape[1] == estimator.n_features_in_
        and not hasattr(estimator, "feature_names_in_")
    ):
        return np.asarray(X)
    _refuse_paths(X)
    _refuse_paths(_first_entry(X))
    if is_sets(X):
        raise ValueError(
            f"X holds sets, but {type(estimator).__name__} takes one vector a row. Stack the sets "
            "with numpy.vstack, or use a classifier of sets, such as MutualSubspace"
        )
    table = _unpacked(X, "X")
    return np.asarray(validate_data(estimator, table, reset=reset, ensure_all_finite=False))


def is_sets(X: Any) -> bool:
    """Whether `X` looks like a sequence of sets and not like one matrix."""
    first = _first_entry(X)
    if len(getattr(first, "shape", ())) >= 2:
        return True
    frame = _first_entry(first)
    return hasattr(frame, "__len__") and not isinstance(frame, str)


def as_sets(X: Any, name: str = "X", features: int | None = None) -> list[Floats]:
    """A list of finite, non-empty 2-D arrays with the same features."""
    if isinstance(X, str) or not hasattr(X, "__iter__"):
        raise ValueError(f"{name} must be a sequence of sets, but is a {type(X).__name__}")
    _refuse_paths(X)
    _refuse_paths(_first_entry(X))
    one_matrix = (
        f"{name} is one 2-D array, but a sequence of sets is expected. "
        f"Pass [{name}] for one set, or split rows into sets with group_sets"
    )
    if len(getattr(X, "shape", ())) == 2:
        raise ValueError(one_matrix)
    sets: list[Floats] = []
    for index, values in enumerate(X):
        place = f"set {index} of {name}"
        if values is None:
            raise ValueError(f"{place} is None")
        rows = as_floats(values, place)
        if rows.ndim > 0 and len(rows) == 0:
            raise ValueError(f"{place} is empty")
        if index == 0 and rows.ndim == 1:
            raise ValueError(one_matrix)
        sets.append(as_rows(rows, place, features))
        features = rows.shape[1]
    if not sets:
        raise ValueError(f"{name} holds no sets")
    return sets


def read_sets(estimator: BaseEstimator, X: Any, reset: bool) -> list[Floats]:
    """`X` as a list of sets, whose features and column names are noted or checked."""
    given = X if hasattr(X, "__len__") or not hasattr(X, "__iter__") else list(X)
    sets = as_sets(given, "X", None if reset else estimator.n_features_in_)
    for index, (table, rows) in enumerate(zip(given, sets, strict=True)):
        is_first = reset and index == 0
        has_names = hasattr(table, "columns") and table.shape == rows.shape
        if is_first or has_names or hasattr(estimator, "feature_names_in_"):
            checked = table if has_names else rows
            validate_data(estimator, checked, reset=is_first, skip_check_array=True)
    return sets


def require_directions(sets: list[Floats], name: str = "X") -> None:
    """Refuse a set that the angle methods can make nothing of."""
    for index, rows in enumerate(sets):
        if not (rows[0].any() or rows.any()):
            raise ValueError(f"set {index} of {name} is all zeros, so it has no direction")


def unit_rows(rows: Floats) -> Doubles:
    """The rows scaled to unit length. Zero rows stay zero."""
    doubles = rows.astype(np.float64, copy=False)
    lengths = np.sqrt(squared_lengths(doubles))
    return np.multiply(doubles, 1.0 / np.where(lengths > 0, lengths, np.inf)[:, None])


def squared_lengths(vectors: Doubles) -> Doubles:
    """The squared length along the last axis."""
    squares: Doubles = np.einsum("...i,...i->...", vectors, vectors)
    return squares


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """`array`, read-only, aligned and row by row. It is copied only if it has to be.

    An array from a pickle may be unaligned. One from a file lies row by row, and BLAS would round
    differently for another layout.
    """
    plain: NDArray[Any] = np.require(array, requirements=["ALIGNED", "C_CONTIGUOUS"])
    plain.flags.writeable = False
    return plain


def take(X: Any, places: Indices) -> Any:
    """Some of the rows of an array, or of the sets of a list."""
    return [X[place] for place in places] if isinstance(X, list) else X[places]


def rows_by_code(codes: Indices) -> list[Indices]:
    """The positions of each of the codes 0, 1, ..., in their order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def grouped(places: Indices) -> list[tuple[int, Indices]]:
    """Each class among `places`, with the positions at which it stands there."""
    classes, codes = np.unique(places, return_inverse=True)
    return list(zip(classes.tolist(), rows_by_code(codes), strict=False))


def as_count(value: object, name: str, also: str = "") -> int:
    """A parameter that has to be a positive integer, or else one of the forms that `also` lists."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer{also}, but is {value!r}")
    if int(value) > LARGEST_COUNT:
        raise ValueError(f"{name} must be at most {LARGEST_COUNT}, but is {value}")
    return int(value)


def evenly(count: int, most: int) -> Indices:
    """At most `most` of the places from 0 to `count`, spread evenly."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(np.intp))
