"""All that `RejectUnknown` knows beside its classifier, and how that follows edits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..support.arrays import Doubles, Floats
from ..support.job import Job
from ..support.labels import Label, exact_array, label_kind, places_among
from .copies import find_copies
from .groups import Groups
from .novelty import Novelty
from .preprocessing import Preprocessing
from .sizes import Sets, radius_of, set_points, sizes_after_edit
from .thresholds import Scores, Thresholds, groups_needed
from .trials import (
    KnownQueries,
    enough_queries,
    ordinary_trials,
    query_lengths,
    run_trials,
    thinned_trials,
)

# How novelty falls with a class's size. A charge for size makes it level off sooner.
_POWER_CHARGED = 0.5
_POWER_PLAIN = 0.25
# The gallery is calibrated again when this share of its rows has come or gone.
_STALE = 0.25


class GivenQueries(NamedTuple):
    """The queries that were passed to `calibrate`."""

    rows: Rows
    groups: Groups


class Calibration(NamedTuple):
    """The held-out scores, and what is needed to apply them to the gallery as it changes."""

    scores: Scores
    # The groups that were held out, which limit how low a rate can be promised.
    n_held_out: int
    # The rows and the median class size of the gallery then, and the distance within which two of
    # its sets were copies.
    n_rows: int
    usual_size: float
    copy_radius: float
    size_power: float
    # The size of each class now, and the rows that have come or gone since.
    sizes: Doubles
    n_changed: int


@dataclass(frozen=True, eq=False)
class OpenSet:
    """It is immutable. Each method that changes it is given the gallery's index."""

    novelty: Novelty
    groups: Groups
    queries: GivenQueries | None = None
    preprocessing: Preprocessing | None = None
    calibration: Calibration | None = None
    # If the last attempt to calibrate failed, the groups that it could hold out.
    n_too_few: int | None = None
    _thresholds: dict[float, Thresholds] = field(default_factory=dict, repr=False)

    def thresholds(self, rate: float) -> Thresholds | None:
        """Those for a false-reject rate, if enough was held out for it."""
        calibration = self.calibration
        if calibration is None:
            return None
        if rate not in self._thresholds:
            self._thresholds[rate] = Thresholds.of(
                calibration.scores, calibration.size_power, calibration.usual_size, rate
            )
        return self._thresholds[rate]

    def is_stale(self, rate: float) -> bool:
        """Whether the gallery should be calibrated again."""
        calibration = self.calibration
        if calibration is None or calibration.n_held_out < groups_needed(rate):
            return True
        return calibration.n_changed >= _STALE * calibration.n_rows

    def edited(self, old: Index, new: Index) -> "OpenSet":
        """After the gallery has gone from `old` to `new`. The scores are kept."""
        has_lost = new.store.n_rows < old.store.n_rows
        groups = self.groups.within(new) if has_lost else self.groups
        preprocessing = self.preprocessing
        if preprocessing is not None and has_lost:
            preprocessing = preprocessing.within(new)
        calibration = self.calibration
        if calibration is not None:
            n_merged = (
                max(len(old.labels) - len(new.labels), 0) * old.store.n_rows // len(old.labels)
            )
            n_changed = abs(new.store.n_rows - old.store.n_rows) or n_merged
            # A space that was learned from new samples has distances of its own.
            if new.model.is_learned and new.model is not old.model and not has_lost:
                n_changed = max(n_changed, calibration.n_rows if n_changed else 0)
            calibration = calibration._replace(
                sizes=sizes_after_edit(
                    old, calibration.sizes, new, groups, calibration.copy_radius
                ),
                n_changed=calibration.n_changed + n_changed,
            )
        return replace(
            self,
            novelty=self.novelty.following(new),
            groups=groups,
            queries=self._queries_of_classes(new),
            preprocessing=preprocessing,
            calibration=calibration,
        )

    def relabelled(self, mapping: Mapping[Any, Label]) -> "OpenSet":
        """With the calibration queries renamed as their classes are."""
        if self.queries is None:
            return self
        rows = self.queries.rows
        labels = exact_array([mapping.get(label, label) for label in rows.labels.tolist()])
        return replace(self, queries=self.queries._replace(rows=rows._replace(labels=labels)))

    def _queries_of_classes(self, index: Index) -> GivenQueries | None:
        if self.queries is None:
            return None
        rows = self.queries.rows
        if label_kind(rows.labels[0]) != label_kind(index.labels[0]):
            return None
        present = set(index.labels[places_among(index.labels, rows.labels)].tolist())
        return self._kept_queries(np.array([label in present for label in rows.labels.tolist()]))

    def _kept_queries(self, is_kept: NDArray[np.bool_]) -> GivenQueries | None:
        if self.queries is None or not is_kept.any():
            return None
        return self.queries._replace(rows=self.queries.rows.take(is_kept))

    def without_copies_of(
        self, enrolled: Rows, index: Index, radius: float | None = None
    ) -> "OpenSet":
        """Less the calibration queries that are copies of `enrolled` rows."""
        if self.queries is None:
            return self
        if radius is None:
            radius = self.calibration.copy_radius if self.calibration else 0.0
        queries = self.queries.rows
        # The queries' sets are numbered below zero, apart from the gallery's.
        both = Rows.concatenate([queries._replace(sets=-1 - queries.sets), enrolled])
        offsets = both.set_offsets()
        codes = np.unique(both.labels[offsets[:-1]], return_inverse=True)[1]
        is_query = both.sets[offsets[:-1]] < 0
        copies = find_copies(set_points(both, index), codes, radius, is_query)
        # A query that follows another is as much a copy as that one is.
        leader_of = np.arange(len(codes))
        leader_of[copies.followers] = copies.leaders
        is_copy = np.isin(leader_of, leader_of[~is_query])[is_query]
        is_kept = ~is_copy.repeat(np.diff(queries.set_offsets()))
        return replace(self, queries=self._kept_queries(is_kept))

    def calibrated(self, index: Index, rate: float, job: Job) -> "OpenSet":
        """With new scores. If too little can be held out, the earlier ones stay."""
        rows = index.store.rows()
        radius = radius_of(rows, index)
        gallery = Sets.of(rows, self.groups, index, radius)
        needed = groups_needed(rate)
        n_held_out = 0
        for known in self._sources(gallery, index, radius):
            trials = ordinary_trials(gallery, known, enough_queries(index, needed))
            asked = np.concatenate([np.empty(0, np.intp), *(trial.asked for trial in trials)])
            n_held_out = len(np.unique(known.sets.groups[asked]))
            if n_held_out >= needed:
                break
        else:
            return replace(self, n_too_few=n_held_out)

        preprocessing = self.preprocessing and self.preprocessing.within(index)

        def hide(is_hidden: NDArray[np.bool_]) -> tuple[Index, Floats]:
            with Job(job.n_jobs) as quiet:
                if preprocessing is None or known.samples is not None:
                    return index.without(is_hidden, quiet), rows.samples
                samples = preprocessing.refitted_without(rows, is_hidden)
                return index.relearned(
                    rows._replace(samples=samples).take(~is_hidden), quiet
                ), samples

        novelty = self.novelty.refreshed(index)
        lengths = query_lengths(
            np.diff(known.sets.offsets)[asked], known.sets.groups[asked], needed
        )
        trials += thinned_trials(gallery, known)
        with job.counting(len(trials)):
            scores = run_trials(trials, gallery, known, lengths, hide, novelty, job)
        sizes = gallery.class_sizes()
        calibration = Calibration(
            scores=scores,
            n_held_out=n_held_out,
            n_rows=index.store.n_rows,
            usual_size=float(np.median(sizes)),
            copy_radius=radius,
            size_power=_POWER_CHARGED if index.model.is_learned else _POWER_PLAIN,
            sizes=sizes,
            n_changed=0,
        )
        return OpenSet(novelty, self.groups, self.queries, preprocessing, calibration)

    def given_queries(self, index: Index, radius: float) -> KnownQueries | None:
        """The calibration queries, with their classes by their places in `index`."""
        if self.queries is None:
            return None
        rows, groups = self.queries
        sets = Sets.of(rows, groups, index, radius)
        codes = places_among(index.labels, rows.labels)[sets.codes]
        return KnownQueries(sets._replace(codes=codes), rows.samples)

    def _sources(self, gallery: Sets, index: Index, radius: float) -> list[KnownQueries]:
        """The given queries come first. If too few are left, the gallery's own folds serve."""
        given = self.given_queries(index, radius)
        own = KnownQueries(gallery, None)
        return [own] if given is None else [given, own]
