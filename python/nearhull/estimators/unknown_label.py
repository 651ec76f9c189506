"""The label of a rejected query, which must differ from every class."""

import numpy as np
from numpy.typing import NDArray

from ..support.labels import Label, Labels, exact_array, label_kind, places_among


def unknown_label(given: Label | None, classes: Labels) -> Label:
    """The label that was `given`, or else the default for these classes."""
    kind = label_kind(classes[0])
    if given is None:
        given = "unknown" if kind == "text" else -1
    if np.ndim(given) != 0:
        raise ValueError(f"unknown_label must be one value, but is {given!r}")
    # NaN and fractions are no classes, and do not compare with large integers.
    is_comparable = label_kind(given) == kind and (kind != "number" or float(given).is_integer())
    if is_comparable and len(places_among(classes, exact_array([given]))):
        raise ValueError(f"{given!r} is a class, so choose another unknown_label")
    return given


def or_unknown(labels: Labels, is_accepted: NDArray[np.bool_], label: Label) -> Labels:
    """`labels`, with `label` in the place of those that are not accepted."""
    unknown = np.array([label])
    dtype = np.dtype(object)
    # A common type would turn numbers into text, and large integers into floats.
    if label_kind(unknown[0]) == label_kind(labels[0]):
        dtype = np.result_type(labels, unknown)
        if dtype.kind == "f" and labels.dtype.kind != "f":
            dtype = np.dtype(object)
    return np.where(is_accepted, labels.astype(dtype), unknown.astype(dtype))
