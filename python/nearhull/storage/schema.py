"""The words in which a format version states what its fields hold, and the check of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.ragged import Chunks

# The length that each named dimension has been found to have.
Lengths = dict[str, int]


@dataclass(frozen=True)
class Array:
    """An array, or chunks of one, of these NumPy `kinds`. Dimensions of one name are equal.

    The dimension ``"*"`` may have any length. If there is a `total`, the entries are sizes that add
    up to the length of that name.
    """

    kinds: str
    shape: tuple[str, ...]
    total: str | None = None


@dataclass(frozen=True)
class Optional:
    """A field that may be absent or `None`."""

    rule: Any


def check_fields(value: Any, rule: Any, place: str, lengths: Lengths) -> None:
    """Raise a `ValueError` unless `value` follows `rule`.

    A rule is an `Array`, an `Optional`, a type, a list of the rule for every item, or a dict of the
    rule for each field.
    """
    if isinstance(rule, Optional):
        if value is not None:
            check_fields(value, rule.rule, place, lengths)
    elif isinstance(rule, Array):
        _check_array(value, rule, place, lengths)
    elif isinstance(rule, list):
        check_fields(value, list, place, lengths)
        for index, item in enumerate(value):
            check_fields(item, rule[0], f"{place}[{index}]", lengths)
    elif isinstance(rule, dict):
        check_fields(value, dict, place, lengths)
        if value.keys() - rule.keys():
            raise ValueError(f"{place} has the unknown fields {sorted(value.keys() - rule.keys())}")
        for name, field_rule in rule.items():
            check_fields(value.get(name), field_rule, f"{place}.{name}", lengths)
    elif not isinstance(value, rule):
        raise ValueError(f"{place} is missing, or is of the wrong type {type(value).__name__}")


def _check_array(value: Any, rule: Array, place: str, lengths: Lengths) -> None:
    parts = value.parts if isinstance(value, Chunks) else [value]
    for part in parts:
        check_fields(part, np.ndarray, place, lengths)
        if part.dtype.kind not in rule.kinds or part.ndim != len(rule.shape):
            raise ValueError(f"{place} has {part.ndim} dimensions of {part.dtype}")
        if part.dtype.kind == "f" and np.isnan(part.min(initial=0)):
            raise ValueError(f"{place} holds NaN")
        for name, length in zip(rule.shape[1:], part.shape[1:], strict=True):
            _agree(name, length, place, lengths)
    if rule.shape:
        _agree(rule.shape[0], sum(map(len, parts)), place, lengths)
    if rule.total is not None:
        if value.min(initial=0) < 0:
            raise ValueError(f"{place} holds a negative size")
        _agree(rule.total, sum(value.tolist()), place, lengths)


def _agree(name: str, length: int, place: str, lengths: Lengths) -> None:
    if name != "*" and lengths.setdefault(name, length) != length:
        raise ValueError(f"{place} has {length} {name}, but another field has {lengths[name]}")
