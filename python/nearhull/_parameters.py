"""The parameters that all classifiers on the active-set solver share."""

from . import _core
from ._job import ACTIVE_SET, Job, Stopping


class ActiveSetParameters:
    """A constructor for them, and their handle on the core."""

    def __init__(
        self,
        *,
        tol: float = ACTIVE_SET.tol,
        max_iter: int = ACTIVE_SET.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    def _call(self, job: Job, *, counted: bool) -> _core.Call:
        return job.call(Stopping(self.tol, self.max_iter), counted=counted)
