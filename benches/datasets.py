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


def omniglot_sets() -> Split:
    """Each character's ten training drawings are a set. Every 20th one's other two are a query."""
    data = load("omniglot_dinov2")
    rows = _by_mask(data["X"], data["y"], data["is_test"])
    labels = np.unique(rows.y)
    sets = [rows.X[rows.y == label] for label in labels]
    queries = [rows.queries[rows.truth == label] for label in labels[::20]]
    return Split(sets, labels, queries, labels[::20])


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


@cache
def few_shot_pool(name: str) -> Split:
    """All the training and test rows that the few-shot galleries and queries are drawn from."""
    data = load(name)
    X, y = data["X"], data["y"]
    if name == "eth80_resnet50":
        return _by_mask(X, y, data["groups"] % 10 >= 5)
    if "is_test" not in data:
        trained = halves(name, 0)
        return Split(trained.queries, trained.truth, trained.X, trained.y)
    in_scope = y >= 0
    return _by_mask(X[in_scope], y[in_scope], data["is_test"][in_scope])


def few_shot(pool: Split, size: int | None, seed: int) -> Split:
    """`size` rows a class, or with `None` from 1 to 64, and up to 1,500 queries."""
    rng = np.random.default_rng(seed)
    classes = np.unique(pool.y)
    if size is None:
        sizes = rng.permutation(np.geomspace(1, 64, len(classes)).round()).astype(int)
    else:
        sizes = np.full(len(classes), size)
    kept = np.concatenate(
        [
            rng.permutation(np.flatnonzero(pool.y == label))[:count]
            for label, count in zip(classes, sizes, strict=True)
        ]
    )
    asked = rng.permutation(len(pool.truth))[:1500]
    return Split(pool.X[kept], pool.y[kept], pool.queries[asked], pool.truth[asked])


def as_sets(split: Split, length: int = 3) -> Split:
    """Each class becomes one set, and each `length` queries of a class become one query."""
    classes = np.unique(split.y)
    queries, truth = [], []
    for label in classes:
        rows = split.queries[split.truth == label]
        for end in range(length, len(rows) + 1, length):
            queries.append(rows[end - length : end])
            truth.append(label)
    sets = [split.X[split.y == label] for label in classes]
    return Split(sets, classes, queries, np.array(truth))


def yaleb_with_small_classes(small: int, others: int | None, seed: int) -> tuple[Split, Split]:
    """35 people with `others` photos each, and the same with three more who have `small`.

    Half of a person's photos in subsets 1 to 3 may train, and the other half is one query. Only
    the 35 are asked for.
    """
    data = load("yaleb")
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.unique(data["y"]))
    sets, queries = [], []
    for place, person in enumerate(people):
        photos = rng.permutation(data["X"][(data["y"] == person) & (data["subset"] <= 3)])
        trained, asked = np.array_split(photos, 2)
        sets.append(trained[: others if place < 35 else small])
        queries.append(asked)
    before = Split(sets[:35], people[:35], queries[:35], people[:35])
    return before, before._replace(X=sets, y=people)


def uneven_sets() -> dict[str, list[Split]]:
    """The draws of four galleries of sets whose classes run from one sample to many."""
    files = {
        "Banking77": "banking77_minilm",
        "Grocery": "grocery_dinov2",
        "CIFAR features": "cifar10_resnet50",
    }
    draws = {
        name: [as_sets(few_shot(few_shot_pool(file), None, seed)) for seed in range(3)]
        for name, file in files.items()
    }
    return draws | {"ETH-80": [uneven_eth80(eth80_objects(), seed) for seed in range(10)]}


def with_stray_frame(split: Split, seed: int) -> Split:
    """An ETH-80 split with a ninth class of one picture from another data set."""
    if split.X[0].shape[1] == 32 * 32:
        stray = load("coil40")["X"][72 * seed].reshape(32, 2, 32, 2).mean(axis=(1, 3))
    else:
        stray = load("cifar10_resnet50")["X"][seed]
    return split._replace(X=[*split.X, stray.reshape(1, -1)], y=np.append(split.y, 8))


FEW_SHOT = {
    "CLINC": "clinc150_minilm",
    "Banking77": "banking77_minilm",
    "Grocery": "grocery_dinov2",
    "CIFAR features": "cifar10_resnet50",
    "ETH-80 features": "eth80_resnet50",
    "USPS": "usps",
    "COIL-40": "coil40",
    "Yale B": "yaleb",
}


def few_shot_draws(name: str, size: int | None) -> list[Split]:
    """The three draws of one of the `FEW_SHOT` data sets."""
    return [few_shot(few_shot_pool(FEW_SHOT[name]), size, seed) for seed in range(3)]


def with_wrong_labels(split: Split, seed: int) -> tuple[Split, Array]:
    """15% of the rows pass their labels round among themselves. Also gives which are now wrong."""
    rows = np.random.default_rng(seed).permutation(len(split.y))[: round(0.15 * len(split.y))]
    y = split.y.copy()
    y[rows] = np.roll(y[rows], 1)
    return split._replace(y=y), y != split.y


def japanese_vowels() -> Split:
    """Each utterance is a set, in the standard split."""
    data = load("japanese_vowels")
    utterances = [np.flatnonzero(data["groups"] == group) for group in np.unique(data["groups"])]
    parts = []
    for is_test in (False, True):
        chosen = [rows for rows in utterances if data["is_test"][rows[0]] == is_test]
        parts += [[data["X"][rows] for rows in chosen], data["y"][[rows[0] for rows in chosen]]]
    return Split(*parts)


def synthetic(classes: int, each: int, features: int, noise: float) -> Split:
    """Standard normal centres. Rows and 256 queries are a centre plus noise, at unit length."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((classes, features), np.float32)

    def around(labels: Array) -> Array:
        rows = rng.standard_normal((len(labels), features), np.float32)
        rows *= noise
        rows += centres[labels]
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
        return rows

    y = np.arange(classes).repeat(each)
    truth = rng.integers(classes, size=256)
    return Split(around(y), y, around(truth), truth)
