"""Labels, sample ids and groups: names that must come back exactly as they were given."""

import os
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import DataConversionWarning

from .arrays import Indices

Label: TypeAlias = str | int | float | bool | np.generic
Labels: TypeAlias = NDArray[Any]

# Every whole number up to this is exact in float64.
_LARGEST_EXACT_FLOAT = 2**53


def label_kind(label: object) -> str:
    """Labels of different kinds cannot be ordered, or would turn into each other in an array."""
    return _kind_of_type(type(label))


def _kind_of_type(kind: type) -> str:
    if issubclass(kind, str):
        return "text"
    if issubclass(kind, bool | np.bool_):
        return "boolean"
    # NumPy counts its time spans among the integers.
    if not issubclass(kind, np.timedelta64) and issubclass(kind, Real):
        return "number"
    return kind.__name__


def _integers(values: Iterable[Any], preferred: np.dtype[Any] | None = None) -> Labels:
    """Whole numbers in the first type that holds them all. NumPy would fall back on floats."""
    numbers = [int(value) for value in values]
    least = min(numbers, default=0)
    most = max(numbers, default=0)
    for dtype in (preferred or np.int64, np.int64, np.uint64):
        limits = np.iinfo(dtype)
        if limits.min <= least and most <= limits.max:
            return np.array(numbers, dtype)
    return np.array(numbers, object)


def exact_array(values: Any) -> Labels:
    """`values` as an array in which no two have merged. Those of mixed kinds stay objects."""
    if isinstance(values, np.ndarray):
        # NumPy's strings of variable width cannot be saved without pickle.
        return values.astype(object) if values.dtype.kind == "T" else np.asarray(values)
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        # A column of integers that may be null comes out as floats.
        if array.dtype.kind != "f" or not hasattr(values, "to_list"):
            return array
        values = values.to_list()
    objects = np.array(values, object)
    types = set(map(type, objects.flat))
    kinds = set(map(_kind_of_type, types))
    if kinds not in ({"text"}, {"boolean"}, {"number"}):
        return objects
    array = np.array(values)
    if array.dtype.kind != "f":
        return array
    if all(issubclass(kind, Integral) for kind in types):
        return _integers(objects.flat).reshape(objects.shape)
    return objects if np.any(np.abs(array) >= _LARGEST_EXACT_FLOAT) else array


def in_one_type(known: Labels, new: Labels) -> tuple[Labels, Labels]:
    """Two arrays of labels of one kind, in a type that holds both exactly."""
    kinds = {known.dtype.kind, new.dtype.kind}
    dtype = np.result_type(known, new)
    if dtype.kind == "f" and kinds != {"f"}:
        # Labels are whole numbers, so integers hold those that came as floats too.
        preferred = known.dtype if known.dtype.kind in "iu" else None
        extremes = [extreme for part in (known, new) for extreme in (part.min(), part.max())]
        fits_floats = max(abs(int(extreme)) for extreme in extremes) <= _LARGEST_EXACT_FLOAT
        if preferred is not None or not fits_floats:
            dtype = _integers(extremes, preferred).dtype
    return known.astype(dtype, copy=False), new.astype(dtype, copy=False)


def _refuse_missing(values: Labels, name: str) -> None:
    if values.dtype.kind == "f":
        missing = np.flatnonzero(np.isnan(values)).tolist()
    elif values.dtype == object and not set(map(type, values)) <= {str, int}:
        missing = [row for row, value in enumerate(values) if _is_missing(value)]
    else:
        return
    if missing:
        row = missing[0]
        raise ValueError(f"{name}[{row}] is {values[row]}, so it is missing: fill or drop that row")


def _is_missing(value: object) -> bool:
    # pandas' NA has no truth value, so it is known by its name.
    is_null = value is None or type(value).__name__ in ("NAType", "NaTType")
    return is_null or (isinstance(value, float | np.floating) and bool(np.isnan(value)))


def _one_kind(values: Labels, name: str) -> str:
    """The kind of all `values`, of which there is at least one."""
    first = label_kind(values[0])
    if values.dtype == object and len(set(map(_kind_of_type, set(map(type, values))))) > 1:
        row = next(row for row, value in enumerate(values) if label_kind(value) != first)
        raise ValueError(
            f"{name} mixes {first} and {label_kind(values[row])}: {name}[0] is {values[0]!r} and "
            f"{name}[{row}] is {values[row]!r}. It must be all text or all numbers"
        )
    return first


