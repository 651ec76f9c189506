"""The cone of a set, the angles between cones, and the space that tells cones apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Doubles, Floats, as_count, as_rows, as_sets, require_directions, unit_rows
from .._job import ACTIVE_SET, ANGLES, FACTORISATION, GAPS, Job, Stopping
from .subspaces import principal_axes

# The within-class scatter is zero when every class is one ray.
_LEAST_RIDGE = 1e-6
# Gaps this small, beside unit rays, are the error of the search for them.
_NEGLIGIBLE_GAP = 1e-6


def cone_generators(
    sets: Any,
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
    n_components : int
        A set gets fewer generators if it cannot support as many.
    tol, max_iter, n_jobs, progress
        As in `NMF`.

    Returns
    -------
    list of ndarray of shape (n_generators, n_features), with rows of unit length

    Examples
    --------
    >>> cone_generators([[[3, 4], [6, 8]]], 2)[0].round(6)
    array([[0.6, 0.8]])
    """
    count, valid = as_count(n_components, "n_components"), as_sets(sets, "sets")
    require_directions(valid, "sets")
    with Job(n_jobs, progress, len(valid), "set") as job:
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


def ray_sines(cones: Sequence[Doubles], rays: Doubles, job: Job) -> Doubles:
    """The squared sine of the angle between each ray (a row) and each cone (a column)."""
    directions, *cones = widened([unit_rows(rays), *cones])
    call = job.call(ACTIVE_SET)
    models = _core.prepare(call, cones, [True] * len(cones), False)
    distances = np.empty((len(rays), len(cones)))
    _core.distances(call, models, directions, False, distances)
    distances[~directions.any(axis=1)] = 1.0
    return distances**2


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
    tol : float
        A search ends when a step changes its ray's cosine with no generator by more than this.
    max_iter : int
        The most steps of one search.

    Returns
    -------
    ndarray with as many angles as the smaller cone has generators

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
    with Job(None) as job:
        call = job.call(Stopping(tol, max_iter))
        return _core.cone_angles(call, _core.span_cones(call, [first])[0], second)


def discriminant_space(
    cones: Sequence[Doubles], count: int | None, ridge: float, job: Job
) -> Doubles:
    """The leading solutions of ``S_b v = gamma S_w v`` (Eq. 11) as rows, normalised to `S_w`.

    `S_w` is singular, so it gets `ridge` times its mean eigenvalue in the generators' span. By
    default every direction that has a gap is kept; there are none if the cones coincide.
    """
    cones = widened(cones)
    span = principal_axes(np.vstack(cones))[0]
    local = [cone @ span.T for cone in cones]
    gaps = _core.gap_vectors(job.call(GAPS), local)
    spread = np.vstack([cone - cone.mean(axis=0) for cone in local])
    scatters, axes = np.linalg.eigh(spread.T @ spread)
    whitening = axes / np.sqrt(scatters.clip(0) + max(ridge * scatters.mean(), _LEAST_RIDGE))
    noise = _NEGLIGIBLE_GAP * np.abs(whitening).max()
    directions = principal_axes(gaps @ whitening, count, noise)[0]
    space: Doubles = directions @ whitening.T @ span
    return space
