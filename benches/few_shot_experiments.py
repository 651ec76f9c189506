"""`HullClassifier` beside what a user with a few examples a class would pick instead."""

from collections.abc import Callable, Iterator
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

import datasets
import nearhull as nh
import rivals
from datasets import FEW_SHOT, Array, Split
from scoring import accuracies
from timing import DOCS, duration, race, table

SIZES = {"Uneven": None, "2": 2, "5": 5, "20": 20}
OURS = {"HullClassifier": nh.HullClassifier(), "NearestConvexHull": nh.NearestConvexHull()}
TRUST_DATA = ("CLINC", "Banking77", "Grocery", "CIFAR features", "USPS")


@cache
def few_shot_accuracies(name: str, size: int | None) -> dict[str, float]:
    """The mean percentage of our two methods and of each rival."""
    splits = datasets.few_shot_draws(name, size)
    ours = {method: float(np.mean(accuracies(model, splits)[0])) for method, model in OURS.items()}
    return ours | {rival: rivals.rival_accuracy(rival, splits) for rival in rivals.RIVALS}


def lead(name: str, size: int | None, method: str = "HullClassifier") -> float:
    """The points by which one of our methods is ahead of the best rival."""
    found = few_shot_accuracies(name, size)
    return found[method] - max(found[rival] for rival in rivals.RIVALS)


def mean_accuracy(method: str, size: int | None) -> float:
    return float(np.mean([few_shot_accuracies(name, size)[method] for name in FEW_SHOT]))


def few_shot_means() -> str:
    methods = [*OURS, *rivals.RIVALS]
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for method in methods:
        means = [mean_accuracy(method, size) for size in SIZES.values()]
        width = 3 if method == "HullClassifier" else 1
        [line] = axes.plot([0, 1, 2], means[1:], "o-", linewidth=width, label=method)
        axes.plot([3], means[:1], "o", color=line.get_color(), markersize=5 + width)
    axes.set_xticks(range(4), ["2", "5", "20", "uneven, 1 to 64"])
    axes.set(xlabel="examples a class", ylabel="mean accuracy on eight data sets (%)")
    axes.legend(fontsize="small")
    figure.savefig(DOCS / "img" / "few-shot.png", dpi=100)
    rows = (
        [method, *(f"{mean_accuracy(method, size):.1f}" for size in SIZES.values())]
        for method in methods
    )
    return table(["Mean accuracy (%)", *SIZES], rows)


def few_shot_leads() -> str:
    def rows() -> Iterator[list[str]]:
        for name in FEW_SHOT:
            ours = {
                size: few_shot_accuracies(name, size)["HullClassifier"] for size in SIZES.values()
            }
            yield [
                name,
                *(f"{accuracy:.1f} ({lead(name, size):+.1f})" for size, accuracy in ours.items()),
            ]
        means = (np.mean([lead(name, size) for name in FEW_SHOT]) for size in SIZES.values())
        yield ["Mean lead", *(f"{mean:+.1f}" for mean in means)]

    return table(["`HullClassifier` (lead over the best rival)", *SIZES], rows())


def whole_data() -> str:
    objects = datasets.eth80_objects()
    pools = {name: FEW_SHOT[name] for name in ("CLINC", "Banking77", "Grocery", "USPS")}
    uci = {
        "Ionosphere": "ionosphere",
        "Iris": "iris",
        "Multiple Features": "mfeat_pix",
        "Pima": "pima",
        "WDBC": "wdbc",
    }
    cases = {
        **{name: [datasets.few_shot_pool(file)] for name, file in pools.items()},
        "Omniglot": [datasets.few_shot_pool("omniglot_dinov2")],
        **{name: list(datasets.uci(file)) for name, file in uci.items()},
        "ETH-80 sets": [datasets.eth80(objects, seed) for seed in range(10)],
        "Uneven ETH-80 sets": [datasets.uneven_eth80(objects, seed) for seed in range(10)],
        "Japanese Vowels sets": [datasets.japanese_vowels()],
        "Yale B sets": [datasets.yaleb()],
    }

    def row(name: str, splits: list[Split]) -> list[str]:
        has_sets = isinstance(splits[0].X, list)
        published = nh.ConstrainedMutualConvexCone() if has_sets else nh.NearestConvexHull()
        models = (nh.HullClassifier(), published)
        return [name, *(f"{np.mean(accuracies(model, splits)[0]):.1f}" for model in models)]

    header = ["Accuracy (%)", "`HullClassifier`", "`NearestConvexHull`, or CMCM for sets"]
    return table(header, (row(name, splits) for name, splits in cases.items()))


def calibration_error(probabilities: Array, is_right: Array) -> float:
    """The mean gap between confidence and accuracy, over 15 bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((15 * confidence).astype(int), 14)
    return float(np.abs(np.bincount(bins, is_right - confidence)).sum() / len(bins))


def trust() -> str:
    def measures(name: str, size: int) -> Array:
        draws = datasets.few_shot_draws(name, size)
        spoilt = [datasets.with_wrong_labels(draw, seed) for seed, draw in enumerate(draws)]
        runs = []
        for clean, (wrong, is_wrong) in zip(draws, spoilt, strict=True):
            model = nh.HullClassifier().fit(clean.X, clean.y)
            is_right = model.predict(clean.queries) == clean.truth
            error = calibration_error(model.predict_proba(clean.queries), is_right)
            ranked = [suspect.sample_id for suspect in model.fit(wrong.X, wrong.y).audit()]
            precision = average_precision_score(is_wrong[ranked], -np.arange(len(ranked)))
            runs.append([error, precision, model.score(wrong.queries, wrong.truth)])
        splits = [split for split, _ in spoilt]
        others = [
            rivals.rival_accuracy(rival, splits)
            for rival in ("Cosine class mean", "Logistic regression")
        ]
        return np.r_[100 * np.mean(runs, axis=0), others]

    found = {f"{name}, {size}": measures(name, size) for name in TRUST_DATA for size in (5, 20)}
    found["Mean"] = np.mean(list(found.values()), axis=0)
    header = ["Examples a class", "Calibration error", "`audit`", "Accuracy with wrong labels"]
    rows = ([name, *(f"{value:.1f}" for value in values)] for name, values in found.items())
    return table([*header, "Cosine class mean", "Logistic regression"], rows)


def fitting_time() -> str:
    pool = datasets.few_shot_pool(FEW_SHOT["CLINC"])
    X = normalize(pool.X.astype(np.float32))
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    models = {
        "`HullClassifier`": nh.HullClassifier(n_jobs=1),
        "Logistic regression, three folds and four values of `C`": GridSearchCV(
            regression, {"C": rivals.PENALTIES}, cv=3
        ),
    }
    times, fitted = race(
        {name: lambda model=model: model.fit(X, pool.y) for name, model in models.items()}
    )
    scores = {
        name: model.score(normalize(pool.queries), pool.truth) for name, model in fitted.items()
    }
    rows = ([name, duration(times[name]), f"{100 * scores[name]:.1f}"] for name in models)
    return table(["All of CLINC", "`fit` on one thread", "Accuracy (%)"], rows)


ALL: dict[str, Callable[[], str]] = {
    "few-shot-means": few_shot_means,
    "few-shot-leads": few_shot_leads,
    "whole-data": whole_data,
    "trust": trust,
    "fitting-time": fitting_time,
}
