"""After any edits, a classifier equals a fresh fit on what a plain list says it should hold."""

import numpy as np
import pytest
from sklearn.base import clone

from nearhull import NearestConvexHull, load, save
from nearhull.gallery import store
from support import assert_close, data_for, sampler, takes_sets, tolerance, vectors

CLASSES = 6


def edited(model, records, rng, draw, path):
    """One random edit of `model`, and of `records`, which holds its samples as (id, label, x)."""
    labels = sorted({label for _, label, _ in records})
    match rng.choice(["enroll", "enroll", "remove", "relabel", "forget", "reload"]):
        case "enroll":
            ids = rng.integers(2**40, size=rng.integers(1, 5)).tolist()
            y = rng.integers(CLASSES, size=len(ids)).tolist()
            X = [draw(c, rng.integers(1, 4)) if takes_sets(model) else draw(c, 1)[0] for c in y]
            return model.enroll(X, y, sample_ids=ids), [*records, *zip(ids, y, X, strict=True)]
        case "remove" if len(records) > 2:
            ids = rng.choice([id_ for id_, _, _ in records], 2, replace=False).tolist()
            return model.remove(ids), [record for record in records if record[0] not in ids]
        case "relabel":
            mapping = {int(old): int(rng.integers(CLASSES)) for old in rng.choice(labels, 2)}
            renamed = [(id_, mapping.get(label, label), x) for id_, label, x in records]
            return model.relabel(mapping), renamed
        case "forget" if len(labels) > 1:
            label = rng.choice(labels)
            return model.forget(label), [record for record in records if record[1] != label]
    save(model, path)
    return load(path), records


def test_random_edits_equal_a_fresh_fit(model, data, rng, tmp_path, monkeypatch):
    # Small segments make the edits cut, merge and drop them.
    monkeypatch.setattr(store, "_SEGMENT_ROWS", 14)
    draw = sampler(CLASSES)
    records = list(zip(range(len(data.y)), data.y.tolist(), data.X, strict=True))
    model.fit(data.X, data.y, sample_ids=range(len(data.y)))
    for step in range(30):
        model, records = edited(model, records, rng, draw, tmp_path / "model")
        X, y, ids = model.samples()
        found = {
            (np.ravel(id_)[0], label, x.tobytes()) for id_, label, x in zip(ids, y, X, strict=True)
        }
        assert len(y) == len(records)
        assert found == {(id_, label, x.tobytes()) for id_, label, x in records}
        if step % 5 == 4:
            fresh = clone(model).fit(X, y, sample_ids=ids)
            queries = data.queries[:4]
            assert_close(model.distances(queries), fresh.distances(queries), tolerance(model))
            np.testing.assert_array_equal(model.predict(queries), fresh.predict(queries))


def test_an_enrolment_with_ids_is_safe_to_retry(model):
    X, y, _, _ = data_for(model)
    ids = [f"photo {row}" for row in range(len(y))]
    model.enroll(X[:5], y[:5], sample_ids=ids[:5])
    expected = model.enroll(X, y, sample_ids=ids).samples()
    assert len(expected.y) == len(y)
    np.testing.assert_equal(model.enroll(X, y, sample_ids=ids).samples(), expected)


def test_only_a_row_with_the_same_label_id_and_values_is_passed_over():
    model = NearestConvexHull().fit([[0.0]], ["a"], sample_ids=["x"])
    model.enroll([[0.0], [0.0], [0.0], [1.0]], list("abaa"), sample_ids=list("xxyx"))
    assert model.samples().sample_ids.tolist() == ["x", "y", "x", "x"]


def test_an_unknown_id_or_label_is_named_and_changes_nothing():
    X, y, _, _ = vectors()
    model = NearestConvexHull().fit(X, y)
    expected = model.samples()
    for call, cause in [
        (lambda: model.remove([0, 99]), "99 is not the id"),
        (lambda: model.remove("0"), "'0' is not the id"),
        (lambda: model.remove(range(48)), "needs a class"),
        (lambda: model.relabel({0: 1, 7: 2}), "7 is not a class"),
        (lambda: model.relabel({0: "text"}), "text labels"),
        (lambda: model.samples(7), "7 is not a class"),
        (lambda: model.distances(X, classes=[7]), "7 is not a class"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
        np.testing.assert_equal(model.samples(), expected)


def test_labels_swap_merge_and_go_with_their_last_sample():
    model = NearestConvexHull().fit([[0], [5], [9]], list("abc"))
    assert model.relabel({"a": "b", "b": "a"}).predict([[0], [5]]).tolist() == ["b", "a"]
    assert model.relabel({"a": "c"}).distances([[7]], classes="c").item() == 0
    assert model.remove(0).classes_.tolist() == ["c"]
    assert model.relabel({"c": 3}).predict([[1]]).tolist() == [3]


def test_default_ids_go_on_after_given_ones_and_are_never_used_twice():
    model = NearestConvexHull().fit([[0], [1]], [0, 0], sample_ids=[7, 3]).enroll([[2]], [0])
    assert model.remove(8).enroll([[3]], [0]).samples().sample_ids.tolist() == [7, 3, 9]
