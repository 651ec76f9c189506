"""Every other public call, small and large, beside what a user would write with the usual tools."""

import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import Normalizer, normalize

import nearhull as nh
import timing
from datasets import Array
from nearhull.comparison.baselines import baselines
from scale import blobs
from timing import duration, publish, race, rounded, table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import oracles

# Classes, samples a class, features, and frames a query set.
SIZES = {"Small": (3, 15, 24, 5), "Large": (25, 180, 640, 30)}
Side = Callable[[], Any]
Case = tuple[str, Side, str, Side]


def hull_by_scipy(samples: Array, query: Array) -> Array:
    """The usual trick: a heavy last row keeps the sum of the weights near one."""
    return scipy.optimize.nnls(
        np.r_[samples.T, np.full((1, len(samples)), 1e4)], np.r_[query, 1e4]
    )[0]


def basis(rows: Array, count: int) -> Array:
    return np.linalg.svd(rows, full_matrices=False)[2][:count]


def cases(classes: int, samples: int, features: int, frames: int, folder: str) -> Iterator[Case]:
    """A name, our call, and what the user's own way is and does."""
    sets, asked = (
        blobs(classes, n, features, seed).astype(float) for seed, n in enumerate((samples, frames))
    )
    X, labels, queries = np.vstack(sets), np.arange(classes), np.vstack(asked)
    y, first, few = labels.repeat(samples), sets[0], queries[:: len(queries) // 15]
    rank, tracks = min(7, frames), np.arange(len(X)) % (len(X) // 5)
    yield (
        "project_cone",
        lambda: nh.project_cone(first, few),
        "SciPy's `nnls`",
        lambda: [scipy.optimize.nnls(first.T, q) for q in few],
    )
    yield (
        "project_hull",
        lambda: nh.project_hull(first, few),
        "SciPy's `nnls`",
        lambda: [hull_by_scipy(first, q) for q in few],
    )
    yield (
        "polyhedral_separator",
        lambda: nh.polyhedral_separator(first, few[0]),
        "`linprog`",
        lambda: oracles.full_programme(first, few[0], False),
    )
    yield (
        "cone_generators",
        lambda: nh.cone_generators(sets[:3], rank),
        "scikit-learn's `NMF`",
        lambda: [NMF(rank).fit(normalize(s)) for s in sets[:3]],
    )
    A, B = first[: min(30, samples // 2)], asked[1][: rank - 2]
    yield (
        "cone_angles",
        lambda: nh.cone_angles(A, B),
        "a NumPy loop",
        lambda: oracles.plain_cone_angles(A, B),
    )
    yield (
        "canonical_angles",
        lambda: nh.canonical_angles(first[:frames], asked[1]),
        "`subspace_angles`",
        lambda: scipy.linalg.subspace_angles(first[:frames].T, asked[1].T),
    )
    ours, theirs = nh.NMF(rank).fit(first), NMF(rank).fit(first)
    yield (
        "NMF.transform",
        lambda: ours.transform(queries),
        "scikit-learn's",
        lambda: theirs.transform(queries),
    )
    yield (
        "group_sets",
        lambda: nh.group_sets(X, tracks),
        "masks",
        lambda: [X[tracks == t] for t in np.unique(tracks)],
    )
    yield (
        "PerSample",
        lambda: nh.PerSample(Normalizer()).fit_transform(sets),
        "a loop",
        lambda: [Normalizer().fit_transform(s) for s in sets],
    )

    def off_flats() -> Array:
        flats = [
            (s.mean(axis=0), basis(s - s.mean(axis=0), int(1.5 * features**0.5))) for s in sets
        ]
        return np.array(
            [np.linalg.norm((queries - m) - (queries - m) @ U.T @ U, axis=1) for m, U in flats]
        )

    for kind in (nh.NearestSubspace, nh.NearestAffineHull, nh.NearestHyperdisk):
        yield (
            f"{kind.__name__}, fit and predict",
            lambda k=kind: k().fit(X, y).predict(queries),
            "an SVD a class",
            off_flats,
        )

    def balls() -> Array:
        """Badoiu and Clarkson's iteration, to about 3%."""
        centres = sets[:, 0].copy()
        for rows, centre in zip(sets, centres, strict=True):
            squares = (rows**2).sum(axis=1)
            for step in range(2, 1000):
                centre += (rows[np.argmax(squares - 2 * rows @ centre)] - centre) / step
        return cdist(queries, centres)

    yield (
        "NearestHypersphere, fit and predict",
        lambda: nh.NearestHypersphere().fit(X, y).predict(queries),
        "an approximate ball",
        balls,
    )

    def subspaces() -> Array:
        bases = np.vstack([basis(normalize(s), 30) for s in sets])
        return np.array([(basis(normalize(q), rank) @ bases.T) ** 2 for q in asked])

    def kernel_subspaces() -> list[Array]:
        own = [
            [np.linalg.eigh(rbf_kernel(s))[1][:, -n:] for s in part]
            for part, n in ((sets, 30), (asked, rank))
        ]
        return [
            V.T @ rbf_kernel(q, s) @ U
            for q, V in zip(asked, own[1], strict=True)
            for s, U in zip(sets, own[0], strict=True)
        ]

    def affine_pairs() -> list[Any]:
        own = [
            [basis(s - s.mean(axis=0), n) for s in part]
            for part, n in ((sets, min(30, features // 4)), (asked, rank))
        ]
        return [
            np.linalg.lstsq(np.r_[U, V].T, q[0] - s[0])
            for q, V in zip(asked, own[1], strict=True)
            for s, U in zip(sets, own[0], strict=True)
        ]

    def hull_pairs() -> list[Any]:
        sums = 1e4 * scipy.linalg.block_diag(np.ones(samples), np.ones(frames))
        return [
            scipy.optimize.nnls(np.r_[np.r_[s, -q].T, sums], np.r_[np.zeros(features), 1e4, 1e4])
            for q in asked[:3]
            for s in sets
        ]

    for kind in (nh.MutualSubspace, nh.ConstrainedMutualSubspace, nh.OrthogonalMutualSubspace):
        yield (
            f"{kind.__name__}, fit and predict",
            lambda k=kind: k().fit(sets, labels).predict(asked),
            "plain MSM by SVD",
            subspaces,
        )
        yield (
            "The same with a kernel",
            lambda k=kind: k(kernel="rbf").fit(sets, labels).predict(asked),
            "plain KMSM",
            kernel_subspaces,
        )
    yield (
        "MutualAffineHull, fit and predict",
        lambda: nh.MutualAffineHull().fit(sets, labels).predict(asked),
        "`lstsq` a pair",
        affine_pairs,
    )
    yield (
        "MutualConvexHull, fit and predict",
        lambda: nh.MutualConvexHull().fit(sets, labels).predict(asked[:3]),
        "SciPy's `nnls` a pair",
        hull_pairs,
    )

    hulls, path = nh.NearestConvexHull().fit(X, y), Path(folder, "model")

    def all_hulls() -> list[Array]:
        return [hull_by_scipy(s, q) for q in few[:5] for s in sets]

    yield (
        "decision_function of hulls",
        lambda: hulls.decision_function(few[:5]),
        "SciPy's `nnls`",
        all_hulls,
    )
    yield "explain of hulls", lambda: hulls.explain(few[:5]), "SciPy's `nnls`", all_hulls
    flats, neighbours = nh.NearestAffineHull().fit(X, y), NearestNeighbors().fit(X)
    yield (
        "explain of affine hulls",
        lambda: flats.explain(queries),
        "5 nearest neighbours",
        lambda: neighbours.kneighbors(queries),
    )
    yield (
        "enroll and forget",
        lambda: hulls.enroll(first, [-2] * samples).forget(-2),
        "a new `fit`",
        lambda: nh.NearestConvexHull().fit(X, y),
    )
    rejector = nh.RejectUnknown(nh.NearestConvexHull())
    yield (
        "RejectUnknown.fit",
        lambda: rejector.fit(X, y),
        "`cross_val_score` of hulls",
        lambda: cross_val_score(hulls, X, y),
    )
    yield (
        "RejectUnknown.predict",
        lambda: rejector.predict(queries),
        "the hulls' `predict`",
        lambda: hulls.predict(queries),
    )
    yield from gallery_cases(X, y, queries)
    yield (
        "save",
        lambda: nh.save(hulls, path),
        "`pickle`, with no sync to disk",
        lambda: path.with_suffix(".pickle").write_bytes(pickle.dumps(hulls)),
    )
    yield (
        "load",
        lambda: nh.load(path),
        "`pickle`",
        lambda: pickle.loads(path.with_suffix(".pickle").read_bytes()),
    )
    yield (
        "compare",
        lambda: nh.compare(X[::3], y[::3], progress=False),
        "its baselines alone",
        lambda: [cross_val_score(m, X[::3], y[::3]) for m in baselines().values()],
    )


def gallery_cases(X: Array, y: Array, queries: Array) -> Iterator[Case]:
    """Each method of a gallery in use, beside the call that it would otherwise take."""
    learned = nh.HullClassifier().fit(X, y)
    hulls = nh.NearestConvexHull().fit(X, y)
    rejector = nh.RejectUnknown(nh.HullClassifier()).fit(X, y)
    pipeline = nh.make_pipeline(Normalizer(), nh.HullClassifier()).fit(X, y)
    claims = learned.predict(queries)
    probe = baselines()["Linear probe"]
    tuned = "a tuned linear probe", lambda: probe.fit(X, y)
    refit = "a new `fit`", lambda: nh.HullClassifier().fit(X, y)
    refit_hulls = "a new `fit`", lambda: nh.NearestConvexHull().fit(X, y)
    measured = "its `distances`", lambda: learned.distances(queries)
    predicted = "the classifier's `predict`", lambda: learned.predict(queries)

    def enrol_and_remove(model: Any) -> None:
        model.enroll(queries[:1], y[:1], sample_ids=["new"]).remove("new")

    yield "HullClassifier.fit", refit[1], *tuned
    yield "HullClassifier.predict_proba", lambda: learned.predict_proba(queries), *measured
    yield "HullClassifier.nearest_classes", lambda: learned.nearest_classes(queries, 2), *measured
    yield "HullClassifier.explain", lambda: learned.explain(queries), *measured
    yield "HullClassifier.audit", learned.audit, *refit
    yield "HullClassifier.enroll and remove", lambda: enrol_and_remove(learned), *refit
    yield "enroll and remove of hulls", lambda: enrol_and_remove(hulls), *refit_hulls
    yield "relabel of hulls", lambda: hulls.relabel({0: 1, 1: 0}), *refit_hulls
    yield "samples", hulls.samples, "a copy of the array", X.copy
    yield "RejectUnknown.fit of HullClassifier", lambda: clone(rejector).fit(X, y), *refit
    yield "RejectUnknown.predict of HullClassifier", lambda: rejector.predict(queries), *predicted
    yield "RejectUnknown.verify", lambda: rejector.verify(queries, claims), *predicted
    yield "Pipeline.predict", lambda: pipeline.predict(queries), *predicted


def main() -> None:
    timing.SECONDS = 0.5
    rows: dict[int, list[str]] = {}
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            for place, (name, ours, way, theirs) in enumerate(cases(*size, folder)):
                times, _ = race({"ours": ours, "theirs": theirs})
                cell = f"{duration(times['ours'])} ({rounded(times['theirs'] / times['ours'])})"
                print(f"{name}: {cell}", flush=True)
                rows.setdefault(place, [name, way]).append(cell)
    publish("performance.md", "everything", table(["Call", "Beside", *SIZES], rows.values()))


if __name__ == "__main__":
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        main()
