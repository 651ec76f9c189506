"""`HullClassifier`: its formula, its probabilities, its audit and its edits."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearhull import HullClassifier, NearestConvexHull, load, save
from nearhull.calibration import tuning
from nearhull.support.job import Job, Stopping
from support import sampler, sets, vectors

DIGITS, NUMBERS = load_digits(return_X_y=True)


def digits(sizes, seed):
    """A gallery with these many of each digit, and the other rows as queries."""
    rng = np.random.default_rng(seed)
    drawn = [
        rng.permutation(np.flatnonzero(digit == NUMBERS))[:size] for digit, size in enumerate(sizes)
    ]
    kept = np.concatenate(drawn)
    return DIGITS[kept], NUMBERS[kept], np.delete(DIGITS, kept, axis=0), np.delete(NUMBERS, kept)


@parametrize_with_checks([HullClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def plain_distances(model, X, y, queries, keeps_lengths):
    """The formula of docs/mathematics.md, by a matrix root and a general solver."""
    X, queries = normalize(X), normalize(queries)
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    values, axes = np.linalg.eigh((X - means[y]).T @ (X - means[y]))
    shrunk = values.clip(0) + model.shrinkage_ * np.sum(values**2) / values.sum()

    def whitened(rows):
        return (rows - means.mean(0)) @ axes / np.sqrt(shrunk)

    between = np.linalg.eigvalsh(np.cov(whitened(means).T, bias=True))
    within = np.sum((whitened(X) - whitened(means)[y]) ** 2) / len(X)
    softness = keeps_lengths * 4 * np.sum(between**2) / (between.sum() + within)
    points, targets = (
        z / np.sqrt(np.sum(z**2, axis=1, keepdims=True) + softness)
        for z in (whitened(X), whitened(queries))
    )

    def distance(target, vertices):
        count = len(vertices)

        def square(weights):
            return np.sum((target - weights @ vertices) ** 2) + model.ridge_ * model.spread_ * (
                weights @ weights - 1 / count
            )

        simplex = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
        found = minimize(
            square,
            np.full(count, 1 / count),
            bounds=[(0, 1)] * count,
            constraints=simplex,
            tol=1e-13,
        )
        return np.sqrt(found.fun + model.size_charge_ * model.spread_ * (1 - count**-0.5))

    return np.array(
        [[distance(target, points[y == label]) for label in np.unique(y)] for target in targets]
    )


@pytest.mark.parametrize("most", [4, 30])
@pytest.mark.parametrize("keeps_lengths", [False, True])
def test_distances_follow_the_formula_with_fewer_and_more_rows_than_features(
    most, keeps_lengths, monkeypatch
):
    monkeypatch.setattr(tuning, "needs_lengths", lambda *_: keeps_lengths)
    monkeypatch.setattr(tuning, "_CLEAR_ON_LENGTHS", 1e9)
    X, y, queries, _ = digits([1, 2, 3, most, most, most], 0)
    model = HullClassifier(normalize=True).fit(X, y)
    expected = plain_distances(model, X, y, queries[:4], keeps_lengths)
    np.testing.assert_allclose(model.distances(queries[:4]), expected, atol=1e-5)
    [of_set] = model.distances([queries[:4]])
    np.testing.assert_allclose(of_set, np.sqrt(np.mean(expected**2, axis=0)), atol=1e-5)


def test_small_classes_are_not_crowded_out():
    draws = [digits([1, 1, 2, 3, 5, 8, 13, 20, 40, 64], seed) for seed in range(4)]
    ours, plain = (
        np.mean([kind().fit(X, y).score(queries, truth) for X, y, queries, truth in draws])
        for kind in (HullClassifier, NearestConvexHull)
    )
    assert ours > plain + 0.05


def test_settings_can_be_fixed_and_are_shown():
    X, y, queries, _ = vectors()
    given = {"normalize": False, "shrinkage": 0.3, "ridge": 0, "size_charge": 2, "temperature": 0.5}
    model = HullClassifier(**given).fit(X, y)
    assert {name: getattr(model, f"{name}_") for name in given} == given
    with pytest.raises(NotFittedError, match="ridge was 0"):
        model.set_params(ridge=1).predict(queries)


@pytest.mark.parametrize(
    ("name", "value"),
    [("normalize", "l2"), ("shrinkage", 0), ("ridge", -1), ("temperature", np.nan)],
)
def test_bad_settings(name, value):
    with pytest.raises(ValueError, match=name):
        HullClassifier(**{name: value}).fit(*vectors()[:2])


def test_it_is_deterministic_whatever_the_threads():
    X, y, queries, _ = digits([12] * 10, 0)
    first, second = (HullClassifier(n_jobs=threads).fit(X, y) for threads in (1, 2))
    np.testing.assert_array_equal(first.predict_proba(queries), second.predict_proba(queries))


def test_probabilities_are_the_softmax_and_agree_with_predict():
    X, y, queries, _ = digits([8] * 10, 0)
    model = HullClassifier().fit(np.r_[X, X[:8]], np.r_[y, [10] * 8])
    found = model.predict_proba(queries)
    logits = -(model.distances(queries) ** 2) / (model.temperature_ * model.spread_)
    np.testing.assert_allclose(found, softmax(logits, axis=1), atol=1e-5)
    np.testing.assert_array_equal(found.argmax(axis=1), model.predict(queries))


@pytest.mark.parametrize("noise", [None, 0, 0.1], ids=["once", "twice", "near copies"])
def test_confidence_is_near_the_accuracy(noise, rng):
    gaps = []
    for seed in range(6):
        X, y, queries, truth = digits([6] * 10, seed)
        if noise is not None:
            X, y = np.r_[X, X + noise * rng.normal(size=X.shape)], np.r_[y, y]
        model = HullClassifier().fit(X, y)
        gaps.append(model.predict_proba(queries).max(axis=1).mean() - model.score(queries, truth))
    assert -0.08 < np.mean(gaps) < 0.04


def test_audit_finds_wrong_labels_and_suggests_the_right_ones(rng):
    X, truth, _, _ = digits([15] * 10, 0)
    is_wrong = rng.random(150) < 0.1
    y = np.where(is_wrong, (truth + rng.integers(1, 10, 150)) % 10, truth)
    suspects = HullClassifier().fit(X, y).audit()
    ids, labels, suggestions, probabilities = map(np.array, zip(*suspects, strict=True))
    assert (
        sorted(ids) == list(range(150))
        and (labels == y[ids]).all()
        and (suggestions != labels).all()
    )
    assert (np.diff(probabilities) >= 0).all()
    assert average_precision_score(is_wrong[ids], -probabilities) > 0.85
    assert np.mean((suggestions == truth[ids])[is_wrong[ids]]) > 0.7
    frame = pytest.importorskip("pandas").DataFrame(suspects)
    assert list(frame) == ["sample_id", "label", "suggestion", "probability"]


def test_audit_finds_a_misfiled_track_and_a_misfiled_row_with_copies():
    X, y, _, _ = sets(each=5)
    y[6] = 0
    assert HullClassifier().fit(X, y, sample_ids=range(20)).audit()[0][:3] == (6, 0, 2)
    X, y, _, _ = vectors()
    model = HullClassifier().fit(X, y).enroll(X[[1, 1, 1]], [0, 0, 0], sample_ids=list("abc"))
    assert {suspect.sample_id for suspect in model.audit()[:3]} == set("abc")


def test_rows_and_sets_serve_in_training_and_as_queries():
    X, y, queries, truth = sets()
    frames = np.vstack(X), y.repeat(list(map(len, X)))
    for model in (HullClassifier().fit(X, y), HullClassifier().fit(*frames)):
        assert model.score(queries, truth) == model.score(*frames) == 1
        np.testing.assert_array_equal(model.predict_proba(queries).argmax(axis=1), truth)
        assert [len(answer.frame_distances) for answer in model.explain(queries)] == list(
            map(len, queries)
        )


def test_enrolment_keeps_the_space_until_the_gallery_has_grown_by_half():
    draw = sampler(4)
    X, y, queries, _ = vectors(each=10)
    model = HullClassifier().fit(X, y)
    before = model.distances(queries, classes=[1, 2])
    model.enroll(draw(0, 19), [0] * 19)
    np.testing.assert_allclose(model.distances(queries, classes=[1, 2]), before, rtol=1e-12)
    model.enroll(draw(0, 1), [0])
    fresh = HullClassifier().fit(*model.samples()[:2])
    np.testing.assert_allclose(model.distances(queries), fresh.distances(queries), rtol=1e-6)


@pytest.mark.parametrize(
    "edit", [lambda model: model.forget(3), lambda model: model.remove(range(3, 48, 4))]
)
def test_no_vector_keeps_a_trace_of_removed_samples(edit, tmp_path):
    # Only the removed class has anything in the last feature.
    X, y, _, _ = vectors()
    X[:, -1] = np.where(y == 3, 1 + X[:, -1], 0)
    save(edit(HullClassifier().fit(X[:, 8:].repeat([3] * 15 + [1], axis=1), y)), tmp_path / "model")
    with np.load(tmp_path / "model") as file:
        vectors_kept = [file[name] for name in file if file[name].shape[-1:] == (46,)]
    assert len(vectors_kept) == 4
    assert all(np.abs(array[..., -1]).max() < 1e-12 for array in vectors_kept)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0, 2.0]], [0]),
        (np.eye(3), [0, 0, 0]),
        (np.eye(4), [0, 1, 2, 3]),
        (np.c_[np.eye(4).repeat(3, axis=0), np.ones(12)], np.arange(4).repeat(3)),
        (np.r_[np.eye(3), np.zeros((3, 3))], [0, 1, 2, 3, 3, 3]),
        ([[-3.0], [-2.0], [2.0], [3.0]], [0, 0, 1, 1]),
    ],
    ids=["one row", "one class", "one each", "copies", "zero rows", "one feature"],
)
def test_degenerate_galleries(X, y):
    model = HullClassifier().fit(X, y)
    assert model.predict(X).tolist() == list(y)
    np.testing.assert_allclose(model.predict_proba(np.r_[X, 0 * np.asarray(X)]).sum(axis=1), 1)
    assert all(0 <= suspect.probability <= 1 for suspect in model.audit())


def test_a_gallery_of_nothing_but_zeros():
    probabilities = (
        HullClassifier().fit(np.zeros((6, 3)), [0, 1] * 3).predict_proba(np.ones((1, 3)))
    )
    np.testing.assert_allclose(probabilities, 0.5)


def test_no_square_matrix_of_features_is_made_for_few_rows(rng):
    X = rng.random((12, 200_000), np.float32)
    assert HullClassifier().fit(X, np.arange(12) % 3).predict(X[:3]).tolist() == [0, 1, 2]


def test_a_saved_or_pickled_model_goes_on_as_the_original(tmp_path):
    X, y, queries, truth = vectors()
    model = HullClassifier().fit(X, y, groups=np.arange(48) // 8).enroll(queries, truth)
    save(model, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.audit() == model.audit()
        grown = [
            each.enroll(X[:12] + 0.1, y[:12]) for each in (copy, pickle.loads(pickle.dumps(model)))
        ]
        np.testing.assert_array_equal(*(each.predict_proba(queries) for each in grown))
    assert not hasattr(clone(model), "index_")


@pytest.mark.parametrize("features", [1, 2, 8, 100])
@pytest.mark.parametrize("size", [2, 20])
def test_classes_in_one_direction_from_the_centre_are_told_apart(features, size):
    rng = np.random.default_rng(0)

    def blobs(count):
        y = np.arange(4).repeat(count)
        return rng.normal(size=(len(y), features)) + 12 * y[:, None], y

    assert HullClassifier().fit(*blobs(size)).score(*blobs(50)) >= 0.98


@pytest.mark.parametrize("count", [2, 3, 4, 9])
def test_single_samples_that_differ_only_in_length_keep_their_labels(count):
    X = 1.0 + 4 * np.arange(count).repeat(2).reshape(count, 2)
    model = HullClassifier().fit(X, np.arange(count))
    assert model.predict(X + 0.3).tolist() == list(range(count))


def test_the_rough_distances_that_choose_the_settings_meet_their_tolerance():
    X, y, queries, _ = digits([60] * 10, 0)
    index = HullClassifier(ridge=1).fit(X, y).index_
    rough = index.using(replace(index.model, stopping=Stopping(tol=1e-3, max_iter=1000)))
    with Job(1) as job:
        exact, found = (each.search(queries[:50], 10, job).distances for each in (index, rough))
    assert 1e-8 < np.max(found / exact - 1) <= 1e-3 and np.min(found / exact) > 1 - 1e-9
