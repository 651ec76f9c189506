"""The methods that all classifiers have, each a thin layer over the index."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..gallery.explanation import Explanation
from ..gallery.index import Index
from ..gallery.saving import export_index, restore_index
from ..models.base import ClassModel, Queries
from ..support.arrays import Doubles, as_count
from ..support.atomic import atomic_update
from ..support.job import Job
from ..support.labels import Label, Labels, accuracy, as_ids, as_list, places_of
from .inputs import (
    Data,
    NearestClasses,
    OneOrMoreLabels,
    SampleId,
    SampleIds,
    Samples,
    read_queries,
    read_rows,
)

if TYPE_CHECKING:
    from typing_extensions import Self


class GalleryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that keeps its samples, and gives a query to the nearest class."""

    index_: Index
    n_features_in_: int
    n_jobs: int | None
    progress: bool

    # The kind of class model, which says what input the classifier takes.
    _kind: ClassVar[type[ClassModel]]
    # The parameters that shape what is fitted. The others may be changed at any time.
    _fitted_by: ClassVar[tuple[str, ...]] = ()

    @property
    def classes_(self) -> Labels:
        """The labels, sorted, as a read-only array of shape (n_classes,)."""
        return self.index_.labels

    def predict(self, X: Data) -> Labels:
        """Give each query the label of its nearest class.

        Among tied classes, the one with the nearest sample wins.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
        """
        index, queries = self._read(X)
        with self._query_job(queries) as job:
            ranking = index.search(queries, 1, job, needs_distances=False)
        return index.labels[ranking.places[:, 0]]

    def nearest_classes(self, X: Data, k: int = 5) -> NearestClasses:
        """Find the nearest classes of each query, exactly.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.
        k : int, default=5
            How many classes to give. A model with fewer gives all that it has.

        Returns
        -------
        labels : ndarray of shape (n_queries, k)
            Nearest first. The first column is what `predict` gives.
        distances : ndarray of shape (n_queries, k)
        """
        index, queries = self._read(X)
        with self._query_job(queries) as job:
            ranking = index.search(queries, as_count(k, "k"), job)
        return NearestClasses(index.labels[ranking.places], ranking.distances)

    def distances(self, X: Data, classes: OneOrMoreLabels | None = None) -> Doubles:
        """Measure the distance from each query to each class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.
        classes : label or sequence of labels, default=None
            The classes to measure to, in the order of the columns. By default all of `classes_`.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_classes)
        """
        index, queries = self._read(X)
        places = None if classes is None else places_of(index.labels, classes)
        with self._query_job(queries) as job:
            return index.distances(queries, places, job)

    def decision_function(self, X: Data) -> Doubles:
        """Score each class by minus its distance, with ties settled as in `predict`.

        `HullClassifier` gives minus the squared distance, as its probabilities use that.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.

        Returns
        -------
        scores : ndarray of shape (n_queries, n_classes)
            For two classes the shape is (n_queries,), and a positive score means the second.
        """
        index, queries = self._read(X)
        with self._query_job(queries) as job:
            scores = self._decision_scores(index.scores(queries, job))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of queries that `predict` labels correctly.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.
        y : array-like of shape (n_queries,)
            The true labels.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each query counts.

        Returns
        -------
        accuracy : float
        """
        return accuracy(self.predict(X), y, sample_weight)

    def explain(self, X: Data) -> list[Explanation]:
        """Give each query's class, the runner-up, and the samples behind the answer.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
            Rows or sets, as in `fit`.

        Returns
        -------
        explanations : list of Explanation, of length n_queries
        """
        index, queries = self._read(X)
        with self._job(len(queries), "query", uses_blas=True) as job:
            return index.explain(queries, job)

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
        index = self._index()
        places = None if label is None else places_of(index.labels, label)
        if places is not None and len(places) == 0:
            raise ValueError("label must name at least one class")
        return Samples.of(index.store.rows(places), as_sets=index.holds_sets)

    def remove(self, sample_ids: SampleId | Iterable[SampleId]) -> Self:
        """Remove samples. A class goes with its last sample.

        Parameters
        ----------
        sample_ids : id or sequence of ids
            Every sample with one of these ids goes. If one is unknown, nothing changes.

        Returns
        -------
        self
        """
        given = as_list(sample_ids)
        ids = as_ids(given, len(given)).tolist()
        return self._edit(lambda index, job: index.remove(ids, job))

    def forget(self, label: OneOrMoreLabels) -> Self:
        """Remove classes with all their samples.

        Parameters
        ----------
        label : label or sequence of labels
            If one is unknown, nothing changes.

        Returns
        -------
        self
        """
        return self._edit(lambda index, job: index.forget(places_of(index.labels, label), job))

    def relabel(self, mapping: Mapping[Any, Label]) -> Self:
        """Rename classes. Those that end with the same label are merged.

        Parameters
        ----------
        mapping : dict
            The new label for each old one. All are renamed at once, so ``{"a": "b", "b": "a"}``
            swaps two. If an old label is unknown, nothing changes.

        Returns
        -------
        self
        """
        if not hasattr(mapping, "items"):
            raise ValueError(f"mapping must be a dict from old labels to new, but is {mapping!r}")
        return self._edit(lambda index, job: index.relabel(dict(mapping.items()), job))

    def _index(self) -> Index:
        """The snapshot for one call. Other threads may edit the model meanwhile."""
        if not hasattr(self, "index_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        index = self.index_
        changed = [name for name, value in self._settings.items() if getattr(self, name) != value]
        for name in changed:
            if name in self._fitted_by:
                was = self._settings[name]
                raise NotFittedError(f"{name} was {was!r} when this model was fitted; fit again")
        return self._updated(index) if changed else index

    def _updated(self, index: Index) -> Index:
        """`index` under parameters that have changed, though none that it was fitted by."""
        return index

    def _decision_scores(self, scores: Doubles) -> Doubles:
        return scores

    def _install(self, index: Index) -> None:
        self.index_ = index
        self._settings = self.get_params()

    def _read(self, X: Data) -> tuple[Index, Queries]:
        return self._index(), read_queries(self, self._kind, X)

    def _job(self, total: int | None, unit: str, *, uses_blas: bool) -> Job:
        return Job(self.n_jobs, progress=self.progress, total=total, unit=unit, uses_blas=uses_blas)

    def _query_job(self, queries: Queries) -> Job:
        return self._job(len(queries), "query", uses_blas=self._kind.uses_blas)

    def _edit_job(self) -> Job:
        return self._job(None, "class", uses_blas=self._kind.uses_blas)

    def _edit(self, change: Callable[[Index, Job], Index]) -> Self:
        with atomic_update(self) as draft, self._edit_job() as job:
            draft._install(change(self._index(), job))
            draft._after_edit()
        return self

    def _after_edit(self) -> None:
        """Bring what is kept beside the index up to date with it."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = self._kind.takes_vectors
        tags.input_tags.three_d_array = not self._kind.takes_vectors
        return tags


