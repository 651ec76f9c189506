"""One call by a user: its threads, its progress bar and its one convergence warning."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from . import _core

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads pay from about this many multiplications in all, and in each task.
_PARALLEL_WORK, _PARALLEL_TASK = 2e8, 2e6


class Stopping(NamedTuple):
    """When an iterative solver stops."""

    tol: float
    max_iter: int


ACTIVE_SET = Stopping(1e-10, 100_000)
FACTORISATION = Stopping(3e-5, 2_000)
ANGLES = Stopping(1e-9, 100_000)
GAPS = Stopping(1e-8, 100_000)


def core_call(
    tol: float, max_iter: int, n_jobs: int | None, advance: Callable[[int], object] | None = None
) -> _core.Call:
    """The core's handle for work under these settings."""
    try:
        return _core.Call(tol, max_iter, n_jobs, advance)
    except (TypeError, OverflowError) as error:
        raise ValueError(
            "tol must be a number, max_iter an integer and n_jobs an integer or None, "
            f"but they are {tol!r}, {max_iter!r} and {n_jobs!r}"
        ) from error


def warn_of_early_stops(count: int) -> None:
    """Raise the warning of a call in which `count` solves were cut short."""
    message = (
        f"{count} solve(s) stopped at max_iter and gave their best point; raise max_iter or tol"
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=4)


class _SerialBlas:
    """Holds BLAS to one thread while any job runs.

    A threaded BLAS sums in an order that depends on its thread count. Jobs share out whole blocks
    instead, so their results do not. The limit is the process's, so overlapping jobs are counted.
    """

    def __init__(self) -> None:
        self._controller: Any = None
        self._limit: Any = None
        self._lock, self._jobs = threading.Lock(), 0
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_other_threads)

    def _forget_other_threads(self) -> None:
        self._lock, self._jobs = threading.Lock(), 0

    def acquire(self) -> None:
        with self._lock:
            if self._limit is None:
                self._controller = self._controller or ThreadpoolController().select(
                    user_api="blas"
                )
                self._limit = self._controller.limit(limits=1)
            self._jobs += 1

    def release(self) -> None:
        with self._lock:
            self._jobs -= 1
            if self._jobs <= 0 and self._limit is not None:
                self._limit.restore_original_limits()
                self._limit, self._jobs = None, 0


_SERIAL_BLAS = _SerialBlas()
_CURRENT: ContextVar["Job | None"] = ContextVar("job", default=None)


class Job:
    """A context for one call, which may go to the core and to NumPy several times.

    A job inside another leaves the warning to that one.
    """

    def __init__(
        self, n_jobs: int | None, progress: bool = False, total: int | None = None, unit: str = "it"
    ) -> None:
        self._n_jobs = n_jobs
        self._calls = [core_call(*ACTIVE_SET, n_jobs)]
        self._bar = tqdm(total=total, unit=unit) if progress else None

    def __enter__(self) -> "Job":
        _SERIAL_BLAS.acquire()
        self._outer = _CURRENT.get()
        _CURRENT.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _CURRENT.set(self._outer)
        _SERIAL_BLAS.release()
        if self._bar is not None:
            self._bar.close()
        if self._outer is not None:
            self._outer._calls += [call for call in self._calls if call.stopped_early]
        elif kind is None and (stopped := sum(call.stopped_early for call in self._calls)):
            warn_of_early_stops(stopped)

    def call(self, stopping: Stopping, *, counted: bool = False) -> _core.Call:
        """A handle for work in the core. If it is `counted`, it moves the progress bar."""
        advance = self._bar.update if counted and self._bar is not None else None
        self._calls.append(core_call(*stopping, self._n_jobs, advance))
        return self._calls[-1]

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Hold the progress bar still, for work on queries that it has counted already."""
        bar, self._bar = self._bar, None
        try:
            yield
        finally:
            self._bar = bar

    def advance(self, count: int) -> None:
        """Move the progress bar."""
        if self._bar is not None:
            self._bar.update(count)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        work: float,
        steps: Callable[[Item], int] = lambda _: 0,
    ) -> list[Result]:
        """`function` of each item, on several threads if its `work` in multiplications is large.

        Each item moves the progress bar by its `steps`.
        """

        def task(item: Item) -> Result:
            result = function(item)
            self.advance(steps(item))
            return result

        pays = len(items) > 1 and work > max(_PARALLEL_WORK, _PARALLEL_TASK * len(items))
        if not pays or self._calls[0].threads == 1:
            return [task(item) for item in items]
        executor = ThreadPoolExecutor(self._calls[0].threads)
        try:
            return list(executor.map(task, items))
        finally:
            # After Ctrl-C, a `with` block would wait for every task that is queued.
            executor.shutdown(cancel_futures=True)


def blocks(count: int, size: int) -> list[range]:
    """`range(count)` in pieces of `size`, or of one if that is less."""
    size = max(size, 1)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
