"""Classify scikit-learn's handwritten digits, as single images and as sets of images."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import nearhull

SET_SIZE = 3


def report(model: Any, X: Any, y: Any, queries: Any, truth: Any) -> None:
    """Print a model's accuracy, and the time that it takes."""
    start = time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    accuracy = np.mean(model.predict(queries) == truth)
    fit_ms, query_ms = 1e3 * (fitted - start), 1e3 * (time.perf_counter() - fitted) / len(truth)
    print(f"  {model!r:<40}{accuracy:7.1%}   fit {fit_ms:6.1f} ms   query {query_ms:6.3f} ms")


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

    print(f"{len(queries)} single images (Cevikalp et al. 2021)")
    for model in (
        nearhull.NearestSubspace(),
        nearhull.NearestAffineHull(),
        nearhull.NearestConvexHull(),
        nearhull.NearestConvexCone(),
        nearhull.NearestPolyhedralRegion(),
        nearhull.NearestPolyhedralRegion(extended=True),
    ):
        report(model, X, y, queries, truth)

    gallery, tracks = in_sets(X, y), in_sets(queries, truth)
    print(f"{len(tracks[0])} sets of up to {SET_SIZE} images (Sogi et al. 2018)")
    for set_model in (
        nearhull.MutualSubspace(),
        nearhull.ConstrainedMutualSubspace(),
        nearhull.MutualConvexCone(),
        nearhull.ConstrainedMutualConvexCone(),
    ):
        report(set_model, *gallery, *tracks)


if __name__ == "__main__":
    main()
