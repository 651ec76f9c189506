"""Every classifier's distances against an independent formulation of its model."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import formulations as plain
import nearhull
from nearhull import ConstrainedMutualSubspace, MutualSubspace, OrthogonalMutualSubspace
from nearhull.geometry import kernels
from oracles import plain_cone_angles, unit
from support import assert_close, sets, vectors

SUBSPACE_METHODS = [MutualSubspace, ConstrainedMutualSubspace, OrthogonalMutualSubspace]


def table(distance, classes, queries):
    return np.array([[distance(samples, query) for samples in classes] for query in queries])


def pooled(split):
    return [np.vstack(split.X[label::4]) for label in range(4)]


def to_affine_hull(samples, query):
    mean, basis = plain.flat(samples, 3)
    return plain.span_distance(basis, query - mean)


def to_ball(samples, query):
    centre, radius = plain.ball(samples)
    return max(np.linalg.norm(query - centre) - radius, 0)


@pytest.mark.parametrize(
    ("classifier", "distance", "tolerance"),
    [
        (nearhull.NearestConvexHull(), plain.hull_distance, 1e-9),
        (nearhull.NearestConvexCone(), plain.cone_distance, 1e-9),
        (nearhull.NearestSubspace(None), plain.span_distance, 1e-9),
        (nearhull.NearestSubspace(3), lambda s, x: plain.span_distance(plain.axes(s, 3), x), 1e-9),
        (nearhull.NearestAffineHull(3), to_affine_hull, 1e-9),
        (nearhull.NearestHypersphere(), to_ball, 1e-5),
        (nearhull.NearestHyperdisk(None), lambda s, x: plain.disk_distance(s, x, 99), 1e-5),
        (nearhull.NearestHyperdisk(2), lambda s, x: plain.disk_distance(s, x, 2), 1e-5),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_vector_models(classifier, distance, tolerance):
    X, y, queries, _ = vectors(classes=3, each=7, queries=2, features=10)
    expected = table(distance, [X[y == label] for label in range(3)], queries)
    assert_close(classifier.fit(X, y).distances(queries), expected, tolerance)


@pytest.mark.parametrize(
    ("asked", "kept"), [("auto", 6), (2, 2), (99, 8), (None, 8), (0.7, 1), (0.9, 2), (1.0, 8)]
)
def test_the_dimension_of_a_subspace(asked, kept):
    X = np.eye(8, 16) * 0.5 ** np.arange(8)[:, None]
    model = nearhull.NearestSubspace(asked).fit(X, np.zeros(8))
    assert np.sum(model.distances(X) == 0) == kept


def test_mutual_convex_hull():
    split = sets(each=2, queries=1)

    def distance(samples, frames):
        return plain.hull_distance(np.vstack(samples[:, None] - frames), 0 * frames[0])

    found = nearhull.MutualConvexHull().fit(split.X, split.y).distances(split.queries)
    assert_close(found, table(distance, pooled(split), split.queries), 1e-9)


def test_convex_hulls_that_cross_are_at_distance_zero():
    model = nearhull.MutualConvexHull().fit([[[-1, 0, 0], [1, 0, 0]]], [0])
    crossing, skew = [[0, -1, 0], [0, 1, 0]], [[0, -1, 2], [0, 1, 2]]
    assert model.distances([crossing, skew]).tolist() == [[0], [pytest.approx(2)]]


def test_mutual_affine_hull():
    split = sets()

    def distance(samples, frames):
        (mean, basis), (origin, directions) = plain.flat(samples, 5), plain.flat(frames, 3)
        return plain.span_distance(np.r_[basis, directions], origin - mean)

    found = nearhull.MutualAffineHull(5, 3).fit(split.X, split.y).distances(split.queries)
    assert_close(found, table(distance, pooled(split), split.queries), 1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", SUBSPACE_METHODS)
def test_subspace_methods(kind, kernel):
    split, model = sets(queries=1), kind(4, 2, kernel=kernel)
    parts = [unit(frames) for frames in (*pooled(split), *split.queries)]
    if kernel == "rbf":
        rows = np.vstack(parts[:4])
        parts = plain.kernel_images(parts, 1 / cdist(rows, rows, "sqeuclidean").mean())
    bases, queries = [plain.axes(part, 4) for part in parts[:4]], parts[4:]
    values, span = plain.projector_sum(bases)
    space = np.eye(span.shape[1])
    if kind is ConstrainedMutualSubspace:
        model.set_params(n_discriminants=13)
        space = span[:13]
    if kind is OrthogonalMutualSubspace:
        space = span / np.sqrt(values)[:, None]
    if kernel == "rbf" and kind is not MutualSubspace:
        queries = [frames @ span.T @ span for frames in queries]

    def distance(basis, frames):
        return plain.mean_squared_sine(basis @ space.T, plain.axes(frames, 2) @ space.T)

    found = model.fit(split.X, split.y).distances(split.queries)
    assert_close(found, table(distance, bases, queries), 1e-8)


def cone_dissimilarity(first, second):
    return np.mean(np.sin(plain_cone_angles(first, second)) ** 2)


def test_mutual_convex_cone():
    split = sets(queries=1)
    cones = nearhull.cone_generators(pooled(split), 4)
    expected = table(cone_dissimilarity, cones, nearhull.cone_generators(split.queries, 2))
    found = nearhull.MutualConvexCone(4, 2).fit(split.X, split.y).distances(split.queries)
    assert_close(found, expected, 1e-6)


@pytest.mark.parametrize(("count", "ridge"), [(3, 1.0), (5, 0.1), ("auto", 1.0)])
def test_constrained_mutual_convex_cone(count, ridge):
    split = sets(queries=1)
    model = nearhull.ConstrainedMutualConvexCone(3, 2, n_discriminants=count, ridge=ridge)
    found = model.fit(split.X, split.y).index_.shared["projection"]
    cones = nearhull.cone_generators(pooled(split), 3)
    # Each of three levels has three independent gaps among four classes.
    space = plain.discriminant_space(cones, 9 if count == "auto" else count, ridge)
    assert found.shape == space.shape
    assert_close(found.T @ found, space.T @ space, 2e-3)
    queries = [cone @ found.T for cone in nearhull.cone_generators(split.queries, 2)]
    expected = table(cone_dissimilarity, [cone @ found.T for cone in cones], queries)
    assert_close(model.distances(split.queries), expected, 1e-6)


@pytest.mark.parametrize("kind", [nearhull.MutualConvexCone, nearhull.ConstrainedMutualConvexCone])
@pytest.mark.parametrize("shift", [0.0, 0.1])
def test_signed_features_count_as_their_two_halves(kind, shift):
    # Sets this small are their own generators, so NMF and its local optima play no part.
    X, y, queries, _ = sets(each=1, frames=(2, 4))
    X, queries = [frames - shift for frames in X], [frames - 0.1 for frames in queries]
    halves = [[np.c_[frames, -frames].clip(0) for frames in part] for part in (X, queries)]
    expected = kind(4, 3).fit(halves[0], y).distances(halves[1])
    assert_close(kind(4, 3).fit(X, y).distances(queries), expected, 1e-6)


def rings(rng, each, frames=40):
    """Noisy unit rings at three heights. Each spans the whole space."""
    labels = np.tile(np.arange(3), each)
    turns = rng.uniform(0, 2 * np.pi, (len(labels), frames))
    heights = np.broadcast_to(1 + labels[:, None] / 2, turns.shape)
    points = np.stack([np.cos(turns), np.sin(turns), heights], axis=-1)
    return points + 0.05 * rng.normal(size=points.shape), labels


@pytest.mark.parametrize("kind", SUBSPACE_METHODS)
def test_kernels_tell_rings_apart_where_subspaces_cannot(kind, rng):
    train, test = rings(rng, 3), rings(rng, 30)
    assert kind(kernel="rbf").fit(*train).score(*test) >= 0.95
    assert not kind(None, None).fit(*train).distances(test[0]).any()


@pytest.mark.parametrize("kind", SUBSPACE_METHODS)
def test_landmarks_approximate_the_whole_class_in_any_order(kind, rng, monkeypatch):
    (X, y), (queries, _) = rings(rng, 1, 400), rings(rng, 2)
    model = kind(6, 3, kernel="rbf")
    exact = model.fit(X, y).distances(queries)
    monkeypatch.setattr(kernels, "LANDMARKS", 100)
    found = model.fit(X, y).distances(queries)
    assert len(model.index_.shared["support"]) == 300
    assert_close(found, exact, 1e-3)
    assert_close(model.fit(X[:, ::-1], y).distances(queries), found, 1e-6)


def test_no_whole_kernel_matrix_is_held(rng, monkeypatch):
    monkeypatch.setattr(kernels, "LANDMARKS", 100)
    X, y = rings(rng, 1, 5_000)
    tracemalloc.start()
    try:
        predicted = ConstrainedMutualSubspace(kernel="rbf").fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert predicted.tolist() == [0, 1, 2] and peak < 8 * 5_000**2 / 4
