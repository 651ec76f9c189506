"""Whether `RejectUnknown` keeps its false-reject rate, and how many strangers it catches."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import datasets
import nearhull as nh
from datasets import FEW_SHOT, Array, Split
from timing import table

MODELS = (nh.HullClassifier, nh.NearestConvexHull)
SIZES = (1, 2, 5, 20)
LENGTHS = (1, 2, 3, 5, 8, 15, 25, 41)
DRAWS = range(20)
SET_DRAWS = range(6)


def pooled_draw(name: str, sizes: tuple[int, ...], seed: int) -> Split:
    """Classes take `sizes` in turn, and ask 20 other rows. Training and test rows are pooled."""
    pool = datasets.few_shot_pool(FEW_SHOT[name])
    X = np.r_[pool.X, pool.queries]
    y = np.r_[pool.y, pool.truth]
    rng = np.random.default_rng(seed)
    kept = []
    asked = []
    for turn, label in enumerate(rng.permutation(np.unique(y))):
        rows = rng.permutation(np.flatnonzero(y == label))
        size = sizes[turn % len(sizes)]
        kept += list(rows[:size])
        asked += list(rows[size : size + 20])
    return Split(X[kept], y[kept], X[asked], y[asked])


def is_rejected(model: nh.RejectUnknown, queries: Array | list[Array]) -> Array:
    return model.predict(queries) == model.unknown_label_


def rates_by_size() -> str:
    def row(name: str, kind: type) -> list[str]:
        runs = []
        for seed in DRAWS:
            split = pooled_draw(name, SIZES, seed)
            rejected = is_rejected(nh.RejectUnknown(kind()).fit(split.X, split.y), split.queries)
            sizes = np.bincount(split.y)[split.truth]
            runs.append([*(rejected[sizes == size].mean() for size in SIZES), rejected.mean()])
        return [
            f"`{kind.__name__}`, {name}",
            *(f"{100 * rate:.1f}" for rate in np.mean(runs, axis=0)),
        ]

    rows = (row(name, kind) for kind in MODELS for name in ("CLINC", "Banking77", "USPS"))
    return table(["Rejected (%), by the class's size", *map(str, SIZES), "All"], rows)


def rates_by_length() -> str:
    objects = datasets.eth80_objects()

    def row(kind: type) -> list[str]:
        runs = []
        for seed in SET_DRAWS:
            split = datasets.eth80(objects, seed)
            rng = np.random.default_rng(seed)
            model = nh.RejectUnknown(kind()).fit(split.X, split.y)
            cut = (
                [rng.permutation(views)[:length] for views in split.queries] for length in LENGTHS
            )
            runs.append([is_rejected(model, queries).mean() for queries in cut])
        return [f"`{kind.__name__}`", *(f"{100 * rate:.1f}" for rate in np.mean(runs, axis=0))]

    rows = map(row, (nh.HullClassifier, nh.ConstrainedMutualConvexCone))
    return table(["Rejected (%), by the query's views", *map(str, LENGTHS)], rows)


def relative_mahalanobis(X: Array, y: Array, queries: Array) -> Array:
    """Ren et al. (2021). Each covariance has a ridge of its mean eigenvalue."""

    def squares(centres: Array, deviations: Array) -> Array:
        covariance = deviations.T @ deviations / len(deviations)
        covariance += np.trace(covariance) / len(covariance) * np.eye(len(covariance))
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))
        points, centres = queries @ whitening, centres @ whitening
        return (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)

    codes = np.unique(y, return_inverse=True)[1]
    means = np.array([X[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    to_all = squares(X.mean(axis=0, keepdims=True), X - X.mean(axis=0))[:, 0]
    return to_all - squares(means, X - means[codes]).min(axis=1)


def strangers() -> str:
    data = datasets.load(FEW_SHOT["CLINC"])
    outside = data["X"][data["y"] < 0]

    def measures(split: Split) -> Iterator[tuple[str, list[float]]]:
        queries = np.r_[split.queries, outside]
        is_known = np.arange(len(queries)) < len(split.queries)
        X, directions = normalize(split.X), normalize(queries)
        others = {
            "Relative Mahalanobis": relative_mahalanobis(X, split.y, directions),
            "Top cosine": (directions @ X.T).max(axis=1),
        }
        # These two have no threshold of their own, so the known test queries give them one.
        judged = {
            name: (scores, np.quantile(scores[is_known], 0.05)) for name, scores in others.items()
        }
        for kind in MODELS:
            model = nh.RejectUnknown(kind()).fit(split.X, split.y)
            judged[f"`{kind.__name__}`"] = model.score_samples(queries), model.threshold_
        for name, (scores, threshold) in judged.items():
            yield name, [roc_auc_score(is_known, scores), np.mean(scores[~is_known] < threshold)]

    cells: dict[str, list[str]] = {}
    for sizes in ((10,), SIZES):
        runs = [dict(measures(pooled_draw("CLINC", sizes, seed))) for seed in DRAWS]
        for name in runs[0]:
            area, caught = np.mean([run[name] for run in runs], axis=0)
            cells.setdefault(name, []).extend([f"{area:.3f}", f"{100 * caught:.0f}"])
    header = ["", "10 a class: AUROC", "Caught (%)", "Uneven: AUROC", "Caught (%)"]
    return table(header, ([name, *row] for name, row in cells.items()))


ALL: dict[str, Callable[[], str]] = {
    "rates-by-size": rates_by_size,
    "rates-by-length": rates_by_length,
    "strangers": strangers,
}
