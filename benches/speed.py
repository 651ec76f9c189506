"""The tables of docs/performance.md that set nearhull beside its peers.

Usage: speed.py [pattern]. With a pattern, only the matching jobs run and nothing is written.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import contests
import datasets
import nearhull as nh
import peers
from contests import Result
from datasets import Array, Split
from timing import duration, publish, race, rounded, table

Contest = tuple[str, Callable[..., Any], tuple[Any, ...]]
# Batches that take this long on one thread are timed on two as well.
LONG_BATCH = 0.1


def mixtures(count: int, features: int, rank: int, seed: int) -> Array:
    """Sparse mixtures of sparse non-negative parts, with noise."""
    rng = np.random.default_rng(seed)
    parts, weights = rng.random((rank, features)) ** 3, rng.random((count, rank)) ** 3
    clean = weights @ parts
    return (clean + 0.1 * clean.mean() * rng.standard_normal(clean.shape)).clip(0)


def half_step(X: Array, rank: int, by_feature: bool) -> tuple[Array, Array]:
    """One of the two NNLS problems of a factorisation of `X`."""
    weights, components = peers.sklearn_nmf(X[:1500], rank, max_iter=20)
    return (weights, X) if by_feature else (components.T, X.T)


def one_class(rows: Array, count: int) -> Split:
    """The first `count` rows as one class, and the others as queries."""
    return Split(rows[:count], np.zeros(count), rows[count:], np.zeros(len(rows) - count))


def main_contests() -> Iterator[Contest]:
    """The shapes and data that the code was tuned on. Shapes are features x generators."""
    rng = np.random.default_rng(0)
    usps, cifar, coil = datasets.usps(), datasets.cifar(), datasets.halves("coil40", 0)
    grey, eth80 = (
        datasets.load("eth80_gray")["X"] / 255,
        datasets.eth80(datasets.eth80_objects(), 0),
    )
    for rows, columns, draw, count in (
        (20, 10, rng.random, 200),
        (100, 50, rng.random, 50),
        (1000, 500, rng.standard_normal, 3),
        (3000, 800, rng.standard_normal, 1),
    ):
        yield (
            f"{rows}x{columns}",
            contests.single_nnls,
            (draw((rows, columns)), draw((rows, count))),
        )
    yield "USPS 256x731", contests.single_nnls, (usps.X[usps.y == 2].T, usps.queries[:10].T)
    yield "CIFAR 2048x1000", contests.single_nnls, (cifar.X[cifar.y == 0].T, cifar.queries[::700].T)

    large = mixtures(5000, 4096, 50, 0)
    yield "41x7", contests.many_nnls, half_step(grey[:41], 7, True)
    yield "205x30", contests.many_nnls, half_step(grey[:205], 30, True)
    yield "1024x30", contests.many_nnls, half_step(grey[:1400], 30, False)
    yield "4096x50", contests.many_nnls, half_step(large, 50, False)
    jasper = datasets.load("jasper_ridge")
    yield "Jasper Ridge", contests.many_nnls, (jasper["endmembers"].T.astype(float), jasper["X"].T)

    for hull in (False, True):
        yield "USPS", contests.polytopes, (usps, hull)
        yield "CIFAR", contests.polytopes, (cifar, hull)
        yield "COIL", contests.polytopes, (coil, hull, False)
        yield (
            "2048x5000",
            contests.polytopes,
            (one_class(mixtures(7000, 2048, 50, 1), 5000), hull, False),
        )
    yield "USPS", contests.single_queries, (usps,)

    for count, rank in ((41, 7), (205, 30), (1400, 30)):
        yield f"1024x{count} rank {rank}", contests.factorisations, (grey[:count], rank)
        yield f"1024x{count} rank {rank}", contests.exact_factorisation, (grey[:count], rank)
    yield "4096x5000 rank 50", contests.factorisations, (large, 50)
    yield "ETH-80 features 2048x205 rank 30", contests.factorisations, (np.vstack(eth80.X[:5]), 30)

    for extended in (False, True):
        yield "USPS", contests.regions, (usps, extended, 16)
        yield "COIL", contests.regions, (coil, extended, 8)
        yield "CIFAR", contests.regions, (cifar, extended, 4)
    yield "MCM `predict`, ETH-80", contests.cone_sets, (eth80, nh.MutualConvexCone())
    yield "CMCM `predict`, ETH-80", contests.cone_sets, (eth80, nh.ConstrainedMutualConvexCone())
    face_sets = datasets.yaleb()
    for name, split in (("Yale B", face_sets), ("Omniglot", datasets.omniglot_sets())):
        for method, kind in (
            ("MCM", nh.MutualConvexCone),
            ("CMCM", nh.ConstrainedMutualConvexCone),
        ):
            yield f"{method} `predict` in a batch, {name}", contests.cone_search, (split, kind())
    yield "Yale B 30 against 30", contests.cone_pair, (*face_sets.X[:2], 30)
    for name, split in (("USPS", usps), ("CIFAR", cifar)):
        yield f"Subspace `distances`, {name}", contests.flats, (split, nh.NearestSubspace())
        yield f"Affine hull `distances`, {name}", contests.flats, (split, nh.NearestAffineHull())
    yield "MSM `distances`, ETH-80", contests.subspace_sets, (eth80, nh.MutualSubspace())
    yield (
        "CMSM `distances`, ETH-80",
        contests.subspace_sets,
        (eth80, nh.ConstrainedMutualSubspace()),
    )


def other_contests() -> Iterator[Contest]:
    """Shapes and data beyond those."""
    rng = np.random.default_rng(1)
    faces, digits = datasets.halves("yaleb", 0), datasets.halves("mfeat_pix", 0)
    spectra, face_sets = datasets.load("jasper_ridge")["X"], datasets.yaleb()
    yield (
        "60x25",
        contests.single_nnls,
        (rng.standard_normal((60, 25)), rng.standard_normal((60, 50))),
    )
    yield "Jasper Ridge 198x2000", contests.single_nnls, (spectra[::5].T.copy(), spectra[1::2000].T)
    yield "Yale B 2016x300", contests.single_nnls, (faces.X[:300].T.copy(), faces.queries[::300].T)
    yield (
        "300x120",
        contests.many_nnls,
        (rng.standard_normal((300, 120)), rng.standard_normal((300, 1000))),
    )
    yield "Yale B 2016x16", contests.many_nnls, half_step(faces.X, 16, False)
    for hull in (False, True):
        yield "Yale B", contests.polytopes, (faces, hull)
        yield "Multiple Features", contests.polytopes, (digits, hull)
        yield (
            "Jasper Ridge 198x3000",
            contests.polytopes,
            (one_class(rng.permutation(spectra)[:4000], 3000), hull, False),
        )
    yield "Yale B", contests.single_queries, (faces,)
    yield "Yale B 2016x1200 rank 20", contests.factorisations, (faces.X[:1200] / 255, 20)
    yield "Jasper Ridge 198x10000 rank 6", contests.factorisations, (spectra / spectra.max(), 6)
    for extended in (False, True):
        yield "Yale B", contests.regions, (faces, extended, 4)
        yield "Multiple Features", contests.regions, (digits, extended, 16)
    yield (
        "CMCM `predict`, Yale B (38 classes)",
        contests.cone_sets,
        (face_sets, nh.ConstrainedMutualConvexCone()),
    )
    yield "Affine hull `distances`, Yale B", contests.flats, (faces, nh.NearestAffineHull())
    yield "MSM `distances`, Yale B", contests.subspace_sets, (face_sets, nh.MutualSubspace())


def results(entries: Iterable[Contest], pattern: str) -> Iterator[list[str]]:
    """Run the contests that match, and give a row of the table for each result."""
    for name, contest, arguments in entries:
        if not re.search(pattern, f"{contest.__name__} {name}"):
            continue
        found = contest(name, *arguments)
        for result in [found] if isinstance(found, Result) else found:
            times = [duration(result.ours), result.peer, duration(result.theirs)]
            ratios = [
                rounded(result.ratio),
                f"{result.ours / result.floor:.2f}" if result.floor else "",
            ]
            yield [result.work, result.unit, *times, *ratios, thread_gain(result)]


def thread_gain(result: Result) -> str:
    """How many times faster two threads are than one. A short batch is in brackets."""
    if result.threaded is None:
        return ""
    times, _ = race({str(threads): partial(result.threaded, threads) for threads in (1, 2)})
    return ("{:.2f}" if times["1"] > LONG_BATCH else "({:.2f})").format(times["1"] / times["2"])


def main(pattern: str = "") -> None:
    header = [
        "Work",
        "For one",
        "nearhull",
        "Fastest peer",
        "Its time",
        "Ratio",
        "Times floor",
        "Two threads",
    ]
    for section, entries in (("tuned", main_contests()), ("other", other_contests())):
        text = table(header, results(entries, pattern))
        if not pattern:
            publish("performance.md", section, text)


if __name__ == "__main__":
    main(*sys.argv[1:])
