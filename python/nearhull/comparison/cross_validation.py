"""Which classifier suits the user's own data."""

import time
import warnings
from html import escape
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from tqdm.auto import tqdm

from ..calibration.folds import FOLDS, dealt_folds
from ..estimators.mutual_cones import ConstrainedMutualConvexCone, MutualConvexCone
from ..estimators.mutual_hulls import MutualAffineHull, MutualConvexHull
from ..estimators.mutual_subspaces import (
    ConstrainedMutualSubspace,
    MutualSubspace,
    OrthogonalMutualSubspace,
)
from ..estimators.vectors import (
    NearestAffineHull,
    NearestConvexCone,
    NearestConvexHull,
    NearestHyperdisk,
    NearestHypersphere,
    NearestPolyhedralRegion,
    NearestSubspace,
)
from ..support.arrays import Indices, as_rows, as_sets, is_sets, take
from ..support.labels import Labels, as_groups, as_labels
from .baselines import baselines


class Score(NamedTuple):
    """How one classifier did.

    Attributes
    ----------
    method : str
        For nearhull's classifiers, the code that makes it.
    accuracy, spread : float
        The mean and the standard deviation over the folds, from 0 to 1.
    seconds_per_query : float
    """

    method: str
    accuracy: float
    spread: float
    seconds_per_query: float


class Comparison(list[Score]):
    """A list of `Score`, best first. It prints as a table, and ``pandas.DataFrame`` takes it."""

    def _cells(self) -> list[tuple[str, str, str]]:
        rows = (
            (
                row.method,
                f"{row.accuracy:.1%} +- {row.spread:.1%}",
                f"{1e3 * row.seconds_per_query:.3f}",
            )
            for row in self
        )
        return [("method", "accuracy", "ms a query"), *rows]

    def __repr__(self) -> str:
        width = max(len(cells[0]) for cells in self._cells())
        return "\n".join(f"{a:<{width}}  {b:>15}  {c:>10}" for a, b, c in self._cells())

    def _repr_html_(self) -> str:
        tags = ["th", *["td"] * len(self)]
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            for tag, cells in zip(tags, self._cells(), strict=True)
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def classifiers(for_sets: bool) -> list[Any]:
    """Each of our methods for sets or for vectors, with its default settings."""
    if not for_sets:
        regions = [NearestPolyhedralRegion(), NearestPolyhedralRegion(extended=True)]
        flats = [NearestSubspace(), NearestAffineHull(), NearestHyperdisk(), NearestHypersphere()]
        return [NearestConvexHull(), NearestConvexCone(), *regions, *flats]
    subspaces = (MutualSubspace, ConstrainedMutualSubspace, OrthogonalMutualSubspace)
    return [
        MutualConvexCone(),
        ConstrainedMutualConvexCone(),
        *(kind() for kind in subspaces),
        *(kind(kernel="rbf") for kind in subspaces),
        MutualAffineHull(),
        MutualConvexHull(),
    ]


def compare(
    X: Any, y: Any, groups: Any = None, cv: Any = None, *, progress: bool = True
) -> Comparison:
    """Cross-validate every classifier, beside nearest class mean, k-NN and a linear probe.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or a sequence of such arrays
    y : array-like
        A label for each row or set.
    groups : array-like, optional
        Rows or sets with the same id, such as the frames of a track, stay in one fold.
    cv : int, scikit-learn splitter or iterable of (train, test), optional
        By default five stratified folds, in which a class of one sample only ever trains.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> len(compare(*load_iris(return_X_y=True), progress=False))
    11
    """
    data = as_sets(X) if is_sets(X) else as_rows(X, "X")
    labels = np.unique(as_labels(y, len(data)), return_inverse=True)[1]
    if not labels.any():
        raise ValueError("a comparison needs at least two classes")
    splits = _splits(labels, None if groups is None else as_groups(groups, len(data))[1], cv)
    models = {repr(model): model for model in classifiers(isinstance(data, list))} | baselines()
    accuracies: dict[str, list[float]] = {name: [] for name in models}
    seconds = dict.fromkeys(models, 0.0)
    bar = tqdm(total=len(models) * len(splits), unit="fit", disable=not progress)
    with bar, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        for train, test in splits:
            known, queries = take(data, train), take(data, test)
            for name, model in models.items():
                fitted = clone(model).fit(known, labels[train])
                start = time.perf_counter()
                predicted = fitted.predict(queries)
                seconds[name] += time.perf_counter() - start
                accuracies[name].append(float(np.mean(predicted == labels[test])))
                bar.update()
    count = sum(len(test) for _, test in splits)
    scores = (
        Score(n, float(np.mean(a)), float(np.std(a)), seconds[n] / count)
        for n, a in accuracies.items()
    )
    return Comparison(sorted(scores, key=lambda score: -score.accuracy))


def _splits(labels: Labels, groups: Indices | None, cv: Any) -> list[tuple[Indices, Indices]]:
    rows = np.arange(len(labels))
    is_shared = (
        groups is not None and len(np.unique(np.c_[groups, labels], axis=0)) > groups.max() + 1
    )
    if cv is None and not is_shared:
        folds = dealt_folds(labels, rows if groups is None else groups)
        if folds.max() < 0:
            raise ValueError(
                "nothing can be held out: some class needs two samples, sets or groups"
            )
        return [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds[folds >= 0])]
    # A group that spans classes, such as a camera, has to leave all of them at once.
    if groups is not None and (cv is None or isinstance(cv, int | np.integer)):
        cv = StratifiedGroupKFold(cv or min(FOLDS, groups.max() + 1))
    splits = check_cv(cv, labels, classifier=True).split(rows, labels, groups)
    return [(rows[train], rows[test]) for train, test in splits if len(rows[test])]
