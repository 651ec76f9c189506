"""The mutual convex cone methods of Sogi et al. (2018)."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from .. import _core
from .._arrays import Arrays, Doubles, Floats, as_count
from .._gallery import ClassEntry, Gallery
from .._job import ANGLES, FACTORISATION, Job, Stopping, blocks
from ..geometry.cones import discriminant_space, ray_sines, signed_halves, widened
from .base import CLASS_DIMENSION, QUERY_DIMENSION, SetClassifier, discriminant_count

# The query sets whose generators are held at once.
_BLOCK_SETS = 256


class MutualConvexCone(SetClassifier):
    """Give each set to the class whose convex cone makes the smallest angles with its own (MCM).

    A cone's generators come from NMF of the samples, scaled to unit length. Signed features are
    taken as ``[max(x, 0), max(-x, 0)]``. The distance is the mean squared sine of `cone_angles`.

    Parameters
    ----------
    n_components, n_query_components : "auto" or int
        The generators of a class and of a query. ``"auto"`` is 30 and 7, but no more than
        ``min(1.5 * sqrt(n_features), n_features / 2)``. A set gets no more than it supports.
    tol, max_iter
        Of each factorisation, as in `NMF`.
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> sets = [[[1, 0, 0], [1, 1, 0]], [[0, 0, 1], [0, 1, 1]]]
    >>> MutualConvexCone().fit(sets, ["left", "right"]).predict([[[3, 1, 0], [2, 1, 1]]])
    array(['left'], dtype='<U5')
    """

    _fitted_by: ClassVar[tuple[str, ...]] = ("n_components", "tol", "max_iter")

    def __init__(
        self,
        n_components: Literal["auto"] | int = "auto",
        n_query_components: Literal["auto"] | int = "auto",
        *,
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    def _rank(self, name: str, automatic: int) -> int:
        value = getattr(self, name)
        return (
            self._automatic(automatic) if value == "auto" else as_count(value, name, ' or "auto"')
        )

    def _generators(
        self, sets: list[Floats], name: str, automatic: int, counted: bool, job: Job
    ) -> list[Doubles]:
        rank = self._rank(name, automatic)
        is_automatic = getattr(self, name) == "auto"
        ranks = self._view_counts(sets, rank, job) if is_automatic else [rank] * len(sets)
        call = job.call(Stopping(self.tol, self.max_iter), counted=counted)
        return _core.cone_generators(call, sets, ranks)

    def _query_cones(self, sets: list[Floats], job: Job) -> list[Doubles]:
        return self._generators(sets, "n_query_components", QUERY_DIMENSION, False, job)

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        self._rank("n_query_components", QUERY_DIMENSION)
        classes = [entry.samples for entry in entries]
        cones = self._generators(classes, "n_components", CLASS_DIMENSION, True, job)
        return [{"generators": generators} for generators in cones]

    def _prepare_classes(self, entries: Sequence[ClassEntry], job: Job) -> Sequence[Any]:
        return _core.span_cones(job.call(ANGLES), [entry.model["generators"] for entry in entries])

    def _distances(
        self, gallery: Gallery, sets: list[Floats], nearest_only: bool, job: Job
    ) -> Doubles:
        parts = (sets[block.start : block.stop] for block in blocks(len(sets), _BLOCK_SETS))
        return np.vstack([self._block_distances(gallery, part, job) for part in parts])

    def _block_distances(self, gallery: Gallery, sets: list[Floats], job: Job) -> Doubles:
        queries = self._query_cones(sets, job)
        out = np.empty((len(sets), len(gallery.entries)))
        call = job.call(ANGLES, counted=True)
        _core.cone_dissimilarities(call, gallery.prepared, _projected(gallery, queries, job), out)
        cones = [entry.model["generators"] for entry in gallery.entries]

        def sines() -> Doubles:
            call = job.call(Stopping(self.tol, self.max_iter))
            leading = _core.cone_generators(call, sets, [1] * len(sets))
            return ray_sines(cones, np.vstack(widened(leading)), job)

        dimensions = np.array(list(map(len, cones)))
        return self._levelled(out, dimensions, np.array(list(map(len, queries))), sines)

    def _frame_distances(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        cones = [gallery.entries[index].model["generators"], signed_halves(frames)]
        cone, rays = _projected(gallery, cones, job)
        return self._snapped(ray_sines([cone], rays, job)[:, 0])

    def _angles(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        [query] = _projected(gallery, self._query_cones([frames], job), job)
        return _core.cone_angles(job.call(ANGLES), gallery.prepared[index], query)


class ConstrainedMutualConvexCone(MutualConvexCone):
    """`MutualConvexCone` in the discriminant space that widens the gaps between classes (CMCM).

    With one class there are no gaps, and this is `MutualConvexCone`.

    Parameters
    ----------
    n_components, n_query_components
        As in `MutualConvexCone`.
    n_discriminants : "auto" or int
        The dimension of the discriminant space. ``"auto"`` keeps every direction with a gap.
    ridge : float
        Added to the within-class scatter, which is singular, in units of its mean eigenvalue.
    tol, max_iter, n_jobs, progress
        As in `MutualConvexCone`.

    Examples
    --------
    >>> sets = [[[1, 0, 0], [1, 1, 0]], [[0, 0, 1], [0, 1, 1]]]
    >>> ConstrainedMutualConvexCone().fit(sets, ["left", "right"]).predict([[[3, 1, 0]]])
    array(['left'], dtype='<U5')
    """

    _fitted_by = (*MutualConvexCone._fitted_by, "n_discriminants", "ridge")

    def __init__(
        self,
        n_components: Literal["auto"] | int = "auto",
        n_query_components: Literal["auto"] | int = "auto",
        *,
        n_discriminants: Literal["auto"] | int = "auto",
        ridge: float = 1.0,
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_query_components,
            tol=tol,
            max_iter=max_iter,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.n_discriminants = n_discriminants
        self.ridge = ridge

    def _fit_shared(self, entries: Sequence[ClassEntry], job: Job) -> Arrays:
        if not isinstance(self.ridge, Real) or not 0 <= self.ridge < np.inf:
            raise ValueError(f"ridge must be a non-negative number, but is {self.ridge!r}")
        cones = [entry.model["generators"] for entry in entries]
        space = discriminant_space(cones, discriminant_count(self.n_discriminants), self.ridge, job)
        return {"projection": space} if len(space) else {}

    def _prepare_classes(self, entries: Sequence[ClassEntry], job: Job) -> Sequence[Any]:
        return [None] * len(entries)

    def _prepare(self, gallery: Gallery, job: Job) -> list[_core.Cone]:
        cones = [entry.model["generators"] for entry in gallery.entries]
        return _core.span_cones(job.call(ANGLES), _projected(gallery, cones, job))


def _projected(gallery: Gallery, cones: list[Doubles], job: Job) -> list[Doubles]:
    if "projection" not in gallery.shared:
        return cones
    space = gallery.shared["projection"]

    def project(cone: Doubles) -> Doubles:
        # Where one side has no negative half, that half is zero and adds nothing.
        width = min(cone.shape[1], space.shape[1])
        projected: Doubles = cone[:, :width] @ space[:, :width].T
        return projected

    return job.map(project, cones, space.size * sum(map(len, cones)))
