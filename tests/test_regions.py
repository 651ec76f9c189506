"""Polyhedral regions against the whole programme, and the order among all class models."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import oracles
from formulations import euclidean_region_distance
from nearhull import (
    NearestAffineHull,
    NearestConvexCone,
    NearestConvexHull,
    NearestHyperdisk,
    NearestHypersphere,
    NearestPolyhedralRegion,
    NearestSubspace,
    polyhedral_separator,
)

both_lifts = pytest.mark.parametrize("extended", [False, True])
shapes = pytest.mark.parametrize("shape", [(1, 4), (12, 30), (40, 3), (90, 25), (200, 8), (8, 300)])


def distances(model, samples, queries):
    return clone(model).fit(samples, np.zeros(len(samples))).distances(queries)[:, 0]


@both_lifts
@shapes
def test_the_distance_is_the_value_of_the_whole_programme(shape, extended, rng):
    samples, queries = rng.normal(size=shape), 1.5 * rng.normal(size=(5, shape[1]))
    expected = [oracles.full_programme(samples, query, extended) for query in queries]
    separated = [oracles.check_separator(samples, query, extended) for query in queries]
    measured = distances(NearestPolyhedralRegion(extended), samples, queries)
    np.testing.assert_allclose([separated, measured], [expected] * 2, rtol=1e-6, atol=1e-9)


@both_lifts
def test_degenerate_programmes_are_solved(extended):
    for seed in range(100):
        samples, [query] = oracles.awkward_problem(np.random.default_rng(seed), 30, 1)
        expected = oracles.full_programme(samples, query, extended)
        found = oracles.check_separator(samples, query, extended)
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-7 * np.abs(samples).max())


@both_lifts
@shapes
def test_the_euclidean_form_is_a_projection(shape, extended, rng):
    samples, queries = rng.normal(size=shape), 1.5 * rng.normal(size=(3, shape[1]))
    expected = [euclidean_region_distance(samples, query, extended) for query in queries]
    found = distances(NearestPolyhedralRegion(extended, metric="l2"), samples, queries)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def test_the_euclidean_form_goes_on_when_the_point_moves_on_the_same_samples():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        flat = rng.normal(size=(14, 1)) @ rng.normal(size=(1, 48))
        rows = flat + 1e-3 * rng.normal(size=flat.shape)
        expected = oracles.region_distance(rows[1:], rows[0], True, "l2")
        found = distances(NearestPolyhedralRegion(True, metric="l2"), rows[1:], rows[:1])
        assert found == pytest.approx(expected, rel=1e-8), seed


def _file_reads():
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["syscr"])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's I/O counters")
def test_a_programme_reads_no_file(rng):
    samples, queries = rng.normal(size=(20, 10)), 3 * rng.normal(size=(200, 10))
    model = NearestPolyhedralRegion(n_jobs=1).fit(samples, np.zeros(20))
    assert (model.distances(queries) > 0).all()
    before = _file_reads()
    model.distances(queries)
    # Each query takes at least one programme, and reading the counter takes a few reads itself.
    assert _file_reads() - before < 20


def test_the_separator_has_a_slope_for_each_lifted_coordinate(rng):
    samples, query = rng.normal(size=(9, 4)), np.full(4, 5.0)
    assert isinstance(polyhedral_separator(samples, query).gamma, float)
    assert polyhedral_separator(samples, query, extended=True).gamma.shape == (4,)


def test_each_model_holds_the_next():
    for seed in range(200):
        problem = oracles.awkward_problem(np.random.default_rng(seed), 20, 6)
        slack = 1e-8 * max(np.linalg.norm(rows, axis=1).max() for rows in problem)
        hull, disk = (distances(m, *problem) for m in (NearestConvexHull(), NearestHyperdisk(None)))
        affine = distances(NearestAffineHull(None), *problem)
        assert (distances(NearestSubspace(None), *problem) <= affine + slack).all(), seed
        assert (affine <= disk + slack).all() and (disk <= hull + slack).all(), seed
        assert (distances(NearestHypersphere(), *problem) <= disk + slack).all(), seed
        assert (distances(NearestConvexCone(), *problem) <= hull + slack).all(), seed


@both_lifts
def test_regions_vanish_on_the_hull_alone_and_l2_is_at_most_l1(extended):
    outcomes = set()
    for seed in range(200):
        problem = oracles.awkward_problem(np.random.default_rng(seed), 20, 6)
        size = max(np.linalg.norm(rows, axis=1).max() for rows in problem)
        hull = distances(NearestConvexHull(), *problem)
        l1 = distances(NearestPolyhedralRegion(extended), *problem)
        l2 = distances(NearestPolyhedralRegion(extended, metric="l2"), *problem)
        assert (l2 <= l1 * (1 + 1e-6) + 1e-8 * size).all(), seed
        assert ((l1 == 0) == (hull == 0)).all() and ((l2 == 0) == (hull == 0)).all(), seed
        outcomes.update(hull == 0)
    assert outcomes == {True, False}
