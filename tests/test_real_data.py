"""The accuracy and the false-reject rates that default parameters reach on real data.

Each test prints what it measured, which ``pytest -rP`` shows.
"""

import numpy as np
import pytest
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import datasets
from nearhull import (
    ConstrainedMutualConvexCone,
    ConstrainedMutualSubspace,
    MutualConvexCone,
    MutualSubspace,
    NearestAffineHull,
    NearestConvexCone,
    NearestConvexHull,
    NearestPolyhedralRegion,
    NearestSubspace,
    OrthogonalMutualSubspace,
    RejectUnknown,
)
from nearhull.comparison.baselines import CosineClassMean

pytestmark = pytest.mark.skipif(
    datasets.path_of("usps.npz") is None, reason="NEARHULL_DATA does not name the real data"
)

HULL, CONE = NearestConvexHull(), NearestConvexCone()
PCCR, EPCCR = NearestPolyhedralRegion(), NearestPolyhedralRegion(extended=True)
FLATS = [NearestSubspace(), NearestAffineHull()]
MCM, CMCM = MutualConvexCone(), ConstrainedMutualConvexCone()
SUBSPACE_METHODS = [MutualSubspace, ConstrainedMutualSubspace, OrthogonalMutualSubspace]
ROWS = {"USPS": datasets.usps, "CIFAR": datasets.cifar}


def percent(name, shares):
    value = 100 * np.mean(shares)
    print(f"{name}: {value:.2f}%")
    return value


def accuracy(model, splits):
    return percent("accuracy", [clone(model).fit(*s[:2]).score(*s[2:]) for s in splits])


def eth80(name="eth80_resnet50", trained=5):
    objects = datasets.eth80_objects(name)
    return [datasets.eth80(objects, seed, trained) for seed in range(10)]


@pytest.mark.parametrize(
    ("model", "least"),
    [(HULL, 95.7), (CONE, 95.3), (PCCR, 94.5), (EPCCR, 94.4), *((flat, 93) for flat in FLATS)],
    ids=repr,
)
def test_usps(model, least):
    assert accuracy(model, [datasets.usps()]) >= least


@pytest.mark.parametrize("model", [HULL, CONE, PCCR, EPCCR, *FLATS], ids=repr)
def test_coil40(model):
    assert accuracy(model, [datasets.halves("coil40", 0)]) >= 97


@pytest.mark.parametrize("model", [HULL, CONE], ids=repr)
def test_cifar_features(model):
    assert accuracy(model, [datasets.cifar()]) >= 80


@pytest.mark.parametrize(
    "model", [MutualSubspace(), ConstrainedMutualSubspace(), MCM, CMCM], ids=repr
)
def test_eth80_features(model):
    assert accuracy(model, eth80()) >= 97.5


def test_one_object_eth80():
    assert accuracy(MCM, eth80(trained=1)) >= 87


def test_one_object_eth80_constrained_with_and_without_a_class_of_one_stray_frame():
    splits, strays = eth80(trained=1), datasets.load("cifar10_resnet50")["X"]
    alone = accuracy(CMCM, splits)
    splits = [s._replace(X=[*s.X, strays[[i]]], y=[*s.y, 8]) for i, s in enumerate(splits)]
    assert alone >= 87 and accuracy(CMCM, splits) >= alone - 2


@pytest.mark.parametrize(
    ("model", "allowed"),
    [(MCM, 1), (CMCM, 1), (MutualSubspace(), 5), (ConstrainedMutualSubspace(), 5)],
    ids=repr,
)
def test_uneven_sets_beside_the_class_mean(model, allowed):
    deficits = [
        accuracy(CosineClassMean(), splits) - accuracy(model, splits)
        for splits in datasets.uneven_sets().values()
    ]
    assert np.mean(deficits) <= allowed


@pytest.mark.parametrize(("small", "others"), [(1, None), (2, 4), (3, 6), (4, 8)])
def test_small_classes_cost_the_other_faces_little(angle_model, small, others):
    before, after = datasets.yaleb_with_small_classes(small, others, 0)
    assert accuracy(angle_model, [after]) >= accuracy(angle_model, [before]) - 5


