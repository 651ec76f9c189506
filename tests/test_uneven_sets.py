"""The set methods on classes of unlike size, and on tracks that stand still."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone

import formulations as plain
import nearhull
from nearhull.spaces import kernel_span
from oracles import unit
from support import assert_close, sampler

FEATURES = 400


def people(count, seed=0):
    """A function that draws photos of a person: a common face with a mix of their own looks."""
    rng = np.random.default_rng(seed)
    face = rng.random(FEATURES)
    looks = rng.random((count, 6, FEATURES)) ** 4

    def draw(person, photos):
        mixes = rng.dirichlet(np.full(6, 3), photos) @ looks[person]
        return face + mixes + 0.1 * rng.random((photos, FEATURES))

    return draw


@pytest.mark.parametrize(("small", "others"), [(1, 30), (2, 4), (3, 6), (4, 8)])
def test_small_classes_get_their_own_queries_and_no_others(angle_model, small, others):
    draw = people(8)
    sizes = [small] * 3 + [others] * 5
    angle_model.fit([draw(person, size) for person, size in enumerate(sizes)], range(8))
    for length in (1, 3, 12):
        queries = [draw(person, length) for person in range(8)]
        assert angle_model.predict(queries).tolist() == list(range(8))
        distances = angle_model.distances(queries)
        assert distances.argmin(axis=1).tolist() == list(range(8))
        assert distances.min() > 0 and distances.max() <= 1


def test_large_classes_keep_the_papers_distance_and_small_ones_challenge_the_nearest():
    draw = people(4)
    classes = [draw(person, size) for person, size in enumerate([9, 8, 2, 1])]
    queries = [draw(person, 5) for person in range(4)]
    found = nearhull.MutualSubspace().fit(classes, range(4)).distances(queries)
    for row, frames in zip(found, queries, strict=True):
        papers = [plain.mean_squared_sine(samples, frames) for samples in classes[:2]]
        assert_close(row[:2], papers, 1e-9)
        leading = plain.axes(unit(frames), 1)
        sines = np.array([plain.mean_squared_sine(samples, leading) for samples in classes])
        handicapped = sines / (1 - sines) * np.cbrt([9, 8, 2, 1])
        rivals = [np.argmin(papers), 2, 3]
        assert np.argsort(row[rivals]).tolist() == np.argsort(handicapped[rivals]).tolist()


def test_a_query_inside_a_large_class_is_not_tied_with_the_small_ones(angle_model):
    draw = people(3)
    classes = [draw(0, 6), draw(1, 1), draw(2, 2)]
    distances = angle_model.fit(classes, range(3)).distances(classes)
    np.testing.assert_array_equal(distances < 1e-9, np.eye(3, dtype=bool))


@pytest.mark.parametrize("length", [2, 20, 300])
def test_a_still_track_gets_the_distances_of_its_one_view(set_model, length, rng):
    draw = sampler(4, features=60)
    set_model.fit([draw(label, 25) for label in range(4)], range(4))
    view = draw(1, 1)
    track = view * (1 + 1e-3 * rng.normal(size=(length, 60)))
    assert_close(set_model.distances([track]), set_model.distances([view]), 2e-3)


def test_a_class_from_a_still_track_is_a_class_of_one_view(angle_model, rng):
    draw = people(4)
    classes = [draw(person, size) for person, size in enumerate([10, 10, 10, 1])]
    queries = [draw(person, 6) for person in range(4)]
    if angle_model.get_params().get("kernel") == "rbf":
        angle_model.set_params(gamma=20.0)
    expected = clone(angle_model).fit(classes, range(4)).distances(queries)
    classes[3] = classes[3] * (1 + 1e-3 * rng.normal(size=(20, FEATURES)))
    assert_close(angle_model.fit(classes, range(4)).distances(queries), expected, 5e-3)


def test_a_track_that_moves_after_a_long_rest_keeps_its_views(rng):
    draw = people(1)
    views = draw(0, 3)
    track = views[[0] * 2000 + [1, 2]] * (1 + 1e-3 * rng.normal(size=(2002, FEATURES)))
    [answer] = nearhull.MutualSubspace().fit([draw(0, 9)], [0]).explain([track])
    assert len(answer.angles) == 3


def test_affine_hulls_of_many_dimensions_leave_the_query_room(rng):
    classes, queries = rng.normal(size=(2, 3, 40, 20))
    distances = nearhull.MutualAffineHull(15).fit(classes, range(3)).distances(queries)
    expected = nearhull.MutualAffineHull(15, 4).fit(classes, range(3)).distances(queries)
    assert distances.min() > 0
    assert_close(distances, expected, 1e-9)


@pytest.mark.parametrize(
    "kind", [nearhull.ConstrainedMutualSubspace, nearhull.OrthogonalMutualSubspace]
)
def test_the_kernel_space_of_many_classes_is_bounded(kind, monkeypatch):
    monkeypatch.setattr(kernel_span, "LARGEST_SPAN", 120)
    sides = []
    eigh = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: sides.append(len(matrix)) or eigh(matrix))
    draw = sampler(30, features=40)
    model = kind(kernel="rbf").fit([draw(label, 12) for label in range(30)], range(30))
    assert max(sides) == 120
    assert model.score([draw(label, 5) for label in range(30)], range(30)) == 1


def test_explaining_a_long_track_models_no_frame_on_its_own(set_model, monkeypatch):
    draw = sampler(3)
    set_model.fit([draw(label, 20) for label in range(3)], range(3))
    calls = []

    def counted(function, *arguments):
        calls.append(sum(len(given) for given in arguments if isinstance(given, list)) or 1)
        return function(*arguments)

    core = nearhull._core
    for module, name in [(np.linalg, "eigh"), (core, "cone_generators")]:
        monkeypatch.setattr(module, name, partial(counted, getattr(module, name)))
    [answer] = set_model.explain([draw(1, 1000)])
    assert len(answer.frame_distances) == 1000 and sum(calls) < 30
