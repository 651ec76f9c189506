"""Each class model as a textbook states it, slowly and with none of the package's code."""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh, orth, subspace_angles
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from oracles import lift, plain_nnls, toward, unit


def hull_distance(samples, query, rays=None):
    """From `query` to the hull of `samples` plus the cone of `rays`.

    With the sum of the weights as one more residual, NNLS gives a multiple of the nearest point.
    """
    columns = np.vstack([samples - query, *([] if rays is None else [rays])]).T
    is_sample = np.arange(columns.shape[1]) < len(samples)
    weights = plain_nnls(np.vstack([columns, is_sample]), np.r_[np.zeros(len(query)), 1])
    return np.linalg.norm(columns @ weights) / weights[is_sample].sum()


def cone_distance(samples, query):
    return np.linalg.norm(query - plain_nnls(samples.T, query) @ samples)


def euclidean_region_distance(samples, query, extended):
    vertex = samples.mean(axis=0)
    rows, [target] = lift(samples, vertex, extended), lift(query, vertex, extended)
    return hull_distance(rows, target, -np.eye(len(target))[len(query) :])


def axes(rows, count):
    return np.linalg.svd(rows, full_matrices=False)[2][: min(count, np.linalg.matrix_rank(rows))]


def span_distance(rows, vector):
    return np.linalg.norm(vector - np.linalg.lstsq(rows.T, vector, rcond=None)[0] @ rows)


def flat(samples, count):
    """The mean, and the leading directions about it."""
    mean = samples.mean(axis=0)
    return mean, axes(samples - mean, min(count, len(samples) - 1))


def _minimum(objective, start, slack):
    constraint = {"type": "ineq", "fun": slack}
    options = {"ftol": 1e-14, "maxiter": 500}
    return minimize(objective, start, method="SLSQP", constraints=constraint, options=options).x


def ball(samples):
    """The centre and the radius of the smallest enclosing ball."""
    found = _minimum(
        lambda z: z[-1],
        np.r_[samples.mean(axis=0), np.sum(np.ptp(samples, axis=0) ** 2)],
        lambda z: z[-1] - np.sum((samples - z[:-1]) ** 2, axis=1),
    )
    return found[:-1], np.sqrt(found[-1])


def disk_distance(samples, query, count):
    (mean, basis), (centre, radius) = flat(samples, count), ball(samples)
    found = _minimum(
        lambda c: np.sum((mean + c @ basis - query) ** 2),
        np.zeros(len(basis)),
        lambda c: radius**2 - np.sum((mean + c @ basis - centre) ** 2),
    )
    return np.linalg.norm(mean + found @ basis - query)


def mean_squared_sine(first, second):
    return np.mean(np.sin(subspace_angles(first.T, second.T)) ** 2)


def projector_sum(bases):
    """The positive eigenvalues of the sum of the projectors, rising, and their vectors as rows."""
    values, vectors = eigh(sum(basis.T @ basis for basis in bases))
    return values[values > 1e-9], vectors.T[values > 1e-9]


def kernel_images(parts, gamma):
    """Vectors whose inner products are the Gaussian kernel's, for the rows of each part."""
    rows = unit(np.vstack(parts))
    values, vectors = eigh(np.exp(-gamma * cdist(rows, rows, "sqeuclidean")))
    return np.split(vectors * np.sqrt(values.clip(0)), np.cumsum(list(map(len, parts)))[:-1])


def between_class_scatter(cones):
    """Eq. 8 to 10 of Sogi et al., pair by pair."""
    scatter = np.zeros((cones[0].shape[1],) * 2)
    for _ in range(min(map(len, cones))):
        mean = np.vstack(cones).sum(axis=0)
        for _ in range(200):
            rays = [toward(cone, mean) for cone in cones]
            mean = sum(rays) / np.linalg.norm(sum(rays))
        scatter += sum(np.outer(p - q, p - q) for p, q in combinations(rays, 2))
        cones = [unit(cone - np.outer(cone @ mean, mean)) for cone in cones]
    return scatter


def discriminant_space(cones, count, ridge):
    """The leading solutions of Eq. 11 of Sogi et al., in the span of the generators."""
    span = orth(np.vstack(cones).T)
    local = [cone @ span for cone in cones]
    within = sum(len(cone) * np.cov(cone.T, bias=True) for cone in local)
    within += ridge * np.trace(within) / len(within) * np.eye(len(within))
    vectors = eigh(between_class_scatter(local), within)[1]
    return (span @ vectors[:, ::-1][:, :count]).T
