"""The fastest other tools for each job, each with its best settings and its set-up included."""

import os
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import daqp
import highspy
import numpy as np
import scipy.optimize
import scipy.sparse
from numpy._core._multiarray_umath import __cpu_features__
from sklearn.decomposition import NMF
from sklearn.linear_model import ElasticNet

from datasets import Array

# SPAMS bundles an old OpenBLAS that does not know new processors. NumPy's has loaded by now.
if __cpu_features__.get("AVX512_SKX"):
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
spams = import_module("spams")
os.environ.pop("OPENBLAS_CORETYPE", None)


def spams_cone(A: Array, B: Array) -> Any:
    """Sparse weights, from a Gram matrix. `A` and `B` are in Fortran order."""
    gram, products = (A.T @ A).T, (B.T @ A).T
    return spams.lasso(B, Q=gram, q=products, lambda1=0, mode=2, pos=True, numThreads=1)


def spams_cone_lazily(A: Array, B: Array) -> Any:
    """The same with Gram columns on demand, which suits one right side."""
    return spams.lasso(B, D=A, lambda1=0, mode=2, pos=True, numThreads=1)


def spams_hull(A: Array, B: Array) -> Any:
    """Sparse weights on the simplex."""
    return spams.decompSimplex(B, A, computeXtX=True, numThreads=1)


def scipy_nnls(A: Array, b: Array) -> Array:
    """Lawson and Hanson's method."""
    return scipy.optimize.nnls(A, b)[0]


def daqp_nnls(A: Array, B: Array) -> Array:
    """A dual active-set solver, which factorises once for all right sides."""
    size, costs = A.shape[1], -(B.T @ A)
    model = daqp.Model()
    model.setup(A.T @ A, costs[0], np.empty((0, size)), np.full(size, 1e30), np.zeros(size))
    solutions = []
    for cost in costs:
        model.update(f=cost)
        solutions.append(model.solve()[0].clip(0))
    return np.transpose(solutions)


def coordinate_descent(A: Array, b: Array) -> Array:
    """scikit-learn's, with no penalty to speak of. Its gap cannot close, so sweeps are fixed."""
    model = ElasticNet(1e-14, l1_ratio=1, positive=True, fit_intercept=False, tol=0, max_iter=25)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(A, b, check_input=False).coef_


def full_programme(samples: Array, extended: bool) -> Callable[[Array], float]:
    """The whole LP of a class in HiGHS, built once and solved warm for each query."""
    vertex, features = samples.mean(axis=0), samples.shape[1]

    def lift(rows: Array) -> Array:
        moduli = np.abs(rows - vertex)
        lifted = moduli if extended else moduli.sum(axis=-1, keepdims=True)
        return np.concatenate([rows - vertex, lifted, -np.ones_like(moduli[..., :1])], axis=-1)

    rows = scipy.sparse.csr_array(lift(samples))
    count, size = rows.shape
    highs = highspy.Highs()
    for option, value in (("output_flag", False), ("threads", 1), ("presolve", "off")):
        highs.setOptionValue(option, value)
    lower = np.r_[np.full(features, -1.0), np.zeros(size - features)]
    highs.addVars(size, lower, np.r_[np.ones(size - 1), np.inf])
    limits = np.full(count, -np.inf), np.zeros(count)
    highs.addRows(count, *limits, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)

    def distance(query: Array) -> float:
        highs.changeColsCost(size, np.arange(size, dtype=np.int32), -lift(query))
        highs.run()
        return -highs.getInfo().objective_function_value

    return distance


def sklearn_nmf(X: Array, rank: int, **settings: Any) -> tuple[Array, Array]:
    """Both factors."""
    model = NMF(rank, random_state=0, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit_transform(X), model.components_


def spams_nmf(X: Array, rank: int, iterations: int) -> tuple[Any, Array]:
    """Both factors, by online dictionary learning."""
    components, weights = spams.nmf(X.T, return_lasso=True, K=rank, iter=iterations, numThreads=1)
    return weights.T, components.T
