"""One call by a user: its threads, its progress bar and its one convergence warning."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.pool import ThreadPool
from typing import NamedTuple, TypeVar

from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from . import _core
from ._blas import serial_blas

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
        f"{count} solve(s) ran out of max_iter or stalled short of tol, and gave their best point. "
        "Raise max_iter or tol"
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=4)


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
        self._blas = serial_blas()
        self._blas.__enter__()
        self._outer = _CURRENT.get()
        _CURRENT.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _CURRENT.set(self._outer)
        self._blas.__exit__(None, None, None)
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

        def task_in_worker(item: Item) -> Result:
            with serial_blas():
                return task(item)

        # Unlike an executor, this pool also serves a thread that outlives the main one. Leaving
        # the block drops the tasks that are queued, so Ctrl-C does not wait for them.
        with ThreadPool(self._calls[0].threads) as pool:
            return list(pool.imap(task_in_worker, items))


def blocks(count: int, size: int) -> list[range]:
    """`range(count)` in pieces of `size`, or of one if that is less."""
    size = max(size, 1)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
