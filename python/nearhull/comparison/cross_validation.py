"""Which classifier suits the user's own data."""

import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, check_cv
from tqdm.auto import tqdm

from ..calibration.copies import copy_radius, find_copies, merged_groups
from ..calibration.folds import FOLDS, dealt_folds
from ..calibration.held_out import set_means
from ..estimators.hull_classifier import HullClassifier
from ..estimators.inputs import Data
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
from ..support.arrays import Doubles, Floats, Indices, as_rows, as_sets, is_sets, take
from ..support.labels import Labels, as_groups, as_labels
from ..support.ragged import Ragged
from .baselines import baselines
from .table import Comparison, Score

# A method is left out if it would take this many times as long as the slowest of `HullClassifier`
# and the baselines, and more than these seconds. So many queries show how long it would take.
_PATIENCE = 5
_LEAST_SECONDS = 20.0
_PROBE_QUERIES = 8

Split: TypeAlias = tuple[Indices, Indices]
Scoring: TypeAlias = str | Callable[..., float]


def classifiers(for_sets: bool) -> list[BaseEstimator]:
    """Each published method for sets or for vectors, with its default settings."""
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
    X: Data,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    cv: int | BaseCrossValidator | Iterable[Split] | None = None,
    *,
    scoring: Scoring = "balanced_accuracy",
    progress: bool = True,
) -> Comparison:
    """Cross-validate every classifier, beside class means, k-NN and a tuned linear probe.

    A method that would take far longer than the rest is left out, and the table says so.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or a sequence of such arrays
        One sample a row, or sets.
    y : array-like of shape (n_samples,) or (n_sets,)
        The labels.
    groups : array-like of shape (n_samples,) or (n_sets,), default=None
        Rows or sets with the same id, such as the frames of a track, stay in one fold. So do near
        copies, unless `cv` is a splitter or a group spans classes.
    cv : int, scikit-learn splitter or iterable of (train, test), default=None
        By default five stratified folds, in which a class of one sample only ever trains.
    scoring : str or callable, default="balanced_accuracy"
        A scikit-learn scorer or its name. By default every class counts the same, however small
        it is. A scorer sees each label as its place among the sorted labels.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    comparison : Comparison
        A list of ``(method, accuracy, spread, seconds_per_query)``, best first.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> len(compare(*load_iris(return_X_y=True), progress=False))
    13
    """
    data = as_sets(X) if is_sets(X) else as_rows(X, "X")
    codes = np.unique(as_labels(y, len(data)), return_inverse=True)[1]
    if not codes.any():
        raise ValueError("a comparison needs at least two classes")
    group_codes = None if groups is None else as_groups(groups, len(data))[1]
    if cv is None or isinstance(cv, int | np.integer):
        group_codes = _with_copies_joined(data, codes, group_codes)
    contest = _Contest(data, codes, group_codes, _splits(codes, group_codes, cv), scoring)
    essential = {"HullClassifier()": HullClassifier(), **baselines()}
    models = essential | {repr(model): model for model in classifiers(isinstance(data, list))}

    scores = []
    left_out = {}
    patience = _LEAST_SECONDS
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes|y_pred contains classes")
        warnings.filterwarnings("ignore", "A single label was found")
        for name, model in tqdm(models.items(), unit="method", disable=not progress):
            start = time.perf_counter()
            result = contest.run(name, model, np.inf if name in essential else patience)
            if name in essential:
                patience = max(patience, _PATIENCE * (time.perf_counter() - start))
            if isinstance(result, Score):
                scores.append(result)
            else:
                left_out[name] = result
    scores.sort(key=lambda score: -score.accuracy)
    return Comparison(scores, scoring if isinstance(scoring, str) else "score", left_out)


class _Contest(NamedTuple):
    data: Floats | list[Floats]
    codes: Indices
    groups: Indices | None
    splits: list[Split]
    scoring: Scoring

    def run(self, name: str, model: BaseEstimator, patience: float) -> Score | str:
        """The score of a model, or why it has none."""
        n_queries = sum(len(test) for _, test in self.splits)
        results: list[Doubles] = []
        seconds = 0.0
        for train, test in self.splits:
            start = time.perf_counter()
            fitted = self._fit(model, train)
            if not results:
                expected = (time.perf_counter() - start) * len(self.splits)
                expected += n_queries * _seconds_a_query(
                    fitted, take(self.data, test[:_PROBE_QUERIES])
                )
                if expected > patience:
                    return f"would take about {expected:.0f} s"
            start = time.perf_counter()
            try:
                results.append(self._score(fitted, test))
            except AttributeError:
                if hasattr(fitted, "predict_proba"):
                    raise
                return "lacks a method that this scoring needs"
            seconds += time.perf_counter() - start
        table = np.ma.masked_invalid(results)
        mean = table.mean(axis=0).mean()
        return Score(name, float(mean), float(table.mean(axis=1).std()), seconds / n_queries)

    def _fit(self, model: BaseEstimator, train: Indices) -> BaseEstimator:
        metadata = {}
        if self.groups is not None and isinstance(model, HullClassifier):
            metadata["groups"] = self.groups[train]
        return clone(model).fit(take(self.data, train), self.codes[train], **metadata)

    def _score(self, fitted: BaseEstimator, test: Indices) -> Doubles:
        queries = take(self.data, test)
        truth = self.codes[test]
        if self.scoring == "neg_log_loss":
            # scikit-learn's scorer refuses a fold that lacks a class.
            shares = fitted.predict_proba(queries)
            return np.array([-log_loss(truth, shares, labels=fitted.classes_)])
        if self.scoring != "balanced_accuracy":
            return np.array([get_scorer(self.scoring)(fitted, queries, truth)])
        # A small class is in only some folds, so each class's recall is kept apart until the end.
        counts = np.bincount(truth, minlength=self.codes.max() + 1)
        right = np.bincount(truth, fitted.predict(queries) == truth, len(counts))
        recalls: Doubles = right / np.where(counts > 0, counts, np.nan)
        return recalls


def _seconds_a_query(fitted: BaseEstimator, queries: Floats | list[Floats]) -> float:
    start = time.perf_counter()
    fitted.predict(queries)
    return (time.perf_counter() - start) / len(queries)


def _span_classes(groups: Indices | None, labels: Labels) -> bool:
    return groups is not None and len(np.unique(np.c_[groups, labels], axis=0)) > groups.max() + 1


def _with_copies_joined(
    data: Floats | list[Floats], codes: Indices, groups: Indices | None
) -> Indices | None:
    """`groups`, merged so that no sample is tested against its own copy."""
    # Copies within a class would chain all cameras into one group.
    if _span_classes(groups, codes):
        return groups
    points = data
    if isinstance(points, list):
        frames = Ragged.of(points)
        points = set_means(frames.values, frames.offsets)
    copies = find_copies(points, codes, copy_radius(points, codes))
    if len(copies.leaders) == 0:
        return groups
    return merged_groups(codes, np.arange(len(codes)) if groups is None else groups, copies)


def _splits(labels: Labels, groups: Indices | None, cv: Any) -> list[Split]:
    rows = np.arange(len(labels))
    if cv is None and not _span_classes(groups, labels):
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
