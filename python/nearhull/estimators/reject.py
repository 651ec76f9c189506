"""A wrapper that lets any classifier answer "unknown"."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from ..calibration import conformal
from ..calibration.conformal import Known, Thresholds
from ..gallery.explanation import Explanation
from ..support.arrays import Doubles, Indices, rows_by_code
from ..support.atomic import atomic_update, shallow_copy
from ..support.job import Job
from ..support.labels import Labels, accuracy, as_groups, as_labels, label_kind, places_of
from .base import GalleryClassifier
from .inputs import Samples, read_queries, read_rows
from .trials import as_known, calibration


@dataclass(frozen=True, eq=False)
class _State:
    """All that is fitted, replaced in one assignment."""

    estimator: GalleryClassifier
    # For each class, the group of each of its rows or sets.
    groups: dict[Any, NDArray[np.int64]]
    # The queries given to `calibrate`, if any.
    queries: Known | None = None
    thresholds: Thresholds | None = None
    # The rate that those are for, and the held-out groups that there were.
    rate: float = 0.0
    held_out: int = 0

    @cached_property
    def sizes(self) -> Indices:
        """The number of groups in each class."""
        return np.array([len(np.unique(self.groups[c])) for c in self.estimator.classes_.tolist()])


class RejectUnknown(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Answer "unknown" to queries that are too far from every class, at a chosen false-reject rate.

    The threshold needs no unknown examples. It is a conformal quantile of known queries, held out
    of the gallery in folds or given to `calibrate`. That takes ``1 / false_reject_rate - 1`` of
    them, or as many groups. With fewer, `fit` still enrols the gallery, and `predict` says what is
    missing.

    Small classes beside much larger ones get more lenient thresholds. Their rate can still be
    higher than asked, where the classifier finds a large class nearer to their queries.

    Parameters
    ----------
    estimator : a nearhull classifier
    false_reject_rate : float
        The share of known queries that may be rejected, on average.
    unknown_label : optional
        By default ``"unknown"`` for text labels, and -1 for others.
    threshold : float, optional
        Reject where `score_samples` is below this, and do not calibrate.

    Attributes
    ----------
    estimator_ : the fitted classifier
    threshold_ : float
        Queries with a lower `score_samples` are rejected.
    unknown_label_
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from nearhull import NearestConvexHull
    >>> X = np.random.default_rng(0).normal(size=(60, 8)) + np.repeat([[0], [9]], 30, axis=0)
    >>> model = RejectUnknown(NearestConvexHull()).fit(X, ["ash"] * 30 + ["oak"] * 30)
    >>> model.predict([[9] * 8, [-40] * 8]).tolist()
    ['oak', 'unknown']
    """

    state_: _State

    def __init__(
        self,
        estimator: GalleryClassifier,
        false_reject_rate: float = 0.05,
        unknown_label: Any = None,
        *,
        threshold: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.false_reject_rate = false_reject_rate
        self.unknown_label = unknown_label
        self.threshold = threshold

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_ids: Any = None) -> "RejectUnknown":
        """Fit a clone of the classifier, and calibrate on held-out folds.

        Parameters
        ----------
        X, y, sample_ids
            As for the classifier.
        groups : array-like, optional
            An id for each row or set. Those that share one, such as the frames of a track, are
            held out together.
        """
        if not isinstance(self.estimator, GalleryClassifier):
            raise ValueError(
                f"estimator must be a nearhull classifier, not a {type(self.estimator).__name__}. "
                "In a pipeline, make RejectUnknown the last step"
            )
        with atomic_update(self) as draft, Job(None):
            state = _State(clone(self.estimator).fit(X, y, sample_ids=sample_ids), {})
            draft.state_ = self._calibrated(_with_groups(state, y, groups))
        return self

    def enroll(
        self, X: Any, y: Any, *, groups: Any = None, sample_ids: Any = None
    ) -> "RejectUnknown":
        """Add classes, or samples to classes, and calibrate again."""
        with atomic_update(self) as draft, Job(None):
            if not hasattr(self, "state_"):
                draft.fit(X, y, groups=groups, sample_ids=sample_ids)
            else:
                state = replace(
                    self.state_,
                    estimator=shallow_copy(self.estimator_).enroll(X, y, sample_ids=sample_ids),
                )
                draft.state_ = self._calibrated(_with_groups(state, y, groups))
        return self

    def forget(self, label: Any) -> "RejectUnknown":
        """Remove classes with their samples and calibration queries, and calibrate again."""
        with atomic_update(self) as draft, Job(None):
            state = self._state()
            estimator = shallow_copy(state.estimator).forget(label)
            groups = {kept: state.groups[kept] for kept in estimator.classes_.tolist()}
            queries = state.queries and state.queries.take(
                np.flatnonzero([known in groups for known in state.queries.y.tolist()])
            )
            draft.state_ = self._calibrated(_State(estimator, groups, queries))
            if state.thresholds is not None:
                draft._thresholds(draft.state_, ValueError, f"without the class {label!r}, ")
        return self

    def calibrate(self, X: Any, y: Any, *, groups: Any = None) -> "RejectUnknown":
        """Set the threshold by known queries that are not in the gallery.

        They are kept, to calibrate again after `enroll` and `forget`.
        """
        if self.threshold is not None:
            raise ValueError("threshold is set by hand; set it to None to calibrate")
        with atomic_update(self) as draft, Job(None):
            state = self._state()
            index = state.estimator.index_
            rows = read_rows(read_queries(state.estimator, index.model, X), y, None, 0)
            places = places_of(index.labels, rows.labels.tolist())
            rows = rows._replace(labels=index.labels[places]).take(
                np.argsort(places, kind="stable")
            )
            by_class = _with_groups(_State(state.estimator, {}), y, groups).groups
            queries = as_known(*Samples.of(rows, as_sets=index.holds_sets)[:2], by_class)
            draft.state_ = self._calibrated(replace(state, queries=queries))
            draft._thresholds(draft.state_, ValueError)
        return self

    def score_samples(self, X: Any) -> Doubles:
        """How known each query looks: higher is more, and below `threshold_` is rejected."""
        return self._judge(self._state(), X)[1]

    def predict(self, X: Any) -> Labels:
        """The nearest class of each query, or the unknown label."""
        state = self._state()
        threshold, unknown = self._threshold(state), self._unknown(state)
        nearest, scores = self._judge(state, X)
        classes = state.estimator.classes_
        # A common type would turn numbers into text, and uint64 with -1 into floats.
        is_alike = label_kind(unknown) == label_kind(classes[0]) and classes.dtype != np.uint64
        labels = np.append(classes, np.array([unknown], None if is_alike else object))
        return labels[np.where(scores < threshold, -1, nearest)]

    def explain(self, X: Any) -> list[Explanation]:
        """The classifier's explanations, with the unknown label on the rejected queries."""
        fixed = shallow_copy(self)
        pairs = zip(fixed.estimator_.explain(X), fixed.predict(X).tolist(), strict=True)
        return [explanation._replace(label=label) for explanation, label in pairs]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of queries that `predict` gives their label in `y`."""
        return accuracy(self.predict(X), y, sample_weight)

    def distances(self, X: Any) -> Doubles:
        """The classifier's distances."""
        return self.estimator_.distances(X)

    def decision_function(self, X: Any) -> Doubles:
        """The classifier's scores of the known classes."""
        return self.estimator_.decision_function(X)

    @property
    def estimator_(self) -> GalleryClassifier:
        return self._state().estimator

    @property
    def classes_(self) -> Labels:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    @property
    def threshold_(self) -> float:
        return self._threshold(self._state())

    @property
    def unknown_label_(self) -> Any:
        return self._unknown(self._state())

    def _state(self) -> _State:
        if not hasattr(self, "state_"):
            raise NotFittedError("This RejectUnknown is not fitted yet; call fit first")
        return self.state_

    def _unknown(self, state: _State) -> Any:
        kind = label_kind(state.estimator.classes_[0])
        default = "unknown" if kind == "text" else -1
        unknown = default if self.unknown_label is None else self.unknown_label
        if np.ndim(unknown) != 0:
            raise ValueError(f"unknown_label must be one value, but is {unknown!r}")
        if label_kind(unknown) == kind and unknown in state.groups:
            raise ValueError(f"{unknown!r} is a class, so choose another unknown_label")
        return unknown

    def _threshold(self, state: _State) -> float:
        if self.threshold is None:
            return -float(self._thresholds(state, NotFittedError).table[-1, -1])
        if not isinstance(self.threshold, Real) or np.isnan(self.threshold):
            raise ValueError(f"threshold must be a number or None, but is {self.threshold!r}")
        return float(self.threshold)

    def _thresholds(self, state: _State, error: type[Exception], prefix: str = "") -> Thresholds:
        if state.rate != self.false_reject_rate:
            raise error("this model is not calibrated for its false_reject_rate; fit again")
        if state.thresholds is None:
            raise error(
                f"{prefix}too little data to calibrate: a false_reject_rate of {state.rate} needs "
                f"{conformal.groups_needed(state.rate)} held-out samples, sets or groups, and "
                f"there are {state.held_out}. Enrol more than one for some classes, pass known "
                "queries to calibrate(X, y), raise the rate, or set threshold= by hand"
            )
        return state.thresholds

    def _calibrated(self, state: _State) -> _State:
        rate = self.false_reject_rate
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"false_reject_rate must be between 0 and 1, but is {rate!r}")
        self._unknown(state)
        if self.threshold is not None:
            self._threshold(state)
            return _State(state.estimator, state.groups, state.queries)
        thresholds, held_out = calibration(state.estimator, state.groups, state.queries, rate)
        return replace(state, thresholds=thresholds, rate=float(rate), held_out=held_out)

    def _judge(self, state: _State, X: Any) -> tuple[Indices, Doubles]:
        """The place of each query's nearest class, and its score."""
        estimator, thresholds = state.estimator, state.thresholds
        index = estimator.index_
        queries = read_queries(estimator, index.model, X)
        with Job(estimator.n_jobs) as job:
            nearest = index.search(queries, 1, job).places[:, 0]
            scores = conformal.novelty(index.distances(queries, None, job))
            if thresholds is None:
                return nearest, -scores
            lengths = np.ones(len(queries), np.intp)
            if index.model.takes_sets:
                # Nothing is known of longer queries, so they are scored by a part of their frames.
                sets = [frames[index.model.usable_rows(frames)] for frames in queries]
                lengths, longest = np.array(list(map(len, sets))), thresholds.lengths[-1]
                if len(longer := np.flatnonzero(lengths > longest)):
                    parts = [conformal.spread_out(sets[row], longest) for row in longer]
                    distances = index.distances(parts, None, job)
                    scores[longer], lengths[longer] = conformal.novelty(distances), longest
        sizes = state.sizes[nearest]
        # Each query has its own threshold, so scores are shifted to make them all `threshold_`.
        own, common = thresholds.of(sizes, lengths), thresholds.table[-1, -1]
        return nearest, -np.where(own == common, scores, scores - own + common)

    def __nearhull_state__(self) -> dict[str, Any]:
        state = self.state_
        return {
            "estimator": state.estimator,
            "rate": state.rate,
            "held_out": state.held_out,
            "groups": [state.groups[label] for label in self.classes_.tolist()],
            "queries": state.queries and list(state.queries),
            "thresholds": state.thresholds and list(state.thresholds),
        }

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        self.state_ = replace(
            _State(**state),
            groups=dict(zip(state["estimator"].classes_.tolist(), state["groups"], strict=True)),
            queries=state["queries"] and Known(*state["queries"]),
            thresholds=state["thresholds"] and Thresholds(*state["thresholds"]),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _with_groups(state: _State, y: Any, groups: Any) -> _State:
    """`state` with the groups of newly enrolled rows or sets. Each is its own by default."""
    labels = as_labels(y, len(y))
    if groups is None:
        lowest = min((int(ids.min()) for ids in state.groups.values()), default=0)
        keys = min(lowest, 0) - 1 - np.arange(len(labels))
    else:
        # A digest lets a track go on in a later call, and keeps no names.
        names, codes = as_groups(groups, len(labels))
        digests = (blake2b(str(name).encode(), digest_size=7).digest() for name in names)
        keys = np.array([int.from_bytes(digest, "big") for digest in digests], np.int64)[codes]
    classes, codes = np.unique(labels, return_inverse=True)
    merged = dict(state.groups)
    for label, rows in zip(classes.tolist(), rows_by_code(codes), strict=True):
        merged[label] = np.concatenate([merged.get(label, keys[:0]), keys[rows]])
    return replace(state, groups=merged)
