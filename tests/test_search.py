"""The pruned search gives what all distances give, by every route."""

import numpy as np
import pytest
from sklearn.base import clone

from nearhull import (
    HullClassifier,
    MutualConvexHull,
    NearestAffineHull,
    NearestConvexCone,
    NearestConvexHull,
    NearestHyperdisk,
    NearestPolyhedralRegion,
    NearestSubspace,
)
from nearhull.support.job import observed
from support import assert_close, sets, tolerance, vectors

POLYTOPES = [NearestConvexHull(), NearestConvexCone(), HullClassifier(shrinkage=2, ridge=1)]
FLATS = [NearestSubspace(), NearestAffineHull(), NearestHyperdisk()]
CHOICES = ("gram", "centred", "scanned", "spanned", "screened")


def assert_sorted_distances(model, queries, k, relative=1e-9):
    distances = model.distances(queries)
    labels, found = model.nearest_classes(queries, k)
    assert_close(found, np.sort(distances)[:, :k], relative)
    assert_close(
        np.take_along_axis(distances, model.classes_.searchsorted(labels), 1), found, relative
    )
    assert all(len(set(row)) == len(row) for row in labels.tolist())
    np.testing.assert_array_equal(model.predict(queries), labels[:, 0])


@pytest.mark.parametrize("k", [1, 3, 99])
def test_the_nearest_classes_are_the_sorted_distances(model, data, k):
    assert_sorted_distances(model.fit(data.X, data.y), data.queries, k, tolerance(model))


def test_distances_to_chosen_classes_come_in_their_order(model, data):
    expected = model.fit(data.X, data.y).distances(data.queries)[:, [3, 0, 3]]
    assert_close(model.distances(data.queries, classes=[3, 0, 3]), expected, tolerance(model))


@pytest.mark.parametrize("model", [*POLYTOPES, *FLATS], ids=repr)
def test_near_ties_among_two_thousand_classes(model, rng):
    # Classes come in tens that differ by less than 8 bits, or even float32, can show.
    families = rng.normal(size=(200, 1, 4, 128))
    shifts = np.geomspace(1e-8, 1e-2, 10)[:, None, None] * rng.normal(size=(200, 10, 4, 128))
    X = (families + shifts).reshape(-1, 128)
    queries = families[:40, 0].mean(axis=1) + 0.3 * rng.normal(size=(40, 128))
    model = clone(model).fit(X, np.arange(2000).repeat(4))
    for batch in (queries, queries[:1]):
        assert_sorted_distances(model, batch, 5, relative=1e-11)
    with observed() as counts:
        model.predict(queries)
    assert counts.bounded == 40 * 2000 and 40 <= counts.solved <= counts.opened <= 40 * 20


@pytest.mark.parametrize("model", POLYTOPES, ids=repr)
@pytest.mark.parametrize("kind", ["offset", "heavy tails", "tiny", "duplicates"])
def test_features_that_are_hard_to_round(model, kind, rng):
    y = np.arange(60).repeat(rng.integers(1, 30, 60))
    rows = rng.normal(size=(60, 64))[np.r_[y, 0:60]] + rng.normal(size=(len(y) + 60, 64))
    rows = {
        "offset": rows + 1e4,
        "heavy tails": rows * np.exp(3 * rng.normal(size=64)) * rng.standard_cauchy((len(rows), 1)),
        "tiny": rows * 1e-30,
        "duplicates": rows[rng.integers(100, size=len(rows))],
    }[kind]
    assert_sorted_distances(clone(model).fit(rows[: len(y)], y), rows[len(y) :], 3)


@pytest.mark.parametrize("model", [*POLYTOPES, NearestPolyhedralRegion(metric="l2")], ids=repr)
@pytest.mark.parametrize("is_taken", [False, True])
@pytest.mark.parametrize("choice", CHOICES)
def test_every_route_gives_the_same_answers(model, choice, is_taken):
    X, y, queries, _ = vectors(classes=12, each=9, features=80, noise=0.2)
    expected = clone(model).fit(X, y).nearest_classes(queries, 2)
    with observed(**{choice: is_taken}):
        model = clone(model).fit(X, y)
        labels, distances = model.nearest_classes(queries, 2)
    with observed(**{choice: is_taken}) as counts:
        np.testing.assert_array_equal(model.predict(queries), expected.labels[:, 0])
    np.testing.assert_array_equal(labels, expected.labels)
    assert_close(distances, expected.distances, 1e-9)
    pairs = 12 * len(queries)
    if choice == "scanned" and not is_taken:
        assert (counts.bounded, counts.opened) == (0, pairs)
    else:
        assert counts.bounded == pairs and counts.opened < pairs / 2


@pytest.mark.parametrize("model", [MutualConvexHull(), HullClassifier()], ids=repr)
def test_sets_are_pruned_too(model):
    X, y, queries, _ = sets(classes=20, features=64)
    assert_sorted_distances(model.fit(X, y), queries, 3)
    with observed() as counts:
        model.predict(queries)
    assert counts.solved < counts.bounded / 5


@pytest.mark.parametrize("model", FLATS, ids=repr)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_the_search_among_flats_of_any_rank_follows_edits(model, scale, rng):
    y = np.arange(400).repeat(rng.integers(1, 9, 400))
    X = scale * (rng.normal(size=(400, 64))[y] + rng.normal(size=(len(y), 64)))
    X[y == 5] = 0
    # Some queries are samples, and some lie in a class's flat but far past its samples.
    queries = np.r_[X[:30], 30 * X[31:60] - 29 * X[30:59], scale * rng.normal(size=(30, 64))]
    model = clone(model).fit(X[y > 0], y[y > 0]).enroll(X[y == 0], y[y == 0]).forget(300)
    assert_sorted_distances(model, queries, 3)
    with observed() as counts:
        model.predict(queries[-30:])
    assert 0 < counts.opened < counts.bounded / 10
