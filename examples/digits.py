"""Classify scikit-learn's digits from an uneven gallery, as single images and as sets."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import nearhull

SET_SIZE = 3
CLASS_SIZES = (1, 2, 3, 4, 6, 10, 16, 25, 40, 64)


def report(model: Any, X: Any, y: Any, queries: Any, truth: Any) -> None:
    """Print a model's accuracy, and the time that it takes."""
    start = time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    accuracy = np.mean(model.predict(queries) == truth)
    fit_ms, query_ms = 1e3 * (fitted - start), 1e3 * (time.perf_counter() - fitted) / len(truth)
    print(f"  {model!r:<46}{accuracy:7.1%}   fit {fit_ms:6.1f} ms   query {query_ms:6.3f} ms")


def in_sets(X: NDArray[Any], y: NDArray[Any]) -> tuple[Any, Any]:
    """Deal the images of each digit into small sets, as if they were the frames of short videos."""
    turns = np.empty_like(y)
    for digit in range(10):
        turns[y == digit] = np.arange(np.sum(y == digit))
    sets, labels, _ = nearhull.group_sets(X, groups=10 * (turns // SET_SIZE) + y, y=y)
    return sets, labels


def main() -> None:
    images, digits = load_digits(return_X_y=True)
    X, queries, y, truth = train_test_split(
        images, digits, test_size=0.5, stratify=digits, random_state=0
    )

    kept = np.concatenate([np.flatnonzero(y == digit)[:n] for digit, n in enumerate(CLASS_SIZES)])
    X = X[kept]
    y = y[kept]
    print(f"The ten digits have {', '.join(map(str, CLASS_SIZES))} examples.")

    print(f"{len(queries)} single images")
    for model in (
        nearhull.HullClassifier(),
        LogisticRegression(class_weight="balanced"),
        nearhull.NearestSubspace(),
        nearhull.NearestAffineHull(),
        nearhull.NearestConvexHull(),
        nearhull.NearestConvexCone(),
        nearhull.NearestPolyhedralRegion(),
        nearhull.NearestPolyhedralRegion(extended=True),
    ):
        report(model, X, y, queries, truth)

    gallery, tracks = in_sets(X, y), in_sets(queries, truth)
    print(f"{len(tracks[0])} sets of up to {SET_SIZE} images")
    for set_model in (
        nearhull.HullClassifier(),
        nearhull.MutualSubspace(),
        nearhull.ConstrainedMutualSubspace(),
        nearhull.MutualConvexCone(),
        nearhull.ConstrainedMutualConvexCone(),
    ):
        report(set_model, *gallery, *tracks)


if __name__ == "__main__":
    main()
