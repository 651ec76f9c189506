"""scikit-learn's pipeline, with the methods of a gallery passed through."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config, pipeline
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .calibration.audit import Suspect
from .calibration.preprocessing import Preprocessed
from .estimators.base import GalleryClassifier
from .estimators.inputs import NearestClasses, OneOrMoreLabels, SampleId, SampleIds, Samples
from .estimators.per_sample import PerSample
from .estimators.reject import RejectUnknown
from .gallery.explanation import Explanation
from .support.arrays import Doubles
from .support.atomic import atomic_update
from .support.labels import Label

if TYPE_CHECKING:
    from joblib import Memory
    from typing_extensions import Self

# Whatever the first step takes: features, sets, images or text.
Inputs = ArrayLike | Iterable[object]


def _passed_through(method: Callable[..., Any]) -> Any:
    """`method`, which is there only if the last step has one of that name."""
    return available_if(lambda self: hasattr(self.steps[-1][1], method.__name__))(method)


class Pipeline(pipeline.Pipeline):
    """A scikit-learn pipeline that passes on `enroll`, `explain` and the other gallery methods.

    Image paths serve as sample ids. Before `RejectUnknown`, the steps that learn from the samples
    are fitted again inside its folds, which keeps the false-reject rate honest. For that the model
    keeps their input too. Steps that learn nothing, such as ``CNNFeatures``, run only once.

    Parameters
    ----------
    steps : list of (name, estimator)
        Transformers, and then a classifier.
    transform_input : list of str, default=None
        Metadata of `fit` to transform along with `X`, under metadata routing.
    memory : str or joblib.Memory, default=None
        A cache for the fitted transformers.
    verbose : bool, default=False
        Print the time that each step takes to fit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of the last step.
    named_steps : dict
        The steps by their names.

    Examples
    --------
    >>> from sklearn.preprocessing import Normalizer
    >>> from nearhull import NearestConvexHull
    >>> model = Pipeline([("unit", Normalizer()), ("hull", NearestConvexHull())])
    >>> model.fit([[9, 0]], ["x"]).enroll([[0, 1]], ["y"]).predict([[1, 20]]).tolist()
    ['y']
    """

    steps: list[tuple[str, Any]]

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        transform_input: list[str] | None = None,
        memory: str | Memory | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)

    def fit(
        self,
        X: Inputs,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
        **params: object,
    ) -> Self:
        """Fit the transformers in turn, and then the last step.

        Parameters
        ----------
        X : sequence of n_samples inputs, or of sets of them
            What the first step takes.
        y : array-like of shape (n_samples,), default=None
            The labels.
        groups : array-like of shape (n_samples,), default=None
            For the last step: samples of a class that share an id are held out together.
        sample_ids : array-like of shape (n_samples,), default=None
            For the last step: a name for each sample. If `X` holds paths, they are the default.
        **params
            For the steps, each named ``step__parameter`` unless metadata routing is on.

        Returns
        -------
        self
        """
        name, last = self.steps[-1]
        if not isinstance(last, GalleryClassifier | RejectUnknown):
            given = {"groups": groups, "sample_ids": sample_ids}
            named = {key: value for key, value in given.items() if value is not None}
            super().fit(X, y, **named, **params)
            return self
        step_params = {}
        last_params = _metadata(X, groups, sample_ids)
        for key, value in params.items():
            if key.startswith(f"{name}__") and not get_config()["enable_metadata_routing"]:
                last_params[key.removeprefix(f"{name}__")] = value
            else:
                step_params[key] = value

        first_learner = self._first_learner()
        inputs = self._fit_steps(0, first_learner, X, y, step_params)
        features = self._fit_steps(first_learner, len(self.steps) - 1, inputs, y, step_params)
        self[-1].fit(self._handed_over(features, inputs), y, **last_params)
        return self

    @_passed_through
    def enroll(
        self,
        X: Inputs,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
    ) -> Self:
        """Add classes, or samples to classes. The transformers stay as they were fitted.

        On a pipeline that is not fitted, this is `fit`.

        Parameters
        ----------
        X : sequence of n_samples inputs, or of sets of them
            What the first step takes.
        y : array-like of shape (n_samples,)
            Known or new labels.
        groups : array-like of shape (n_samples,), default=None
            Samples of a class that share an id are held out together.
        sample_ids : array-like of shape (n_samples,), default=None
            A name for each sample. If `X` holds paths, they are the default. A sample with the
            label, id and features of one that is enrolled is not added again.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft:
            try:
                check_is_fitted(self[-1])
            except NotFittedError:
                draft.fit(X, y, groups=groups, sample_ids=sample_ids)
                return self
        first_learner = self._first_learner()
        inputs = _transformed(X, self.steps[:first_learner])
        features = _transformed(inputs, self.steps[first_learner:-1])
        self[-1].enroll(self._handed_over(features, inputs), y, **_metadata(X, groups, sample_ids))
        return self

    @_passed_through
    def remove(self, sample_ids: SampleId | Iterable[SampleId]) -> Self:
        """Remove samples from the last step. A class goes with its last sample.

        Parameters
        ----------
        sample_ids : id or sequence of ids
            Such as the paths that were enrolled. If one is unknown, nothing changes.

        Returns
        -------
        self
        """
        self[-1].remove(sample_ids)
        return self

    @_passed_through
    def forget(self, label: OneOrMoreLabels) -> Self:
        """Remove classes, with all their samples, from the last step.

        Parameters
        ----------
        label : label or sequence of labels
            If one is unknown, nothing changes.

        Returns
        -------
        self
        """
        self[-1].forget(label)
        return self

    @_passed_through
    def relabel(self, mapping: Mapping[Any, Label]) -> Self:
        """Rename classes. Those that end with the same label are merged.

        Parameters
        ----------
        mapping : dict
            The new label for each old one. If an old label is unknown, nothing changes.

        Returns
        -------
        self
        """
        self[-1].relabel(mapping)
        return self

    @_passed_through
    def calibrate(self, X: Inputs, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Set the threshold for "unknown" by known queries that are not in the gallery.

        Parameters
        ----------
        X : sequence of n_queries inputs, or of sets of them
        y : array-like of shape (n_queries,)
            Their classes, which must be enrolled.
        groups : array-like of shape (n_queries,), default=None
            Queries of a class that share an id count as one.

        Returns
        -------
        self
        """
        self[-1].calibrate(self._features(X), y, groups=groups)
        return self

    @_passed_through
    def nearest_classes(self, X: Inputs, k: int = 5) -> NearestClasses:
        """Find the nearest classes of each query, exactly.

        Parameters
        ----------
        X : sequence of n_queries inputs, or of sets of them
        k : int, default=5
            How many classes to give. A model with fewer gives all that it has.

        Returns
        -------
        labels, distances : ndarray of shape (n_queries, k)
            Nearest first.
        """
        nearest: NearestClasses = self[-1].nearest_classes(self._features(X), k)
        return nearest

    @_passed_through
    def distances(self, X: Inputs, classes: OneOrMoreLabels | None = None) -> Doubles:
        """Measure the distance from each query to each class.

        Parameters
        ----------
        X : sequence of n_queries inputs, or of sets of them
        classes : label or sequence of labels, default=None
            The classes to measure to, in the order of the columns. By default all of `classes_`.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_classes)
        """
        distances: Doubles = self[-1].distances(self._features(X), classes)
        return distances

    @_passed_through
    def explain(self, X: Inputs) -> list[Explanation]:
        """Give each query's class, the runner-up, and the samples behind the answer.

        Parameters
        ----------
        X : sequence of n_queries inputs, or of sets of them

        Returns
        -------
        explanations : list of Explanation, of length n_queries
        """
        return list(self[-1].explain(self._features(X)))

    @_passed_through
    def verify(self, X: Inputs, y: ArrayLike) -> NDArray[np.bool_]:
        """Say whether each query is accepted as the class that it claims to be.

        Parameters
        ----------
        X : sequence of n_queries inputs, or of sets of them
        y : array-like of shape (n_queries,)
            The claims, which must be enrolled classes.

        Returns
        -------
        is_accepted : ndarray of bool, of shape (n_queries,)
        """
        return np.asarray(self[-1].verify(self._features(X), y))

    @_passed_through
    def audit(self) -> list[Suspect]:
        """Rank the enrolled samples by how unlikely their label is when they are held out.

        Returns
        -------
        suspects : list of named tuples ``(sample_id, label, suggestion, probability)``
            The least probable label comes first.
        """
        return list(self[-1].audit())

    @_passed_through
    def samples(self, label: OneOrMoreLabels | None = None) -> Samples:
        """Give a copy of what the last step has enrolled. Those are features, not inputs.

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
        samples: Samples = self[-1].samples(label)
        return samples

    def _features(self, X: Inputs) -> Any:
        return _transformed(X, self.steps[:-1])

    def _first_learner(self) -> int:
        """The place of the first step that `RejectUnknown` fits again, or else of the last."""
        n_transformers = len(self.steps) - 1
        if not isinstance(self[-1], RejectUnknown):
            return n_transformers
        learners = (place for place in range(n_transformers) if _learns(self.steps[place][1]))
        return next(learners, n_transformers)

    def _fit_steps(self, start: int, stop: int, X: Any, y: Any, params: dict[str, object]) -> Any:
        """Fit the steps from `start` up to `stop` with their `params`, and return their output."""
        # scikit-learn caches every step but the last, and the others must be there to be named.
        steps = [
            (name, step if start <= place < stop else "passthrough")
            for place, (name, step) in enumerate(self.steps)
        ]
        part = pipeline.Pipeline(**self.get_params(deep=False) | {"steps": steps})
        output = part.fit_transform(X, y, **params) if start < stop else X
        self.steps = [*self.steps[:start], *part.steps[start:stop], *self.steps[stop:]]
        return output

    def _handed_over(self, features: Any, inputs: Any) -> Any:
        learners = self.steps[self._first_learner() : -1]
        if not learners:
            return features
        return Preprocessed(features, inputs, clone(pipeline.Pipeline(learners)))


