"""`explain` names the samples behind each answer."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import nearhull
from nearhull.geometry import neighbours
from oracles import unit
from support import assert_close, is_angular, sampler, sets, takes_sets, vectors


def row_labels(model, data):
    return np.repeat(data.y, list(map(len, data.X))) if takes_sets(model) else data.y


def test_an_explanation_agrees_with_the_distances(model, data):
    distances = model.fit(data.X, data.y).distances(data.queries)
    for answer, row in zip(model.explain(data.queries), distances, strict=True):
        first, second = np.argsort(row)[:2]
        expected = (first, first, row[first], second, row[second])
        assert answer[:5] == pytest.approx(expected, rel=1e-12)
        assert set(row_labels(model, data)[answer.sample_ids]) == {first}
        assert (answer.angles is not None) == is_angular(model)
        assert (answer.frame_distances is not None) == takes_sets(model)


@pytest.mark.parametrize("kind", [nearhull.NearestConvexHull, nearhull.NearestConvexCone])
def test_weights_make_up_the_nearest_point(kind):
    X, y, queries, _ = vectors()
    for answer, query in zip(kind().fit(X, y).explain(queries), queries, strict=True):
        assert (np.diff(answer.weights) <= 0).all() and answer.weights[-1] > 0
        point = answer.weights @ X[answer.sample_ids]
        assert np.linalg.norm(point - query) == pytest.approx(answer.distance, rel=1e-9)


def test_weights_make_up_the_point_nearest_to_a_set():
    X, y, queries, _ = sets()
    answers = nearhull.MutualConvexHull().fit(X, y).explain(queries)
    for answer, frames in zip(answers, queries, strict=True):
        point = answer.weights @ np.vstack(X)[answer.sample_ids]
        assert nearhull.project_hull(frames, [point]).distance == pytest.approx(answer.distance)


def test_other_models_give_the_most_similar_samples():
    X, y, queries, truth = vectors()
    gaps = np.where(y == truth[:, None], cdist(queries, X), np.inf)
    answers = nearhull.NearestSubspace().fit(X, y).explain(queries)
    np.testing.assert_array_equal([a.sample_ids for a in answers], gaps.argsort(axis=1)[:, :5])
    assert answers[0].weights is None


@pytest.mark.parametrize("count", [1, 5, 40])
def test_nearest_samples_are_found_across_blocks_far_from_the_origin(count, rng, monkeypatch):
    monkeypatch.setattr(neighbours, "_BLOCK_ENTRIES", 24)
    samples, queries = np.split(rng.normal(size=(50, 6)) + 1e8, [30])
    nearest, gaps = neighbours.nearest_samples(samples, queries, count)
    np.testing.assert_array_equal(nearest, cdist(queries, samples).argsort(axis=1)[:, :count])
    assert_close(gaps, cdist(queries, samples).min(axis=1), 1e-12)


def test_a_stray_frame_shows(set_model):
    draw = sampler(4)
    set_model.fit([draw(label, 20) for label in range(4)], range(4))
    frames = np.insert(draw(2, 12), 3, np.eye(1, 24, 5) + draw(0, 1) / 4, axis=0)
    [answer] = set_model.explain([frames])
    assert answer.label == 2 and answer.frame_distances.argmax() == 3
    assert_close(answer.frame_distances, set_model.distances(frames[:, None])[:, 2], 1e-6)
    if is_angular(set_model):
        assert np.mean(np.sin(answer.angles) ** 2) == pytest.approx(answer.distance)


def test_zero_frames_explain_nothing():
    X, y, queries, _ = sets()
    X[0][0] = queries[0][1] = 0
    [answer] = nearhull.MutualSubspace().fit(X, y).explain(queries[:1])
    assert 0 not in answer.sample_ids and answer.frame_distances[1] == 1
    cosines = unit(np.vstack(X)[answer.sample_ids]) @ unit(queries[0]).T
    assert (np.diff(cosines.max(axis=1)) <= 0).all()


def test_ids_outlive_enrolment_forgetting_and_saving(model, data, tmp_path):
    ids = [Path(f"{label}/{place}.jpg") for place, label in enumerate(data.y)]
    model.fit(data.X[:8], data.y[:8], sample_ids=ids[:8])
    model.enroll(data.X[8:], data.y[8:], sample_ids=ids[8:]).forget(0)
    nearhull.save(model, tmp_path / "model.npz")
    for answer in nearhull.load(tmp_path / "model.npz").explain(data.queries):
        assert {Path(id_).parent.name for id_ in answer.sample_ids} == {str(answer.label)}


def test_default_ids_go_on_counting_and_mix_with_names():
    model = nearhull.NearestConvexHull().fit([[0], [10], [20]], [0, 1, 2]).forget(1)
    model.enroll([[30]], [3]).enroll([[22]], [2], sample_ids=["late.jpg"])
    found = [answer.sample_ids.tolist() for answer in model.explain([[30], [20.5]])]
    assert found == [[3], [2, "late.jpg"]]


def test_each_frame_may_have_its_own_id():
    X, ids = [[[0, 0], [4, 0]], [[0, 9]]], [["a", "b"], "c"]
    model = nearhull.MutualConvexHull().fit(X, [0, 1], sample_ids=ids)
    found = [answer.sample_ids.tolist() for answer in model.explain([[[3, 1]], [[0, 8]]])]
    assert found == [["b", "a"], ["c"]]


def test_one_class_has_no_runner_up():
    [answer] = nearhull.NearestConvexHull().fit([[0.0]], ["only"]).explain([[2.0]])
    assert answer[:5] == ("only", "only", 2.0, None, np.inf)
