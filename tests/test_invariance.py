"""Threads, order, batch size, units and position change no answer."""

import numpy as np
import pytest
from sklearn.base import clone

import nearhull
from nearhull.support import job
from support import (
    assert_close,
    chosen,
    data_for,
    is_angular,
    mapped,
    sets,
    takes_sets,
    tolerance,
    vectors,
)


def test_threads_change_no_bit(model, monkeypatch):
    # Small work would stay on the calling thread.
    monkeypatch.setattr(job, "_PARALLEL_WORK", 0)
    monkeypatch.setattr(job, "_PARALLEL_TASK", 0)
    if takes_sets(model):
        X, y, queries, _ = sets(4, 3, 9, frames=(20, 30), features=300)
    else:
        is_slow = isinstance(model, nearhull.NearestPolyhedralRegion)
        X, y, queries, _ = vectors(4, 80, 20 if is_slow else 150, features=200)
    one, three = (clone(model).set_params(n_jobs=count).fit(X, y) for count in (1, 3))
    np.testing.assert_array_equal(one.distances(queries), three.distances(queries))
    np.testing.assert_array_equal(one.predict(queries), three.predict(queries))


@pytest.mark.parametrize("project", [nearhull.project_cone, nearhull.project_hull])
def test_threads_change_no_bit_of_a_projection(project):
    X, _, queries, _ = vectors(4, 80, 100, features=200)
    one, three = (project(X, queries, n_jobs=count) for count in (1, 3))
    np.testing.assert_array_equal(one.distance, three.distance)
    np.testing.assert_array_equal(one.weights.toarray(), three.weights.toarray())


def test_row_order(model, data, rng):
    X, y, queries, _ = data
    expected, order = model.fit(X, y).distances(queries), rng.permutation(len(y))
    if takes_sets(model):
        X, queries = mapped(rng.permutation, X), mapped(rng.permutation, queries)
    found = model.fit(chosen(X, order), 3 - y[order]).distances(queries[::-1])
    assert_close(found[::-1, ::-1], expected, tolerance(model))


@pytest.mark.parametrize("large", [False, True])
def test_batch_size(model, large):
    X, y, queries, _ = data_for(model, queries=5, **({"each": 70} if large else {}))
    expected = model.fit(X, y).distances(queries)
    for size in (1, 7):
        parts = [model.distances(queries[start : start + size]) for start in range(0, 20, size)]
        assert_close(np.vstack(parts), expected, tolerance(model))


@pytest.mark.parametrize("unit", [1e-20, 1e-3, 1e5, 1e20])
def test_units(model, data, unit):
    expected = model.fit(data.X, data.y).distances(data.queries)
    X, queries = (mapped(lambda rows: rows * unit, part) for part in (data.X, data.queries))
    found = model.fit(X, data.y).distances(queries)
    assert_close(found if is_angular(model) else found / unit, expected, tolerance(model))
    np.testing.assert_array_equal(model.predict(queries), data.truth)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_float32_gives_what_the_same_numbers_in_float64_do(model, data, unit):
    X, queries = (mapped(lambda rows: np.float32(rows * unit), p) for p in (data.X, data.queries))
    expected = model.fit(mapped(np.float64, X), data.y).distances(mapped(np.float64, queries))
    assert_close(model.fit(X, data.y).distances(queries), expected, tolerance(model))
    np.testing.assert_array_equal(model.predict(queries), data.truth)


@pytest.mark.parametrize("unit", [1e-20, 1e-3, 1e5, 1e20])
def test_units_of_the_functions(unit):
    X, _, queries, _ = vectors()
    for distances in (
        lambda X, queries: nearhull.nnls(X.T, queries.T)[1],
        lambda X, queries: nearhull.project_cone(X, queries).distance,
        lambda X, queries: nearhull.project_hull(X, queries).distance,
        lambda X, queries: nearhull.polyhedral_separator(X, queries[0]).distance,
    ):
        assert_close(distances(X * unit, queries * unit) / unit, distances(X, queries), 1e-9)


def test_the_length_of_a_frame_plays_no_part_in_angles(angle_model, rng):
    X, y, queries, _ = sets()
    expected = angle_model.fit(X, y).distances(queries)
    X, queries = (
        mapped(lambda rows: rows * 2.0 ** rng.integers(-30, 30, (len(rows), 1)), part)
        for part in (X, queries)
    )
    assert_close(angle_model.fit(X, y).distances(queries), expected, 1e-6)


@pytest.mark.parametrize("each", [12, 90])
@pytest.mark.parametrize(
    "classifier",
    [
        nearhull.NearestConvexHull(),
        nearhull.NearestAffineHull(),
        nearhull.NearestHyperdisk(),
        nearhull.NearestHypersphere(),
        nearhull.NearestPolyhedralRegion(),
        nearhull.NearestPolyhedralRegion(extended=True, metric="l2"),
        nearhull.MutualAffineHull(),
        nearhull.MutualConvexHull(),
    ],
    ids=repr,
)
def test_far_from_the_origin(classifier, each):
    X, y, queries, truth = data_for(classifier, each=each)
    expected = classifier.fit(X, y).distances(queries)
    X, queries = (mapped(lambda rows: rows + 1e6, part) for part in (X, queries))
    assert_close(classifier.fit(X, y).distances(queries), expected, 1e-6)
    np.testing.assert_array_equal(classifier.predict(queries), truth)
