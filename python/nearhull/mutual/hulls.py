"""Sets as affine or convex hulls, compared by their distance (Cevikalp and Triggs 2010)."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._arrays import Arrays, Doubles, Floats, squared_lengths
from .._explanation import Evidence
from .._gallery import ClassEntry, Gallery, decompose_each
from .._job import Job
from .._parameters import ActiveSetParameters
from ..geometry.projections import project_hull
from ..geometry.subspaces import (
    TRUSTED_SQUARE,
    Dimension,
    affine_frame,
    principal_axes,
    resolve_dimension,
    zero_level,
)
from .base import CLASS_DIMENSION, QUERY_DIMENSION, SetClassifier

# A query's direction with less than this outside a class's hull lies in it, but for rounding.
_PARALLEL = 1e-5
# A query that spreads less than this share of its distance from the classes is standing still.
_STILL = 0.01


class MutualConvexHull(ActiveSetParameters, SetClassifier):
    """Give each set to the class whose convex hull comes nearest to its own.

    One close frame is enough for a small distance, so clean stray frames out of the sets.

    Parameters
    ----------
    tol, max_iter, n_jobs, progress
        As in `NearestConvexHull`.

    Examples
    --------
    >>> model = MutualConvexHull().fit([[[0, 0], [4, 0]], [[2, 9]]], ["line", "point"])
    >>> model.distances([[[2, 1], [2, 5]]])
    array([[1., 4.]])
    """

    _is_angular = False

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        self._call(job, counted=False)  # Nothing is solved yet, but this checks the parameters.
        job.advance(len(entries))
        return [{} for _ in entries]

    def _distances(
        self, gallery: Gallery, sets: list[Floats], nearest_only: bool, job: Job
    ) -> Doubles:
        hulls = [entry.samples for entry in gallery.entries]
        call = self._call(job, counted=True)
        out = np.empty((len(sets), len(hulls)))
        _core.hull_distances(call, hulls, sets, out)
        return out

    def _frame_distances(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        samples = gallery.entries[index].samples
        return project_hull(
            samples, frames, tol=self.tol, max_iter=self.max_iter, n_jobs=self.n_jobs
        ).distance

    def _support(self, entry: ClassEntry, frames: Floats, job: Job) -> Evidence:
        call = self._call(job, counted=False)
        rows, weights = zip(*_core.nearest_points(call, entry.samples, frames), strict=True)
        return Evidence.weighted(np.array(rows), np.array(weights))


class MutualAffineHull(SetClassifier):
    """Give each set to the class whose affine hull comes nearest to its own.

    Parameters
    ----------
    n_components, n_query_components, n_jobs, progress
        As in `MutualSubspace`. Two hulls always meet if their dimensions add up to the number of
        features, so ``"auto"`` keeps the query's below that.

    Examples
    --------
    >>> sets = [[[0, 0, 0], [1, 0, 0]], [[0, 0, 5], [1, 0, 5]]]
    >>> MutualAffineHull().fit(sets, ["low", "high"]).distances([[[7, 1, 2], [7, 2, 2]]])
    array([[3., 2.]])
    """

    _is_angular = False
    _fitted_by = ("n_components",)

    def __init__(
        self,
        n_components: Dimension = "auto",
        n_query_components: Dimension = "auto",
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_jobs = n_jobs
        self.progress = progress

    def _query_dimension(self, class_dimension: int) -> int | float | None:
        room = self.n_features_in_ - class_dimension - 1
        automatic = max(0, min(self._automatic(QUERY_DIMENSION), room))
        return resolve_dimension(self.n_query_components, "n_query_components", automatic)

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        self._query_dimension(0)
        automatic = self._automatic(CLASS_DIMENSION)
        dimension = resolve_dimension(self.n_components, "n_components", automatic)
        frames = decompose_each(lambda samples: affine_frame(samples, dimension), entries, job)
        return [{"origin": origin, "basis": basis} for origin, basis in frames]

    def _distances(
        self, gallery: Gallery, sets: list[Floats], nearest_only: bool, job: Job
    ) -> Doubles:
        models = [entry.model for entry in gallery.entries]
        dimension = self._query_dimension(max(len(model["basis"]) for model in models))
        origins = np.array([model["origin"] for model in models])

        def measure(frames: Floats) -> Doubles:
            least_spread = 0.0
            if self.n_query_components == "auto":
                offsets = origins - frames.mean(axis=0, dtype=np.float64)
                least_spread = _STILL * np.sqrt(squared_lengths(offsets).min())
            origin, basis = affine_frame(frames, dimension, least_spread)
            return _flat_distances(models, origin, basis)

        work = sum(frames.size for frames in sets) * sum(len(model["basis"]) for model in models)
        return np.array(job.map(measure, sets, work, lambda _: 1))

    def _frame_distances(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        model = gallery.entries[index].model
        offsets = np.subtract(frames, model["origin"], dtype=np.float64)
        distances = np.sqrt(squared_lengths(offsets - offsets @ model["basis"].T @ model["basis"]))
        zero = zero_level(np.sqrt(squared_lengths(offsets)), model["origin"])
        return np.where(distances > zero, distances, 0.0)


def _flat_distances(models: list[Arrays], origin: Doubles, basis: Doubles) -> Doubles:
    """From one flat to each of the models'.

    Off a class's flat, the query's directions and offset have a small Gram matrix, whose last
    Schur complement is the squared distance.
    """
    rows, grams = (
        np.vstack([basis, origin]),
        np.empty((len(models), len(basis) + 1, len(basis) + 1)),
    )
    sizes = np.empty(len(models))
    for index, model in enumerate(models):
        rows[-1] = origin - model["origin"]
        inside, whole = rows @ model["basis"].T, np.eye(len(rows))
        whole[-1] = whole[:, -1] = rows @ rows[-1]
        grams[index], sizes[index] = whole - inside @ inside.T, whole[-1, -1]
    values, vectors = np.linalg.eigh(grams[:, :-1, :-1])
    parts = np.einsum("cij,ci->cj", vectors, grams[:, :-1, -1])
    squares = grams[:, -1, -1] - (parts**2 / values.clip(TRUSTED_SQUARE)).sum(axis=1)
    distances: Doubles = np.sqrt(squares.clip(0))
    is_unsure = squares * values.min(axis=1, initial=1) <= TRUSTED_SQUARE * sizes
    for index in np.flatnonzero(is_unsure).tolist():
        distances[index] = _exact_flat_distance(models[index], origin, basis)
    return distances


def _exact_flat_distance(model: Arrays, origin: Doubles, basis: Doubles) -> float:
    offset = origin - model["origin"]
    rows = np.vstack([basis, offset])
    for _ in range(2):
        rows -= rows @ model["basis"].T @ model["basis"]
    outside = principal_axes(rows[:-1], None, _PARALLEL)[0]
    distance = float(np.sqrt(squared_lengths(rows[-1] - outside @ rows[-1] @ outside)))
    zero = zero_level(np.linalg.norm(offset), origin)
    return distance if distance > zero else 0.0
