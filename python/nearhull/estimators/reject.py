"""A wrapper that lets any classifier answer "unknown"."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ..calibration.groups import Groups
from ..calibration.judge import Judge
from ..calibration.novelty import Novelty
from ..calibration.open_set import GivenQueries, OpenSet
from ..calibration.preprocessing import Batch, Preprocessed, Preprocessing
from ..calibration.saving import export_open_set, restore_open_set
from ..calibration.sizes import radius_of
from ..calibration.thresholds import require_enough
from ..gallery.explanation import Explanation
from ..gallery.rows import Rows
from ..models.base import Queries
from ..support.arrays import Doubles
from ..support.atomic import atomic_update, shallow_copy
from ..support.job import Job
from ..support.labels import (
    Label,
    Labels,
    accuracy,
    as_labels,
    places_of,
)
from .base import GalleryClassifier, PublishedClassifier
from .hull_classifier import HullClassifier
from .inputs import (
    Data,
    OneOrMoreLabels,
    SampleId,
    SampleIds,
    read_queries,
    read_rows,
)
from .unknown_label import or_unknown, unknown_label
from .wrapper import Wrapper

if TYPE_CHECKING:
    from typing_extensions import Self


class _State(NamedTuple):
    """All that is fitted, which is replaced in one assignment."""

    estimator: HullClassifier | PublishedClassifier
    open_set: OpenSet


class RejectUnknown(Wrapper):
    """Answer "unknown" to queries that are too far from every class, at a chosen false-reject rate.

    It needs no unknown examples. The threshold comes from known samples that are held out of the
    gallery, or from queries given to `calibrate`. That takes ``1 / false_reject_rate - 1`` of
    them, where copies count once. With fewer, `fit` still enrols the gallery, and `predict` says
    what is missing.

    The rate holds on average, for every class size and query length. Edits are quick, and the
    gallery is calibrated again each time a quarter of it has changed.

    Parameters
    ----------
    estimator : a nearhull classifier
        A clone of it is fitted.
    false_reject_rate : float, default=0.05
        The share of known queries that may be rejected. A new rate needs no new `fit`, unless too
        few samples were held out for it.
    unknown_label : label, default=None
        By default ``"unknown"`` for text labels, and -1 for others.
    threshold : float, default=None
        Reject where `score_samples` is below this. While it is set, nothing is calibrated.

    Attributes
    ----------
    estimator_ : the fitted classifier
    threshold_ : float
        Queries with a lower `score_samples` are rejected.
    unknown_label_ : label
        What `predict` gives them.
    classes_ : ndarray of shape (n_classes,)
        The known labels, sorted.
    n_features_in_ : int
        The number of features that `fit` saw.

    Examples
    --------
    >>> from nearhull import NearestConvexHull
    >>> X = np.random.default_rng(0).normal(size=(60, 8)) + np.repeat([[0], [9]], 30, axis=0)
    >>> model = RejectUnknown(NearestConvexHull()).fit(X, ["ash"] * 30 + ["oak"] * 30)
    >>> model.predict([[9] * 8, [-40] * 8]).tolist()
    ['oak', 'unknown']
    """

    state_: _State

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        estimator: GalleryClassifier,
        false_reject_rate: float = 0.05,
        unknown_label: Label | None = None,
        *,
        threshold: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.false_reject_rate = false_reject_rate
        self.unknown_label = unknown_label
        self.threshold = threshold

    def fit(
        self,
        X: Data,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
    ) -> Self:
        """Fit a clone of the classifier, and calibrate on held-out samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            Rows or sets, whichever the classifier takes.
        y : array-like of shape (n_samples,) or (n_sets,)
            Text, booleans or whole numbers.
        groups : array-like of shape (n_samples,) or (n_sets,), default=None
            Rows or sets of a class that share an id, such as the frames of a track, are held out
            together. Sets and near copies always are.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            Text, a path or an integer for each row, which `explain` gives and `remove` takes. A
            set has one id, or one for each frame. By default rows are numbered.

        Returns
        -------
        self
        """
        if not isinstance(self.estimator, GalleryClassifier):
            raise ValueError(
                f"estimator must be a nearhull classifier, not a {type(self.estimator).__name__}. "
                "In a pipeline, make RejectUnknown the last step"
            )
        with atomic_update(self) as draft, Job(None):
            estimator = clone(self.estimator)
            rows = _enrol(estimator, X, y, groups, sample_ids)
            index = estimator.index_
            open_set = OpenSet(Novelty.of(index), Groups.none().extended(rows, groups))
            if isinstance(X, Preprocessed):
                has_sets = len(rows.ids) != len(X.X) or isinstance(X.X, list)
                batches = [Batch.of(X.inputs, rows, has_sets)]
                preprocessing = Preprocessing(X.steps, has_sets, batches, index.next_id)
                open_set = replace(open_set, preprocessing=preprocessing)
            draft.state_ = self._settled(_State(estimator, open_set))
        return self

    def enroll(
        self,
        X: Data,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
    ) -> Self:
        """Add classes, or samples to classes. On a model that is not fitted, this is `fit`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            Rows or sets, whichever the classifier takes.
        y : array-like of shape (n_samples,) or (n_sets,)
            Known or new labels.
        groups : array-like of shape (n_samples,) or (n_sets,), default=None
            As in `fit`. A group may go on from an earlier call.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            As in `fit`. A row with the label, id and values of one from an earlier call is not
            added again, so a call with ids is safe to retry.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft, Job(None):
            if not hasattr(self, "state_"):
                draft.fit(X, y, groups=groups, sample_ids=sample_ids)
                return self
            old, open_set = self.state_
            estimator = shallow_copy(old)
            rows = _enrol(estimator, X, y, groups, sample_ids)
            if estimator.index_ is old.index_:
                return self
            # Rows that did not come through the pipeline have no input to fit its steps again by.
            preprocessing = None
            if open_set.preprocessing is not None and isinstance(X, Preprocessed):
                preprocessing = open_set.preprocessing.extended(X.inputs, rows)
            open_set = replace(
                open_set.without_copies_of(rows, estimator.index_),
                groups=open_set.groups.extended(rows, groups),
                preprocessing=preprocessing,
            )
            draft.state_ = self._settled(
                _State(estimator, open_set.edited(old.index_, estimator.index_))
            )
        return self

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
        return self._edit(lambda estimator: estimator.remove(sample_ids))

    def forget(self, label: OneOrMoreLabels) -> Self:
        """Remove classes with their samples and their calibration queries.

        Parameters
        ----------
        label : label or sequence of labels
            If one is unknown, nothing changes.

        Returns
        -------
        self
        """
        return self._edit(lambda estimator: estimator.forget(label))

    def relabel(self, mapping: Mapping[Any, Label]) -> Self:
        """Rename classes. Those that end with the same label are merged.

        Parameters
        ----------
        mapping : dict
            The new label for each old one. All are renamed at once. If an old label is unknown,
            nothing changes.

        Returns
        -------
        self
        """
        return self._edit(lambda estimator: estimator.relabel(mapping), mapping)

    def calibrate(self, X: Data, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Set the threshold by known queries that are not in the gallery.

        They are kept to calibrate again after edits, until they are enrolled themselves.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
        y : array-like of shape (n_queries,)
            Their classes, which must be enrolled.
        groups : array-like of shape (n_queries,), default=None
            Queries of a class that share an id count as one.

        Returns
        -------
        self
        """
        if self.threshold is not None:
            raise ValueError("threshold is set by hand; set it to None to calibrate")
        with atomic_update(self) as draft:
            estimator, open_set = self._state()
            index = estimator.index_
            rows = read_rows(self._read(estimator, X), y, None, 0)
            rows = rows.take(np.arange(len(rows.ids)))
            rows = rows._replace(labels=index.labels[places_of(index.labels, rows.labels.tolist())])
            gallery = index.store.rows()
            radius = radius_of(gallery, index)
            open_set = replace(
                open_set, queries=GivenQueries(rows, Groups.none().extended(rows, groups))
            )
            open_set = open_set.without_copies_of(gallery, index, radius)
            known = open_set.given_queries(index, radius)
            n_groups = 0 if known is None else len(np.unique(known.sets.groups))
            require_enough(self._rate(), n_groups, ValueError)
            with self._job(estimator, None, "trial") as job:
                draft.state_ = _State(estimator, open_set.calibrated(index, self._rate(), job))
        return self

    def predict(self, X: Data) -> Labels:
        """Give each query its nearest class, or the unknown label.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        labels : ndarray of shape (n_queries,)
        """
        state = self._state()
        threshold = self._threshold(state)
        queries = self._read(state.estimator, X)
        with self._job(state.estimator, len(queries), "query") as job:
            places, is_accepted = self._judge(state, job).decide(queries, threshold)
        return or_unknown(state.estimator.classes_[places], is_accepted, self._unknown(state))

    def score_samples(self, X: Data) -> Doubles:
        """Score how known each query looks. Higher is more known.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        scores : ndarray of shape (n_queries,)
            A query whose score is below `threshold_` is rejected.
        """
        state = self._state()
        queries = self._read(state.estimator, X)
        with self._job(state.estimator, len(queries), "query") as job:
            return self._judge(state, job).scores(queries)

    def verify(self, X: Data, y: ArrayLike) -> NDArray[np.bool_]:
        """Say whether each query is accepted as the class that it claims to be.

        True claims are refused at the false-reject rate. The claimed class need not be the nearest.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
        y : array-like of shape (n_queries,)
            The claims, which must be enrolled classes.

        Returns
        -------
        is_accepted : ndarray of bool, of shape (n_queries,)
        """
        state = self._state()
        threshold = self._threshold(state)
        queries = self._read(state.estimator, X)
        places = places_of(state.estimator.classes_, as_labels(y, len(queries)).tolist())
        with self._job(state.estimator, len(queries), "query") as job:
            return self._judge(state, job).claim_scores(queries, places) >= threshold

    def explain(self, X: Data) -> list[Explanation]:
        """Give each query's label, its two nearest classes, and the samples behind the answer.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        explanations : list of Explanation, of length n_queries
            A rejected query has the unknown label as its `label`.
        """
        state = self._state()
        threshold = self._threshold(state)
        unknown = self._unknown(state)
        queries = self._read(state.estimator, X)
        with self._job(state.estimator, len(queries), "query") as job:
            explanations, scores = self._judge(state, job).explain(queries)
        return [
            explanation if score >= threshold else explanation._replace(label=unknown)
            for explanation, score in zip(explanations, scores.tolist(), strict=True)
        ]

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of queries that `predict` labels correctly.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets
        y : array-like of shape (n_queries,)
            The true labels. A stranger has the unknown label.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each query counts.

        Returns
        -------
        accuracy : float
        """
        return accuracy(self.predict(X), y, sample_weight)

    @property
    def estimator_(self) -> HullClassifier | PublishedClassifier:
        """The fitted classifier."""
        return self._state().estimator

    @property
    def threshold_(self) -> float:
        """Queries with a lower `score_samples` are rejected."""
        return self._threshold(self._state())

    @property
    def unknown_label_(self) -> Label:
        """What `predict` gives a rejected query."""
        return self._unknown(self._state())

    def _state(self) -> _State:
        if not hasattr(self, "state_"):
            raise NotFittedError("This RejectUnknown is not fitted yet; call fit first")
        return self.state_

    def _read(self, estimator: GalleryClassifier, X: Data) -> Queries:
        return read_queries(estimator, estimator.index_.model, X)

    def _job(self, estimator: GalleryClassifier, total: int | None, unit: str) -> Job:
        return Job(estimator.n_jobs, progress=estimator.progress, total=total, unit=unit)

    def _judge(self, state: _State, job: Job) -> Judge:
        estimator, open_set = state
        sizes = open_set.calibration.sizes if open_set.calibration else np.empty(0)
        return Judge(
            estimator.index_, open_set.novelty, open_set.thresholds(self._rate()), sizes, job
        )

    def _edit(
        self, change: Callable[[Any], object], renames: Mapping[Any, Label] | None = None
    ) -> Self:
        with atomic_update(self) as draft, Job(None):
            old, open_set = self._state()
            estimator = shallow_copy(old)
            change(estimator)
            if renames is not None:
                open_set = open_set.relabelled(dict(renames.items()))
            draft.state_ = self._settled(
                _State(estimator, open_set.edited(old.index_, estimator.index_))
            )
        return self

    def _settled(self, state: _State) -> _State:
        """`state` with the parameters checked, and calibrated if it has to be."""
        estimator, open_set = state
        rate = self._rate()
        self._unknown(state)
        if self.threshold is not None:
            self._threshold(state)
        elif open_set.is_stale(rate):
            with self._job(estimator, None, "trial") as job:
                return _State(estimator, open_set.calibrated(estimator.index_, rate, job))
        return state

    def _rate(self) -> float:
        rate = self.false_reject_rate
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"false_reject_rate must be between 0 and 1, but is {rate!r}")
        return float(rate)

    def _unknown(self, state: _State) -> Label:
        return unknown_label(self.unknown_label, state.estimator.classes_)

    def _threshold(self, state: _State) -> float:
        if self.threshold is not None:
            if not isinstance(self.threshold, Real) or np.isnan(self.threshold):
                raise ValueError(f"threshold must be a number or None, but is {self.threshold!r}")
            return float(self.threshold)
        calibration = state.open_set.calibration
        thresholds = state.open_set.thresholds(self._rate())
        if calibration is not None and thresholds is not None:
            require_enough(self._rate(), calibration.n_held_out, NotFittedError)
            return -float(thresholds.for_any[-1])
        if state.open_set.n_too_few is not None:
            require_enough(self._rate(), state.open_set.n_too_few, NotFittedError)
        raise NotFittedError("this model is not calibrated for its false_reject_rate; fit again")

    def __nearhull_state__(self) -> dict[str, Any]:
        return {"estimator": self.estimator_, **export_open_set(self.state_.open_set)}

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        estimator = state["estimator"]
        self.state_ = _State(estimator, restore_open_set(state, estimator.index_))
        if self.state_.open_set.calibration is None and self.state_.open_set.n_too_few is None:
            self.state_ = self._settled(self.state_)


def _enrol(
    estimator: HullClassifier | PublishedClassifier,
    X: Data | Preprocessed,
    y: ArrayLike,
    groups: ArrayLike | None,
    sample_ids: SampleIds | None,
) -> Rows:
    """Enrol into `estimator`, and return the rows as it has numbered them."""
    data = X.X if isinstance(X, Preprocessed) else X
    first_id = estimator.index_.next_id if hasattr(estimator, "index_") else 0
    if isinstance(estimator, HullClassifier):
        estimator.enroll(data, y, groups=groups, sample_ids=sample_ids)
    else:
        estimator.enroll(data, y, sample_ids=sample_ids)
    return read_rows(read_queries(estimator, estimator.index_.model, data), y, sample_ids, first_id)
