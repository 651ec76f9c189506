"""`RejectUnknown` keeps its false-reject rate, and says so when it cannot."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from nearhull import (
    HullClassifier,
    MutualConvexCone,
    MutualSubspace,
    NearestConvexCone,
    NearestConvexHull,
    NearestSubspace,
    RejectUnknown,
)
from nearhull.calibration.open_set import OpenSet
from nearhull.calibration.thresholds import conformal_quantile
from support import chosen, data_for, sampler, sets, vectors

RATE = 0.1


def hulls(rate=RATE, **options):
    return RejectUnknown(NearestConvexHull(), rate, **options)


def rejected(model, queries):
    return np.mean(model.predict(queries) == -1)


def rows(draw, sizes):
    """As many rows of each class as `sizes` says, and their labels."""
    X = np.vstack([draw(label, size) for label, size in enumerate(sizes)])
    return X, np.repeat(np.arange(len(sizes)), sizes)


def mean_over_draws(measure, classes, draws=20):
    return np.mean([measure(sampler(classes, seed=seed)) for seed in range(draws)], axis=0)


def assert_near_the_rate(rates):
    """Folds are smaller than the gallery, so the rate may be lower than asked."""
    assert np.min(rates) >= 0.2 * RATE and np.max(rates) <= 1.3 * RATE


def test_every_classifier_rejects_strangers_and_accepts_its_own(model):
    X, y, queries, truth = data_for(model, classes=5, each=10, queries=10)
    for row in np.flatnonzero(truth == 4):
        queries[row] *= np.tile([3, 0], 12)
    rejecting = RejectUnknown(model, RATE).fit(chosen(X, y < 4), y[y < 4])
    predicted, scores = rejecting.predict(queries), rejecting.score_samples(queries)
    assert np.mean(predicted[truth == 4] == -1) >= 0.9
    assert np.mean((predicted == truth)[truth < 4]) >= 0.7
    np.testing.assert_array_equal(predicted == -1, scores < rejecting.threshold_)
    answers = rejecting.explain(queries)
    assert [answer.label for answer in answers] == predicted.tolist()
    assert [answer.nearest for answer in answers] == rejecting.distances(queries).argmin(1).tolist()
    assert not hasattr(model, "index_")


@pytest.mark.parametrize(("count", "rank"), [(9, 9), (19, 18), (24, 23), (99, 90)])
def test_the_threshold_is_the_conformal_quantile(count, rank, rng):
    scores = rng.permutation(count) + 1.0
    assert conformal_quantile(scores, np.ones(count), np.arange(count), RATE) == rank


@pytest.mark.parametrize("classes", [1, 2, 6])
def test_the_rate_holds(classes):
    def measure(draw):
        return rejected(hulls().fit(*rows(draw, [40] * classes)), rows(draw, [100] * classes)[0])

    assert_near_the_rate(mean_over_draws(measure, classes))


@pytest.mark.parametrize("copies", [1, 3])
def test_the_rate_holds_in_the_plane_where_rows_are_near_by_chance(copies, rng):
    def draw(label, count):
        return rng.normal(size=(count, 2)) + 6 * label

    def measure(_):
        X, y = (part.repeat(copies, axis=0) for part in rows(draw, [40] * 4))
        model = hulls().fit(X + 1e-4 * rng.normal(size=X.shape), y)
        return rejected(model, rows(draw, [100] * 4)[0])

    assert_near_the_rate(mean_over_draws(measure, 4, draws=10))


def test_the_rate_holds_for_thin_classes_beside_thick_ones():
    def measure(draw):
        model = hulls().fit(*rows(draw, [1] * 5 + [3] * 5 + [30] * 10))
        queries, truth = rows(draw, [20] * 20)
        return [rejected(model, part) for part in np.split(queries, truth.searchsorted([5, 10]))]

    assert_near_the_rate(mean_over_draws(measure, 20))


def test_the_frames_of_a_track_are_held_out_together(rng):
    def measure(draw):
        X, y = rows(draw, [15] * 3)
        X, y, tracks = (part.repeat(5, axis=0) for part in (X, y, np.arange(45)))
        X += 1e-3 * rng.normal(size=X.shape)
        queries = rows(draw, [50] * 3)[0]
        return [rejected(hulls().fit(X, y, groups=groups), queries) for groups in (tracks, None)]

    assert_near_the_rate(mean_over_draws(measure, 3))


@pytest.mark.parametrize("kind", [MutualSubspace, MutualConvexCone])
def test_the_rate_holds_for_queries_shorter_and_longer_than_the_tracks(kind):
    def measure(draw):
        y, truth = np.arange(4).repeat(8), np.arange(4).repeat(15)
        model = RejectUnknown(kind(4, 3), RATE).fit([draw(label, 6) for label in y], y)
        return [rejected(model, [draw(c, length) for c in truth]) for length in (1, 2, 3, 6, 25)]

    rates = mean_over_draws(measure, 4, draws=25)
    assert 0 < rates.max() <= 1.3 * RATE


def test_one_photo_a_class_is_calibrated_by_separate_queries():
    def measure(draw):
        model = hulls().fit(*rows(draw, [1] * 10)).calibrate(*rows(draw, [3] * 10))
        return rejected(model, rows(draw, [30] * 10)[0])

    assert_near_the_rate(mean_over_draws(measure, 10, draws=40))


def test_one_track_a_class_is_calibrated_by_separate_queries():
    X, y, queries, truth = sets(classes=6, each=1, queries=6)
    model = RejectUnknown(MutualSubspace(), RATE).fit(X[:5], y[:5])
    model.calibrate(chosen(queries, truth < 5), truth[truth < 5])
    assert rejected(model, chosen(queries, truth == 5)) == 1
    assert model.predict(X[:5]).tolist() == [0, 1, 2, 3, 4]


def test_too_little_data_says_how_much_is_needed_and_the_ways_out():
    X, y, queries, truth = vectors(each=2, noise=0.3)
    model, cause = hulls(0.05).fit(X, y), r"needs 19 .* there are {}\..*calibrate.*threshold="
    with pytest.raises(ValueError, match=cause.format(8)):
        model.predict(queries)
    with pytest.raises(ValueError, match=cause.format(12)):
        model.calibrate(queries, truth)
    with pytest.raises(ValueError, match=cause.format(4)):
        model.calibrate(queries.repeat(9, axis=0), truth.repeat(9), groups=truth.repeat(9))
    assert model.enroll(queries, truth).predict(X).tolist() == y.tolist()


def test_a_threshold_by_hand_needs_no_calibration():
    model = hulls(threshold=-2.0).fit([[0.0]], [5])
    assert model.predict([[1.9], [2.1]]).tolist() == [5, -1] and model.threshold_ == -2
    assert model.set_params(threshold=-3).predict([[2.1]]).tolist() == [5]
    with pytest.raises(ValueError, match="by hand"):
        model.calibrate([[1.0]], [5])


def test_the_gallery_methods_pass_through():
    X, y, queries, _ = vectors()
    model = RejectUnknown(HullClassifier(), RATE).fit(X, y).remove(0).relabel({1: 7}).forget(2)
    plain = HullClassifier().fit(X, y).remove(0).relabel({1: 7}).forget(2)
    np.testing.assert_equal(model.samples(), plain.samples())
    np.testing.assert_equal(model.nearest_classes(queries, 2), plain.nearest_classes(queries, 2))
    np.testing.assert_equal(model.predict_proba(queries), plain.predict_proba(queries))
    assert model.audit() == plain.audit()
    assert not hasattr(hulls(), "predict_proba") and not hasattr(hulls(), "audit")


def test_a_growing_gallery_is_seldom_calibrated(monkeypatch):
    draw = sampler(5)
    model = hulls().fit(*rows(draw, [10] * 5))
    calls = []
    calibrated = OpenSet.calibrated
    monkeypatch.setattr(OpenSet, "calibrated", lambda *given: calls.append(1) or calibrated(*given))
    for turn in range(100):
        model.enroll(draw(turn % 5, 2), [turn % 5] * 2)
    assert 4 <= len(calls) <= 8


@pytest.mark.parametrize("kind", [NearestConvexHull, HullClassifier])
@pytest.mark.parametrize(("classes", "each"), [(6, 11), (30, 2)])
def test_enrolling_everything_twice_keeps_the_rate(kind, classes, each):
    def measure(draw):
        X, y = rows(draw, [each] * classes)
        model = RejectUnknown(kind(), RATE).fit(X, y).enroll(X, y)
        return rejected(model, rows(draw, [20] * classes)[0])

    assert_near_the_rate(mean_over_draws(measure, classes, draws=10))


def test_calibration_queries_that_are_enrolled_no_longer_calibrate():
    def measure(draw):
        queries = rows(draw, [10] * 5)
        model = hulls().fit(*rows(draw, [10] * 5)).calibrate(*queries).enroll(*queries)
        return rejected(model, rows(draw, [40] * 5)[0])

    assert_near_the_rate(mean_over_draws(measure, 5))


@pytest.mark.parametrize("kind", [NearestConvexHull, HullClassifier])
@pytest.mark.parametrize("added", [1, 60])
def test_a_threshold_by_hand_keeps_its_meaning_after_an_enrolment(kind, added):
    def measure(draw):
        model = RejectUnknown(kind(), RATE).fit(*rows(draw, [1] * 4 + [20] * 5))
        model.set_params(threshold=model.threshold_)
        queries = rows(draw, [40] * 4)[0]
        before = rejected(model, queries)
        return rejected(model.enroll(draw(9, added), [9] * added), queries) - before

    assert abs(mean_over_draws(measure, 10, draws=8)) < 0.05


@pytest.mark.parametrize("kind", [MutualSubspace, MutualConvexCone, HullClassifier])
def test_a_track_that_stands_still_counts_as_one_frame(kind):
    X, y, queries, _ = sets(each=8)
    model = RejectUnknown(kind(), RATE).fit(X, y)
    frames = [track[:1] for track in queries]
    still = [frame.repeat(30, axis=0) for frame in frames]
    np.testing.assert_allclose(model.score_samples(still), model.score_samples(frames), rtol=1e-5)


@pytest.mark.parametrize(
    "model", [NearestConvexCone(), NearestSubspace(), HullClassifier()], ids=repr
)
def test_brightness_does_not_change_the_score(model):
    X, y, queries, _ = vectors(classes=5)
    rejecting = RejectUnknown(model, RATE).fit(X[y < 4], y[y < 4])
    expected = rejecting.score_samples(queries)
    np.testing.assert_allclose(rejecting.score_samples(queries / 2), expected, rtol=1e-6)
    assert rejecting.predict(0 * queries[:1]).tolist() == [-1]


def test_verify_keeps_the_rate_for_true_claims_and_refuses_false_ones():
    def measure(draw):
        model = hulls().fit(*rows(draw, [2] * 3 + [20] * 5))
        queries, truth = rows(draw, [30] * 8)
        return [1 - model.verify(queries, claims).mean() for claims in (truth, (truth + 1) % 8)]

    of_true, of_false = mean_over_draws(measure, 8)
    assert_near_the_rate(of_true)
    assert of_false > 0.95


def test_track_numbers_may_restart_in_each_class():
    X, y, _, _ = vectors(noise=0.3)
    model = hulls().fit(X, y, groups=np.arange(48) // 16)
    assert np.isfinite(model.threshold_)


def test_groups_are_routed_by_default():
    X, y, _, _ = vectors(noise=0.3)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(Normalizer(), hulls()).fit(X, y, groups=np.arange(48) // 24)
    # Before scikit-learn 1.8, a pipeline gives this error only as the cause of its own.
    with pytest.raises(ValueError, match="there are 8"):
        model[-1].predict(X)


def test_the_rate_holds_after_enrolling_one_photo_and_forgetting():
    def measure(draw):
        model = hulls().fit(*rows(draw, [20] * 8)).enroll(draw(8, 1), [8])
        newcomer = rejected(model, draw(8, 100))
        return newcomer, rejected(model.forget(7), rows(draw, [30] * 7)[0])

    assert_near_the_rate(mean_over_draws(measure, 9, draws=40))


def test_a_failed_call_changes_nothing():
    X, y, queries, truth = vectors(each=3)
    model = hulls().fit(X[:-1], y[:-1])
    expected = model.score_samples(queries), model.threshold_
    for call, cause in [
        (lambda: model.forget(9), "9 is not a class"),
        (lambda: model.relabel({0: -1}), "-1 is a class"),
        (lambda: model.enroll(queries, truth - 1), "-1 is a class"),
        (lambda: model.enroll(queries, truth, groups=[1]), "groups must have shape"),
        (lambda: model.calibrate(queries, truth + 1), "4 is not a class"),
        (lambda: model.fit(X * np.nan, y), "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
        np.testing.assert_equal((model.score_samples(queries), model.threshold_), expected)


@pytest.mark.parametrize(
    ("labels", "given", "unknown"),
    [
        (["a", "b"], None, "unknown"),
        (np.array(["a", "b"], object), None, "unknown"),
        (np.uint8([0, 255]), None, -1),
        (np.uint64([0, 2**63 + 1]), None, -1),
        ([False, True], None, -1),
        ([-1, 1], 0, 0),
        ([0, 1], "stranger", "stranger"),
        (["a", "b"], -1, -1),
    ],
)
def test_the_unknown_label(labels, given, unknown):
    model = hulls(unknown_label=given, threshold=-1).fit([[0], [9]], labels)
    assert model.predict([[0], [9], [90]]).tolist() == [*np.asarray(labels).tolist(), unknown]
    assert model.unknown_label_ == unknown
    assert model.score([[0], [9], [90]], [*np.asarray(labels).tolist(), unknown]) == 1


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (hulls(), ["unknown", "b"], "choose another unknown_label"),
        (hulls(unknown_label=[1]), [0, 1], "one value"),
        (hulls(0), [0, 1], "false_reject_rate"),
        (hulls("5%"), [0, 1], "false_reject_rate"),
        (hulls(threshold=np.nan), [0, 1], "threshold"),
        (RejectUnknown(KNeighborsClassifier()), [0, 1], "nearhull classifier"),
    ],
)
def test_bad_settings(model, labels, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit([[0], [9]], labels)


def test_it_is_a_scikit_learn_estimator():
    X, y, queries, truth = vectors()
    frame = pytest.importorskip("pandas").DataFrame(X).add_prefix("pixel ")
    assert hulls().fit(frame, y).score(frame, y) == 1
    grid = {"rejectunknown__estimator__tol": [1e-9, 1e-6]}
    search = GridSearchCV(make_pipeline(Normalizer(), hulls()), grid, cv=3, error_score="raise")
    best = search.fit(X, y).best_estimator_
    assert best.score(queries, truth) >= 0.75
    copy = pickle.loads(pickle.dumps(best))
    np.testing.assert_array_equal(copy.score_samples(queries), best.score_samples(queries))
    with pytest.raises(NotFittedError):
        clone(best[-1]).predict(queries)
    threshold = best[-1].threshold_
    assert best[-1].set_params(false_reject_rate=0.3).threshold_ > threshold
