"""Non-negative least squares, and projections onto cones, hulls and polyhedral regions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .. import _core
from .._arrays import Doubles, Floats, as_floats, as_rows
from .._job import ACTIVE_SET, Job, Stopping, core_call, warn_of_early_stops


class Projection(NamedTuple):
    """The nearest points of a cone or hull, which are ``weights @ samples``.

    Attributes
    ----------
    distance : ndarray of shape (n_queries,)
    weights : scipy.sparse.csr_array of shape (n_queries, n_samples)
    """

    distance: Doubles
    weights: csr_array


class Separator(NamedTuple):
    """A polyhedral conic function ``f(x) = w @ (x - s) + gamma @ lift(x - s) - b``.

    Its vertex ``s`` is the mean of the samples. It is at most 0 on every sample, and equals
    `distance` at the query.

    Attributes
    ----------
    w : ndarray of shape (n_features,)
    gamma : float, or ndarray of shape (n_features,) if extended
    b : float
    distance : float
    """

    w: Doubles
    gamma: float | Doubles
    b: float
    distance: float


def nnls(
    A: ArrayLike,
    b: ArrayLike,
    *,
    tol: float = ACTIVE_SET.tol,
    max_iter: int = ACTIVE_SET.max_iter,
    n_jobs: int | None = None,
) -> tuple[Doubles, float | Doubles]:
    """Minimise ``norm(A @ x - b)`` over ``x >= 0``, exactly, for one or many right sides.

    Parameters
    ----------
    A : array-like of shape (m, n)
        Its columns may be dependent, repeated or zero.
    b : array-like of shape (m,) or (m, k)
    tol : float
        The largest cosine left between the residual and a column of `A`.
    max_iter : int
        The most columns that may enter the solution of one right side.
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.

    Returns
    -------
    x : ndarray of shape (n,) or (n, k)
    residual_norm : float or ndarray of shape (k,)

    Examples
    --------
    >>> nnls([[1, 0], [0, 1]], [2, -1])
    (array([2., 0.]), 1.0)
    """
    matrix, sides = as_floats(A, "A"), as_floats(b, "b")
    if matrix.ndim != 2 or not 1 <= sides.ndim <= 2:
        raise ValueError(
            f"A must be 2-D and b 1-D or 2-D, but they have shapes {matrix.shape} and {sides.shape}"
        )
    call = core_call(tol, max_iter, n_jobs)
    result = _core.nnls(call, matrix, sides, sides.ndim == 1)
    if call.stopped_early:
        warn_of_early_stops(call.stopped_early)
    return result


def _spanning(values: ArrayLike, name: str) -> Floats:
    samples = as_rows(values, name)
    if len(samples) == 0:
        raise ValueError(f"{name} is empty")
    return samples


def _project(
    samples: Floats, X: ArrayLike, hull: bool, stopping: Stopping, n_jobs: int | None
) -> Projection:
    queries = as_rows(X, "X", samples.shape[1])
    keep_gram = _core.gram_pays(samples.shape[0], samples.shape[1], len(queries))
    with Job(n_jobs) as job:
        call = job.call(stopping)
        [model] = _core.prepare(call, [samples], [keep_gram], hull)
        distance, *arrays = _core.project(call, model, queries)
    weights = csr_array(tuple(arrays), shape=(len(queries), len(samples)))
    weights.sort_indices()
    return Projection(distance, weights)


def project_cone(
    generators: ArrayLike,
    X: ArrayLike,
    *,
    tol: float = ACTIVE_SET.tol,
    max_iter: int = ACTIVE_SET.max_iter,
    n_jobs: int | None = None,
) -> Projection:
    """Project each row of `X` onto the cone of non-negative combinations of `generators`.

    Parameters
    ----------
    generators : array-like of shape (n_generators, n_features)
    X : array-like of shape (n_queries, n_features)
    tol, max_iter, n_jobs
        As in `nnls`. A distance below `tol` of the query's length is exactly 0.

    Examples
    --------
    >>> distance, weights = project_cone([[1, 0], [1, 1]], [[3, -2]])
    >>> distance, weights.toarray()
    (array([2.]), array([[3., 0.]]))
    """
    return _project(_spanning(generators, "generators"), X, False, Stopping(tol, max_iter), n_jobs)


def project_hull(
    samples: ArrayLike,
    X: ArrayLike,
    *,
    tol: float = ACTIVE_SET.tol,
    max_iter: int = ACTIVE_SET.max_iter,
    n_jobs: int | None = None,
) -> Projection:
    """Project each row of `X` onto the convex hull of `samples`.

    Parameters
    ----------
    samples : array-like of shape (n_samples, n_features)
    X : array-like of shape (n_queries, n_features)
    tol, max_iter, n_jobs
        As in `nnls`. A distance below `tol` of the data's size is exactly 0.

    Examples
    --------
    >>> distance, weights = project_hull([[0, 0], [4, 0]], [[1, 3]])
    >>> distance, weights.toarray()
    (array([3.]), array([[0.75, 0.25]]))
    """
    return _project(_spanning(samples, "samples"), X, True, Stopping(tol, max_iter), n_jobs)


def polyhedral_separator(samples: ArrayLike, x: ArrayLike, extended: bool = False) -> Separator:
    """Solve the linear programme of Cevikalp et al. (2021, Eq. 11) for one query.

    The weights are bounded by ``-1 <= w <= 1`` and ``0 <= gamma <= 1``. The distance is unique, but
    the weights often are not. For a query inside the hull of the samples, all are zero.

    Parameters
    ----------
    samples : array-like of shape (n_samples, n_features)
    x : array-like of shape (n_features,)
    extended : bool
        Lift by each coordinate's modulus (EPCCR), not by their sum (PCCR).

    Examples
    --------
    >>> polyhedral_separator([[-1, 0], [1, 0]], [0, 3]).distance
    5.0
    """
    rows, query = _spanning(samples, "samples"), as_floats(x, "x")
    if query.ndim != 1:
        raise ValueError(f"x must be one vector, but has shape {query.shape}")
    features = rows.shape[1]
    vertex = rows.mean(axis=0, dtype=np.float64, keepdims=True)
    queries = as_rows(query[None], "x", features)
    with Job(None) as job:
        call = job.call(ACTIVE_SET)
        [model] = _core.prepare(call, [rows], [False], True, (vertex, bool(extended), True))
        slopes, offset, distance = _core.separator(call, model, queries)
    gamma = slopes[features:] if extended else float(slopes[features])
    return Separator(slopes[:features], gamma, offset, distance)
