"""Holding BLAS to one thread during a call, and leaving it as it was found.

A threaded BLAS sums in an order that depends on its thread count. Calls share out whole blocks
instead, so their results do not.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_per_thread(library: LibController) -> bool:
    """Whether a limit holds only for the thread that sets it, and not for the whole process."""
    if library.internal_api == "openblas":
        return bool(library.threading_layer == "openmp")
    return bool(library.internal_api == "mkl")


def _set_threads(library: LibController, count: int) -> None:
    _release_control()
    library.set_num_threads(count)
    _release_control()


def _release_control() -> None:
    # Since 3.8, threadpoolctl obeys only the thread that first set OpenBLAS's limit. The last of
    # several overlapping calls has to restore it, whichever thread that is on.
    if hasattr(OpenBLASController, "clear_controlling_thread"):
        OpenBLASController.clear_controlling_thread(force=True)


class _ProcessLimits:
    """The limits that all threads share. The first call sets them, and the last restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._found: dict[LibController, int] = {}

    def acquire(self) -> None:
        with self._lock:
            self._calls += 1
            self._found.update(_limit(per_thread=False))

    def release(self) -> None:
        with self._lock:
            self._calls = max(self._calls - 1, 0)
            if self._calls == 0:
                _restore(self._found)
                self._found = {}

    def leave_other_threads(self) -> None:
        """In a forked child, the calls of the parent's other threads will never end."""
        self._lock = threading.Lock()
        self._calls = 0
        self.release()


def _limit(per_thread: bool) -> dict[LibController, int]:
    """Hold one kind of library to one thread, and return the counts of those that had more."""
    found = {}
    for library in _libraries():
        if _is_per_thread(library) == per_thread:
            count = library.get_num_threads()
            if count not in (None, 1):
                found[library] = count
                _set_threads(library, 1)
    return found


def _restore(found: dict[LibController, int]) -> None:
    for library, count in found.items():
        # A count that the user has set meanwhile stays.
        if library.get_num_threads() == 1:
            _set_threads(library, count)


_PROCESS_LIMITS = _ProcessLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_PROCESS_LIMITS.leave_other_threads)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Within this block, BLAS uses one thread for what the present thread asks of it."""
    found = _limit(per_thread=True)
    _PROCESS_LIMITS.acquire()
    try:
        yield
    finally:
        _PROCESS_LIMITS.release()
        _restore(found)
