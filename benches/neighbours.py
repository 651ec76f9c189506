"""The tables of docs/performance.md that set nearhull beside an exact nearest-neighbour search.

Usage: neighbours.py [pattern]. With a pattern, only matching galleries run and nothing is written.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import matplotlib.pyplot as plt
import numpy as np
from sklearn.preprocessing import normalize

import datasets
import nearhull as nh
from datasets import Array, Split
from timing import DOCS, duration, publish, race, rounded, table

MODELS = (nh.HullClassifier, nh.NearestConvexHull, nh.NearestConvexCone)
# The products of a block of the NumPy search stay in the cache.
BLOCK_QUERIES, BLOCK_ROWS = 512, 2048
# Calls with one query each read about this many entries in all.
SINGLE_ENTRIES = 3e8


def embeddings(name: str) -> Split:
    """All training rows of a data set, and 1,024 of its test rows."""
    pool = datasets.few_shot_pool(name)
    asked = np.random.default_rng(0).permutation(len(pool.truth))[:1024]
    X, queries = (normalize(rows.astype(np.float32)) for rows in (pool.X, pool.queries[asked]))
    return Split(X, pool.y, queries, pool.truth[asked])


GALLERIES: dict[str, Callable[[], Split]] = {
    "CLINC: 150 x 100 x 384": partial(embeddings, "clinc150_minilm"),
    "Omniglot: 1,623 x 10 x 384": partial(embeddings, "omniglot_dinov2"),
    "Synthetic: 100,000 x 10 x 512": partial(datasets.synthetic, 100_000, 10, 512, 0.8),
    "Banking77: 77 x 112 x 384": partial(embeddings, "banking77_minilm"),
    "Grocery: 81 x 33 x 384": partial(embeddings, "grocery_dinov2"),
    "CIFAR features: 10 x 1,000 x 2,048": partial(embeddings, "cifar10_resnet50"),
    "Overlapping: 1,000 x 20 x 256": partial(datasets.synthetic, 1_000, 20, 256, 4.0),
}


def numpy_search(X: Array, queries: Array) -> Array:
    """The row with the largest product for each query, block by block."""
    if len(queries) == 1:
        return (X @ queries[0]).argmax(keepdims=True)
    nearest = np.zeros(len(queries), np.intp)
    best = np.full(len(queries), -np.inf, np.float32)
    for first in range(0, len(queries), BLOCK_QUERIES):
        block = slice(first, first + BLOCK_QUERIES)
        for start in range(0, len(X), BLOCK_ROWS):
            products = queries[block] @ X[start : start + BLOCK_ROWS].T
            rows = products.argmax(axis=1)
            largest = products[np.arange(len(rows)), rows]
            nearest[block] = np.where(largest > best[block], start + rows, nearest[block])
            best[block] = np.maximum(largest, best[block])
    return nearest


def one_by_one(function: Callable[[Array], Any], queries: Array) -> list[Any]:
    return [function(query[None]) for query in queries]


def contest(name: str, split: Split, ratios: dict[str, list[float]]) -> Iterator[list[str]]:
    """A row for each model. The peer is the faster of faiss and NumPy."""
    flat = faiss.IndexFlatIP(split.X.shape[1])
    flat.add(split.X)
    peers = {"faiss": partial(flat.search, k=1), "NumPy": partial(numpy_search, split.X)}
    singles = split.queries[: max(int(SINGLE_ENTRIES / split.X.size), 2)]
    for kind in MODELS:
        model = kind(n_jobs=1).fit(split.X, split.y)
        sides = {"ours": model.predict, **peers}
        batch, answers = race({key: partial(side, split.queries) for key, side in sides.items()})
        single, _ = race({key: partial(one_by_one, side, singles) for key, side in sides.items()})
        checked = split.queries[: max(len(singles) // 2, 1)]
        expected = model.classes_[model.decision_function(checked).argmax(axis=1)]
        assert np.array_equal(answers["ours"][: len(checked)], expected)

        def on_two_threads(model: Any = model) -> None:
            model.set_params(n_jobs=2).predict(split.queries)
            model.set_params(n_jobs=1)

        others, _ = race(
            {
                "one": partial(model.predict, split.queries),
                "two": on_two_threads,
                "five": partial(model.nearest_classes, split.queries),
            }
        )
        gains = [min(times[peer] for peer in peers) / times["ours"] for times in (batch, single)]
        ratios.setdefault(kind.__name__, []).append(gains[0])
        yield [
            name,
            f"`{kind.__name__}`",
            f"{duration(batch['ours'] / len(split.queries))} ({rounded(gains[0])})",
            f"{duration(single['ours'] / len(singles))} ({rounded(gains[1])})",
            duration(others["five"] / len(split.queries)),
            f"{others['one'] / others['two']:.2f}",
        ]
        del model, sides, on_two_threads


def chart(ratios: dict[str, list[float]]) -> None:
    """A group of bars for each gallery."""
    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    places = np.arange(len(GALLERIES))
    for slot, (model, found) in enumerate(ratios.items()):
        axes.barh(places + 0.27 * (slot - 1), np.subtract(found, 1), 0.25, left=1, label=model)
    axes.axvline(1, color="k", linewidth=0.8)
    axes.set_yticks(places, list(GALLERIES))
    axes.set(xscale="log", xlabel="times as fast as exact 1-NN, in batches", ylim=(len(places), -1))
    axes.set_xticks([0.125, 0.25, 0.5, 1, 2, 4, 8], ["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    axes.minorticks_off()
    axes.legend()
    figure.savefig(DOCS / "img" / "speed.png", dpi=100)


def main(pattern: str = "") -> None:
    faiss.omp_set_num_threads(1)
    header = ["Classes x samples x features", "Model", "`predict` in batches", "One query a call"]
    ratios: dict[str, list[float]] = {}
    rows = (
        row
        for name, gallery in GALLERIES.items()
        if re.search(pattern, name)
        for row in contest(name, gallery(), ratios)
    )
    text = table([*header, "`nearest_classes`", "Gain from two threads"], rows)
    if not pattern:
        publish("performance.md", "neighbours", text)
        chart(ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
