"""The cone of a set, and the angles between cones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arrays import (
    Doubles,
    Floats,
    as_count,
    as_rows,
    as_sets,
    require_directions,
    unit_rows,
)
from ..support.job import ANGLES, FACTORISATION, Job, Stopping
from .projections import project


def cone_generators(
    sets: ArrayLike | Sequence[ArrayLike],
    n_components: int,
    *,
    tol: float = FACTORISATION.tol,
    max_iter: int = FACTORISATION.max_iter,
    n_jobs: int | None = None,
    progress: bool = False,
) -> list[Doubles]:
    """The generators of each set's cone: NMF of its samples, scaled to unit length.

    If any entry is negative, samples are taken as ``[max(x, 0), max(-x, 0)]`` and all generators
    have ``2 * n_features`` entries.

    Parameters
    ----------
    sets : sequence of array-like of shape (n_samples, n_features), or a 3-D array
        The sets may have any lengths.
    n_components : int
        The generators of each cone. A set gets fewer if it cannot support as many.
    tol : float, default=3e-5
        A factorisation ends when an iteration changes its error by less than this share.
    max_iter : int, default=2000
        The most iterations of one factorisation.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Show a progress bar.

    Returns
    -------
    generators : list of ndarray of shape (n_generators, n_features)
        One array for each set, with rows of unit length.

    Examples
    --------
    >>> cone_generators([[[3, 4], [6, 8]]], 2)[0].round(6)
    array([[0.6, 0.8]])
    """
    count = as_count(n_components, "n_components")
    valid = as_sets(sets, "sets")
    require_directions(valid, "sets")
    with Job(n_jobs, progress=progress, total=len(valid), unit="set", uses_blas=False) as job:
        call = job.call(Stopping(tol, max_iter), counted=True)
        return widened(_core.cone_generators(call, valid, [count] * len(valid)))


def widened(cones: Sequence[Doubles]) -> list[Doubles]:
    """The cones at one width: those with no negative half get one of zeros if another has."""
    width = max(cone.shape[1] for cone in cones)
    return [c if c.shape[1] == width else np.hstack([c, np.zeros_like(c)]) for c in cones]


def signed_halves(frames: Floats) -> Doubles:
    """Frames of unit length as the cones see them: ``[max(x, 0), max(-x, 0)]`` if any is signed."""
    directions = unit_rows(frames)
    return np.hstack([directions, -directions]).clip(0) if directions.min() < 0 else directions


def ray_sines(generators: Doubles, rays: Doubles, job: Job) -> Doubles:
    """The squared sine of the angle between each ray and a cone. Zero is at a right angle."""
    if len(generators) == 0:
        return np.ones(len(rays))
    directions, generators = widened([unit_rows(rays), generators])
    distances = project(_core.Shape.cone(), generators, directions, job.call()).distance
    return np.where(directions.any(axis=1), distances**2, 1.0)


def cone_angles(
    A: ArrayLike, B: ArrayLike, *, tol: float = ANGLES.tol, max_iter: int = ANGLES.max_iter
) -> Doubles:
    """The angles between two convex cones (Sogi et al. 2018), in radians and in the order found.

    The first is between the closest pair of rays. Both cones are then projected off that pair, and
    the search is repeated. It is not convex: it starts from every generator of the smaller cone
    and keeps the best end. Once no acute pair is left, the remaining angles are ``pi / 2``.

    Parameters
    ----------
    A, B : array-like of shape (n_generators, n_features)
        Generators of any sign and length. Zero rows are ignored.
    tol : float, default=1e-9
        A search ends when a step changes its ray's cosine with no generator by more than this.
    max_iter : int, default=100_000
        The most steps of one search.

    Returns
    -------
    angles : ndarray of shape (n_angles,)
        As many as the smaller cone has generators.

    Examples
    --------
    >>> np.degrees(cone_angles([[1, 0, 0], [0, 1, 0]], [[1, 0, 1]])).round(6)
    array([45.])
    """
    first = as_rows(A, "A")
    second = as_rows(B, "B", first.shape[1])
    for name, generators in (("A", first), ("B", second)):
        if not generators.any():
            raise ValueError(f"{name} is empty or all zeros, so it has no direction")
    with Job(None, uses_blas=False) as job:
        call = job.call(Stopping(tol, max_iter))
        return _core.cone_angles(call, _core.span_cones(call, [first])[0], second)
