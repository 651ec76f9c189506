"""Checks of the parameters that the image estimators share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..support.arrays import as_count


def check_positive(name: str, value: Any) -> float:
    """Return `value`, which must be a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}.")
    return float(value)


def check_bit_depth(value: Any) -> int | None:
    """Return `value`, which must be None or an integer from 8 to 16."""
    if value is None:
        return None
    if not isinstance(value, Integral) or not 8 <= int(value) <= 16:
        raise ValueError(f"bit_depth must be None or an integer from 8 to 16, got {value!r}.")
    return int(value)


def check_size(name: str, value: Any) -> tuple[int, int]:
    """Return the height and width of `value`, which must be one side or a pair of sides."""
    sides = value if isinstance(value, tuple | list) else (value, value)
    if len(sides) != 2:
        raise ValueError(f"{name} must be an integer or (height, width), got {value!r}.")
    return as_count(sides[0], name), as_count(sides[1], name)


def check_flag(name: str, value: Any) -> bool:
    """Return `value`, which must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)
