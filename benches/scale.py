"""How time and peak memory grow, for docs/performance.md. Each case has a process of its own."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

import nearhull as nh
from datasets import Array
from timing import duration, publish, table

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
    if type(model).__name__.startswith("Nearest"):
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
        usual = USUAL | ({} if repr(model).startswith("Nearest") else {"queries": 20 * FRAMES})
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
