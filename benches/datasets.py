"""The real data in the folder that NEARHULL_DATA names, and the protocols that split it."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

Array = NDArray[Any]


class Split(NamedTuple):
    """Training and test data: rows, or lists of sets."""

    X: Any
    y: Array
    queries: Any
    truth: Array


def path_of(name: str) -> Path | None:
    """The file `name` in the data folder, if there is one."""
    folder = os.environ.get("NEARHULL_DATA")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


@cache
def load(name: str) -> dict[str, Array]:
    """The arrays of `name`.npz, with `X` in float64."""
    path = path_of(f"{name}.npz")
    if path is None:
        raise FileNotFoundError(f"{name}.npz is not in the folder that NEARHULL_DATA names")
    with np.load(path) as file:
        return {**file, "X": file["X"].astype(np.float64)}


def _by_mask(X: Array, y: Array, is_test: Array) -> Split:
    return Split(X[~is_test], y[~is_test], X[is_test], y[is_test])


def usps() -> Split:
    """The standard split."""
    data = load("usps")
    return _by_mask(data["X"], data["y"], data["is_test"])


def cifar() -> Split:
    """Features scaled to unit length."""
    data = load("cifar10_resnet50")
    X = data["X"] / np.linalg.norm(data["X"], axis=1, keepdims=True)
    return _by_mask(X, data["y"], data["is_test"])


def halves(name: str, seed: int) -> Split:
    """A random half of each class trains, as for COIL-40 and AR."""
    data, rng = load(name), np.random.default_rng(seed)
    is_test = np.ones(len(data["y"]), bool)
    for label in np.unique(data["y"]):
        rows = rng.permutation(np.flatnonzero(data["y"] == label))
        is_test[rows[: len(rows) // 2]] = False
    return _by_mask(data["X"], data["y"], is_test)


def uci(name: str) -> Iterator[Split]:
    """Five stratified folds."""
    X, y = load(name)["X"], load(name)["y"]
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        yield Split(X[train], y[train], X[test], y[test])


def eth80_objects(name: str = "eth80_resnet50") -> list[Array]:
    """The 41 views of each of the 80 objects, class by class."""
    data = load(name)
    return [data["X"][data["groups"] == group] for group in range(80)]


def eth80(objects: list[Any], seed: int, trained: int = 5) -> Split:
    """`trained` random objects of each class train, and each other object is a query set."""
    rng = np.random.default_rng(seed)
    order = np.array([10 * label + rng.permutation(10) for label in range(8)])
    train, test = order[:, :trained].ravel(), order[:, trained:].ravel()
    return Split([objects[i] for i in train], train // 10, [objects[i] for i in test], test // 10)


def uneven_eth80(objects: list[Array], seed: int) -> Split:
    """The classes' training rows are cut at random to 1, 1, 3, 3 and four of 205."""
    split, rng = eth80(objects, seed), np.random.default_rng(seed)
    sizes = rng.permutation([1, 1, 3, 3, 205, 205, 205, 205])
    pooled = [np.vstack(split.X[5 * label : 5 * label + 5]) for label in range(8)]
    sets = [rng.permutation(rows)[:size] for rows, size in zip(pooled, sizes, strict=True)]
    return split._replace(X=sets, y=np.arange(8))


def _face_sets(data: dict[str, Array], trains: Array, seed: int) -> Split:
    """Each person's other images are shuffled, and give two query sets of ten."""
    X, y, rng = data["X"], data["y"], np.random.default_rng(seed)
    people, queries = np.unique(y), []
    for person in people:
        rows = rng.permutation(np.flatnonzero((y == person) & ~trains))
        queries += [X[rows[:10]], X[rows[10:20]]]
    return Split(
        [X[(y == person) & trains] for person in people], people, queries, people.repeat(2)
    )


def yaleb() -> Split:
    """Subsets 1 to 3 train, and the extreme lighting of 4 and 5 is queried."""
    data = load("yaleb")
    return _face_sets(data, data["subset"] <= 3, 0)


def multi_pie(seed: int) -> Split:
    """Two random recording sessions of four train."""
    data = load("multi_pie")
    chosen = np.random.default_rng(seed).permutation(np.unique(data["session"]))[:2]
    return _face_sets(data, np.isin(data["session"], chosen), seed)


def open_sets(split: Split, known: int, rows: int | None, draws: int) -> Iterator[Split]:
    """Draws of `known` random classes, each with its first `rows` rows. All test rows are asked."""
    rng = np.random.default_rng(0)
    for _ in range(draws):
        classes = rng.choice(np.unique(split.y), known, replace=False)
        kept = np.concatenate([np.flatnonzero(split.y == label)[:rows] for label in classes])
        yield split._replace(X=split.X[kept], y=split.y[kept])
