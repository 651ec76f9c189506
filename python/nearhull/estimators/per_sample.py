"""Helpers that bring rows and ordinary transformers to the set classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..support.arrays import Floats, as_rows, read_sets, rows_by_code
from ..support.labels import Labels, as_groups, as_labels
from ..support.set_output import SetOutputMixin

if TYPE_CHECKING:
    from typing_extensions import Self


class Sets(NamedTuple):
    """Rows gathered by track.

    Attributes
    ----------
    sets : list of ndarray of shape (n_frames, n_features)
    labels : ndarray of shape (n_sets,), or None
    ids : ndarray of shape (n_sets,)
        The group of each set.
    """

    sets: list[Floats]
    labels: Labels | None
    ids: Labels


def group_sets(X: ArrayLike, groups: ArrayLike, y: ArrayLike | None = None) -> Sets:
    """Gather rows into one set for each track, in the sorted order of the track ids.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    groups : array-like of shape (n_samples,)
        The track of each row. The rows of a track keep their order, and need not be adjacent.
    y : array-like of shape (n_samples,), default=None
        The label of each row, which must be the same throughout a track.

    Returns
    -------
    sets : list of n_sets arrays of shape (n_frames, n_features)
    labels : ndarray of shape (n_sets,), or None without `y`
    ids : ndarray of shape (n_sets,)
        The track of each set.

    Examples
    --------
    >>> sets, labels, ids = group_sets([[1], [2], [3]], ["a", "b", "a"], [0, 1, 0])
    >>> [len(frames) for frames in sets], labels, ids
    ([2, 1], array([0, 1]), array(['a', 'b'], dtype='<U1'))
    """
    samples = as_rows(X, "X")
    ids, codes = as_groups(groups, len(samples))
    tracks = rows_by_code(codes) if len(samples) else []
    sets = [samples[rows] for rows in tracks]
    if y is None:
        return Sets(sets, None, ids)
    given = as_labels(y, len(samples))
    labels = given[[rows[0] for rows in tracks]]
    is_mixed = given != labels[codes]
    if is_mixed.any():
        row = is_mixed.argmax()
        track = codes[row]
        raise ValueError(f"track {ids[track]} has mixed labels: {labels[track]} and {given[row]}")
    return Sets(sets, labels, ids)


class PerSample(SetOutputMixin, BaseEstimator):
    """Apply an ordinary transformer, such as ``PCA`` or ``Normalizer``, to the frames of sets.

    Parameters
    ----------
    transformer : scikit-learn transformer
        A clone of it is fitted to all frames together, each with the label of its set.

    Attributes
    ----------
    transformer_ : the fitted clone
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn.preprocessing import Normalizer
    >>> PerSample(Normalizer()).fit_transform([[[3, 4]], [[0, 2], [5, 0]]])[0]
    array([[0.6, 0.8]])
    """

    def __init__(self, transformer: BaseEstimator) -> None:
        self.transformer = transformer

    def fit(self, X: Sequence[ArrayLike], y: ArrayLike | None = None) -> Self:
        """Fit a clone of the transformer to all frames.

        Parameters
        ----------
        X : sequence of n_sets arrays of shape (n_frames, n_features)
        y : array-like of shape (n_sets,), default=None
            The label of each set, if the transformer needs labels.

        Returns
        -------
        self
        """
        sets = read_sets(self, X, reset=True)
        labels = None if y is None else np.repeat(as_labels(y, len(sets)), list(map(len, sets)))
        self.transformer_ = clone(self.transformer).fit(np.concatenate(sets), labels)
        return self

    def transform(self, X: Sequence[ArrayLike]) -> list[Floats]:
        """Transform the frames of each set.

        Parameters
        ----------
        X : sequence of n_sets arrays of shape (n_frames, n_features)

        Returns
        -------
        sets : list of n_sets arrays of shape (n_frames, n_features_out)
            After `set_output`, each is a data frame.
        """
        check_is_fitted(self)
        sets = read_sets(self, X, reset=False)
        frames = self.transformer_.transform(np.concatenate(sets))
        dense = frames.toarray() if hasattr(frames, "toarray") else np.asarray(frames)
        return self._sets_output(np.split(dense, np.cumsum(list(map(len, sets)))[:-1]), X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Give the names of the transformer's output features.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input features. By default those that `fit` saw.

        Returns
        -------
        names : ndarray of str objects, of shape (n_features_out,)
        """
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", None)
        return np.asarray(self.transformer_.get_feature_names_out(input_features))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
