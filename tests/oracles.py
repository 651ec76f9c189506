"""Optimality conditions and plain, independent implementations to test against."""

import numpy as np
from scipy.optimize import linprog

import nearhull

EPSILON = np.finfo(float).eps


def assert_optimal_projection(samples, queries, distances, weights, hull):
    """The KKT conditions, to 1e-9 of the residual plus what rounding the weights must cost."""
    samples, queries = np.asarray(samples, float), np.asarray(queries, float)
    assert (weights >= 0).all()
    rounding = (
        100
        * EPSILON
        * (_lengths(queries) + (weights + hull * np.eye(1, len(samples))) @ _lengths(samples))
    )
    if hull:
        assert np.abs(weights.sum(axis=1) - 1).max() <= 1e-12
        samples, queries = samples - samples[0], queries - samples[0]
    lengths, points = _lengths(samples), weights @ samples
    residuals = queries - points
    reach = np.full(len(samples), lengths.max()) if hull else lengths
    size = _lengths(queries) + (lengths.max() if hull else 0)
    found = _lengths(residuals)
    snapped = np.where(distances == 0, 1e-9 * (size + rounding / (100 * EPSILON) * hull), 0)
    assert (np.abs(found - distances) <= 1e-9 * found + rounding + snapped).all()
    gradients = residuals @ samples.T - hull * np.sum(residuals * points, axis=1, keepdims=True)
    allowed = np.outer(
        1e-9 * found + rounding + np.where(found <= 1e-9 * size, found, snapped), reach
    )
    assert (gradients <= allowed).all()
    assert (np.abs(gradients) <= allowed)[weights > 0].all()


def check_projections(samples, queries):
    """NNLS and both projections are optimal on this problem."""
    solutions, norms = nearhull.nnls(samples.T, queries.T)
    assert_optimal_projection(samples, queries, norms, solutions.T, hull=False)
    for project, hull in ((nearhull.project_cone, False), (nearhull.project_hull, True)):
        distances, weights = project(samples, queries)
        assert_optimal_projection(samples, queries, distances, weights.toarray(), hull)


def _lengths(rows):
    return np.linalg.norm(rows, axis=1)


def lift(rows, vertex, extended):
    centred = np.atleast_2d(rows) - vertex
    moduli = np.abs(centred)
    return np.hstack([centred, moduli if extended else moduli.sum(axis=1, keepdims=True)])


def full_programme(samples, query, extended):
    """The value of the whole of Eq. 11 in SciPy."""
    vertex, features = samples.mean(axis=0), samples.shape[1]
    rows, [target] = lift(samples, vertex, extended), lift(query, vertex, extended)
    unit = max(np.abs(rows).max(), np.abs(target).max()) or 1.0
    bounds = [(-1, 1)] * features + [(0, 1)] * (len(target) - features) + [(None, None)]
    limits = np.c_[rows / unit, -np.ones(len(rows))]
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    costs = np.r_[-target / unit, 1]
    return -unit * linprog(costs, limits, np.zeros(len(rows)), bounds=bounds, options=options).fun


def check_separator(samples, query, extended):
    """The separator is feasible, attains its distance, and a point of the region is as near."""
    w, gamma, b, distance = nearhull.polyhedral_separator(samples, query, extended)
    vertex, slopes = samples.mean(axis=0), np.r_[w, gamma]
    rows, [target] = lift(samples, vertex, extended), lift(query, vertex, extended)
    slack = 1e-7 * distance + 1e-8 * np.abs(rows).sum(axis=1).max() + 1e-12 * np.abs(vertex).sum()
    assert np.abs(slopes).max() <= 1 and np.min(gamma) >= 0
    assert (rows @ slopes).max() <= b + slack
    assert abs(target @ slopes - b - distance) <= slack
    model = nearhull.NearestPolyhedralRegion(extended).fit(samples, np.zeros(len(samples)))
    [answer] = model.explain(query[None])
    residual = target - answer.weights @ rows[answer.sample_ids]
    gap = np.abs(residual[: len(w)]).sum() + residual[len(w) :].clip(0).sum()
    assert abs(answer.weights.sum() - 1) <= 1e-9 and abs(gap - distance) <= slack
    return distance