class PublishedClassifier(GalleryClassifier):
    """A classifier of the papers. Its parameters alone fix its class model.

    After any edits, it equals a fresh `fit` on its `samples()`.
    """

    @abstractmethod
    def _class_model(self) -> ClassModel:
        """The class model for the present parameters, which are checked here."""

    def fit(self, X: Data, y: ArrayLike, *, sample_ids: SampleIds | None = None) -> Self:
        """Model each class by its samples, which are copied.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            The ``Nearest*`` classifiers take one array, with a sample in each row. The
            ``Mutual*`` ones take a sequence of sets of any lengths, and pool those of a class.
        y : array-like of shape (n_samples,) or (n_sets,)
            Text, booleans or whole numbers.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            Text, a path or an integer for each row, which `explain` gives and `remove` takes. A
            set has one id, or a sequence with one for each frame. By default rows are numbered.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft, self._edit_job() as job:
            rows = read_rows(read_queries(draft, self._kind, X, reset=True), y, sample_ids, 0)
            draft._install(Index.build(draft._class_model(), rows, job))
        return self

    def enroll(self, X: Data, y: ArrayLike, *, sample_ids: SampleIds | None = None) -> Self:
        """Add classes, or samples to classes, as if all had been given to `fit`.

        Other threads may predict meanwhile. On a model that is not fitted, this is `fit`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            Rows or sets, as in `fit`.
        y : array-like of shape (n_samples,) or (n_sets,)
            Known or new labels.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            As in `fit`. A row with the label, id and values of one from an earlier call is not
            added again, so a call with ids is safe to retry.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft:
            if not hasattr(self, "index_"):
                draft.fit(X, y, sample_ids=sample_ids)
            else:
                index, queries = self._read(X)
                rows = read_rows(queries, y, sample_ids, index.next_id)
                with self._edit_job() as job:
                    draft._install(index.add(rows, job))
        return self

    def _updated(self, index: Index) -> Index:
        return index.using(self._class_model())

    def __nearhull_state__(self) -> dict[str, Any]:
        return {"index": export_index(self._index())}

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        with Job(self.n_jobs) as job:
            self._install(restore_index(self._class_model(), state["index"], job))
