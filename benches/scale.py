"""How time and peak memory grow, for docs/performance.md. Each case has a process of its own."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.base import clone

import nearhull as nh
from datasets import Array, few_shot_pool, synthetic
from timing import duration, publish, race, table

USUAL = {"samples": 100, "classes": 10, "features": 256, "queries": 500}
FRAMES = 20


def blobs(classes: int, samples: int, features: int, seed: int) -> Array:
    """Non-negative float32 rows near 12 directions a class, shaped (classes, samples, features)."""
    rng, rows = np.random.default_rng(seed), np.empty((classes, samples, features), np.float32)
    for label, block in enumerate(rows):
        parts = np.random.default_rng([label, 1]).random((12, features), np.float32) ** 3
        for piece in np.array_split(block, samples // 2000 + 1):
            rng.random(dtype=np.float32, out=piece)
            piece += rng.random((len(piece), 12), np.float32) ** 2 @ parts
    return rows


def _status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _run(model: Any, samples: int, classes: int, features: int, queries: int) -> tuple[float, ...]:
    gallery = blobs(classes, samples, features, 0)
    if "Mutual" not in repr(model):
        X, y = gallery.reshape(-1, features), np.arange(classes).repeat(samples)
        asked = blobs(10, queries // 10, features, 1).reshape(-1, features)
    else:
        X, y = gallery, np.arange(classes)
        asked = blobs(10, queries // 10, features, 1).reshape(
            -1, min(FRAMES, queries // 10), features
        )
    clone(model).fit(X[:2], y[:2]).predict(asked[:1])
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _status("VmRSS"), time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    model.predict(asked)
    return fitted - start, time.perf_counter() - fitted, _status("VmHWM") - before, gallery.nbytes


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def cell(figures: tuple[float, ...]) -> str:
    return f"{duration(figures[0])}, {duration(figures[1])}, {figures[2] / 1e6:.0f} MB"


def growth() -> Iterator[list[str]]:
    models = [
        nh.HullClassifier(),
        nh.NearestConvexHull(),
        nh.NearestConvexCone(),
        nh.NearestPolyhedralRegion(),
        nh.NearestAffineHull(),
        nh.MutualConvexCone(),
        nh.ConstrainedMutualConvexCone(),
        nh.ConstrainedMutualSubspace(),
        nh.MutualSubspace(kernel="rbf"),
        nh.MutualConvexHull(),
    ]
    for model in models:
        usual = USUAL | ({} if "Mutual" not in repr(model) else {"queries": 20 * FRAMES})
        sizes = [usual, *(usual | {name: 10 * size} for name, size in usual.items())]
        yield [f"`{model!r}`", *(cell(isolated(_run, model, *size.values())) for size in sizes)]


def _discriminant_fit() -> list[str]:
    import peers

    sets = blobs(129, 120, 1024, 0)
    start = time.perf_counter()
    nh.ConstrainedMutualConvexCone(20, 5).fit(sets, np.arange(129))
    fitted = time.perf_counter()
    for frames in sets:
        peers.sklearn_nmf(frames, 20)
    theirs = time.perf_counter() - fitted
    return [
        "CMCM `fit`: 129 classes x 120 x 1,024, 20 generators",
        f"{duration(fitted - start)}, and {duration(theirs)} for scikit-learn's NMFs alone",
    ]


def _enrolment(model: Any) -> str:
    gallery = blobs(1001, 20, 512, 0)
    X, y = gallery, np.arange(1001)
    if repr(model).startswith("Nearest"):
        X, y = gallery.reshape(-1, 512), y.repeat(20)
    old, new, start = (X[y < 1000], y[y < 1000]), (X[y == 1000], y[y == 1000]), time.perf_counter()
    model.fit(*old)
    full, times = time.perf_counter() - start, []
    for _ in range(9):
        start = time.perf_counter()
        model.enroll(*new)
        times.append(time.perf_counter() - start)
        model.forget(1000)
    return f"{duration(float(np.median(times)))}, {np.median(times) / full:.1%} of `fit`"


def _large_gallery() -> list[list[str]]:
    """Each figure stands beside the least that its job could take."""
    split = synthetic(100_000, 10, 512, 0.8)
    query = split.queries[:1]
    before = _status("VmRSS")
    model = nh.NearestConvexHull().fit(split.X, split.y)
    model.predict(split.queries)
    memory = (_status("VmRSS") - before) / split.X.nbytes
    labels = count(100_000)

    def enrol() -> None:
        model.enroll(split.X[:10], [next(labels)] * 10).predict(query)

    times, _ = race({"enrol": enrol, "query": lambda: model.predict(query)})
    with TemporaryDirectory() as folder:

        def write_samples() -> None:
            with open(f"{folder}/samples", "wb") as file:
                np.savez(file, X=split.X)
                file.flush()
                os.fsync(file.fileno())

        times |= race({"save": lambda: nh.save(model, f"{folder}/model"), "savez": write_samples})[
            0
        ]
        loads = {
            "load": lambda: nh.load(f"{folder}/model").predict(query),
            "read": lambda: np.load(f"{folder}/samples")["X"].shape,
        }
        times |= race(loads)[0]
    shown = {name: duration(seconds) for name, seconds in times.items()}
    figures = {
        "memory, after a batch of queries": f"{memory:.2f} times the samples",
        "`enroll` and one query": f"{shown['enrol']}; the query alone {shown['query']}",
        "`save`": f"{shown['save']}; a synced `numpy.savez` {shown['savez']}",
        "`load` and one query": f"{shown['load']}; `numpy.load` {shown['read']}",
    }
    return [[f"Hulls, 100,000 x 10 x 512: {name}", figure] for name, figure in figures.items()]


def _growing_gallery() -> list[str]:
    pool = few_shot_pool("banking77_minilm")
    order = np.random.default_rng(0).permutation(len(pool.y))
    X = pool.X[order]
    y = pool.y[order]
    model = nh.RejectUnknown(nh.HullClassifier()).fit(X[:200], y[:200])
    quick = []
    slow = []
    for row in range(200, 1500, 2):
        scores = model.state_.open_set.calibration.scores
        start = time.perf_counter()
        model.enroll(X[row : row + 2], y[row : row + 2])
        is_kept = model.state_.open_set.calibration.scores is scores
        (quick if is_kept else slow).append(time.perf_counter() - start)
    rejected = np.mean(model.predict(X[1500:]) == -1)
    return [
        "`RejectUnknown(HullClassifier())` on Banking77, from 200 to 1,500 rows, two at a time",
        f"{duration(float(np.median(quick)))} an enrolment, and {len(slow)} calibrations in "
        f"{duration(sum(slow))}; it then rejects {rejected:.1%}",
    ]


def extremes() -> Iterator[list[str]]:
    figures = isolated(_run, nh.NearestConvexHull(), 50_000, 10, 512, 200)
    yield [
        "Hulls: 10 classes x 50,000 x 512 in float32, 200 queries",
        f"{cell(figures)}: {1 + figures[2] / figures[3]:.2f} times the data, with the data",
    ]
    yield [
        "Hulls: a million queries, 10 classes x 30 x 64",
        cell(isolated(_run, nh.NearestConvexHull(), 30, 10, 64, 1_000_000)),
    ]
    yield from isolated(_large_gallery)
    yield isolated(_growing_gallery)
    yield isolated(_discriminant_fit)
    for model in (
        nh.NearestConvexHull(),
        nh.NearestConvexCone(),
        nh.NearestPolyhedralRegion(),
        nh.NearestSubspace(),
        nh.NearestAffineHull(),
        nh.NearestHyperdisk(),
        nh.NearestHypersphere(),
        nh.MutualConvexCone(),
        nh.MutualSubspace(),
        nh.MutualAffineHull(),
        nh.MutualConvexHull(),
    ):
        yield [
            f"`{type(model).__name__}.enroll`: one class into 1,000 x 20 x 512",
            isolated(_enrolment, model),
        ]


if __name__ == "__main__":
    header = ["`fit`, `predict`, memory", "Usual", *(f"10 x {name}" for name in USUAL)]
    publish("performance.md", "growth", table(header, growth()))
    publish("performance.md", "extremes", table(["Case", "Result"], extremes()))