def plain_nnls(columns, target):
    """Lawson and Hanson's method, with a rank test."""
    weights, passive = np.zeros(columns.shape[1]), np.zeros(columns.shape[1], bool)
    while True:
        gradient = np.where(passive, 0, columns.T @ (target - columns @ weights))
        if gradient.max() <= 1e-11:
            return weights
        passive[gradient.argmax()] = True
        while True:
            trial = np.zeros_like(weights)
            trial[passive] = np.linalg.lstsq(columns[:, passive], target, rcond=1e-9)[0]
            if trial[passive].min() > 0:
                weights = trial
                break
            blocked = passive & (trial <= 0)
            step = np.min(weights[blocked] / (weights[blocked] - trial[blocked]))
            weights += step * (trial - weights)
            passive &= weights > 1e-14


def unit(rows):
    lengths = _lengths(rows)
    return rows[lengths > 1e-7] / lengths[lengths > 1e-7, None]


def toward(cone, vector):
    """The unit vector of `cone` nearest to `vector`, or zero."""
    point = plain_nnls(cone.T, vector) @ cone
    return point / (np.linalg.norm(point) or 1.0)


def plain_cone_angles(A, B):
    """Alternating projections in the full space, step by step, from every smaller generator."""
    cones = [unit(A), unit(B)]
    angles = np.full(min(map(len, cones)), np.pi / 2)
    for level in range(len(angles)):
        best = (1e-12, None, None)
        for home, away in (cones, cones[::-1]):
            for p in home if len(home) <= len(away) else []:
                for _ in range(20_000):
                    q = toward(away, p)
                    p, before = toward(home, q), p
                    if np.linalg.norm(p - before) < 1e-11:
                        break
                best = max(best, (p @ q, p, q), key=lambda found: found[0])
        cosine, p, q = best
        if p is None:
            break
        angles[level] = np.arccos(min(cosine, 1))
        basis = np.linalg.qr(np.c_[p, q] if np.linalg.norm(p - q) > 1e-6 else p[:, None])[0]
        cones = [unit(cone - cone @ basis @ basis.T) for cone in cones]
    return angles


def check_cone_angles(A, B):
    """The first angle lies between its bounds, and is no worse than any start's first step."""
    angles, first, second = nearhull.cone_angles(A, B), unit(A), unit(B)
    assert len(angles) == min(len(first), len(second))
    assert ((angles >= 0) & (angles <= np.pi / 2)).all()
    assert angles[0] >= nearhull.canonical_angles(A, B)[0] - 1e-7
    home, away = sorted((first, second), key=len)
    reached = max(toward(home, q) @ q for q in (toward(away, p) for p in home))
    assert np.cos(angles[0]) >= reached - 1e-9
    return angles


def awkward_rows(rng, count, features):
    """Rows of a random kind: most kinds bring ties, dependence or bad conditioning."""
    shape, rank = (count, features), rng.integers(1, 4)
    match rng.integers(9):
        case 0 | 1:
            return rng.integers(-2, 3, shape).astype(float)
        case 2:
            return rng.integers(0, 2, shape).astype(float)
        case 3:
            return rng.normal(size=shape)
        case 4:
            return rng.random(shape)
        case 5:
            return (rng.integers(-2, 3, (count, rank)) @ rng.integers(-2, 3, (rank, features))) / 3
        case 6:
            return rng.normal(size=(rank + 1, features))[rng.integers(rank + 1, size=count)]
        case 7:
            flat = rng.normal(size=(count, rank)) @ rng.normal(size=(rank, features))
            return flat + 10.0 ** -rng.integers(2, 12) * rng.normal(size=shape)
        case _:
            return rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, features)


def awkward_problem(rng, largest, queries):
    """Samples, and queries that are like them, mixed from them, or just off their hull."""
    count, features = rng.integers(1, largest + 1), rng.integers(1, largest // 2 + 2)
    rows = awkward_rows(rng, count + queries, features)
    samples, others = rows[:count], rows[count:]
    mixes = rng.dirichlet(np.full(count, 0.3), queries) @ samples
    nudged = mixes + 10.0 ** -rng.integers(1, 9, (queries, 1)) * rng.normal(size=mixes.shape)
    choices = [others, others, awkward_rows(rng, queries, features), mixes, nudged]
    return samples, np.array(choices)[rng.integers(len(choices), size=queries), range(queries)]
