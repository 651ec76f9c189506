"""One call by a user: its threads, its progress bar and its one convergence warning."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from multiprocessing.pool import ThreadPool
from typing import NamedTuple, TypeVar

from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from .. import _core
from .blas import serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads pay from about this many multiplications in all.
_PARALLEL_WORK = 2e8
# A smaller task than this spends its time waiting for the interpreter's lock.
_PARALLEL_TASK = 2e6


class Stopping(NamedTuple):
    """When an iterative solver stops."""

    tol: float
    max_iter: int


ACTIVE_SET = Stopping(tol=1e-10, max_iter=100_000)
FACTORISATION = Stopping(tol=3e-5, max_iter=2_000)
ANGLES = Stopping(tol=1e-9, max_iter=100_000)
GAPS = Stopping(tol=1e-8, max_iter=100_000)

_CURRENT_JOB: ContextVar["Job | None"] = ContextVar("job", default=None)
_OBSERVER: ContextVar["_core.Observer | None"] = ContextVar("observer", default=None)


@contextmanager
def observed(**route: bool) -> Iterator[_core.Observer]:
    """Count what the core bounds and solves within this block, and force parts of its route.

    The keywords are those of `_core.Observer`. Tests and benchmarks use this.
    """
    observer = _core.Observer(**route)
    token = _OBSERVER.set(observer)
    try:
        yield observer
    finally:
        _OBSERVER.reset(token)


def core_call(
    stopping: tuple[float, int], n_jobs: int | None, advance: Callable[[int], object] | None = None
) -> _core.Call:
    """The core's handle for work under these settings."""
    tol, max_iter = stopping
    try:
        return _core.Call(tol, max_iter, n_jobs, advance, _OBSERVER.get())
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


class Job:
    """A context for one call, which may go to the core and to NumPy several times.

    A job inside another leaves the warning to that one. Limiting BLAS takes longer than a small
    query does, so a job that multiplies no matrices in NumPy says so with `uses_blas`.
    """

    def __init__(
        self,
        n_jobs: int | None,
        *,
        progress: bool = False,
        total: int | None = None,
        unit: str = "it",
        uses_blas: bool = True,
    ) -> None:
        self.n_jobs = n_jobs
        self.calls = [core_call(ACTIVE_SET, n_jobs)]
        self.shows_progress = progress
        self._uses_blas = uses_blas
        self._bar = tqdm(total=total, unit=unit) if progress else None
        self._steps_left = float("inf")
        self._exits = ExitStack()

    def __enter__(self) -> "Job":
        if self._uses_blas:
            self._exits.enter_context(serial_blas())
        self._outer = _CURRENT_JOB.get()
        _CURRENT_JOB.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _CURRENT_JOB.set(self._outer)
        self._exits.close()
        if self._bar is not None:
            self._bar.close()
        stopped = [call for call in self.calls if call.stopped_early]
        if self._outer is not None:
            self._outer.calls += stopped
        elif stopped and kind is None:
            warn_of_early_stops(sum(call.stopped_early for call in stopped))

    def call(self, stopping: Stopping = ACTIVE_SET, *, counted: bool = False) -> _core.Call:
        """A handle for work in the core. If it is `counted`, it moves the progress bar."""
        advance = self.advance if counted and self._bar is not None else None
        call = core_call(stopping, self.n_jobs, advance)
        self.calls.append(call)
        return call

    @contextmanager
    def counting(self, steps: int) -> Iterator[None]:
        """Move the bar by exactly `steps` in this block, however often its work reports them."""
        if self._bar is not None and self._bar.total is None:
            self._bar.total = steps
        self._steps_left = steps
        yield
        self.advance(steps)

    def advance(self, steps: int) -> None:
        """Move the progress bar."""
        if self._bar is not None:
            steps = int(min(steps, self._steps_left))
            self._steps_left -= steps
            self._bar.update(steps)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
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

        def task_in_worker(item: Item) -> Result:
            with serial_blas():
                return task(item)

        pays = len(items) > 1 and work > max(_PARALLEL_WORK, _PARALLEL_TASK * len(items))
        if not pays or self.calls[0].threads == 1:
            return [task(item) for item in items]
        # Unlike an executor, this pool also serves a thread that outlives the main one. Leaving
        # the block drops the tasks that are queued, so Ctrl-C does not wait for them.
        with ThreadPool(self.calls[0].threads) as pool:
            return list(pool.imap(task_in_worker, items))


def blocks(count: int, size: int) -> list[slice]:
    """The places from 0 to `count` in pieces of `size`, or of one if that is less."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def length_of(block: slice) -> int:
    """How many places one of `blocks` has."""
    return int(block.stop - block.start)
