"""Classes as convex hulls, cones and polyhedral regions, measured by the Rust solvers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np

from .. import _core
from .._arrays import Arrays, Doubles, Floats, Indices
from .._explanation import Evidence
from .._gallery import ClassEntry, Gallery
from .._job import ACTIVE_SET, Job
from .._parameters import ActiveSetParameters
from .base import VectorClassifier

# Gram matrices may take as much memory as the samples, and always this much.
_GRAM_BYTES = 256 << 20
# Smaller ones are too small to count.
_FREE_GRAM_ROWS = 64


class _Polytopes(ActiveSetParameters, VectorClassifier):
    _is_hull: ClassVar[bool] = True

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        def cost(entry: ClassEntry) -> int:
            return 8 * len(entry.samples) ** 2 if len(entry.samples) > _FREE_GRAM_ROWS else 0

        budget = 0
        if any(map(cost, entries)):
            budget = max(_GRAM_BYTES, sum(entry.samples.nbytes for entry in (*entries, *others)))
            budget -= sum(cost(entry) for entry in others if entry.model["keeps_gram"])
        models = []
        for entry in entries:
            count, features = entry.samples.shape
            keeps_gram = cost(entry) <= max(budget, 0) and _core.gram_pays(count, features, count)
            budget -= cost(entry) * keeps_gram
            models.append({"keeps_gram": np.array(keeps_gram)})
        return models

    def _region(self, entries: Sequence[ClassEntry]) -> tuple[Doubles, bool, bool] | None:
        return None

    def _prepare_classes(self, entries: Sequence[ClassEntry], job: Job) -> Sequence[Any]:
        samples = [entry.samples for entry in entries]
        keeps = [bool(entry.model["keeps_gram"]) for entry in entries]
        call = self._call(job, counted=True)
        return _core.prepare(call, samples, keeps, self._is_hull, self._region(entries))

    def _distances(
        self, gallery: Gallery, queries: Floats, nearest_only: bool, job: Job
    ) -> Doubles:
        out = np.empty((len(queries), len(gallery.entries)))
        _core.distances(self._call(job, counted=True), gallery.prepared, queries, nearest_only, out)
        return out

    def _evidence(
        self, gallery: Gallery, index: int, queries: Floats, rows: Indices, job: Job
    ) -> list[Evidence]:
        call = self._call(job, counted=False)
        _, weights, members, bounds = _core.project(call, gallery.prepared[index], queries[rows])
        return [Evidence.weighted(members[a:b], weights[a:b]) for a, b in pairwise(bounds)]


class NearestConvexHull(_Polytopes):
    """Give each query to the class whose convex hull is nearest (CH).

    Parameters
    ----------
    tol : float
        The relative error of the optimality conditions. A distance below this share of the data's
        size is exactly 0.
    max_iter : int
        The most samples that may enter one projection.
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> model = NearestConvexHull().fit([[0, 0], [4, 0], [2, 3]], ["line", "line", "point"])
    >>> model.distances([[2, 1]])
    array([[1., 2.]])
    """


class NearestConvexCone(_Polytopes):
    """Give each query to the class whose cone of non-negative combinations is nearest (CC).

    The lengths of the training samples play no part but in ties, and the origin does, so do not
    centre the data.

    Parameters
    ----------
    tol, max_iter, n_jobs, progress
        As in `NearestConvexHull`.

    Examples
    --------
    >>> NearestConvexCone().fit([[1, 0], [0, 1]], ["x", "y"]).distances([[4, 3]])
    array([[3., 4.]])
    """

    _is_hull = False


class NearestPolyhedralRegion(_Polytopes):
    """Give each query to the nearest polyhedral conic region (PCCR and EPCCR).

    The distance is the largest margin by which a polyhedral conic function, with its vertex at the
    class mean, separates the query from the class (Cevikalp et al. 2021).

    Parameters
    ----------
    extended : bool
        Lift by each coordinate's modulus (EPCCR), not by their sum (PCCR).
    metric : {"l1", "l2"}
        ``"l1"`` is the paper's linear programme, with each weight bounded by 1. ``"l2"`` bounds
        the weights' Euclidean norm instead, and is faster.
    tol, max_iter, n_jobs, progress
        As in `NearestConvexHull`. The linear programme is always solved to its optimum.

    Examples
    --------
    >>> model = NearestPolyhedralRegion().fit([[-1, 0], [1, 0], [0, 9]], [0, 0, 1])
    >>> model.distances([[0, 3]])
    array([[ 5., 12.]])
    """

    _fitted_by = ("extended", "metric")

    def __init__(
        self,
        extended: bool = False,
        *,
        metric: Literal["l1", "l2"] = "l1",
        tol: float = ACTIVE_SET.tol,
        max_iter: int = ACTIVE_SET.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(tol=tol, max_iter=max_iter, n_jobs=n_jobs, progress=progress)
        self.extended = extended
        self.metric = metric

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        pairs = zip(entries, super()._fit_classes(entries, others, job), strict=True)
        return [{**model, "vertex": e.samples.mean(axis=0, dtype=np.float64)} for e, model in pairs]

    def _region(self, entries: Sequence[ClassEntry]) -> tuple[Doubles, bool, bool]:
        if self.metric not in ("l1", "l2"):
            raise ValueError(f'metric must be "l1" or "l2", but is {self.metric!r}')
        if self.extended not in (True, False):
            raise ValueError(f"extended must be True or False, but is {self.extended!r}")
        vertices = np.array([entry.model["vertex"] for entry in entries])
        return vertices, bool(self.extended), self.metric == "l1"
