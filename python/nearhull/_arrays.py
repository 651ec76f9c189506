"""Users' arrays, sets and labels, checked and in the forms that the rest of the package takes."""

from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d, validate_data

from . import _core

Floats: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Labels: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, NDArray[Any]]

LARGEST_COUNT = 2**31 - 1
_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)


def _refuse_special(values: Any, name: str) -> None:
    if issparse(values):
        raise ValueError(f"{name} is sparse, but dense data is needed: call its toarray()")
    if np.ma.isMaskedArray(values) and values.mask.any():
        raise ValueError(f"{name} has masked entries: fill or drop them")


def as_floats(values: ArrayLike, name: str) -> Floats:
    """An aligned array of float32 if it came so, or else of float64. Copies only if needed."""
    if type(values) is np.ndarray and values.dtype in (_FLOAT64, _FLOAT32) and values.flags.aligned:
        return values
    _refuse_special(values, name)
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"its type is {array.dtype}")
        return np.require(array, _FLOAT32 if array.dtype.char == "f" else _FLOAT64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error


def as_rows(values: ArrayLike, name: str, features: int | None = None) -> Floats:
    """A finite 2-D array with a sample in each row."""
    rows = as_floats(values, name)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must be 2-D with a sample a row, but has shape {rows.shape}")
    if features not in (None, rows.shape[1]):
        raise ValueError(f"{name} has {rows.shape[1]} features, but {features} are expected")
    _core.validate(rows, name)
    return rows


def read_table(estimator: Any, X: Any, reset: bool) -> NDArray[Any]:
    """`X` as a 2-D array of its own type, whose features are noted or checked on `estimator`."""
    # scikit-learn's checks take longer than a small query does, so a plain array passes them by.
    is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) > 0
    if (
        reset
        or not is_plain
        or X.shape[1] != estimator.n_features_in_
        or hasattr(estimator, "feature_names_in_")
    ):
        _refuse_special(X, "X")
        X = validate_data(estimator, X, reset=reset, ensure_all_finite=False)
    return np.asarray(X)


def is_sets(X: Any) -> bool:
    """Whether `X` looks like a sequence of sets and not like one matrix."""
    if getattr(X, "ndim", None) == 2 or hasattr(X, "columns"):
        return False
    return hasattr(X, "__len__") and len(X) > 0 and np.ndim(next(iter(X))) >= 2


def as_sets(X: Any, name: str = "X", features: int | None = None) -> list[Floats]:
    """A list of finite, non-empty 2-D arrays with the same features."""
    if isinstance(X, str) or not hasattr(X, "__iter__"):
        raise ValueError(f"{name} must be a sequence of sets, but is a {type(X).__name__}")
    is_matrix = getattr(X, "ndim", None) == 2 or hasattr(X, "columns")
    sets: list[Floats] = []
    for index, values in enumerate([] if is_matrix else X):
        place = f"set {index} of {name}"
        rows = as_floats(values, place)
        if rows.ndim > 0 and len(rows) == 0:
            raise ValueError(f"{place} is empty")
        if is_matrix := index == 0 and rows.ndim == 1:
            break
        sets.append(as_rows(rows, place, features))
        features = rows.shape[1]
    if is_matrix:
        raise ValueError(
            f"{name} is one 2-D array, but a sequence of sets is expected. "
            f"Pass [{name}] for one set, or split rows into sets with group_sets"
        )
    if not sets:
        raise ValueError(f"{name} holds no sets")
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


def label_kind(label: object) -> str:
    """Labels of different kinds cannot be ordered, or would turn into each other in an array."""
    if isinstance(label, str):
        return "text"
    if isinstance(label, bool | np.bool_):
        return "boolean"
    return "number" if isinstance(label, Real) else type(label).__name__


def as_labels(y: Any, count: int) -> Labels:
    """One class label for each of `count` samples or sets."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    labels: Labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(labels)}")
    given = labels if labels.dtype == object else y if isinstance(y, list | tuple) else labels[:1]
    kinds = {label_kind(label) for label in np.asarray(given, dtype=object).ravel()}
    if len(kinds) > 1 or not kinds <= {"text", "boolean", "number"}:
        found = " and ".join(sorted(kinds))
        raise ValueError(f"Unknown label type: y holds {found}; use only text or only numbers")
    if kinds == {"number"} and labels.dtype.kind in "fO":
        numbers = labels.astype(np.float64)
        if len(odd := np.flatnonzero(~np.isfinite(numbers) | (numbers != np.round(numbers)))):
            raise ValueError(
                f"Unknown label type: continuous. y[{odd[0]}] is {labels[odd[0]]}, "
                "but a class is text or a whole number, and not NaN or infinity"
            )
    return labels


def take(X: Any, places: Indices) -> Any:
    """Some of the rows of an array, or of the sets of a list."""
    return [X[place] for place in places] if isinstance(X, list) else X[places]


def as_groups(groups: Any, count: int) -> tuple[NDArray[Any], Indices]:
    """The sorted ids among `groups`, and the place there of each of `count` entries."""
    given = np.asarray(groups)
    if given.shape != (count,):
        raise ValueError(f"groups must have shape ({count},), but has shape {given.shape}")
    try:
        if np.any(given != given):
            raise TypeError("some are missing")
        return np.unique(given, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"groups must be all text or all numbers: {error}") from error


def rows_by_code(codes: Indices) -> list[Indices]:
    """The positions of each of the codes 0, 1, ..., in their order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def as_count(value: object, name: str, also: str = "") -> int:
    """A parameter that has to be a positive integer, or else one of the forms that `also` lists."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer{also}, but is {value!r}")
    if int(value) > LARGEST_COUNT:
        raise ValueError(f"{name} must be at most {LARGEST_COUNT}, but is {value}")
    return int(value)
