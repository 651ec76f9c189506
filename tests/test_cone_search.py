"""The pruned search among cones gives the answers of `distances`."""

import numpy as np
import pytest

import nearhull
from nearhull.support.job import observed

FEATURES = 120
CLASSES = 40


@pytest.fixture(params=[nearhull.MutualConvexCone, nearhull.ConstrainedMutualConvexCone])
def cone_model(request):
    return request.param(n_components=6, n_query_components=3)


def drawer(rng, offset=0.0):
    """A function that draws frames of a class: a common part with a mix of the class's own."""
    common = rng.random(FEATURES) - offset
    parts = rng.random((CLASSES, 5, FEATURES)) ** 4

    def draw(label, count):
        mixes = rng.dirichlet(np.ones(5), count) @ parts[label]
        return common + 2 * mixes + 0.1 * rng.random((count, FEATURES))

    return draw


def assert_search_agrees(model, queries):
    distances = model.distances(queries)
    best = model.decision_function(queries).argmax(axis=1)
    np.testing.assert_array_equal(model.predict(queries), best)
    for k in (1, 2, 5, distances.shape[1] // 2):
        labels, found = model.nearest_classes(queries, k)
        np.testing.assert_array_equal(labels[:, 0], best)
        np.testing.assert_allclose(found, np.sort(distances)[:, :k], rtol=1e-9)
        np.testing.assert_allclose(found, np.take_along_axis(distances, labels, 1), rtol=1e-9)


@pytest.mark.parametrize("offset", [0.0, 0.6], ids=["non-negative", "signed"])
@pytest.mark.parametrize("sizes", [[12], [1, 2, 5, 12, 12, 12]], ids=["even", "uneven"])
def test_most_classes_are_pruned_and_the_answers_stay(cone_model, sizes, offset, rng):
    draw = drawer(rng, offset)
    sets = [draw(label, size) for label, size in enumerate(np.resize(sizes, CLASSES))]
    cone_model.fit(sets, range(CLASSES))
    queries = [draw(label, rng.integers(1, 9)) for label in range(CLASSES)]
    strangers = [drawer(rng)(0, count) for count in (1, 2, 8)]
    assert_search_agrees(cone_model, queries + strangers)

    of_large = [query for query, frames in zip(queries, sets, strict=True) if len(frames) == 12]
    with observed() as pruned:
        labels = cone_model.predict(of_large)
    with observed(scanned=False) as unpruned:
        np.testing.assert_array_equal(cone_model.predict(of_large), labels)
    assert unpruned.bounded == 0
    assert unpruned.solved - pruned.solved > 0.8 * pruned.bounded > 0


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-5, 1e-3])
def test_near_copies_of_a_class_are_all_found(cone_model, noise, rng):
    draw = drawer(rng)
    originals = [draw(label, 6) for label in range(4)]
    sets = [frames + noise * rng.random(frames.shape) for frames in originals for _ in range(5)]
    cone_model.fit(sets, range(len(sets)))
    inside = [frames[:3] for frames in sets[::3]]
    assert_search_agrees(cone_model, inside + [draw(label, 4) for label in range(6)])
