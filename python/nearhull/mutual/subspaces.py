"""The mutual subspace methods, linear and with a Gaussian kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .._arrays import Arrays, Doubles, Floats, Indices, squared_lengths, unit_rows
from .._gallery import ClassEntry, Gallery
from .._job import Job, blocks
from ..geometry import kernels
from ..geometry.subspaces import (
    UNIT_NOISE,
    Dimension,
    direction_axes,
    principal_axes,
    resolve_dimension,
)
from .base import CLASS_DIMENSION, QUERY_DIMENSION, SetClassifier, discriminant_count

# The query sets that share one product with the classes' bases.
_BLOCK_SETS = 16


class _Classes(NamedTuple):
    """The classes' bases, one below the other, in the space where angles are measured."""

    bases: Doubles
    # Where each class starts, and where the last one ends.
    bounds: Indices
    kernel_bases: list[kernels.KernelBasis]
    # The dimension of each class, and without a kernel the bases, before any projection.
    own_dimensions: Indices
    own_bases: Doubles


def _bounds(parts: Sequence[Any]) -> Indices:
    return np.cumsum([0, *map(len, parts)])


def _block_sums(values: Doubles, bounds: Indices) -> Doubles:
    """The sums of the rows between successive bounds. A block may be empty."""
    sums = np.zeros((len(bounds) - 1, values.shape[1]))
    filled = np.diff(bounds) > 0
    sums[filled] = np.add.reduceat(values, bounds[:-1][filled], axis=0)
    return sums


