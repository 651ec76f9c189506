"""Valid input of the kinds that break other solvers."""

import numpy as np
import pytest
from sklearn.base import clone

import nearhull
import oracles
from nearhull import nnls, project_cone, project_hull
from support import assert_close, data_for, mapped, sets, takes_sets, tolerance, vectors

POLYTOPES = (nearhull.NearestConvexHull, nearhull.NearestConvexCone, nearhull.MutualConvexHull)


def test_dependent_columns():
    A = np.array([[0, 0, 1, 0, 0], [-2, 2, -1, -1, 2], [1, -1, -1, 1, -2], [-2, -1, 0, 1, -2]])
    b = np.array([-1, -2, 1, -2])
    x, norm = nnls(A, b)
    cone = nearhull.NearestConvexCone().fit(A.T, np.zeros(5))
    found = [norm, np.linalg.norm(A @ x - b), *project_cone(A.T, [b])[0], *cone.distances([b])[0]]
    np.testing.assert_allclose(found, 1, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"each": 12, "features": 6}], ids=["thin", "crowded"])
def test_duplicated_samples(model, options):
    if isinstance(model, nearhull.MutualConvexCone):
        # NMF is not convex, and may end elsewhere from other rows. These classes need none.
        model.set_params(n_components=500, n_query_components=1)
    X, y, queries, _ = data_for(model, **options)
    expected = model.fit(X, y).distances(queries)
    found = model.fit([*X, *X], [*y, *y]).distances(queries)
    assert_close(found, expected, tolerance(model))


@pytest.mark.parametrize("each", [1, 3])
def test_frozen_video(set_model, each):
    X, y, _, _ = sets(each=each)
    frozen = [np.tile(frames[0], (len(frames), 1)) for frames in X]
    np.testing.assert_array_equal(set_model.fit(frozen, y).predict(frozen), y)


@pytest.mark.parametrize("count", [10, 100])
def test_uneven_columns(count, rng):
    rows = rng.normal(size=(count + 5, 30))
    lengths = np.r_[np.logspace(0, 9, count), np.ones(5)][:, None]
    for uneven in (rows * lengths, rows * np.logspace(0, 9, 30)):
        samples, queries = np.split(uneven.astype(np.float32), [count])
        oracles.check_projections(samples, queries)
        oracles.check_separator(samples.astype(float), queries[0].astype(float), extended=True)


def test_uneven_features_give_what_float64_does(model, data):
    X, queries = (
        mapped(lambda rows: np.float32(rows * np.logspace(0, 9, 24)), part)
        for part in (data.X, data.queries)
    )
    expected = model.fit(mapped(np.float64, X), data.y).distances(mapped(np.float64, queries))
    assert_close(model.fit(X, data.y).distances(queries), expected, tolerance(model))


def at_full_rank(model):
    if "n_components" in model.get_params():
        model.set_params(n_components=100)
    return model


@pytest.mark.parametrize("each", [12, 100])
def test_a_query_inside_is_at_distance_zero(vector_model, each, rng):
    X, y, _, _ = vectors(each=each, features=120)
    inside = np.r_[X[y == 2][:4], rng.dirichlet(np.ones(each), 4) @ X[y == 2]]
    assert not at_full_rank(vector_model).fit(X, y).distances(inside)[:, 2].any()
    assert vector_model.predict(inside).tolist() == [2] * 8


def test_a_set_of_training_frames_is_at_distance_zero(set_model):
    X, y, _, _ = sets(each=1, frames=(3, 6))
    distances = at_full_rank(set_model).fit(X, y).distances(X)
    np.testing.assert_array_equal(distances == 0, np.eye(4, dtype=bool))


def test_the_functions_find_a_query_inside(rng):
    X = rng.random((20, 30))
    mixes = rng.dirichlet(np.ones(20), 5) @ X
    assert not project_hull(X, mixes).distance.any()
    assert not project_cone(X, 40 * mixes).distance.any()
    assert nnls(X.T, mixes.T)[1].max() <= 1e-9
    assert nearhull.polyhedral_separator(X, mixes[0]).distance == 0


