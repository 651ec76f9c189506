"""`enroll` and `forget` leave what a fresh fit would."""

import numpy as np
import pytest
from sklearn.base import clone

from nearhull import NearestConvexHull
from support import chosen, mapped, vectors


def assert_as_fresh(model, X, y, queries):
    fresh = clone(model).fit(X, y)
    np.testing.assert_array_equal(model.classes_, fresh.classes_)
    np.testing.assert_array_equal(model.distances(queries), fresh.distances(queries))


def test_new_classes_and_samples(model, data):
    X, y, queries, _ = data
    first = (np.arange(len(y)) < len(y) // 2) & (y % 2 == 1)
    model.enroll(chosen(X, first), y[first]).enroll(chosen(X, ~first), y[~first])
    assert_as_fresh(model, X, y, queries)


def test_forgetting_down_to_one_class_and_enrolling_again(model, data):
    X, y, queries, _ = data
    model.fit(X, y)
    for label in range(3):
        assert_as_fresh(model.forget(label), chosen(X, y > label), y[y > label], queries)
    with pytest.raises(ValueError, match="only class"):
        model.forget(3)
    assert_as_fresh(model.enroll(chosen(X, y < 3), y[y < 3]), X, y, queries)


def test_an_edit_shares_the_segments_that_it_does_not_touch(rng):
    model = NearestConvexHull().fit(rng.random((3000, 4)), np.arange(3000) // 10)
    for edit in [
        lambda: model.enroll(rng.random((3, 4)), [150] * 3),
        lambda: model.forget(200),
        lambda: model.remove(0),
        lambda: model.relabel({299: 400}),
    ]:
        before = set(model.index_.store.segments)
        assert len(before - set(edit().index_.store.segments)) <= 2 < len(before) / 2


def test_a_failed_call_changes_nothing(model, data):
    X, y, queries, _ = data
    expected = model.fit(X, y).distances(queries)
    spoilt, narrow = mapped(lambda r: r * np.nan, X), mapped(lambda r: r[:, :5], X)
    for call, cause in [
        (lambda: model.fit(narrow, y[1:]), "inconsistent numbers"),
        (lambda: model.fit(spoilt, y), "NaN"),
        (lambda: model.enroll(spoilt, y), "NaN"),
        (lambda: model.enroll(narrow, y), "5 features"),
        (lambda: model.enroll(X, y.astype(str)), "text labels"),
        (lambda: model.enroll(X, y, sample_ids=["one"]), "sample_ids"),
        (lambda: model.forget(4), "not a class"),
        (lambda: model.forget("0"), "not a class"),
        (lambda: model.forget(True), "not a class"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
        np.testing.assert_array_equal(model.distances(queries), expected)


def test_a_longer_label_is_not_cut_short():
    model = NearestConvexHull().fit([[0.0]], ["b"]).enroll([[5.0], [9.0]], ["a long name", "c"])
    assert model.predict([[4], [1], [8]]).tolist() == ["a long name", "b", "c"]


def test_float64_samples_join_float32_ones_unrounded():
    model = NearestConvexHull().fit(np.float32([[0, 0]]), [0]).enroll([[0.1, 0.7]], [0])
    assert model.distances([[0.1, 0.7]]).item() == 0


def test_a_forgotten_class_leaves_no_sample():
    X, y, _, _ = vectors()
    [segment] = NearestConvexHull().fit(X, y).forget(1).index_.store.segments
    kept = segment.samples.values
    assert kept.base is None
    assert len(kept) == 36 and not np.isin(X[y == 1], kept).any()
