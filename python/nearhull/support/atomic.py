"""How estimators change: on a copy, which takes their place in one assignment."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakKeyDictionary

Estimator = TypeVar("Estimator")

_writers: WeakKeyDictionary[object, threading.RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writers.clear)


def shallow_copy(estimator: Estimator) -> Estimator:
    """A copy that shares the fitted state, which is immutable."""
    copy = object.__new__(type(estimator))
    copy.__dict__.update(vars(estimator))
    return copy


@contextmanager
def atomic_update(estimator: Estimator) -> Iterator[Estimator]:
    """Yield a draft to change. If that fails, `estimator` is as it was.

    Readers in other threads see the old state or the new. Writers take turns, so none is lost.
    """
    with _writers.setdefault(estimator, threading.RLock()):
        draft = shallow_copy(estimator)
        yield draft
        estimator.__dict__ = draft.__dict__
