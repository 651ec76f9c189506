"""`compare`, and the baselines in its table."""

import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import NearestCentroid

from nearhull import Comparison, NearestConvexHull, compare
from nearhull.comparison import cross_validation
from nearhull.comparison.baselines import ClassMean, baselines
from nearhull.comparison.cross_validation import classifiers
from nearhull.comparison.table import Score
from support import sets, vectors


def accuracies(*arguments, **options):
    return {row.method: row.accuracy for row in compare(*arguments, **options, progress=False)}


@pytest.mark.parametrize("for_sets", [False, True])
def test_every_method_is_scored_best_first(for_sets, capsys):
    X, y, _, _ = (sets if for_sets else vectors)(each=5, noise=0.6)
    table = compare(X, np.array(list("abcd"))[y])
    assert {row.method for row in table} == {
        "HullClassifier()",
        *map(repr, classifiers(for_sets)),
        *baselines(),
    }
    found = [row.accuracy for row in table]
    assert found == sorted(found, reverse=True) and found[0] >= 0.9
    assert min(row.seconds_per_query for row in table) > 0
    assert f"{len(table)}/{len(table)}" in capsys.readouterr().err


@pytest.mark.parametrize("cv", [3, KFold(3), [(np.arange(20), np.arange(20, 48))]])
@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_scores_are_those_of_scikit_learn(cv, scoring):
    X, y, _, _ = vectors(noise=0.8)
    expected = cross_val_score(NearestConvexHull(), X, y, cv=cv, scoring=scoring)
    [row] = [
        r
        for r in compare(X, y, cv=cv, scoring=scoring, progress=False)
        if r.method == "NearestConvexHull()"
    ]
    assert 0.3 < row.accuracy < 1
    assert (row.accuracy, row.spread) == pytest.approx((expected.mean(), expected.std()))


@pytest.mark.parametrize("cv", [None, 3, LeaveOneGroupOut()], ids=str)
@pytest.mark.parametrize("spans_classes", [False, True])
def test_groups_stay_in_one_fold(cv, spans_classes, rng):
    # The labels are noise, which only a row's mate in the training fold gives away. Mates are too
    # far apart to count as copies.
    X = rng.normal(size=(48, 60)).repeat(2, axis=0) + 0.7 * rng.normal(size=(96, 60))
    y = np.arange(96) // 2 % 2
    groups = np.arange(96) // 2 % (5 if spans_classes else 6)
    assert accuracies(X, y, groups, cv)["NearestConvexHull()"] < 0.75
    assert accuracies(X, y)["NearestConvexHull()"] > 0.9


def test_a_small_class_counts_as_much_as_a_large_one(rng):
    # The two rows of the small class are far apart, and each lies within the large class.
    X, y = np.r_[rng.random((100, 2)), [[0.3, 0.3], [0.7, 0.7]]], [0] * 100 + [1] * 2
    assert accuracies(X, y)["NearestConvexHull()"] == pytest.approx(0.5, abs=0.02)
    assert accuracies(X, y, scoring="accuracy")["NearestConvexHull()"] > 0.95


def test_methods_that_are_too_slow_or_cannot_be_scored_are_named(monkeypatch):
    X, y, _, _ = vectors(each=5)
    table = compare(X, y, scoring="neg_log_loss", progress=False)
    assert table[0].method == "HullClassifier()" and "lacks" in table.left_out["NearestSubspace()"]
    monkeypatch.setattr(cross_validation, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(cross_validation, "_PATIENCE", 0)
    table = compare(X, y, progress=False)
    assert {row.method for row in table} == {"HullClassifier()", *baselines()}
    assert "Left out: NearestConvexHull() would take about" in repr(table)


def test_log_loss_allows_for_classes_that_a_fold_lacks():
    X, y, _, _ = vectors(each=3)
    assert -2 < accuracies(X, y, scoring="neg_log_loss")["HullClassifier()"] < 0


def test_a_class_of_one_sample_only_trains():
    X, y, _, _ = vectors(each=5)
    assert accuracies(np.r_[X, np.eye(1, 24)], [*y, 9])["NearestConvexHull()"] == 1


@pytest.mark.parametrize(("y", "cause"), [([0, 0, 0], "two classes"), ([0, 1, 2], "held out")])
def test_too_little_data(y, cause):
    with pytest.raises(ValueError, match=cause):
        accuracies(np.eye(3), y)


def test_the_result_is_a_table_as_text_html_and_frame():
    table = Comparison([Score("<b>first</b>", 0.975, 0.0125, 0.002), Score("k-NN", 0.5, 0, 1e-5)])
    head, first, second = repr(table).splitlines()
    assert len(head) == len(first) == len(second) and str(table) == repr(table)
    assert first.split() == ["<b>first</b>", "97.5%", "+-", "1.2%", "2.000"]
    assert "<td>&lt;b&gt;first&lt;/b&gt;</td>" in table._repr_html_()
    frame = pytest.importorskip("pandas").DataFrame(table)
    assert list(frame) == list(Score._fields) and frame.accuracy.tolist() == [0.975, 0.5]


def test_the_class_mean_of_rows_and_of_sets():
    X, y, queries, _ = sets(noise=3)
    rows, labels = np.vstack(X), y.repeat(list(map(len, X)))
    peer, means = NearestCentroid().fit(rows, labels), [frames.mean(axis=0) for frames in queries]
    np.testing.assert_array_equal(ClassMean().fit(rows, labels).predict(rows), peer.predict(rows))
    np.testing.assert_array_equal(ClassMean().fit(X, y).predict(queries), peer.predict(means))


@pytest.mark.parametrize("cv", [None, 3])
def test_copies_do_not_vouch_for_each_other(cv):
    noise = np.random.default_rng(0).normal(size=(30, 16))
    labels = np.arange(30) % 3
    scores = compare(noise.repeat(2, axis=0), labels.repeat(2), cv=cv, progress=False)
    assert scores[0].accuracy < 0.7
