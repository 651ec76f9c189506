"""Every solver on rows that differ only by rounding, on far queries, and beside one huge row."""

import numpy as np
import pytest
from sklearn.base import clone

import nearhull
import oracles
import stress
from nearhull import MutualConvexHull, NearestConvexHull, NearestPolyhedralRegion
from oracles import class_distances

REGIONS = [
    NearestPolyhedralRegion(extended, metric=metric)
    for extended in (False, True)
    for metric in ("l1", "l2")
]
each_region = pytest.mark.parametrize("model", REGIONS, ids=repr)
hull_and_regions = pytest.mark.parametrize("model", [NearestConvexHull(), *REGIONS], ids=repr)


def point_distances(model, point, queries):
    """The distances that `model` gives for a class of one point."""
    if isinstance(model, NearestConvexHull):
        return np.linalg.norm(queries - point, axis=1)
    lifted = oracles.lift(queries, point, model.extended)
    return np.linalg.norm(lifted, ord={"l1": 1, "l2": 2}[model.metric], axis=1)


def with_huge_row(rng, factor):
    samples = rng.random((100, 60))
    samples[0] *= factor
    return samples


@hull_and_regions
@pytest.mark.parametrize("copies", [1, 70], ids=["small", "with a working set"])
def test_rows_that_differ_by_rounding_are_one_point(model, copies, rng):
    for _ in range(10):
        samples = oracles.unit(np.outer([1, 0.7, 1.3] * copies, rng.normal(size=20)))
        queries = rng.normal(size=(20, 20))
        found = class_distances(clone(model), samples, queries)
        np.testing.assert_allclose(found, point_distances(model, samples[0], queries), rtol=1e-12)


@hull_and_regions
@pytest.mark.parametrize("count", [10, 200])
@pytest.mark.parametrize(("size", "far"), [(1, 1e16), (1, 1e20), (1, 1e99), (1e-99, 1e99)])
def test_a_far_query_sees_a_point(model, count, size, far, rng):
    samples, queries = size * rng.normal(size=(count, 20)), far * rng.normal(size=(20, 20))
    found = class_distances(clone(model), samples, queries)
    np.testing.assert_allclose(found, point_distances(model, samples[0], queries), rtol=1e-12)


def test_a_far_query_projects_onto_the_sample_that_faces_it(rng):
    samples, directions = rng.normal(size=(30, 8)), rng.normal(size=(20, 8))
    weights = nearhull.project_hull(samples, 1e20 * directions).weights.toarray()
    np.testing.assert_array_equal(weights, np.eye(30)[(directions @ samples.T).argmax(axis=1)])


@hull_and_regions
def test_a_class_of_rounded_copies_is_ranked_like_any_other(model, rng):
    samples = np.vstack([oracles.rounded_copies(rng, 3, 70) for _ in range(5)])
    queries = rng.normal(size=(40, 70))
    expected = np.argmin([point_distances(model, point, queries) for point in samples[::3]], axis=0)
    found = clone(model).fit(samples, np.repeat(range(5), 3)).predict(queries)
    np.testing.assert_array_equal(found, expected)


@each_region
@pytest.mark.parametrize("factor", [1e3, 1e5, 1e7, -1e7, 1e10, 1e12, 1e15, 1e30])
def test_a_region_is_optimal_beside_a_huge_row(model, factor, rng):
    samples, queries = with_huge_row(rng, factor), rng.random((4, 60))
    expected = [oracles.region_distance(samples, x, model.extended, model.metric) for x in queries]
    np.testing.assert_allclose(class_distances(clone(model), samples, queries), expected, rtol=1e-8)


@pytest.mark.parametrize("extended", [False, True])
def test_a_separator_attains_its_distance_beside_a_huge_row(extended, rng):
    samples, query = with_huge_row(rng, 1e7), rng.random(60)
    w, gamma, b, distance = nearhull.polyhedral_separator(samples, query, extended)
    lifted = oracles.lift(np.vstack([query, samples]), samples.mean(axis=0), extended)
    values = lifted @ np.r_[w, gamma] - b
    assert values[0] == pytest.approx(distance, rel=1e-6)
    assert values[1:].max() <= 1e-6 * distance


@each_region
def test_pruning_keeps_the_nearest_class_beside_huge_rows(model, rng):
    samples = np.vstack([with_huge_row(rng, factor) for factor in (1, 1e7, 1e12)])
    queries = rng.random((30, 60))
    fitted = clone(model).fit(samples, np.repeat(range(3), 100))
    np.testing.assert_array_equal(fitted.predict(queries), fitted.distances(queries).argmin(axis=1))


@pytest.mark.parametrize("factor", [1e7, 1e12, 1e30])
def test_a_hull_of_two_rows_may_start_with_a_huge_one(factor):
    ray, queries = np.array([[factor, 0.0], [1.0, 0.0]]), np.array([[[0.7, 0.4]]])
    assert class_distances(MutualConvexHull(), [ray], queries) == pytest.approx([0.5], rel=1e-9)


@pytest.mark.parametrize("tilt", [1e-5, 1e-7, 1e-9])
def test_generators_that_nearly_cancel_span_their_half_plane(tilt):
    half_plane = [[1, tilt, 0], [-1, tilt, 0]]
    assert nearhull.cone_angles(half_plane, [[0, 1, 1]]) == pytest.approx([np.pi / 4], abs=1e-7)


@pytest.mark.parametrize(
    "check", [stress.projections, stress.regions, stress.hull_pairs, stress.balls, stress.angles]
)
def test_the_first_problems_of_the_stress_run(check):
    failures, _ = stress.run(check, range(300))
    assert not failures
