"""How estimators change: on a copy, which takes their place in one assignment."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Estimator = TypeVar("Estimator")

_writers: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writers.clear)


def twin(estimator: Estimator, **changes: Any) -> Estimator:
    """A copy that shares its fitted state. `copy.copy` would prepare that state anew."""
    copy = object.__new__(type(estimator))
    copy.__dict__.update(vars(estimator), **changes)
    return copy


@contextmanager
def revising(estimator: Estimator) -> Iterator[Estimator]:
    """Yield a draft to change. If that fails, `estimator` is as it was.

    Readers in other threads see the old state or the new. Writers take turns, so none is lost.
    """
    with _writers.setdefault(estimator, threading.RLock()):
        draft = twin(estimator)
        yield draft
        estimator.__dict__ = draft.__dict__


def learned(estimator: object) -> dict[str, Any]:
    """The attributes that `fit` has set."""
    return {name: value for name, value in vars(estimator).items() if is_learned(name)}


def is_learned(name: str) -> bool:
    """Whether scikit-learn's convention makes this the name of fitted state."""
    return name.endswith("_") and not name.startswith("_")
