"""NMF, and the generators of cones that it gives."""

from itertools import pairwise

import numpy as np
import pytest
import sklearn.decomposition
from sklearn.exceptions import ConvergenceWarning

import oracles
from nearhull import NMF, cone_generators, project_cone
from support import assert_close


@pytest.fixture
def X(rng):
    return rng.random((60, 5)) ** 2 @ rng.random((5, 30)) ** 2 + 0.05 * rng.random((60, 30))


@pytest.fixture(params=["sweeps", "active-set"])
def solver(request):
    return request.param


def relative_error(X, rank, solver="sweeps"):
    return NMF(rank, solver=solver).fit(X).reconstruction_err_ / np.linalg.norm(X)


def test_the_factors_are_stationary(X):
    model = NMF(5, tol=1e-12, max_iter=50_000)
    W, H = model.fit_transform(X), model.components_
    residual = W @ H - X
    for factor, gradient in ((W, residual @ H.T), (H, W.T @ residual)):
        assert factor.min() >= 0
        assert np.abs(np.minimum(factor, gradient)).max() <= 1e-5 * np.linalg.norm(X)
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(residual), rel=1e-9)


def exact_steps(X, rank, count):
    """The factors after `count` iterations, with the weights of the next half-step."""
    model = NMF(rank, solver="active-set", tol=0, max_iter=count)
    with pytest.warns(ConvergenceWarning):
        return model.fit_transform(X), model.components_


@pytest.mark.parametrize("rank", [2, 5, 12])
def test_each_active_set_half_step_is_optimal_and_never_raises_the_error(X, rank):
    def assert_optimal(factor, gradient):
        assert factor.min() >= 0
        assert np.abs(np.minimum(factor, gradient)).max() <= 1e-10 * np.linalg.norm(X)

    errors = []
    for (W, H), (_, following) in pairwise(exact_steps(X, rank, count) for count in range(1, 12)):
        assert_optimal(W, (W @ H - X) @ H.T)
        errors.append(np.linalg.norm(W @ H - X))
        # Components are reported at unit length, so their lengths beside `W` are fitted again.
        overlaps = (W.T @ W) * (following @ following.T)
        lengths = np.linalg.solve(overlaps, np.diag(W.T @ X @ following.T))
        H = lengths[:, None] * following
        assert_optimal(H, W.T @ (W @ H - X))
        errors.append(np.linalg.norm(W @ H - X))
    assert (np.diff(errors) <= 1e-12 * errors[0]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_active_set_solver_ends_near_the_default(X, dtype):
    X[::3], X[:, ::4] = 0, 0
    model = NMF(5, solver="active-set").fit(X.astype(dtype))
    assert model.components_.dtype == dtype
    assert model.reconstruction_err_ == pytest.approx(NMF(5).fit(X).reconstruction_err_, rel=0.01)


@pytest.mark.parametrize("name", ["cd", None, ["sweeps"]])
def test_an_unknown_solver_is_refused(X, name):
    with pytest.raises(ValueError, match='solver must be "sweeps" or "active-set"'):
        NMF(2, solver=name).fit(X)


def test_the_search_leaves_a_poor_local_minimum():
    # The first descent alone ends 0.7% above scikit-learn here.
    rng = np.random.default_rng(19)
    X = rng.poisson(rng.gamma(0.3, 1, (150, 12)) @ rng.gamma(0.2, 1, (12, 100))).astype(float)
    peer = sklearn.decomposition.NMF(8, max_iter=2_000, random_state=0).fit(X)
    for tol in (3e-5, 1e-8):
        assert NMF(8, tol=tol).fit(X).reconstruction_err_ <= 1.001 * peer.reconstruction_err_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("tol", [0, 1e-2])
def test_the_search_keeps_within_max_iter(X, tol):
    for count in range(1, 70):
        assert NMF(3, tol=tol, max_iter=count).fit(X).n_iter_ <= count


@pytest.mark.parametrize("rank", [2, 5, 10])
def test_the_error_is_as_low_as_scikit_learns(X, rank):
    peer = sklearn.decomposition.NMF(rank, init="nndsvda", max_iter=20_000, random_state=0).fit(X)
    assert NMF(rank).fit(X).reconstruction_err_ <= 1.001 * peer.reconstruction_err_


def test_weights_are_the_projection_onto_the_components(X):
    model = NMF(4)
    weights = model.fit_transform(X)
    np.testing.assert_array_equal(weights, NMF(4).fit(X).transform(X))
    distances = np.linalg.norm(X - model.inverse_transform(weights), axis=1)
    oracles.assert_optimal_projection(model.components_, X, distances, weights, hull=False)


def test_more_iterations_lower_the_error(X):
    with pytest.warns(ConvergenceWarning):
        errors = [NMF(5, max_iter=count).fit(X).reconstruction_err_ for count in (1, 3, 9)]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_float_type_is_kept(X, dtype):
    model = NMF(3)
    assert model.fit_transform(X.astype(dtype)).dtype == model.components_.dtype == dtype


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-20, 1e-3, 1e5, 1e20])
def test_units_leave_the_relative_error(X, unit, dtype):
    expected = relative_error(X.astype(dtype), 5)
    error = NMF(5).fit((X * unit).astype(dtype)).reconstruction_err_
    assert error / unit / np.linalg.norm(X) == pytest.approx(expected, rel=1e-4)


