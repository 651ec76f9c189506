"""What a wrapper passes on unchanged to the classifier that it has fitted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..calibration.audit import Suspect
from ..support.arrays import Doubles
from ..support.labels import Labels
from .base import GalleryClassifier, PublishedClassifier
from .hull_classifier import HullClassifier
from .inputs import Data, NearestClasses, OneOrMoreLabels, Samples


def _classifier_has(method: str) -> Callable[[Wrapper], bool]:
    return lambda self: hasattr(self.estimator, method)


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator, ABC):
    """The methods that only read the gallery."""

    estimator: GalleryClassifier

    @property
    @abstractmethod
    def estimator_(self) -> HullClassifier | PublishedClassifier:
        """The fitted classifier."""

    def nearest_classes(self, X: Data, k: int = 5) -> NearestClasses:
        """Find the nearest known classes of each query, whether or not it is rejected.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
        k : int, default=5
            How many classes to give. A model with fewer gives all that it has.

        Returns
        -------
        labels, distances : ndarray of shape (n_queries, k)
            Nearest first.
        """
        return self.estimator_.nearest_classes(X, k)

    def distances(self, X: Data, classes: OneOrMoreLabels | None = None) -> Doubles:
        """Measure the distance from each query to each known class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
        classes : label or sequence of labels, default=None
            The classes to measure to, in the order of the columns. By default all of `classes_`.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_classes)
        """
        return self.estimator_.distances(X, classes)

    def decision_function(self, X: Data) -> Doubles:
        """Score each known class as the classifier does. Higher is nearer.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        scores : ndarray of shape (n_queries, n_classes)
            For two classes the shape is (n_queries,), and a positive score means the second.
        """
        return self.estimator_.decision_function(X)

    @available_if(_classifier_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Doubles:
        """Give the probability of each class, supposing that the query is of a known one.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        probabilities : ndarray of shape (n_queries, n_classes)
            The columns are those of `classes_`.
        """
        return self.estimator_.predict_proba(X)

    @available_if(_classifier_has("audit"))  # type: ignore[untyped-decorator]
    def audit(self) -> list[Suspect]:
        """Rank the enrolled samples by how unlikely their label is when they are held out.

        Returns
        -------
        suspects : list of named tuples ``(sample_id, label, suggestion, probability)``
            The least probable label comes first.
        """
        return self.estimator_.audit()

    def samples(self, label: OneOrMoreLabels | None = None) -> Samples:
        """Give a copy of what is enrolled, class by class and in the order of enrolment.

        Parameters
        ----------
        label : label or sequence of labels, default=None
            The classes whose samples to give. By default all.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features), or a list of such arrays for sets
        y : ndarray of shape (n_samples,) or (n_sets,)
        sample_ids : ndarray of shape (n_samples,), or a list of such arrays for sets
        """
        return self.estimator_.samples(label)

    @property
    def classes_(self) -> Labels:
        """The known labels, sorted."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features that `fit` saw."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Labels:
        """Their names, if `fit` was given a data frame with text as column names."""
        names: Labels = self.estimator_.feature_names_in_
        return names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
