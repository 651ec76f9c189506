"""Calibration on the parts of a gallery that are held out to stand for the queries to come."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ..calibration.conformal import (
    Known,
    Rehearsal,
    Thresholds,
    calibrated,
    groups_needed,
    query_lengths,
)
from ..calibration.folds import FOLDS, dealt_folds, group_ranks
from ..support.arrays import Indices
from ..support.atomic import shallow_copy
from ..support.job import Job
from .base import GalleryClassifier

# More held-out queries than this, or than ten times the least number, add only time.
_ENOUGH = 2_000


class Trial(NamedTuple):
    """The places in a gallery to fit on, and those to query."""

    train: Indices
    test: Indices


def count_groups(known: Known, trials: list[Trial]) -> int:
    """How many groups the trials hold out."""
    return len(
        np.unique(np.concatenate([known.groups[:0], *(known.groups[t.test] for t in trials)]))
    )


def _capped(known: Known, folds: Indices, needed: int) -> Indices:
    """`folds` with -1 for the queries beyond what is enough, keeping as many groups as it can."""
    held, most = np.flatnonzero(folds >= 0), max(_ENOUGH, 10 * needed)
    if len(held) <= most:
        return folds
    held = np.random.default_rng(0).permutation(held)
    turns = group_ranks(known.groups[held], np.arange(len(held)))[1]
    capped = np.full_like(folds, -1)
    chosen = held[np.argsort(turns, kind="stable")[:most]]
    capped[chosen] = folds[chosen]
    return capped


def _trials(known: Known, folds: Indices, needed: int) -> list[Trial]:
    queried = _capped(known, folds, needed)
    trials = (Trial(np.flatnonzero(folds != f), np.flatnonzero(queried == f)) for f in range(FOLDS))
    return [trial for trial in trials if len(trial.test)]


def ordinary_trials(known: Known, needed: int) -> list[Trial]:
    """Cross-validation over the classes that have more than one group."""
    return _trials(known, dealt_folds(known.y, known.groups), needed)


def thinned_trials(known: Known, needed: int) -> Iterator[tuple[int, list[Trial]]]:
    """Trials for the classes that are far smaller than those that ordinary trials mostly query.

    A class of one photo is farther from its own queries than a class of fifty. So for such sizes,
    larger classes take turns to be cut down to them. Yields the largest size that each stands for.
    """
    classes, ranks, counts = group_ranks(known.y, known.groups)
    typical = np.median(counts[counts > 1])
    for size in np.unique(2 ** np.log2(counts[2 * counts <= typical]).astype(int)).tolist():
        trials = _trials(known, np.where(ranks >= size, classes % FOLDS, -1), needed)
        if count_groups(known, trials) >= needed:
            yield min(2 * size - 1, int(typical // 2)), trials


def as_known(X: Any, y: Any, groups: Mapping[Any, NDArray[np.int64]]) -> Known:
    """Rows or sets in the order of their labels, with their groups."""
    return Known(X, y, np.concatenate([groups[label] for label in np.unique(y).tolist()]))


def calibration(
    estimator: GalleryClassifier,
    groups: Mapping[Any, NDArray[np.int64]],
    queries: Known | None,
    rate: float,
) -> tuple[Thresholds | None, int]:
    """The thresholds by `queries`, or else by folds of the gallery, and the groups held out.

    There are no thresholds if those are too few.
    """
    needed, gallery = groups_needed(rate), estimator.index_
    plain = shallow_copy(estimator)
    plain.progress = False
    plain.__dict__.pop("feature_names_in_", None)
    known = queries or as_known(*estimator.samples()[:2], groups)
    everything = np.arange(len(known.y))
    trials = [Trial(everything[:0], everything)] if queries else ordinary_trials(known, needed)
    held_out = count_groups(known, trials)
    if held_out < needed:
        return None, held_out

    def usable(part: Known) -> Known:
        if not gallery.model.takes_sets:
            return part
        return part._replace(X=[rows[gallery.model.usable_rows(rows)] for rows in part.X])

    lengths = np.ones(1, np.intp)
    if gallery.model.takes_sets:
        tested = usable(known.take(np.concatenate([trial.test for trial in trials])))
        lengths = query_lengths(tested.X, [7])

    def rehearsal(trial: Trial, is_thinned: bool) -> Rehearsal:
        train, test = known.take(trial.train), usable(known.take(trial.test))
        if is_thinned:
            # All queries of a small class share the luck of its few samples, and so are one group.
            test = test._replace(groups=np.searchsorted(gallery.labels, test.y))
        model = plain if queries else clone(plain).fit(train.X, train.y)
        settled = np.full((len(model.classes_), len(lengths)), np.inf)
        if thinned:
            classes, _, counts = group_ranks(train.y, train.groups)
            settled[classes] = thresholds.table[np.searchsorted(sizes, counts)]
        job.advance(1)
        return Rehearsal(model.distances, test, settled)

    thinned = {} if queries else dict(thinned_trials(known, needed))
    rounds, sizes = [*thinned.values(), trials], np.array(list(thinned), np.intp)
    thresholds = Thresholds(sizes, lengths, np.full((len(rounds), len(lengths)), np.inf))
    with Job(
        estimator.n_jobs, progress=estimator.progress, total=sum(map(len, rounds)), unit="fold"
    ) as job:
        # A query of a small class may be nearest to a larger one, so those are settled first.
        for row in reversed(range(len(rounds))):
            rehearsals = (rehearsal(trial, row < len(thinned)) for trial in rounds[row])
            thresholds.table[row] = calibrated(rehearsals, lengths, rate)
    return thresholds, held_out