def test_threads_change_no_bit(rng, solver):
    X = rng.random((700, 8)) @ rng.random((8, 300)) + rng.random((700, 300))
    one, three = (
        NMF(8, solver=solver, tol=1e-3, n_jobs=count).fit(X).components_ for count in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(("shape", "rank"), [((4, 9), 6), ((9, 4), 6), ((5, 5), None), ((1, 1), 3)])
def test_a_rank_beyond_the_data_fits_exactly(shape, rank, rng, solver):
    assert relative_error(rng.random(shape), rank, solver) <= 1e-9


def test_a_matrix_of_rank_one_is_fitted_exactly_at_rank_five(rng, solver):
    X = np.outer(rng.random(20), rng.random(12))
    assert relative_error(X, 5, solver) <= 1e-9
    [generators] = cone_generators([X], 5)
    assert_close(generators, np.tile(oracles.unit(X)[0], (len(generators), 1)), 1e-6)


def test_zero_rows_and_columns_stay_zero(X):
    X[::3], X[:, ::4] = 0, 0
    model = NMF(5)
    assert not model.fit_transform(X)[::3].any() and not model.components_[:, ::4].any()
    assert model.reconstruction_err_ < 0.1 * np.linalg.norm(X)
    assert not NMF(2).fit_transform(0 * X).any()
    assert_close(np.linalg.norm(cone_generators([X], 5)[0], axis=1), np.ones(5), 1e-12)


def test_negative_data_is_refused_and_the_model_stays(X):
    model = NMF(3).fit(X)
    before, bad = model.transform(X), X[:, :9].copy()
    bad[7, 2] = -1
    with pytest.raises(ValueError, match=r"Negative.*row 7, column 2"):
        model.fit(bad)
    np.testing.assert_array_equal(model.transform(X), before)


def test_generators_span_their_set_and_ignore_the_other_sets(X):
    tracks = [X, X[:20], X[:2]]
    cones = cone_generators(tracks, 5)
    assert [cone.shape for cone in cones] == [(5, 30), (5, 30), (2, 30)]
    for frames, cone in zip(tracks, cones, strict=True):
        assert project_cone(cone, oracles.unit(frames)).distance.max() < 0.15
        np.testing.assert_array_equal(cone_generators([frames], 5)[0], cone)


def test_signed_sets_are_split_into_two_halves(X):
    signed = X - X.mean(axis=0)
    cone, positive = cone_generators([signed, X], 4)
    assert_close(cone, cone_generators([np.c_[signed, -signed].clip(0)], 4)[0], 1e-6)
    np.testing.assert_array_equal(positive, np.pad(cone_generators([X], 4)[0], [(0, 0), (0, 30)]))