class MutualSubspace(SetClassifier):
    """Give each set to the class whose subspace makes the smallest angles with its own (MSM, KMSM).

    Subspaces come from uncentred PCA of the samples, scaled to unit length. The distance is the
    mean squared sine of their canonical angles.

    Parameters
    ----------
    n_components, n_query_components : "auto", int, float or None
        The dimensions of a class and of a query: a count, a fraction of the energy, or `None` for
        full rank. ``"auto"`` is 30 and 7, and without a kernel no more than
        ``min(1.5 * sqrt(n_features), n_features / 2)``. A set gets no more than it supports.
    kernel : {"linear", "rbf"}
        ``"rbf"`` works in the feature space of ``exp(-gamma * |x - y|^2)``.
    gamma : "auto" or float
        ``"auto"`` is the inverse of the mean squared distance between the scaled training samples.
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> model = MutualSubspace().fit([[[1, 0]], [[0, 1]]], ["floor", "pole"])
    >>> model.distances([[[3, 4]]]).round(6)
    array([[0.64, 0.36]])
    """

    _fitted_by: ClassVar[tuple[str, ...]] = ("n_components", "kernel", "gamma")
    # Whether angles are measured after `_projection`.
    _projects = False

    def __init__(
        self,
        n_components: Dimension = "auto",
        n_query_components: Dimension = "auto",
        *,
        kernel: Literal["linear", "rbf"] = "linear",
        gamma: Literal["auto"] | float = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.kernel = kernel
        self.gamma = gamma
        self.n_jobs = n_jobs
        self.progress = progress

    def _projection(self, axes: Doubles, eigenvalues: Doubles, n_classes: int) -> Doubles:
        """The map to that space, from the eigenvectors of the sum of the classes' projectors."""
        return axes

    def _dimension(self, name: str, automatic: int) -> int | float | None:
        automatic = self._automatic(automatic) if self.kernel == "linear" else automatic
        return resolve_dimension(getattr(self, name), name, automatic)

    def _dimensions(
        self, sets: list[Floats], name: str, automatic: int, job: Job
    ) -> Sequence[int | float | None]:
        dimension = self._dimension(name, automatic)
        if getattr(self, name) == "auto" and isinstance(dimension, int):
            return self._view_counts(sets, dimension, job)
        return [dimension] * len(sets)

    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        if self.kernel not in ("linear", "rbf"):
            raise ValueError(f'kernel must be "linear" or "rbf", but is {self.kernel!r}')
        if self.gamma != "auto" and not (isinstance(self.gamma, Real) and 0 < self.gamma < np.inf):
            raise ValueError(f'gamma must be "auto" or a positive number, but is {self.gamma!r}')
        self._dimension("n_query_components", QUERY_DIMENSION)
        classes = [entry.samples for entry in entries]
        dimensions = self._dimensions(classes, "n_components", CLASS_DIMENSION, job)
        if self.kernel == "rbf":
            # The kernel's width comes from all classes, so their bases are shared state.
            return [{} for _ in entries]
        work = sum(samples.size * min(samples.shape) for samples in classes)
        pairs = list(zip(classes, dimensions, strict=True))
        bases = job.map(lambda pair: direction_axes(*pair), pairs, work, lambda _: 1)
        return [{"basis": basis} for basis in bases]

    def _fit_kernel(self, entries: Sequence[ClassEntry], job: Job) -> Arrays:
        classes: list[Any] = [self._comparable(entry.samples) for entry in entries]
        gamma = kernels.automatic_gamma(classes) if self.gamma == "auto" else float(self.gamma)
        dimensions = self._dimensions(classes, "n_components", CLASS_DIMENSION, job)
        pairs = list(zip(classes, dimensions, strict=True))
        work = sum(len(rows) * (rows.size + 10 * len(rows) ** 2) for rows in classes)
        bases = job.map(
            lambda pair: kernels.kernel_basis(pair[0], pair[1], gamma), pairs, work, lambda _: 1
        )
        return {
            "gamma": np.array(gamma),
            "support": np.vstack([basis.support for basis in bases]),
            "coefficients": np.concatenate([basis.coefficients.ravel() for basis in bases]),
            "shapes": np.array([basis.coefficients.shape for basis in bases]),
        }

    def _fit_shared(self, entries: Sequence[ClassEntry], job: Job) -> Arrays:
        shared = self._fit_kernel(entries, job) if self.kernel == "rbf" else {}
        if not self._projects or len(entries) == 1:
            return shared
        if shared and shared["shapes"][:, 0].sum() > kernels.LARGEST_SPACE:
            bases, gamma = _kernel_bases(shared), float(shared["gamma"])
            space = kernels.landmark_basis(bases, gamma)
            shared.update(landmarks=space.support, span=space.coefficients)
            flat = job.map(lambda basis: kernels.overlap(basis, space, gamma), bases, np.inf)
            stacked = np.vstack(flat)
            values, axes = kernels.leading_eigenpairs(stacked.T @ stacked, None)
        elif shared:
            # On an orthonormal basis of their joint span, the kernel bases are plain vectors.
            bases, gamma = _kernel_bases(shared), float(shared["gamma"])
            gram = np.vstack(job.map(lambda basis: _overlaps(basis, bases, gamma), bases, np.inf))
            values, vectors = kernels.leading_eigenpairs(gram, None)
            shared["span"] = vectors / np.sqrt(values)[:, None]
            flat = np.split(vectors.T * np.sqrt(values), np.cumsum(shared["shapes"][:-1, 0]))
            axes = np.eye(len(values))
        else:
            flat = [entry.model["basis"] for entry in entries]
            axes, values = principal_axes(np.vstack(flat), None, UNIT_NOISE)
            values = values**2
        projection = self._projection(axes, values, len(entries))
        projected = [principal_axes(basis @ projection.T, None, UNIT_NOISE)[0] for basis in flat]
        shared.update(projection=projection, bases=np.vstack(projected), bounds=_bounds(projected))
        return shared

    def _prepare(self, gallery: Gallery, job: Job) -> Callable[[], _Classes]:
        return gallery.deferred(partial(_stacked, gallery.entries, gallery.shared))

    def _own_cosines(
        self, gallery: Gallery, sets: list[Floats], dimensions: Sequence[Any]
    ) -> list[Doubles]:
        """For each set, the inner products of its basis with the classes', with no projection."""
        prepared, pairs = gallery.prepared(), zip(sets, dimensions, strict=True)
        if not prepared.kernel_bases:
            return _times([direction_axes(*pair) for pair in pairs], prepared.own_bases)
        gamma = float(gallery.shared["gamma"])
        own = (kernels.kernel_basis(unit_rows(self._usable(f)), count, gamma) for f, count in pairs)
        return [_overlaps(basis, prepared.kernel_bases, gamma) for basis in own]

    def _in_span(self, gallery: Gallery, frames: Doubles) -> Doubles:
        """The images of unit frames on the orthonormal basis of the kernel's joint span."""
        shared, gamma = gallery.shared, float(gallery.shared["gamma"])
        if "landmarks" in shared:
            space = kernels.KernelBasis(shared["landmarks"], shared["span"])
            return kernels.coordinates(space, frames, gamma)
        bases = gallery.prepared().kernel_bases
        mapped = np.hstack([kernels.coordinates(basis, frames, gamma) for basis in bases])
        return np.asarray(mapped @ shared["span"].T)

    def _cosines(
        self, gallery: Gallery, sets: list[Floats], dimensions: Sequence[Any]
    ) -> list[Doubles]:
        """For each set, the inner products of its basis with those of the classes."""
        shared, prepared = gallery.shared, gallery.prepared()
        if "projection" not in shared:
            return self._own_cosines(gallery, sets, dimensions)
        if prepared.kernel_bases:
            directions: list[Any] = [self._comparable(frames) for frames in sets]
            mapped = self._in_span(gallery, np.vstack(directions))
            pairs = zip(np.split(mapped, _bounds(directions)[1:-1]), dimensions, strict=True)
            queries = [principal_axes(part, count, UNIT_NOISE)[0] for part, count in pairs]
        else:
            queries = [direction_axes(*pair) for pair in zip(sets, dimensions, strict=True)]
        parts = _times(queries, shared["projection"])
        return _times([principal_axes(part, None, UNIT_NOISE)[0] for part in parts], prepared.bases)

    def _distances(
        self, gallery: Gallery, sets: list[Floats], nearest_only: bool, job: Job
    ) -> Doubles:
        prepared = gallery.prepared()
        dimensions = self._dimensions(sets, "n_query_components", QUERY_DIMENSION, job)

        def measure(block: range) -> Doubles:
            part = sets[block.start : block.stop]
            cosines = self._cosines(gallery, part, dimensions[block.start : block.stop])

            def sines() -> Doubles:
                leading = self._own_cosines(gallery, part, [1] * len(part))
                return _mean_sines(leading, np.r_[0, np.cumsum(prepared.own_dimensions)])

            distances = _mean_sines(cosines, prepared.bounds)
            counts = np.diff(_bounds(cosines))
            return self._levelled(distances, prepared.own_dimensions, counts, sines)

        work = sum(frames.size for frames in sets) * prepared.bounds[-1]
        return np.vstack(job.map(measure, blocks(len(sets), _BLOCK_SETS), work, len))

    def _frame_distances(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        shared, prepared, directions = gallery.shared, gallery.prepared(), unit_rows(frames)
        if prepared.kernel_bases and "projection" not in shared:
            basis, gamma = prepared.kernel_bases[index], float(shared["gamma"])
            return self._snapped(1 - squared_lengths(kernels.coordinates(basis, directions, gamma)))
        if prepared.kernel_bases:
            directions = self._in_span(gallery, directions)
        if "projection" in shared:
            directions = unit_rows(directions @ shared["projection"].T)
        basis = prepared.bases[prepared.bounds[index] : prepared.bounds[index + 1]]
        return self._snapped(1 - squared_lengths(directions @ basis.T))

    def _angles(self, gallery: Gallery, index: int, frames: Floats, job: Job) -> Doubles:
        dimensions = self._dimensions([frames], "n_query_components", QUERY_DIMENSION, job)
        [cosines] = self._cosines(gallery, [frames], dimensions)
        first, last = gallery.prepared().bounds[index : index + 2]
        values = np.linalg.svd(cosines[:, first:last], compute_uv=False)
        angles: Doubles = np.arccos(values.clip(max=1))
        return angles


class ConstrainedMutualSubspace(MutualSubspace):
    """`MutualSubspace` in the generalised difference subspace of the classes (CMSM, KCMSM).

    That is the joint span of the classes, less the directions that they most have in common. With
    one class this is `MutualSubspace`.

    Parameters
    ----------
    n_components, n_query_components
        As in `MutualSubspace`.
    n_discriminants : "auto" or int
        The dimension of the difference subspace. ``"auto"`` leaves out the directions that more
        than half of the classes share.
    kernel, gamma, n_jobs, progress
        As in `MutualSubspace`.

    Examples
    --------
    >>> sets = [[[5, 1, 0, 0]], [[5, 0, 1, 0]], [[5, 0, 0, 1]]]
    >>> ConstrainedMutualSubspace().fit(sets, [1, 2, 3]).predict([[[9, 0, 1, 0]]])
    array([2])
    """

    _fitted_by = (*MutualSubspace._fitted_by, "n_discriminants")
    _projects = True

    def __init__(
        self,
        n_components: Dimension = "auto",
        n_query_components: Dimension = "auto",
        *,
        n_discriminants: Literal["auto"] | int = "auto",
        kernel: Literal["linear", "rbf"] = "linear",
        gamma: Literal["auto"] | float = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_query_components,
            kernel=kernel,
            gamma=gamma,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.n_discriminants = n_discriminants

    def _projection(self, axes: Doubles, eigenvalues: Doubles, n_classes: int) -> Doubles:
        # An eigenvalue counts the classes that hold its direction.
        unshared = int(np.sum(eigenvalues <= (n_classes + 1) / 2 + UNIT_NOISE))
        return axes[-(discriminant_count(self.n_discriminants) or max(unshared, 1)) :].copy()


class OrthogonalMutualSubspace(MutualSubspace):
    """`MutualSubspace` after whitening that makes the classes nearly orthogonal (OMSM, KOMSM).

    With one class this is `MutualSubspace`.

    Parameters
    ----------
    n_components, n_query_components, kernel, gamma, n_jobs, progress
        As in `MutualSubspace`.

    Examples
    --------
    >>> model = OrthogonalMutualSubspace().fit([[[1, 0]], [[1, 1]]], ["flat", "steep"])
    >>> model.distances([[[2, 2]]]).round(6)
    array([[1., 0.]])
    """

    _projects = True

    def _projection(self, axes: Doubles, eigenvalues: Doubles, n_classes: int) -> Doubles:
        return axes / np.sqrt(eigenvalues)[:, None]


def _stacked(entries: Sequence[ClassEntry], shared: Arrays) -> _Classes:
    kernel_bases = _kernel_bases(shared) if "gamma" in shared else []
    if kernel_bases:
        own, bounds = np.empty((0, 0)), _bounds([basis.coefficients for basis in kernel_bases])
    else:
        bases = [entry.model["basis"] for entry in entries]
        own, bounds = np.concatenate(bases), _bounds(bases)
    measured = shared.get("bases", own), shared.get("bounds", bounds)
    return _Classes(*measured, kernel_bases, np.diff(bounds), own)


def _mean_sines(cosines: list[Doubles], bounds: Indices) -> Doubles:
    """The mean squared sine between each query and each class, from their bases' products."""
    squares = np.array([np.einsum("ij,ij->j", part, part) for part in cosines])
    counts = np.minimum.outer([len(part) for part in cosines], np.diff(bounds)).clip(1)
    distances: Doubles = 1 - _block_sums(squares.T, bounds).T / counts
    return distances


def _times(parts: list[Doubles], rows: Doubles) -> list[Doubles]:
    """The inner products of each part with `rows`, by one matrix product."""
    return np.split(np.concatenate(parts) @ rows.T, _bounds(parts)[1:-1])


def _kernel_bases(shared: Arrays) -> list[kernels.KernelBasis]:
    shapes = shared["shapes"]
    supports = np.split(shared["support"], np.cumsum(shapes[:-1, 1]))
    flat = np.split(shared["coefficients"], np.cumsum(shapes[:-1].prod(axis=1)))
    return [
        kernels.KernelBasis(s, c.reshape(-1, len(s))) for s, c in zip(supports, flat, strict=True)
    ]


def _overlaps(own: kernels.KernelBasis, bases: list[kernels.KernelBasis], gamma: float) -> Doubles:
    return np.hstack([kernels.overlap(own, basis, gamma) for basis in bases])
