"""NNLS, the projections and the smallest ball, by their optimality conditions."""

import numpy as np
import pytest
import scipy.optimize
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

import nearhull
import oracles
from formulations import hull_distance
from nearhull import NearestConvexCone, NearestConvexHull, nnls, project_cone, project_hull
from nearhull.support.job import observed
from support import assert_close, sets, vectors

# Samples, features and queries. A Gram matrix needs enough queries and features to pay.
SHAPES = {
    "small": (10, 20, 8),
    "small and wide": (40, 5, 8),
    "with a Gram matrix": (150, 60, 40),
    "too few queries for one": (150, 60, 2),
    "too few features for one": (400, 12, 20),
    "many features": (70, 700, 10),
}


@pytest.mark.parametrize("largest", [6, 30, 150])
def test_degenerate_problems_are_solved_optimally(largest):
    for seed in range(150):
        oracles.check_projections(*oracles.awkward_problem(np.random.default_rng(seed), largest, 4))


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_path_is_optimal(shape, rng):
    count, features, queries = shape
    for _ in range(8):
        rows = oracles.awkward_rows(rng, count + queries, features)
        rows[-1] = rng.dirichlet(np.ones(count)) @ rows[:count] + 1e-6 * rng.normal(size=features)
        oracles.check_projections(rows[:count], rows[count:])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("has_gram", [True, False])
@pytest.mark.parametrize("kind", [NearestConvexHull, NearestConvexCone])
def test_large_classes_are_optimal_whatever_the_budget(kind, has_gram, dtype, rng):
    samples, queries = np.split(rng.random((230, 40)).astype(dtype), [200])
    with observed(gram=has_gram):
        model = kind().fit(samples, np.zeros(200))
    weights = np.zeros((30, 200))
    for row, answer in zip(weights, model.explain(queries), strict=True):
        row[answer.sample_ids] = answer.weights
    distances = model.distances(queries)[:, 0]
    is_hull = kind is NearestConvexHull
    oracles.assert_optimal_projection(samples, queries, distances, weights, is_hull)


def test_nnls_agrees_with_scipy(rng):
    A, B = rng.normal(size=(50, 30)), rng.normal(size=(50, 6))
    solutions, norms = nnls(A, B)
    assert (solutions.shape, norms.shape) == ((30, 6), (6,))
    for column, b in enumerate(B.T):
        (expected, expected_norm), (x, norm) = scipy.optimize.nnls(A, b), nnls(A, b)
        assert_close(x, expected, 1e-9)
        assert_close(solutions[:, column], expected, 1e-9)
        assert isinstance(norm, float) and norm == pytest.approx(expected_norm, rel=1e-9)


@pytest.mark.parametrize("project", [project_cone, project_hull])
def test_weights_are_sparse(project, rng):
    found = project(rng.random((30, 4)), rng.normal(size=(7, 4)))
    assert isinstance(found.weights, csr_array) and found.weights.shape == (7, 30)
    assert (found.weights.data > 0).all() and np.diff(found.weights.indptr).max() <= 5
    assert project(rng.random((30, 4)), np.empty((0, 4))).weights.shape == (0, 30)


def test_the_ball_holds_its_samples_and_none_smaller_can():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        samples = oracles.awkward_rows(rng, rng.choice([2, 8, 40, 200]), rng.integers(1, 20))
        model = nearhull.NearestHypersphere().fit(samples, np.zeros(len(samples)))
        centre, radius = oracles.ball_of(model)
        if radius == 0:
            assert (samples == centre).all()
            continue
        offsets = (samples - centre) / radius
        lengths = np.linalg.norm(offsets, axis=1)
        assert lengths.max() <= 1 + 1e-9
        # The ball is the smallest just if its centre is in the hull of the samples on its surface.
        assert hull_distance(offsets[lengths >= 1 - 1e-8], 0 * offsets[0]) <= 1e-7


def _early_stops():
    (X, y, queries, _), tracks = vectors(each=30), sets(frames=(10, 20))
    return {
        "nnls": lambda: nnls(X.T, queries.T, max_iter=1),
        "project_cone": lambda: project_cone(X, queries, max_iter=1),
        "project_hull": lambda: project_hull(X, queries, max_iter=1),
        "NMF": lambda: nearhull.NMF(5, max_iter=1).fit(X),
        "cone_generators": lambda: nearhull.cone_generators(tracks.X, 4, max_iter=1),
        "cone_angles": lambda: nearhull.cone_angles(X[:9], X[9:20], max_iter=1),
        "hull": lambda: NearestConvexHull(max_iter=1).fit(X, y).distances(queries),
        "cone": lambda: NearestConvexCone(max_iter=1).fit(X, y).explain(queries),
        "region": lambda: (
            nearhull.NearestPolyhedralRegion(metric="l2", max_iter=1).fit(X, y).distances(queries)
        ),
        "ball": lambda: nearhull.NearestHypersphere(max_iter=1).fit(X, y),
        "set cones": lambda: nearhull.ConstrainedMutualConvexCone(max_iter=1).fit(*tracks[:2]),
        "set hulls": lambda: (
            nearhull.MutualConvexHull(max_iter=1).fit(*tracks[:2]).distances(tracks.queries)
        ),
    }


@pytest.mark.parametrize("name", _early_stops())
def test_a_call_that_stops_early_warns_once(name):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        _early_stops()[name]()
    assert len(caught) == 1


def _stalls():
    """With `tol=0`, each solver comes to rest with a gradient of rounding errors."""
    rng = np.random.default_rng(0)
    X, queries = rng.random((40, 60)), rng.random((20, 60))
    y = np.zeros(len(X))
    region = nearhull.NearestPolyhedralRegion(metric="l2", tol=0)
    # Midpoints lie on the face of their ends, where only rounding decides their gradients.
    midpoints = ((X[:12, None] + X[:12]) / 2).reshape(-1, 60)
    pair = nearhull.MutualConvexHull(tol=0)
    return {
        "nnls": lambda: nnls(X.T, queries.T, tol=0),
        "cone": lambda: project_cone(X, queries, tol=0),
        "hull": lambda: project_hull(X, queries, tol=0),
        "region": lambda: region.fit(X, y).distances(queries),
        "ball": lambda: nearhull.NearestHypersphere(tol=0).fit(X, y),
        "set hulls": lambda: pair.fit([midpoints], [0]).distances(queries[:, None]),
    }


@pytest.mark.parametrize("name", _stalls())
def test_a_solve_that_stalls_short_of_its_tolerance_warns_once(name):
    with pytest.warns(ConvergenceWarning) as caught:
        _stalls()[name]()
    assert len(caught) == 1


def test_an_early_stop_gives_a_feasible_point_and_its_distance():
    X, _, queries, _ = vectors(each=30)
    with pytest.warns(ConvergenceWarning):
        distances, weights = project_hull(X, queries, max_iter=2)
    assert_close(weights.sum(axis=1), np.ones(len(queries)), 1e-12)
    assert_close(distances, np.linalg.norm(queries - weights @ X, axis=1), 1e-9)
    assert weights.min() >= 0 and (distances > project_hull(X, queries).distance).any()
