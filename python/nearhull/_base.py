"""What all classifiers share: labels, ties, enrolment, explanations and persistence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from ._arrays import Arrays, Doubles, Indices
from ._estimator import is_learned, learned, revising, twin
from ._explanation import Evidence, Explanation
from ._gallery import Batch, ClassEntry, Gallery
from ._job import Job, blocks
from ._labels import Labels, accuracy, places_of

Classifier = TypeVar("Classifier", bound="GalleryClassifier")

# The error of a distance: a share of itself, and a share of the query. Distances above the snap to
# zero are never off by as much as `_CLOSE` of themselves.
_TIE, _ROUNDING, _CLOSE = 2e-10, 1e-14, 1e-4
# Inside several classes, scores are this share of the gaps to their nearest samples. That gives
# them the data's units, and keeps them below every distance that is not zero.
_TIE_SCALE = 2.0**-40
# Queries go through in blocks with about this many features or distances.
_BLOCK_ENTRIES = 1 << 24


class GalleryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that keeps a model of each class, and gives a query to the nearest.

    A subclass says how to fit a class (`_fit_classes`) and how to measure to it (`_distances`).

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    gallery_ : Gallery
        The samples and the fitted arrays, class by class.
    """

    gallery_: Gallery
    n_features_in_: int
    n_jobs: int | None
    progress: bool

    # The parameters that shape the fitted state. The others may be changed at any time.
    _fitted_by: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _read_batch(self, X: Any, y: Any, sample_ids: Any, gallery: Gallery | None) -> Batch:
        """Validate training data for `gallery`, or else for a new one."""

    @abstractmethod
    def _read_queries(self, X: Any) -> Any:
        """Queries as a sequence that can be sliced."""

    def _read_block(self, queries: Any, rows: range) -> Any:
        """Some of those, ready to be measured."""
        return queries[rows.start : rows.stop]

    @abstractmethod
    def _fit_classes(
        self, entries: Sequence[ClassEntry], others: Sequence[ClassEntry], job: Job
    ) -> list[Arrays]:
        """The model of each of `entries`, which join the fitted `others`."""

    def _prepare_classes(self, entries: Sequence[ClassEntry], job: Job) -> Sequence[Any]:
        """For each class, what speeds up queries but is not saved."""
        return [None] * len(entries)

    def _fit_shared(self, entries: Sequence[ClassEntry], job: Job) -> Arrays:
        """What is fitted to all classes together."""
        return {}

    def _prepare(self, gallery: Gallery, job: Job) -> Any:
        """The `prepared` state of the whole gallery."""
        return [entry.prepared for entry in gallery.entries]

    @abstractmethod
    def _distances(self, gallery: Gallery, queries: Any, nearest_only: bool, job: Job) -> Doubles:
        """Distances from valid queries. With `nearest_only`, only each row's argmin must hold."""

    @abstractmethod
    def _sample_gaps(self, entry: ClassEntry, queries: Any, rows: Indices) -> Doubles:
        """The distance from each of the queries `rows` to the nearest sample of a class."""

    @abstractmethod
    def _evidence(
        self, gallery: Gallery, index: int, queries: Any, rows: Indices, job: Job
    ) -> list[Evidence]:
        """What explains each of the queries `rows` by the class at `index`."""

    @property
    def classes_(self) -> Labels:
        """The labels, sorted."""
        return self.gallery_.classes

    def fit(self: Classifier, X: Any, y: Any, *, sample_ids: Any = None) -> Classifier:
        """Model each class by its samples, which are copied.

        Parameters
        ----------
        X
            For ``Nearest*`` classifiers, an array of shape (n_samples, n_features). For ``Mutual*``
            ones, a sequence of such arrays of any lengths; the sets of a class are pooled.
        y : array-like
            A label for each row or set.
        sample_ids : array-like, optional
            Text, a path or an integer that `explain` gives for each row. For sets, one sequence a
            set, or one id for a whole set. By default rows are numbered in the order given.
        """
        with revising(self) as draft:
            classes, entries = draft._read_batch(X, y, sample_ids, None)
            settings = {name: getattr(self, name) for name in self._fitted_by}
            count = sum(len(entry.samples) for entry in entries)
            draft._install(Gallery(classes, tuple(entries), settings, count), range(len(entries)))
        return self

    def enroll(self: Classifier, X: Any, y: Any, *, sample_ids: Any = None) -> Classifier:
        """Add classes, or samples to classes, as if all had been given to `fit`.

        Only the classes in `y` are fitted again, with whatever all classes share. Other threads
        may predict meanwhile. On a model that is not fitted, this is `fit`.
        """
        with revising(self) as draft:
            if not hasattr(self, "gallery_"):
                draft.fit(X, y, sample_ids=sample_ids)
            else:
                gallery = self._gallery()
                draft._install(*gallery.merged(self._read_batch(X, y, sample_ids, gallery)))
        return self

    def forget(self: Classifier, label: Any) -> Classifier:
        """Remove a class, or a list of classes, as if `fit` had never seen their samples."""
        with revising(self) as draft:
            gallery = self._gallery()
            draft._install(gallery.without(places_of(gallery.classes, label)), [])
        return self

    def distances(self, X: Any) -> Doubles:
        """The distance from each query to each class, shaped (n_queries, n_classes).

        For the angle methods it is 1 less the similarity.
        """
        gallery, queries = self._gallery(), self._read_queries(X)
        result = np.empty((len(queries), len(gallery.entries)))
        with self._job(len(queries), "query") as job:
            for rows, _, distances in self._measure(gallery, queries, False, job):
                result[rows] = distances
        return result

    def predict(self, X: Any) -> Labels:
        """The nearest class of each query. Among tied classes, the nearest sample decides."""
        gallery, queries = self._gallery(), self._read_queries(X)
        nearest = np.empty(len(queries), np.intp)
        with self._job(len(queries), "query") as job:
            for rows, block, distances in self._measure(gallery, queries, True, job):
                nearest[rows] = self._scores(gallery, block, distances).argmax(axis=1)
        return gallery.classes[nearest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of queries that `predict` gives their label in `y`."""
        return accuracy(self.predict(X), y, sample_weight)

    def decision_function(self, X: Any) -> Doubles:
        """Minus the distances, with ties lifted so that the largest is the class of `predict`.

        The shape is (n_queries, n_classes). For two classes it is (n_queries,), and positive
        means the second.
        """
        gallery, queries = self._gallery(), self._read_queries(X)
        scores = np.empty((len(queries), len(gallery.entries)))
        with self._job(len(queries), "query") as job:
            for rows, block, distances in self._measure(gallery, queries, False, job):
                scores[rows] = self._scores(gallery, block, distances)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def explain(self, X: Any) -> list[Explanation]:
        """For each query, its class, the runner-up and the training samples behind the answer."""
        gallery, queries = self._gallery(), self._read_queries(X)
        labels, explanations = [*gallery.classes.tolist(), None], []
        with self._job(len(queries), "query") as job:
            for _, block, distances in self._measure(gallery, queries, False, job):
                # A last class at infinity is the runner-up of a gallery of one.
                scores = np.c_[
                    self._scores(gallery, block, distances), np.full(len(block), -np.inf)
                ]
                ranking = np.argsort(-scores, axis=1, kind="stable")[:, :2]
                gaps = np.take_along_axis(np.c_[distances, -scores[:, -1]], ranking, 1).tolist()
                evidence: dict[int, Evidence] = {}
                for index in np.unique(ranking[:, 0]).tolist():
                    rows = np.flatnonzero(ranking[:, 0] == index)
                    found = self._evidence(gallery, index, block, rows, job)
                    evidence.update(zip(rows.tolist(), found, strict=True))
                for row, (first, second) in enumerate(ranking):
                    ids = gallery.entries[first].sample_ids[evidence[row].rows]
                    nearest, (gap, next_gap) = labels[first], gaps[row]
                    answer = nearest, nearest, gap, labels[second], next_gap
                    explanations.append(Explanation(*answer, ids, *evidence[row][1:]))
        return explanations

    def _job(self, total: int, unit: str) -> Job:
        return Job(self.n_jobs, self.progress and total > 0, total, unit)

    def _gallery(self) -> Gallery:
        """The snapshot for one call."""
        if not hasattr(self, "gallery_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        gallery = self.gallery_
        for name, value in gallery.settings.items():
            if getattr(self, name) != value:
                raise NotFittedError(f"{name} was {value!r} when this model was fitted; fit again")
        return gallery

    def _install(self, gallery: Gallery, touched: Sequence[int]) -> None:
        """Fit the classes at the places `touched` and what all share, and keep the result."""
        entries = list(gallery.entries)
        with self._job(len(touched), "class") as job:
            if touched:
                fresh, others = [entries[place] for place in touched], entries.copy()
                for place in reversed(touched):
                    del others[place]
                models = self._fit_classes(fresh, others, job)
                fresh = [replace(e, model=model) for e, model in zip(fresh, models, strict=True)]
                for place, entry in zip(touched, self._prepared(fresh, job), strict=True):
                    entries[place] = entry
            gallery = replace(
                gallery, entries=tuple(entries), shared=self._fit_shared(entries, job)
            )
            self.gallery_ = replace(gallery, prepared=self._prepare(gallery, job))

    def _prepared(self, entries: Sequence[ClassEntry], job: Job) -> tuple[ClassEntry, ...]:
        pairs = zip(entries, self._prepare_classes(entries, job), strict=True)
        return tuple(replace(entry, prepared=prepared) for entry, prepared in pairs)

    def _measure(
        self, gallery: Gallery, queries: Any, nearest_only: bool, job: Job
    ) -> Iterator[tuple[slice, Any, Doubles]]:
        """Block by block: the rows, their queries and their distances."""
        width = max(len(gallery.entries), self.n_features_in_)
        for rows in blocks(len(queries), _BLOCK_ENTRIES // width):
            block = self._read_block(queries, rows)
            distances = self._distances(gallery, block, nearest_only, job)
            self._level_ties(block, distances)
            yield slice(rows.start, rows.stop), block, distances

    def _magnitude(self, query: Any) -> float:
        """The size of a query, in the units of its distances."""
        return float(np.linalg.norm(np.asarray(query, np.float64)))

    def _level_ties(self, queries: Any, distances: Doubles) -> None:
        """Make equal to the least of their row the distances that differ from it by rounding."""
        least = distances.min(axis=1, keepdims=True)
        is_close = (distances > least) & (distances <= least * (1 + _CLOSE))
        for row in np.flatnonzero(is_close.any(axis=1)):
            limit = least[row] * (1 + _TIE) + _ROUNDING * self._magnitude(queries[row])
            distances[row, distances[row] <= limit] = least[row]

    def _scores(self, gallery: Gallery, queries: Any, distances: Doubles) -> Doubles:
        """Minus the distances, with each tie settled by the classes' nearest samples."""
        scores, least = -distances, distances.min(axis=1)
        is_least = distances == least[:, None]
        rows = np.flatnonzero(is_least.sum(axis=1) > 1)
        if len(rows) == 0:
            return scores
        tied = is_least[rows]
        gaps = np.zeros(tied.shape)
        for index in np.flatnonzero(tied.any(axis=0)):
            here = tied[:, index]
            gaps[here, index] = self._sample_gaps(gallery.entries[index], queries, rows[here])
        lifts = _TIE_SCALE * (gaps.max(axis=1, keepdims=True) - gaps)
        # A tie outside the classes is settled by the least step, so that its score stays true.
        winners = np.where(tied, gaps, np.inf).argmin(axis=1)
        scores[rows, winners] = np.nextafter(-least[rows], np.inf)
        scores[rows] = np.where(tied & (least[rows, None] == 0), lifts, scores[rows])
        return scores

    def _export(self) -> dict[str, Any]:
        return {**learned(self), "gallery_": self.gallery_.export()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: state[name] for name in filter(is_learned, state)})
        gallery = Gallery.restore(state["gallery_"], self.n_features_in_)
        fitted = twin(self, **{name: gallery.settings[name] for name in self._fitted_by})
        with Job(self.n_jobs) as job:
            gallery = replace(gallery, entries=fitted._prepared(gallery.entries, job))
            self.gallery_ = replace(gallery, prepared=fitted._prepare(gallery, job))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "gallery_" in state:
            state["gallery_"] = state["gallery_"].export()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "gallery_" in state:
            self._restore(learned(self))
