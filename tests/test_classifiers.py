"""What every classifier promises: the scikit-learn interface, labels and ties."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearhull
from nearhull.gallery import index
from support import (
    MODELS,
    VECTOR_MODELS,
    chosen,
    data_for,
    mapped,
    takes_sets,
    vectors,
)


@parametrize_with_checks([*VECTOR_MODELS, nearhull.NMF(2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_battery_has_every_classifier():
    public = {name for name in nearhull.__all__ if "Nearest" in name or "Mutual" in name}
    assert {type(model).__name__ for model in MODELS} == public


def test_answers_agree_with_each_other(model, data):
    assert is_classifier(model) and model.fit(data.X, data.y) is model
    distances = model.distances(data.queries)
    assert distances.shape == (12, 4) and distances.dtype == np.float64 and distances.min() >= 0
    np.testing.assert_array_equal(model.predict(data.queries), distances.argmin(axis=1))
    np.testing.assert_array_equal(model.decision_function(data.queries), -distances)
    assert model.score(data.queries, data.truth) == 1


def test_two_classes_give_one_score_a_query(model):
    X, y, queries, truth = data_for(model, classes=2)
    np.testing.assert_array_equal(model.fit(X, y).decision_function(queries) > 0, truth == 1)


def test_one_class(model):
    X, y, queries, _ = data_for(model, classes=2)
    distances = model.fit(chosen(X, y == 1), y[y == 1]).distances(queries)[:, 0]
    assert distances[1::2].max() < distances[::2].min()
    assert model.predict(queries).tolist() == [1] * 6


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("each", "features"), [(5, 40), (20, 3), (90, 30), (150, 10)])
def test_pruning_keeps_the_nearest_class(vector_model, each, features, dtype):
    X, y, queries, _ = vectors(6, each, 6, features=features, noise=2.0)
    queries = np.r_[queries, X[:3], (X[:3] + X[3:6]) / 2].astype(dtype)
    distances = vector_model.fit(X.astype(dtype), y).distances(queries)
    attained = distances[np.arange(len(queries)), vector_model.predict(queries)]
    np.testing.assert_array_equal(attained, distances.min(axis=1))


def test_pipelines_and_model_selection(model, data):
    step = nearhull.PerSample(Normalizer()) if takes_sets(model) else Normalizer()
    pipeline = make_pipeline(step, model)
    assert cross_val_score(pipeline, data.X, data.y, cv=3, error_score="raise").min() >= 0.75
    name, values = ("tol", [1e-4, 1e-6]) if hasattr(model, "tol") else ("n_components", [3, 4])
    search = GridSearchCV(model, {name: values}, cv=3, error_score="raise").fit(data.X, data.y)
    assert search.score(data.queries, data.truth) == 1


def test_pickle_keeps_the_fit_and_clone_drops_it(model, data):
    parameters = model.get_params()
    expected = model.fit(data.X, data.y).distances(data.queries)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.distances(data.queries), expected)
    assert clone(model).get_params() == parameters
    for method in ("predict", "distances", "decision_function", "explain", "forget"):
        with pytest.raises(NotFittedError):
            getattr(clone(model), method)(data.queries)


def test_fit_copies_its_samples_and_forgets_earlier_ones(model, data):
    expected = clone(model).fit(data.X, data.y).distances(data.queries)
    model.fit(*data_for(model, classes=5, features=9)[:2]).fit(data.X, data.y)
    mapped(lambda rows: rows.fill(7), data.X)
    np.testing.assert_array_equal(model.distances(data.queries), expected)


def test_float32_samples_are_kept_so(model, data):
    model.fit(mapped(np.float32, data.X), data.y)
    assert model.index_.store.rows().samples.dtype == np.float32


def test_a_changed_model_parameter_needs_a_new_fit():
    X, y, queries, _ = vectors()
    model = nearhull.NearestSubspace(2).fit(X, y).set_params(n_components=3)
    with pytest.raises(NotFittedError, match="n_components was 2"):
        model.predict(queries)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["pear", "é", "apple", ""]),
        np.array(["pear", "fig", "apple", "oak"], object),
        np.array([7, -1, -30, 2**40]),
        np.array([3.0, 1.0, -2.0, 0.0]),
        np.array([True, False]),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_come_back_as_given(model, names):
    X, y, queries, truth = data_for(model, classes=len(names))
    predicted = model.fit(X, names[y]).predict(queries)
    assert predicted.dtype == names.dtype and predicted.tolist() == names[truth].tolist()
    assert model.classes_.tolist() == sorted(names)


def test_a_class_of_one_sample(model, data):
    stray = np.eye(1, 24) + 0.01
    lone = [stray] if takes_sets(model) else stray
    model.fit([*data.X, *lone], [*data.y, 9])
    assert model.predict([*data.queries, *lone]).tolist() == [*data.truth, 9]


# In a kernel's feature space, classes of different samples never meet.
@pytest.mark.parametrize(
    "model", [m for m in MODELS if "rbf" not in repr(m)], indirect=True, ids=repr
)
@pytest.mark.parametrize("names", [["near", "far"], ["close", "far"]])
def test_the_nearest_sample_settles_a_tie_inside_two_classes(model, names):
    if "n_components" in model.get_params():
        model.set_params(n_components=2)
    near, far = np.array([[9, 10], [11, 9], [10, 12.0]]), np.array([[1, 30], [30, 1], [1, 2.0]])
    X, y, query = np.r_[near, far], np.repeat(names, 3), np.array([[10, 10.0]])
    if takes_sets(model):
        X, y, query = [near, far], names, [query]
    assert not model.fit(X, y).distances(query).any()
    assert model.predict(query)[0] == model.explain(query)[0].label == names[0]
    assert model.classes_[int(model.decision_function(query)[0] > 0)] == names[0]


@pytest.mark.parametrize("names", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_the_nearest_sample_settles_a_tie_outside_the_classes(names):
    X = [[-1, 1], [1, 1], [-9, -1], [9, -1], [0, 7], [1, 8]]
    model = nearhull.NearestConvexHull().fit(X, np.repeat(names, 2))
    np.testing.assert_allclose(model.distances([[0, 0]])[0, names], [1, 1, 7])
    assert model.predict([[0, 0]])[0] == model.decision_function([[0, 0]]).argmax() == names[0]


def test_queries_go_through_in_blocks(model, data, monkeypatch):
    expected = model.fit(data.X, data.y).explain(data.queries)
    monkeypatch.setattr(index, "_BLOCK_ENTRIES", 5 * 24)
    np.testing.assert_array_equal(model.predict(data.queries), data.truth)
    for found, answer in zip(model.explain(data.queries), expected, strict=True):
        assert found.distance == pytest.approx(answer.distance, rel=1e-6)
        assert found.sample_ids[0] == answer.sample_ids[0]


def test_progress_counts_each_query_once(model, data, capsys):
    model.fit(data.X, data.y).predict(data.queries)
    assert capsys.readouterr().err == ""
    model.set_params(progress=True).fit(data.X, data.y)
    assert "4/4" in capsys.readouterr().err.split("\r")[-1]
    for method in (model.predict, model.explain):
        method(data.queries)
        assert "12/12" in capsys.readouterr().err.split("\r")[-1]


def test_angle_methods_stay_between_zero_and_one(angle_model, rng):
    X, queries = rng.normal(size=(2, 6, 5, 12))
    distances = angle_model.fit(X, [0, 1, 2] * 2).distances(queries)
    assert distances.min() >= 0 and distances.max() <= 1
