"""The rounding of float32 is not taken for directions, and scores do not depend on units."""

import numpy as np
import pytest
from sklearn.base import clone

import nearhull
from support import assert_close, mapped, takes_sets

FLATS = [
    nearhull.NearestSubspace(),
    nearhull.NearestSubspace(None),
    nearhull.NearestAffineHull(),
    nearhull.NearestHyperdisk(),
    nearhull.MutualAffineHull(),
    nearhull.MutualSubspace(None, None),
    nearhull.OrthogonalMutualSubspace(),
]


@pytest.mark.parametrize("count", [6, 40, 5000])
@pytest.mark.parametrize("stored", [np.float32, lambda rows: np.float32(rows).astype(float)])
@pytest.mark.parametrize("model", FLATS, ids=repr)
def test_data_of_rank_two_stays_so(model, stored, count, rng):
    planes = rng.normal(size=(2, 2, 36))
    X = list(rng.normal(size=(2, count, 2)) @ planes)
    queries = list(rng.normal(size=(4, 9, 2)) @ rng.normal(size=(4, 2, 36)))
    # One of this query's directions lies in the first class.
    queries[0] = rng.normal(size=(9, 2)) @ np.r_[planes[0, :1], queries[1][:1]] + queries[2][0]
    y = [0, 1]
    if not takes_sets(model):
        X, y, queries = np.vstack(X), np.repeat(y, count), np.vstack(queries)
    expected = clone(model).fit(X, y).distances(queries)
    found = clone(model).fit(mapped(stored, X), y).distances(mapped(stored, queries))
    assert_close(found, expected, 1e-4)


def test_angles_between_planes_in_float32(rng):
    axes = np.linalg.qr(rng.normal(size=(9, 3)))[0].T
    tilted = [axes[0], np.cos(0.7) * axes[1] + np.sin(0.7) * axes[2]]
    A, B = np.float32(rng.normal(size=(2, 20, 2)) @ [axes[:2], tilted])
    np.testing.assert_allclose(nearhull.canonical_angles(A, B), [0, 0.7], atol=1e-4)
    np.testing.assert_allclose(nearhull.cone_angles(A, A)[:3], [0, 0, np.pi / 2], atol=1e-4)


@pytest.mark.parametrize("scales", [[[1], [1e-9], [1]], [[1, 1e-9, 1, 1]]])
def test_weak_directions_that_float32_does_hold_are_kept(scales, rng):
    X = np.float32(np.c_[rng.random((3, 3)), np.zeros(3)] * scales)
    model = nearhull.NearestSubspace(None).fit(X, [0, 0, 0])
    assert_close(model.distances(np.eye(4))[:, 0], [0, 0, 0, 1], 1e-4)


def test_whole_numbers_far_from_the_origin_are_exact(rng):
    X, queries = rng.integers(0, 2, (2, 8, 30)).astype(float)
    model = nearhull.NearestAffineHull(None)
    expected = model.fit(X, [0] * 8).distances(queries)
    assert_close(model.fit(X + 1e7, [0] * 8).distances(queries + 1e7), expected, 1e-6)


def test_scores_inside_overlapping_hulls_scale_with_the_data(rng):
    y = np.arange(400) % 2
    X, queries = rng.normal(size=(2, 400, 2)) + y[:, None]
    small, large = (
        nearhull.NearestConvexHull().fit(X * unit, y).decision_function(queries * unit) / unit
        for unit in (1e-3, 1e3)
    )
    np.testing.assert_allclose(small, large, rtol=1e-6)


def test_nmf_at_full_rank_solves_nothing(rng, monkeypatch):
    monkeypatch.setattr(nearhull._core, "nnls", None)
    X, model = rng.random((50, 30)), nearhull.NMF()
    np.testing.assert_allclose(model.fit_transform(X) @ model.components_, X)
    assert model.reconstruction_err_ == 0
