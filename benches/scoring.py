"""Accuracy and time over the splits of an experiment."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from datasets import Split
from timing import duration


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The mean, and the standard deviation if there are several."""
    mean = f"{np.mean(values):.{digits}f}"
    return f"{mean} ± {np.std(values):.{digits}f}" if len(values) > 1 else mean


def accuracies(model: Any, splits: Iterable[Split]) -> tuple[list[float], float]:
    """The percentage right on each split, and the seconds that `predict` takes a query."""
    scores, seconds, count = [], 0.0, 0
    for split in splits:
        fitted = clone(model).fit(split.X, split.y)
        start = time.perf_counter()
        predicted = fitted.predict(split.queries)
        seconds, count = seconds + time.perf_counter() - start, count + len(predicted)
        scores.append(100 * float(np.mean(predicted == split.truth)))
    return scores, seconds / count


def scored(model: Any, splits: Iterable[Split]) -> list[str]:
    """The cells of a table for accuracy and time."""
    scores, seconds = accuracies(model, splits)
    return [spread(scores), duration(seconds)]
