"""Checks of the parameters that the image estimators share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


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


def check_flag(name: str, value: Any) -> bool:
    """Return `value`, which must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)