@pytest.mark.parametrize("name", ["eth80_resnet50", "eth80_gray"])
def test_a_stray_frame_costs_the_other_objects_little(angle_model, name):
    splits = eth80(name, trained=1)[:5]
    strays = [datasets.with_stray_frame(split, seed) for seed, split in enumerate(splits)]
    assert accuracy(angle_model, strays) >= accuracy(angle_model, splits) - 3


def test_yale_b_sets():
    assert accuracy(CMCM, [datasets.yaleb()]) >= 97


def test_angle_searches_end_on_nearly_dependent_cones():
    # Faces under changing light are nearly flat, and a search that circled would warn.
    assert accuracy(MCM, [datasets.yaleb()]) >= 90


@pytest.mark.parametrize(("name", "least"), [("eth80_gray", 86), ("eth80_resnet50", 97)])
@pytest.mark.parametrize("kind", SUBSPACE_METHODS)
def test_kernel_methods_on_eth80(kind, name, least):
    assert accuracy(kind(kernel="rbf"), eth80(name)) >= least


@pytest.mark.parametrize("name", ROWS)
def test_the_false_reject_rate_of_hulls(name):
    split, rng, rates = ROWS[name](), np.random.default_rng(0), []
    X, y = np.r_[split.X, split.queries], np.r_[split.y, split.truth]
    for _ in range(20):
        known = rng.permutation(np.flatnonzero(np.isin(y, rng.choice(10, 5, replace=False))))
        model = RejectUnknown(HULL).fit(X[known[:1500]], y[known[:1500]])
        rates.append(np.mean(model.predict(X[known[1500:2000]]) == -1))
    assert 2.5 <= percent("rejected", rates) <= 6.5


def test_the_false_reject_rate_of_cones_for_whole_and_short_sets():
    rng, rates = np.random.default_rng(0), {length: [] for length in (41, 15, 5, 1)}
    for X, y, queries, _ in eth80():
        model = RejectUnknown(MCM).fit(X, y)
        for length, found in rates.items():
            found.append(model.predict([rng.permutation(q)[:length] for q in queries]) == -1)
    whole, *short = (percent(f"{length} views", found) for length, found in rates.items())
    assert 0 < whole <= 6.5 and max(short) < 6.5


def whitened_squares(residuals, queries, means):
    """Squared Mahalanobis distances, with a ridge of the covariance's mean eigenvalue."""
    covariance = residuals.T @ residuals / len(residuals)
    covariance += np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    whitened = solve_triangular(np.linalg.cholesky(covariance), np.r_[queries, means].T, lower=True)
    return cdist(*np.split(whitened.T, [len(queries)]), "sqeuclidean").min(axis=1)


@pytest.mark.parametrize("name", ROWS)
def test_open_set_scores_match_the_usual_ones(name):
    areas = []
    for X, y, queries, truth in datasets.open_sets(ROWS[name](), 5, 300, 20):
        classes, codes = np.unique(y, return_inverse=True)
        means, centre = np.array([X[y == c].mean(axis=0) for c in classes]), X.mean(axis=0)
        mahalanobis = whitened_squares(X - means[codes], queries, means)
        novelties = [
            # Thresholds play no part in the ranking.
            -RejectUnknown(HULL, threshold=0).fit(X, y).score_samples(queries),
            NearestNeighbors(n_neighbors=1).fit(X).kneighbors(queries)[0][:, 0],
            mahalanobis,
            mahalanobis - whitened_squares(X - centre, queries, [centre]),
        ]
        areas.append([roc_auc_score(~np.isin(truth, classes), found) for found in novelties])
    ours, neighbour, plain, relative = np.mean(areas, axis=0)
    print(f"AUROC: {ours=:.4f}, {neighbour=:.4f}, {plain=:.4f}, {relative=:.4f}")
    assert ours >= max(neighbour, plain, relative - 0.01)
