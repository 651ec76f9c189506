"""Helpers that bring rows and ordinary transformers to the set classifiers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..support.arrays import Floats, as_rows, read_sets, rows_by_code
from ..support.labels import Labels, as_groups, as_labels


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
    ids: NDArray[Any]


def group_sets(X: ArrayLike, groups: ArrayLike, y: ArrayLike | None = None) -> Sets:
    """Gather rows into one set for each track, in the sorted order of the track ids.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    groups : array-like of shape (n_samples,)
        The track of each row. The rows of a track keep their order, and need not be adjacent.
    y : array-like of shape (n_samples,), optional
        The label of each row, which must be the same throughout a track.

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
    for row in np.flatnonzero(given != labels[codes]):
        track = codes[row]
        raise ValueError(f"track {ids[track]} has mixed labels: {labels[track]} and {given[row]}")
    return Sets(sets, labels, ids)


class PerSample(TransformerMixin, BaseEstimator):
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

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: ArrayLike | None = None) -> "PerSample":
        """Fit to a sequence of sets, with one label a set if the transformer needs labels."""
        sets = read_sets(self, X, reset=True)
        labels = None if y is None else np.repeat(as_labels(y, len(sets)), list(map(len, sets)))
        self.transformer_ = clone(self.transformer).fit(np.concatenate(sets), labels)
        return self

    def transform(self, X: Any) -> list[NDArray[Any]]:
        """The transformed frames of each set."""
        check_is_fitted(self)
        sets = read_sets(self, X, reset=False)
        frames = self.transformer_.transform(np.concatenate(sets))
        dense = frames.toarray() if hasattr(frames, "toarray") else np.asarray(frames)
        return np.split(dense, np.cumsum(list(map(len, sets)))[:-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