def test_nothing_active(rng):
    A = rng.random((6, 4))
    for b in (-A @ np.ones(4), np.zeros(6)):
        x, norm = nnls(A, b)
        assert not x.any() and norm == pytest.approx(np.linalg.norm(b))
        distance, weights = project_cone(A.T, [b])
        assert weights.nnz == 0 and distance == pytest.approx(norm)
        [answer] = nearhull.NearestConvexCone().fit(A.T, np.zeros(4)).explain([b])
        assert len(answer.sample_ids) == 0 and answer.distance == pytest.approx(norm)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_an_empty_matrix(shape):
    b = np.ones(shape[0])
    x, norm = nnls(np.empty(shape), b)
    assert x.tolist() == [0] * shape[1] and norm == pytest.approx(np.linalg.norm(b))


FLAT_CLASSES = {"one sample": [1.0], "equal samples": [1.0] * 4, "collinear": [1.0, 1.5, 3.0]}


@pytest.mark.parametrize("steps", FLAT_CLASSES.values(), ids=FLAT_CLASSES)
def test_flat_classes(model, steps, rng):
    direction, other, *queries = rng.random((7, 50))
    samples = np.outer(steps, direction)
    wrapped = (lambda rows: list(rows[:, None])) if takes_sets(model) else (lambda rows: rows)
    model.fit(wrapped(np.r_[samples, [other]]), [0] * len(steps) + [1])
    assert not model.distances(wrapped(samples))[:, 0].any()
    queries = np.array(queries) * [[-1], [0.5], [2], [3], [9]]
    found = model.distances(wrapped(queries))[:, 0]
    assert np.isfinite(found).all()
    if isinstance(model, POLYTOPES):
        ends = (0, None) if isinstance(model, nearhull.NearestConvexCone) else (1, max(steps))
        nearest = np.outer((queries @ direction / (direction @ direction)).clip(*ends), direction)
        assert_close(found, np.linalg.norm(queries - nearest, axis=1), 1e-9)


def test_classes_that_are_all_alike(model):
    X = np.ones((6, 2, 5) if takes_sets(model) else (6, 5))
    assert not model.fit(X, [0, 1, 2] * 2).distances(X).any()
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))


def test_one_feature(model):
    X = np.array([[1.0], [2.0], [-5.0], [-7.0]])
    X = X[:, None] if takes_sets(model) else X
    assert model.fit(X, [0, 0, 1, 1]).predict(X * 1.1).tolist() == [0, 0, 1, 1]


def test_zero_vectors(vector_model):
    X = np.array([[0, 0, 0], [0, 0, 0], [1, 2, 3], [2, 2, 3]])
    assert vector_model.fit(X, [1, 1, 0, 0]).predict(X).tolist() == [1, 1, 0, 0]


def test_angle_methods_ignore_zero_frames_and_refuse_zero_sets(angle_model):
    X, y, queries, _ = sets()
    expected = angle_model.fit(X, y).distances(queries)
    padded = [[np.pad(frames, [(1, 2), (0, 0)]) for frames in part] for part in (X, queries)]
    assert_close(angle_model.fit(padded[0], y).distances(padded[1]), expected, 1e-6)
    with pytest.raises(ValueError, match="set 1 of X is all zeros"):
        angle_model.predict([X[0], 0 * X[1]])


def _unaligned(rows):
    array = np.zeros(rows.nbytes + 1, np.uint8)[1:].view(float).reshape(rows.shape)
    array[:] = rows
    return array


def _memory_mapped(rows, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, rows)
    return np.load(path, mmap_mode="r")


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda rows: rows.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda rows: np.broadcast_to(rows, rows.shape),
    "memory-mapped": None,
    "unaligned": _unaligned,
    "byte-swapped": lambda rows: rows.astype(">f8"),
    "byte-swapped float32": lambda rows: rows.astype(">f4"),
    "uint8": np.uint8,
    "float16": np.float16,
    "objects": lambda rows: rows.astype(object),
    "lists": np.ndarray.tolist,
    "pandas": lambda rows: pytest.importorskip("pandas").DataFrame(rows),
    "polars": lambda rows: pytest.importorskip("polars").DataFrame(rows, orient="row"),
}


@pytest.fixture(params=FORMS)
def form(request, tmp_path):
    return FORMS[request.param] or (lambda rows: _memory_mapped(rows, tmp_path))


def whole(rows):
    """Values that every one of the forms holds exactly."""
    return np.round(200 * rows)


