"""The experiments of Cevikalp et al. (2021), where a query is one vector, and open sets."""

from collections.abc import Callable, Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.metrics import (
    average_precision_score,
    precision_recall_curve,
)

import datasets
import nearhull as nh
from datasets import Split
from rivals import baselines
from scoring import scored, spread
from timing import DOCS, duration, table

PAPERS_METHODS = ("LS", "AS", "CH", "CC", "LHS", "PCCR", "EPCCR")
# The paper's accuracies, and then its seconds a query, in that order of methods.
USPS = (41.5, 51.7, 87.5, 91.7, 19.7, 94.5, 94.4), (12e-4, 16e-4, 37.28, 27e-3, 3e-5, 16.68, 30.82)
COIL = (98.8, 99.1, 99.2, 99.0, 76.2, 99.2, 99.2), (28e-4, 68e-4, 64.62, 0.37, 9e-4, 17.53, 43.07)
CIFAR = (84.0, 83.8, 83.9, 84.3, 80.7, 83.9, 84.2), (45e-4, 18e-3, 60.88, 0.41, 2e-4, 10.8, 11.46)
AR = (77.3, 94.9, 83.0, 85.1, 45.6, 95.5, 95.4), (4e-3, 11e-3, 0.33, 0.14, 16e-4, 10e-3, 15e-3)
UCI = {
    "ionosphere": (70.4, 84.6, 85.2, 75.5, None, 92.9, 94.6),
    "iris": (97.3, 95.3, 96.0, 98.0, None, 94.0, 96.0),
    "mfeat_pix": (97.0, 94.1, 98.5, 98.4, None, 98.1, 97.4),
    "pima": (65.8, 73.3, 73.1, 64.4, None, 69.3, 70.7),
    "wdbc": (88.8, 84.5, 95.3, 94.6, None, 93.8, 93.7),
}
OPEN_SET = (0.519, 0.524, 0.613, 0.690, 0.358, 0.769, 0.837)


def methods() -> dict[str, Any]:
    """By the paper's acronyms, with default settings."""
    return {
        "LS": nh.NearestSubspace(),
        "AS": nh.NearestAffineHull(),
        "CH": nh.NearestConvexHull(),
        "CC": nh.NearestConvexCone(),
        "LHS": nh.NearestHypersphere(),
        "PCCR": nh.NearestPolyhedralRegion(),
        "EPCCR": nh.NearestPolyhedralRegion(extended=True),
        "Hyperdisk": nh.NearestHyperdisk(),
        "PCCR, l2": nh.NearestPolyhedralRegion(metric="l2"),
        "EPCCR, l2": nh.NearestPolyhedralRegion(extended=True, metric="l2"),
        **baselines(),
    }


def by_method(figures: tuple[Any, ...]) -> dict[str, Any]:
    return {name: figure for name, figure in zip(PAPERS_METHODS, figures, strict=True) if figure}


def beside_paper(splits: list[Split], paper: tuple[tuple[float, ...], ...]) -> str:
    scores, times = by_method(paper[0]), by_method(tuple(map(duration, paper[1])))
    rows = (
        [name, *scored(model, splits), scores.get(name, ""), times.get(name, "")]
        for name, model in methods().items()
    )
    return table(["Method", "Accuracy (%)", "Time a query", "Paper", "Its time"], rows)


def uci() -> str:
    def cell(name: str, model: Any, data: str) -> str:
        paper = by_method(UCI[data]).get(name)
        return scored(model, datasets.uci(data))[0] + (f" ({paper})" if paper else "")

    rows = ([name, *(cell(name, model, data) for data in UCI)] for name, model in methods().items())
    return table(["Method", "Ionosphere", "Iris", "Multiple Features", "Pima", "WDBC"], rows)


def precision_recall() -> str:
    """A class's distances do not depend on the others, so each is measured once for all draws."""
    split, paper, recalls = datasets.cifar(), by_method(OPEN_SET), np.linspace(0.01, 1, 100)
    draws = list(datasets.open_sets(split, 3, None, 10))
    figure, axes = plt.subplots(figsize=(6, 4.5), layout="constrained")

    def rows() -> Iterator[list[object]]:
        for name, model in methods().items():
            whole = (
                None
                if name in baselines()
                else -model.fit(split.X, split.y).distances(split.queries)
            )
            means, curves = [], []
            for draw in draws:
                known = np.unique(draw.y)
                scores = (
                    clone(model).fit(draw.X, draw.y).class_scores(draw.queries)
                    if whole is None
                    else whole[:, known]
                )
                pairs = [
                    (draw.truth == label, column)
                    for label, column in zip(known, scores.T, strict=True)
                ]
                means.append(np.mean([average_precision_score(*pair) for pair in pairs]))
                for precision, recall, _ in (precision_recall_curve(*pair) for pair in pairs):
                    # Steps, since a line across tied scores would promise what no threshold gives.
                    curves.append(precision[::-1][np.searchsorted(recall[::-1], recalls)])
            if name in paper or whole is None:
                axes.plot(
                    recalls, np.mean(curves, axis=0), "--" if whole is None else "-", label=name
                )
            yield [name, spread(means, 3), paper.get(name, "")]

    text = table(["Method", "Mean average precision", "Paper"], rows())
    axes.set(xlabel="recall", ylabel="precision")
    axes.legend(ncols=2, fontsize="small")
    figure.savefig(DOCS / "img" / "precision-recall.png", dpi=100)
    return text


ALL: dict[str, Callable[[], str]] = {
    "usps": lambda: beside_paper([datasets.usps()], USPS),
    "coil": lambda: beside_paper([datasets.halves("coil40", seed) for seed in range(10)], COIL),
    "cifar": lambda: beside_paper([datasets.cifar()], CIFAR),
    "ar": lambda: beside_paper([datasets.halves("ar", seed) for seed in range(10)], AR),
    "uci": uci,
    "precision-recall": precision_recall,
}
