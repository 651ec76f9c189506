"""Non-negative least squares, and projections onto cones, hulls and polyhedral regions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .. import _core
from ..support.arrays import Doubles, Floats, as_floats, as_rows
from ..support.job import ACTIVE_SET, Job, Stopping, core_call, warn_of_early_stops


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
    tol : float, default=1e-10
        The largest cosine left between the residual and a column of `A`.
    max_iter : int, default=100_000
        The most active-set iterations for one right side.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.

    Returns
    -------
    x : ndarray of shape (n,) or (n, k)
    residual_norm : float or ndarray of shape (k,)

    Examples
    --------
    >>> nnls([[1, 0], [0, 1]], [2, -1])
    (array([2., 0.]), 1.0)
    """
    matrix = as_floats(A, "A")
    sides = as_floats(b, "b")
    if matrix.ndim != 2 or not 1 <= sides.ndim <= 2:
        raise ValueError(
            f"A must be 2-D and b 1-D or 2-D, but they have shapes {matrix.shape} and {sides.shape}"
        )
    call = core_call((tol, max_iter), n_jobs)
    result = _core.nnls(call, matrix, sides, sides.ndim == 1)
    if call.stopped_early:
        warn_of_early_stops(call.stopped_early)
    return result


def _spanning(values: ArrayLike, name: str) -> Floats:
    samples = as_rows(values, name)
    if len(samples) == 0:
        raise ValueError(f"{name} is empty")
    return samples


def _one_class(
    shape: _core.Shape, samples: Floats, n_queries: int, call: _core.Call
) -> _core.Store:
    gram_limit = _core.gram_limit(call, [len(samples)], len(samples), samples.shape[1], n_queries)
    classes = [(samples, np.array([0, len(samples)]))]
    return _core.Store(_core.prepare(call, shape, classes, gram_limit, is_searched=False))


def project(shape: _core.Shape, samples: Floats, queries: Floats, call: _core.Call) -> Projection:
    """Project valid queries onto the cone or hull of valid samples."""
    store = _one_class(shape, samples, len(queries), call)
    distances, weights, members, offsets = store.project(call, queries, 0)
    matrix = csr_array((weights, members, offsets), shape=(len(queries), len(samples)))
    matrix.sort_indices()
    return Projection(distances, matrix)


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
    tol : float, default=1e-10
        The relative error of the optimality conditions. A distance below this share of the query's
        length is exactly 0.
    max_iter : int, default=100_000
        The most active-set iterations for one query.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.

    Returns
    -------
    distance : ndarray of shape (n_queries,)
    weights : scipy.sparse.csr_array of shape (n_queries, n_generators)
        The nearest points are ``weights @ generators``.

    Examples
    --------
    >>> distance, weights = project_cone([[1, 0], [1, 1]], [[3, -2]])
    >>> distance, weights.toarray()
    (array([2.]), array([[3., 0.]]))
    """
    rows = _spanning(generators, "generators")
    queries = as_rows(X, "X", rows.shape[1])
    with Job(n_jobs, uses_blas=False) as job:
        return project(_core.Shape.cone(), rows, queries, job.call(Stopping(tol, max_iter)))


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
    tol : float, default=1e-10
        The relative error of the optimality conditions. A distance below this share of the data's
        size is exactly 0.
    max_iter : int, default=100_000
        The most active-set iterations for one query.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.

    Returns
    -------
    distance : ndarray of shape (n_queries,)
    weights : scipy.sparse.csr_array of shape (n_queries, n_samples)
        The nearest points are ``weights @ samples``.

    Examples
    --------
    >>> distance, weights = project_hull([[0, 0], [4, 0]], [[1, 3]])
    >>> distance, weights.toarray()
    (array([3.]), array([[0.75, 0.25]]))
    """
    rows = _spanning(samples, "samples")
    queries = as_rows(X, "X", rows.shape[1])
    with Job(n_jobs, uses_blas=False) as job:
        return project(_core.Shape.hull(), rows, queries, job.call(Stopping(tol, max_iter)))


def polyhedral_separator(samples: ArrayLike, x: ArrayLike, extended: bool = False) -> Separator:
    """Solve the linear programme of Cevikalp et al. (2021, Eq. 11) for one query.

    The weights are bounded by ``-1 <= w <= 1`` and ``0 <= gamma <= 1``. The distance is unique, but
    the weights often are not. For a query inside the hull of the samples, all are zero.

    Parameters
    ----------
    samples : array-like of shape (n_samples, n_features)
    x : array-like of shape (n_features,)
    extended : bool, default=False
        Lift by each coordinate's modulus (EPCCR), not by their sum (PCCR).

    Returns
    -------
    w : ndarray of shape (n_features,)
    gamma : float, or ndarray of shape (n_features,) if `extended`
    b : float
        With ``s`` the mean of the samples, ``w @ (x - s) + gamma @ lift(x - s) - b`` is at most 0
        on every sample.
    distance : float
        The value of that function at the query.

    Examples
    --------
    >>> polyhedral_separator([[-1, 0], [1, 0]], [0, 3]).distance
    5.0
    """
    rows = _spanning(samples, "samples")
    query = as_floats(x, "x")
    if query.ndim != 1:
        raise ValueError(f"x must be one vector, but has shape {query.shape}")
    features = rows.shape[1]
    queries = as_rows(query[None], "x", features)
    shape = _core.Shape.region(extended=bool(extended), metric="l1")
    with Job(None, uses_blas=False) as job:
        call = job.call()
        slopes, offset, distance = _one_class(shape, rows, 1, call).separator(call, queries)
    gamma = slopes[features:] if extended else float(slopes[features])
    return Separator(slopes[:features], gamma, offset, distance)