def test_array_forms_in_classifiers(model, form):
    X, y, queries, _ = data_for(model, classes=3, queries=1)
    X, queries = mapped(whole, X), mapped(whole, queries)
    expected = clone(model).fit(X, y).distances(queries)
    found = model.fit(mapped(form, X), y).distances(mapped(form, queries))
    assert_close(found, expected, tolerance(model))


def test_array_forms_in_functions(form):
    X, _, queries, _ = vectors(classes=2, each=5, queries=2)
    X, queries = whole(X), whole(queries)
    for function, relative in [
        (lambda f: nnls(f(X.T), f(queries.T))[0], 1e-9),
        (lambda f: project_cone(f(X), f(queries)).distance, 1e-9),
        (lambda f: project_hull(f(X), f(queries)).distance, 1e-9),
        (lambda f: nearhull.polyhedral_separator(f(X), queries[0]).distance, 1e-6),
        (lambda f: nearhull.canonical_angles(f(X), f(queries)), 1e-9),
        (lambda f: nearhull.cone_angles(f(X), f(queries)), 1e-6),
        (lambda f: nearhull.cone_generators([f(X)], 3)[0], 1e-6),
        (lambda f: nearhull.NMF(3).fit(f(X)).reconstruction_err_, 1e-4),
        (lambda f: nearhull.group_sets(f(X), np.arange(10) % 2).sets[1], 0),
    ]:
        assert_close(function(form), function(np.array), relative)


def test_sets_may_be_one_array_a_tuple_or_a_series(set_model):
    X, y, queries, _ = sets(frames=(4, 5))
    expected = set_model.fit(X, y).distances(queries)
    for kind in (np.array, tuple, pytest.importorskip("pandas").Series):
        np.testing.assert_array_equal(set_model.fit(kind(X), y).distances(kind(queries)), expected)


@pytest.mark.parametrize("far", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("place", [0, 40])
def test_one_far_sample_does_not_blunt_a_hull(far, place, rng):
    samples, queries = rng.normal(size=(40, 10)), rng.normal(size=(30, 10))
    ray = np.eye(1, 10)
    hull = np.insert(samples, place, far * ray, axis=0)
    # So far away, the sample acts as a ray, and a nearer one along it does all but the same.
    expected = nearhull.project_hull(np.r_[samples, 1e6 * ray], queries).distance
    assert_close(nearhull.project_hull(hull, queries).distance, expected, 1e-5)
    pairs = nearhull.MutualConvexHull().fit([hull], [0]).distances(queries[:, None])
    assert_close(pairs[:, 0], expected, 1e-5)


@pytest.mark.parametrize("noise", [1e-8, 1e-5, 1e-2])
@pytest.mark.parametrize("kind", [nearhull.NearestConvexHull, nearhull.NearestConvexCone])
def test_equal_classes_tie_at_any_distance(kind, noise, rng):
    corners = rng.random((20, 64))
    mixes = rng.dirichlet(np.ones(20), 40) @ corners
    model = kind().fit(np.r_[corners, corners[::-1], mixes], [0] * 20 + [1] * 60)
    queries = mixes + noise * rng.normal(size=mixes.shape)
    distances = model.distances(queries)
    assert (distances[:, 0] == distances[:, 1]).all()
    assert model.predict(queries).all()


def test_sparse_sets_keep_their_own_cones(rng):
    rays = np.pad(rng.random((3, 2, 6)), ((0, 0), (0, 0), (0, 94)))
    model = nearhull.MutualConvexCone().fit(rng.random((3, 40, 2)) @ rays, [0, 1, 2])
    distances = model.distances(rng.random((3, 10, 2)) @ rays)
    assert distances[~np.eye(3, dtype=bool)].min() > 0.05 > distances.diagonal().max()


def test_weak_axes_cost_a_subspace_no_digits(rng):
    axes = np.linalg.qr(rng.normal(size=(100, 11)))[0].T
    mixing = np.linalg.qr(rng.normal(size=(10, 10)))[0] * [1, *[3.3e-3] * 9]
    model = nearhull.NearestSubspace().fit(mixing @ axes[:10], [0] * 10)
    assert_close(model.distances(axes[1:10] + 4e-3 * axes[10]), np.full((9, 1), 4e-3), 1e-9)
