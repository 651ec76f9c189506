"""The usual few-shot classifiers, on vectors or sets, to compare ours with."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..support.arrays import Doubles, Floats, is_sets, rows_by_code, unit_rows
from ..support.labels import Labels


class _Baseline(ClassifierMixin, BaseEstimator):
    """Fitted on all frames. A set goes to the class with the best mean score over its frames."""

    def _fit(self, frames: Floats, codes: Any) -> None:
        raise NotImplementedError

    def _scores(self, frames: Floats) -> Doubles:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> "_Baseline":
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


class ClassMean(_Baseline):
    """The nearest class mean. For a set, that is the nearest to its own mean."""

    def _fit(self, frames: Floats, codes: Any) -> None:
        self.means_ = np.array(
            [frames[rows].mean(axis=0, dtype=float) for rows in rows_by_code(codes)]
        )

    def _scores(self, frames: Floats) -> Doubles:
        squares: Doubles = pairwise_distances(frames, self.means_) ** 2
        return -squares


class CosineClassMean(_Baseline):
    """The smallest angle to the mean direction of a class."""

    def _fit(self, frames: Floats, codes: Any) -> None:
        directions = unit_rows(frames)
        self.means_ = unit_rows(np.array([directions[rows].sum(0) for rows in rows_by_code(codes)]))

    def _scores(self, frames: Floats) -> Doubles:
        return unit_rows(frames) @ self.means_.T


class Neighbours(_Baseline):
    """The five nearest samples vote, each by the inverse of its distance."""

    def _fit(self, frames: Floats, codes: Any) -> None:
        self.model_ = KNeighborsClassifier(min(5, len(frames)), weights="distance").fit(
            frames, codes
        )

    def _scores(self, frames: Floats) -> Doubles:
        return np.asarray(self.model_.predict_proba(frames))


class LinearProbe(_Baseline):
    """Logistic regression on standardised features."""

    def _fit(self, frames: Floats, codes: Any) -> None:
        self.model_ = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        self.model_.fit(frames, codes)

    def _scores(self, frames: Floats) -> Doubles:
        return np.asarray(self.model_.predict_proba(frames))


def baselines() -> dict[str, Any]:
    """Each by the name that tables give it."""
    return {"Nearest class mean": ClassMean(), "k-NN": Neighbours(), "Linear probe": LinearProbe()}