def make_pipeline(
    *steps: BaseEstimator, memory: str | None = None, verbose: bool = False
) -> Pipeline:
    """Make a `Pipeline` whose steps are named after their classes.

    Parameters
    ----------
    *steps : estimators
        Transformers, and then a classifier.
    memory : str or joblib.Memory, default=None
        A cache for the fitted transformers.
    verbose : bool, default=False
        Print the time that each step takes to fit.

    Returns
    -------
    pipeline : Pipeline

    Examples
    --------
    >>> from sklearn.preprocessing import Normalizer
    >>> from nearhull import HullClassifier
    >>> list(make_pipeline(Normalizer(), HullClassifier()).named_steps)
    ['normalizer', 'hullclassifier']
    """
    return Pipeline(pipeline.make_pipeline(*steps).steps, memory=memory, verbose=verbose)


def _learns(step: Any) -> bool:
    """Whether what a transformer does depends on the samples that it was fitted to."""
    if step is None or step == "passthrough":
        return False
    if isinstance(step, PerSample):
        return _learns(step.transformer)
    if isinstance(step, pipeline.Pipeline):
        return any(_learns(inner) for _, inner in step.steps)
    return bool(getattr(step, "learns_from_samples", get_tags(step).requires_fit))


def _transformed(X: Any, steps: list[tuple[str, Any]]) -> Any:
    for _, step in steps:
        if step is not None and step != "passthrough":
            X = step.transform(X)
    return X


def _metadata(X: Any, groups: ArrayLike | None, sample_ids: SampleIds | None) -> dict[str, object]:
    given = {"groups": groups, "sample_ids": _paths(X) if sample_ids is None else sample_ids}
    return {name: value for name, value in given.items() if value is not None}


def _paths(X: Any) -> list[Any] | None:
    """The entries of `X`, if they are paths or sets of paths. Text counts if it names a file."""
    if len(getattr(X, "shape", ())) > 1 and getattr(X, "dtype", np.dtype(float)).kind not in "OU":
        return None

    def is_path(entry: object) -> bool:
        return isinstance(entry, os.PathLike) or (isinstance(entry, str) and os.path.isfile(entry))

    def is_set_of_paths(entry: object) -> bool:
        return isinstance(entry, list | tuple | np.ndarray) and all(map(is_path, entry))

    return list(X) if all(map(is_path, X)) or all(map(is_set_of_paths, X)) else None
