"""The usual few-shot classifiers, on vectors or sets, to compare ours with."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..calibration.folds import dealt_folds
from ..support.arrays import Doubles, Floats, Indices, is_sets, rows_by_code, unit_rows
from ..support.labels import Labels


class FrameBaseline(ClassifierMixin, BaseEstimator):
    """Fitted on all frames. A set goes to the class with the best mean score over its frames."""

    def _fit(self, frames: Floats, codes: Indices) -> None:
        raise NotImplementedError

    def _scores(self, frames: Floats) -> Doubles:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> "FrameBaseline":
        self.classes_, codes = np.unique(y, return_inverse=True)
        if is_sets(X):
            X, codes = np.concatenate(X), np.repeat(codes, list(map(len, X)))
        self._fit(X, codes)
        return self

    def class_scores(self, X: Any) -> Doubles:
        """A score for each query and class, higher for nearer."""
        if not is_sets(X):
            return self._scores(X)
        sizes = np.array(list(map(len, X)))
        sums: Doubles = np.add.reduceat(self._scores(np.concatenate(X)), sizes.cumsum() - sizes)
        sums /= sizes[:, None]
        return sums

    def predict(self, X: Any) -> Labels:
        labels: Labels = self.classes_[self.class_scores(X).argmax(axis=1)]
        return labels


class ClassMean(FrameBaseline):
    """The nearest class mean. For a set, that is the nearest to its own mean."""

    def _fit(self, frames: Floats, codes: Indices) -> None:
        self.means_ = np.array(
            [frames[rows].mean(axis=0, dtype=float) for rows in rows_by_code(codes)]
        )

    def _scores(self, frames: Floats) -> Doubles:
        squares: Doubles = pairwise_distances(frames, self.means_) ** 2
        return -squares


class CosineClassMean(FrameBaseline):
    """The smallest angle to the mean direction of a class."""

    def _fit(self, frames: Floats, codes: Indices) -> None:
        directions = unit_rows(frames)
        self.means_ = unit_rows(np.array([directions[rows].sum(0) for rows in rows_by_code(codes)]))

    def _scores(self, frames: Floats) -> Doubles:
        return unit_rows(frames) @ self.means_.T


class Neighbours(FrameBaseline):
    """The five nearest samples vote, each by the inverse of its distance."""

    def _fit(self, frames: Floats, codes: Indices) -> None:
        self.model_ = KNeighborsClassifier(min(5, len(frames)), weights="distance").fit(
            frames, codes
        )

    def _scores(self, frames: Floats) -> Doubles:
        return np.asarray(self.model_.predict_proba(frames))


class LinearProbe(FrameBaseline):
    """Logistic regression on standardised features, in which classes weigh the same.

    Its penalty is chosen on three held-out folds.
    """

    def _fit(self, frames: Floats, codes: Indices) -> None:
        regression = LogisticRegression(class_weight="balanced", max_iter=1000)
        self.model_ = make_pipeline(StandardScaler(), regression)
        folds = dealt_folds(codes, np.arange(len(codes)))
        splits = [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in np.unique(folds[folds >= 0])[:3]
        ]
        if splits:
            grid = {"logisticregression__C": [1, 0.1, 0.01, 10]}
            self.model_ = GridSearchCV(self.model_, grid, scoring="balanced_accuracy", cv=splits)
        self.model_.fit(frames, codes)

    def _scores(self, frames: Floats) -> Doubles:
        return np.asarray(self.model_.predict_proba(frames))


def baselines() -> dict[str, FrameBaseline]:
    """Each by the name that tables give it."""
    return {
        "Cosine class mean": CosineClassMean(),
        "Nearest class mean": ClassMean(),
        "k-NN": Neighbours(),
        "Linear probe": LinearProbe(),
    }
