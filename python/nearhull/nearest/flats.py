"""Classes as subspaces, affine hulls, balls and disks, whose distances are matrix products."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import Arrays, Doubles, Floats, squared_lengths
from .._gallery import ClassEntry, Gallery, decompose_each
from .._job import ACTIVE_SET, Job, blocks
from .._parameters import ActiveSetParameters
from ..geometry.subspaces import (
    TRUSTED_SQUARE,
    Dimension,
    affine_frame,
    automatic_dimension,
    resolve_dimension,
    span_axes,
    zero_level,
)
from .base import VectorClassifier

# A block of queries has at most this many rows, and about this many products.
_BLOCK_ROWS, _BLOCK_ENTRIES = 512, 1 << 20


class _Stack(NamedTuple):
    """All classes, laid out for one product with the queries."""

    # The origin of each class, and then its basis.
    rows: Doubles
    starts: Any
    # The product of each row with its class's origin.
    offsets: Doubles
    radii: Doubles


def _stack(entries: Sequence[ClassEntry]) -> _Stack:
    models = [entry.model for entry in entries]
    rows = np.concatenate([part for m in models for part in (m["origin"][None], m["basis"])])
    starts = np.cumsum([0, *(1 + len(model["basis"]) for model in models[:-1])])
    offsets = np.concatenate([frame @ frame[0] for frame in np.split(rows, starts[1:])])
    return _Stack(rows, starts, offsets, np.array([model["radius"] for model in models]))


class _Flats(VectorClassifier):
    """A class is the points ``origin + c @ basis``, within `radius` of the origin.

    A ball has no basis, and the others may have an infinite radius.
    """

    def _distance(self, square: Doubles, along: Doubles, across: Doubles, radius: Any) -> Doubles:
        """From the squares of the offset from the origin, and of its parts in and off the flat."""
        return np.sqrt(across)

    def _prepare(self, gallery: Gallery, job: Job) -> Callable[[], _Stack]:
        return gallery.deferred(partial(_stack, gallery.entries))

    def _distances(
        self, gallery: Gallery, queries: Floats, nearest_only: bool, job: Job
    ) -> Doubles:
        stack: _Stack = gallery.prepared()
        origin_squares = stack.offsets[stack.starts]

        def measure(block: range) -> Doubles:
            points = queries[block.start : block.stop].astype(np.float64, copy=False)
            products = points @ stack.rows.T
            sizes = squared_lengths(points)[:, None] + origin_squares
            square = (sizes - 2 * products[:, stack.starts]).clip(0)
            products -= stack.offsets
            products[:, stack.starts] = 0
            along = np.add.reduceat(np.square(products, out=products), stack.starts, axis=1)
            distances = self._distance(square, along, (square - along).clip(0), stack.radii)
            unsure = distances**2 <= TRUSTED_SQUARE * sizes
            for index in np.flatnonzero(unsure.any(axis=0)):
                rows, model = unsure[:, index], gallery.entries[index].model
                distances[rows, index] = self._exact_distances(model, points[rows])
            return distances

        parts = blocks(len(queries), min(_BLOCK_ROWS, max(32, _BLOCK_ENTRIES // len(stack.rows))))
        return np.vstack(job.map(measure, parts, len(queries) * stack.rows.size, len))

    def _exact_distances(self, model: Arrays, points: Doubles) -> Doubles:
        offsets = points - model["origin"]
        inside = offsets @ model["basis"].T
        square, across = (
            squared_lengths(offsets),
            squared_lengths(offsets - inside @ model["basis"]),
        )
        distances = self._distance(square, squared_lengths(inside), across, model["radius"])
        zero = zero_level(np.sqrt(square), model["origin"])
        return np.where(distances > zero, distances, 0.0)


class _Spans(_Flats):
    _fitted_by = ("n_components",)

    def __init__(
        self, n_components: Dimension = "auto", *, n_jobs: int | None = None, progress: bool = False
    ) -> None:
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.progress = progress

    def _frame(self, samples: Floats, dimension: int | float | None) -> tuple[Doubles, Doubles]:
        return affine_frame(samples, dimension)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # In the plane, where scikit-learn tries its classifiers, a class is only a line.
        tags.classifier_tags.poor_score = True
        return tags

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        automatic = automatic_dimension(self.n_features_in_)
        dimension = resolve_dimension(self.n_components, "n_components", automatic)
        frames = decompose_each(lambda samples: self._frame(samples, dimension), entries, job)
        return [{"origin": o, "basis": basis, "radius": np.array(np.inf)} for o, basis in frames]


class NearestSubspace(_Spans):
    """Give each query to the class whose linear subspace is nearest (LS).

    Parameters
    ----------
    n_components : "auto", int, float or None
        The dimension of each class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is ``min(1.5 * sqrt(n_features), n_features / 2)``, since a larger subspace
        swallows other classes. A class gets no more than its samples support.
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> NearestSubspace().fit([[1, 0], [0, 1]], ["x", "y"]).distances([[-4, 3]])
    array([[3., 4.]])
    """

    def _frame(self, samples: Floats, dimension: int | float | None) -> tuple[Doubles, Doubles]:
        return np.zeros(samples.shape[1]), span_axes(samples, dimension)


class NearestAffineHull(_Spans):
    """Give each query to the class whose affine hull is nearest (AS).

    Parameters
    ----------
    n_components, n_jobs, progress
        As in `NearestSubspace`.

    Examples
    --------
    >>> model = NearestAffineHull().fit([[0, 0], [1, 0], [9, 5]], ["line", "line", "point"])
    >>> model.distances([[9, 2]])
    array([[2., 3.]])
    """


class NearestHyperdisk(_Spans):
    """Give each query to the nearest disk: a class's smallest ball, cut by its affine hull.

    Parameters
    ----------
    n_components, n_jobs, progress
        As in `NearestSubspace`.

    Examples
    --------
    >>> model = NearestHyperdisk().fit([[-1, 0], [1, 0], [4, 6]], ["disk", "disk", "point"])
    >>> model.distances([[4, 4]])
    array([[5., 2.]])
    """

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        models = super()._fit_classes(entries, others, job)
        balls = _core.enclosing_balls(job.call(ACTIVE_SET), [entry.samples for entry in entries])
        for model, (centre, radius) in zip(models, balls, strict=True):
            # A hull of less than full rank cuts the ball off its centre.
            origin = model["origin"] + model["basis"] @ (centre - model["origin"]) @ model["basis"]
            square = max(radius**2 - float(squared_lengths(centre - origin)), 0.0)
            model.update(origin=origin, radius=np.array(np.sqrt(square)))
        return models

    def _distance(self, square: Doubles, along: Doubles, across: Doubles, radius: Any) -> Doubles:
        distances: Doubles = np.sqrt(across + (np.sqrt(along) - radius).clip(0) ** 2)
        return distances


class NearestHypersphere(ActiveSetParameters, _Flats):
    """Give each query to the class whose smallest enclosing ball is nearest (LHS).

    Parameters
    ----------
    tol : float
        The relative error of the squared radius.
    max_iter, n_jobs, progress
        As in `NearestConvexHull`.

    Examples
    --------
    >>> model = NearestHypersphere().fit([[-1, 0], [1, 0], [0, 9]], ["ball", "ball", "point"])
    >>> model.distances([[0, 3]])
    array([[2., 6.]])
    """

    _fitted_by = ("tol", "max_iter")

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        call = self._call(job, counted=True)
        balls = _core.enclosing_balls(call, [entry.samples for entry in entries])
        basis = np.empty((0, self.n_features_in_))
        return [{"origin": centre, "basis": basis, "radius": np.array(r)} for centre, r in balls]

    def _distance(self, square: Doubles, along: Doubles, across: Doubles, radius: Any) -> Doubles:
        distances: Doubles = (np.sqrt(square) - radius).clip(0)
        return distances
