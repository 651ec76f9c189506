"""Optimality conditions and plain, independent implementations to test against."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

import nearhull

EPSILON = np.finfo(float).eps
TIGHT_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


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
    costs = np.r_[-target / unit, 1]
    solution = linprog(costs, limits, np.zeros(len(rows)), bounds=bounds, options=TIGHT_TOLERANCES)
    return -unit * solution.fun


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


def lifted_offsets(samples, query, extended):
    """Each lifted sample less the lifted query, worked out in fractions and rounded once."""
    exact = np.vectorize(Fraction, otypes=[object])
    rows = lift(exact(np.vstack([samples, query])), exact(samples.mean(axis=0)), extended)
    return (rows[:-1] - rows[-1]).astype(float)


def distance_from_origin(points, ray_count=0, metric="l2"):
    """To the hull of `points` plus the rays along minus each of the last `ray_count` axes.

    Each point is scaled to unit length and its weight the other way, so that none is huge.
    """
    lengths = _lengths(points)
    shortest, dimension = lengths.min(), points.shape[1]
    if shortest == 0:
        return 0.0
    directions, shares = points.T / lengths, shortest / lengths
    axes = np.eye(dimension)
    if metric == "l2":
        # With the sum of the weights as one more residual, NNLS gives a multiple of the point.
        columns = np.c_[directions, -axes[:, dimension - ray_count :]]
        shares = np.r_[shares, np.zeros(ray_count)]
        weights = plain_nnls(np.vstack([columns, shares]), np.r_[np.zeros(dimension), 1], 1e-13)
        return shortest * np.linalg.norm(columns @ weights) / (shares @ weights)
    # The point is its part above zero less its part below, and the rays cancel the first for free.
    above = np.arange(dimension) < dimension - ray_count
    costs = np.r_[np.zeros(len(points)), above, np.ones(dimension)]
    rows = np.vstack([np.c_[directions, -axes, axes], np.r_[shares, np.zeros(2 * dimension)]])
    sides = np.r_[np.zeros(dimension), 1]
    # On nearly flat data, HiGHS may fail to reach the tight tolerances.
    for options in (TIGHT_TOLERANCES, {**TIGHT_TOLERANCES, "presolve": False}, {}):
        solution = linprog(costs, A_eq=rows, b_eq=sides, options=options)
        if solution.success:
            return shortest * solution.fun
    raise RuntimeError(solution.message)


def region_distance(samples, query, extended, metric):
    """The distance from a region, at any mix of magnitudes."""
    offsets = lifted_offsets(samples, query, extended)
    return distance_from_origin(offsets, offsets.shape[1] - len(query), metric)


def class_distances(model, samples, queries):
    """From each query to the one class of `samples`."""
    return model.fit(samples, np.zeros(len(samples))).distances(queries)[:, 0]


def assert_same_distance(found, expected, samples, query):
    """Equal to 1e-6, or near zero beside a typical sample, which a huge one must not set."""
    typical = np.sort(_lengths(samples))[: max(len(samples) - 1, 1)].max()
    size = np.abs(query).sum() + np.sqrt(len(query)) * typical
    assert abs(found - expected) <= 1e-6 * expected + 1e-7 * size


def check_region(samples, query, extended, metric):
    """The region's distance is that of an independent solve."""
    model = nearhull.NearestPolyhedralRegion(extended, metric=metric)
    [found] = class_distances(model, samples, query[None])
    assert_same_distance(found, region_distance(samples, query, extended, metric), samples, query)


def check_hull_pair(samples, queries):
    """Either way round, two hulls are as far apart as the hull of their differences is from 0."""
    differences = (samples[:, None] - queries).reshape(-1, samples.shape[1])
    expected = distance_from_origin(differences)
    longest = queries[_lengths(queries).argmax()]
    for first, second in ((samples, queries), (queries, samples)):
        [found] = class_distances(nearhull.MutualConvexHull(), [first], [second])
        assert_same_distance(found, expected, samples, longest)


def ball_of(model):
    """The centre and the radius of the first class of a `NearestHypersphere`."""
    fitted = model.index_.store.segments[0].fitted
    return fitted["frame"][0][0], fitted["radius"][0][0]


def check_ball(samples):
    """The ball holds the samples, and none that is smaller by 1e-9 can.

    If some samples are at least `r` from the centre and their hull is `e` from it, then by
    duality every ball around them has a squared radius of at least `r**2 - e**2`.
    """
    model = nearhull.NearestHypersphere().fit(samples, np.zeros(len(samples)))
    centre, radius = ball_of(model)
    offsets = samples - centre
    # The centre is rounded at its own size.
    rounding = 4 * EPSILON * np.linalg.norm(centre)
    assert _lengths(offsets).max() <= (1 + 1e-9) * radius
    surface = offsets[_lengths(offsets) >= (1 - 9e-10) * radius - rounding]
    assert distance_from_origin(surface) <= 1e-5 * radius + rounding


def plain_nnls(columns, target, tolerance=1e-11):
    """Lawson and Hanson's method, with a rank test."""
    weights, passive = np.zeros(columns.shape[1]), np.zeros(columns.shape[1], bool)
    # Rounding can lead back to a face, and no column is tried from it twice.
    tried = {}
    while True:
        closed = tried.setdefault(passive.tobytes(), passive.copy())
        gradient = np.where(closed, 0, columns.T @ (target - columns @ weights))
        if gradient.max() <= tolerance:
            return weights
        closed[gradient.argmax()] = True
        passive[gradient.argmax()] = True
        while True:
            trial = np.zeros_like(weights)
            trial[passive] = np.linalg.lstsq(columns[:, passive], target, rcond=1e-9)[0]
            if trial[passive].min() > 0:
                weights = trial
                break
            blocked = passive & (trial <= 0)
            falls = np.maximum(weights - trial, np.finfo(float).tiny)
            step = np.min(weights[blocked] / falls[blocked])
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
    for start in home:
        there = toward(away, start)
        back = toward(home, there)
        # Generators that nearly cancel take huge weights, which magnify their own rounding.
        weight = plain_nnls(away.T, there).sum() + plain_nnls(home.T, back).sum()
        assert np.cos(angles[0]) >= back @ there - 1e-9 - 4 * EPSILON * weight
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


def rounded_copies(rng, count, features):
    """Multiples of one vector, each scaled to unit length, so that only rounding parts them."""
    rows = np.outer(rng.uniform(0.5, 2, count), rng.normal(size=features))
    return rows / _lengths(rows)[:, None]


def extreme_problem(rng, largest, queries):
    """As `awkward_problem`, with rows that differ only by rounding, far queries or a huge row."""
    samples, others = awkward_problem(rng, largest, queries)
    match rng.integers(3):
        case 0:
            samples = rounded_copies(rng, *samples.shape)
            # Half of the classes are spread by a few more digits.
            spread = rng.integers(2) * 10.0 ** -rng.integers(12, 17)
            samples += spread * rng.normal(size=samples.shape)
        case 1:
            others *= 10.0 ** rng.choice([*range(3, 25), 50, 90], (queries, 1))
        case _:
            samples[rng.integers(len(samples))] *= 10.0 ** rng.choice([*range(2, 17), 20, 50])
    return samples, others
