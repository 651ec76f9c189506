"""Checks that turn users' parameters into the settings of a class model."""

from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np

from ..geometry.subspaces import Dimension
from ..support.arrays import as_count
from ..support.job import Stopping, core_call

DimensionParameter: TypeAlias = Literal["auto"] | int | float | None


def is_auto(value: object) -> bool:
    """Whether a parameter is ``"auto"``. An array would not compare with text."""
    return isinstance(value, str) and value == "auto"


def automatic_dimension(features: int) -> int:
    """As large as a subspace can be before it begins to swallow other classes."""
    return max(1, int(min(1.5 * np.sqrt(features), features / 2)))


def as_dimension(value: object, name: str, automatic: int) -> Dimension:
    """A count, a share of the energy, or `None` for full rank."""
    if value is None:
        return None
    if is_auto(value):
        return automatic
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return float(value)
    return as_count(value, name, ', "auto", an energy fraction in (0, 1] or None')


def as_count_or_auto(value: object, name: str) -> int | None:
    """A positive integer, or `None` for ``"auto"``."""
    return None if is_auto(value) else as_count(value, name, ' or "auto"')


def as_number(value: object, name: str, *, allows_zero: bool, also: str = "") -> float:
    """A finite number above zero, or else one of the forms that `also` lists."""
    if isinstance(value, Real) and (0 < float(value) < np.inf or (allows_zero and value == 0)):
        return float(value)
    kind = "non-negative" if allows_zero else "positive"
    raise ValueError(f"{name} must be a {kind} number{also}, but is {value!r}")


def as_number_or_auto(value: object, name: str, *, allows_zero: bool) -> float | None:
    """Such a number, or `None` for ``"auto"``."""
    if is_auto(value):
        return None
    return as_number(value, name, allows_zero=allows_zero, also=' or "auto"')


def as_stopping(tol: float, max_iter: int) -> Stopping:
    """The two, checked by the core now and not in the first solve."""
    stopping = Stopping(tol, max_iter)
    core_call(stopping, None)
    return stopping