def as_labels(y: ArrayLike | None, count: int, name: str = "y") -> Labels:
    """One class label for each of `count` samples or sets."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError(f"{name} has masked entries: fill or drop them")
    labels = exact_array(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()"
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, but has shape {labels.shape}")
    if len(labels) != count:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {count} and {len(labels)}"
        )
    if count == 0:
        return labels
    _refuse_missing(labels, name)
    kind = _one_kind(labels, name)
    if kind not in ("text", "boolean", "number"):
        raise ValueError(f"Unknown label type: {name} holds {kind}; use text or whole numbers")
    if kind == "number" and labels.dtype.kind in "fO":
        _refuse_fractions(labels, name)
    return labels


def _refuse_fractions(labels: Labels, name: str) -> None:
    numbers = labels.astype(np.float64)
    odd = np.flatnonzero(np.isinf(numbers) | (numbers != np.round(numbers)))
    if len(odd):
        raise ValueError(
            f"Unknown label type: continuous. {name}[{odd[0]}] is {labels[odd[0]]}, "
            "but a class is text or a whole number"
        )


def as_list(values: Any) -> list[Any]:
    """One label or id, or a collection of them, as a list."""
    is_one = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return [values] if is_one or getattr(values, "ndim", None) == 0 else list(values)


def places_of(classes: Labels, wanted: Any) -> Indices:
    """The place in the sorted `classes` of one label, or of each of several."""
    given = as_list(wanted)
    if not given:
        return np.empty(0, np.intp)
    kind = label_kind(classes[0])
    for label in given:
        if label_kind(label) != kind or (kind == "number" and not float(label).is_integer()):
            raise ValueError(f"{label!r} is not a class of this model")
    known, labels = in_one_type(classes, exact_array(given))
    places = np.searchsorted(known, labels).clip(max=len(known) - 1)
    absent = np.flatnonzero(known[places] != labels)
    if len(absent):
        raise ValueError(f"{given[absent[0]]!r} is not a class of this model")
    return places


def places_among(classes: Labels, labels: Labels) -> Indices:
    """The sorted places in `classes` of those of `labels` that are there. Both are of one kind."""
    known, given = in_one_type(classes, np.unique(labels))
    places = known.searchsorted(given).clip(max=len(known) - 1)
    found: Indices = places[known[places] == given]
    return found


def as_ids(sample_ids: Any, count: int) -> Labels:
    """Text or an integer for each of `count` samples. Paths become text."""
    ids = exact_array(sample_ids)
    if ids.shape != (count,):
        raise ValueError(f"sample_ids must name {count} samples, but has shape {ids.shape}")
    if count == 0:
        return ids
    if ids.dtype == object:
        for row, id_ in enumerate(ids):
            if isinstance(id_, bool) or not isinstance(id_, str | os.PathLike | Integral):
                raise ValueError(f"sample_ids[{row}] is {id_!r}, not text, a path or an integer")
        return exact_array([os.fspath(id_) if isinstance(id_, os.PathLike) else id_ for id_ in ids])
    if ids.dtype.kind not in "iuU":
        raise ValueError(f"sample_ids must be text, paths or integers, but are {ids.dtype}")
    return ids.copy()


def as_groups(groups: ArrayLike, count: int) -> tuple[Labels, Indices]:
    """The sorted ids among `groups`, and the place there of each of `count` entries."""
    given = exact_array(groups)
    if given.shape != (count,):
        raise ValueError(f"groups must have shape ({count},), but has shape {given.shape}")
    if count:
        _refuse_missing(given, "groups")
        _one_kind(given, "groups")
    return np.unique(given, return_inverse=True)


def accuracy(predicted: Labels, y: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """The share of right labels. scikit-learn's would merge large integers as floats."""
    truth = exact_array(y)
    # The label of a stranger may be of another kind than the classes.
    if truth.dtype != object or truth.shape != predicted.shape:
        truth = as_labels(y, len(predicted))
    is_right = predicted.astype(object) == truth.astype(object)
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    return float(np.average(is_right, weights=weights))
