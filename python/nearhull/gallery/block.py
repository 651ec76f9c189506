"""A block of queries against all classes: the ranking, its ties and the explanations."""

from typing import NamedTuple

import numpy as np

from .. import _core
from ..geometry.neighbours import nearest_samples
from ..models.base import Candidates, Evidence, Measure, Queries, Wanted
from ..support.arrays import Doubles, Floats, Indices, grouped, squared_lengths
from ..support.blas import serial_blas
from ..support.job import Job
from ..support.ragged import offsets_of
from .explanation import Explanation
from .store import Store

# Two distances tie if they differ by this share of themselves, which is the solvers' error.
_RELATIVE_ERROR = 2e-10
# They also tie if they differ by this share of the query's length, which is its rounding.
_QUERY_ROUNDING = 1e-14
# Inside several classes, scores are this share of the gaps to their nearest samples. That gives
# them the data's units, and keeps them below every distance that is not zero.
_TIE_SCALE = 2.0**-40
# How many samples explain an answer when the model has no weights.
_SIMILAR_SAMPLES = 5


class Ranking(NamedTuple):
    """The places of each query's nearest classes and their distances, nearest first."""

    places: Indices
    distances: Doubles


class QueryBlock:
    """Valid queries, which are encoded once for all that is asked. They are `rows` of a call's."""

    def __init__(
        self, queries: Queries, rows: slice, store: Store, measure: Measure, job: Job
    ) -> None:
        self.rows = rows
        self.queries = queries
        self._store = store
        self._measure = measure
        self._job = job
        self._encoded = measure.encode(queries, job)

    def __len__(self) -> int:
        return len(self.queries)

    def lengths(self) -> Indices:
        """The frames of each query. A vector has one."""
        if isinstance(self.queries, list):
            return np.array([len(frames) for frames in self.queries])
        return np.ones(len(self), np.intp)

    def norms(self) -> Doubles:
        """The norm of each vector, or of the longest frame of each set."""
        frames = np.concatenate(self.queries) if isinstance(self.queries, list) else self.queries
        squares = np.einsum("ij,ij->i", frames, frames, dtype=np.float64)
        return np.sqrt(np.maximum.reduceat(squares, offsets_of(self.lengths())[:-1]))

    def lower_bounds(self, classes: Indices) -> Doubles:
        """At most the distances to `classes`, and perhaps much cheaper."""
        return self._measure.lower_bounds(self._encoded, classes, self._job)

    def distances(self, classes: Indices | None = None) -> Doubles:
        """To each of `classes`, or to all. Those that tie with a query's least are made equal."""
        distances = self._measure.distances(self._encoded, classes, self._job)
        least = distances.min(axis=1, keepdims=True)
        is_close = (distances > least) & (distances <= least * (1 + _core.TIE_MARGIN))
        for row in np.flatnonzero(is_close.any(axis=1)).tolist():
            is_tied = distances[row] <= self._tie_limit(row, least[row, 0])
            distances[row, is_tied] = least[row]
        return distances

    def candidates(self, wanted: Wanted) -> Candidates:
        """The wanted classes of each query, with ties for the first place settled."""
        found = self._measure.candidates(self._encoded, wanted, self._job)
        if len(found.classes) == len(self):
            return found
        firsts = found.offsets[:-1]
        contested = np.flatnonzero(np.diff(found.offsets) > 1)
        least = found.distances[firsts[contested]]
        is_close = found.distances[firsts[contested] + 1] <= least * (1 + _core.TIE_MARGIN)
        rows = []
        entries = []
        for row in contested[is_close].tolist():
            distances = found.distances[firsts[row] : found.offsets[row + 1]]
            n_tied = int(distances.searchsorted(self._tie_limit(row, distances[0]), side="right"))
            if n_tied > 1:
                distances[:n_tied] = distances[0]
                rows.append(np.full(n_tied, row))
                entries.append(firsts[row] + np.arange(n_tied))
        if rows:
            self._order_ties(found.classes, np.concatenate(rows), np.concatenate(entries))
        return found

    def _order_ties(self, classes: Indices, rows: Indices, entries: Indices) -> None:
        """Sort each query's tied `entries` of `classes` by their nearest samples."""
        tied = classes[entries]
        classes[entries] = tied[np.lexsort((tied, self._sample_gaps(rows, tied), rows))]

    def search(self, count: int, *, needs_distances: bool = True) -> Ranking:
        """The `count` nearest classes of each query. There must be as many."""
        found = self.candidates(Wanted(count, needs_distances=needs_distances))
        entries = found.offsets[:-1, None] + np.arange(count)
        return Ranking(found.classes[entries], found.distances[entries])

    def scores(self) -> Doubles:
        """Minus the distances, lifted in a tie so that the largest is the class of `search`."""
        distances = self.distances()
        scores = -distances
        is_least = distances == distances.min(axis=1, keepdims=True)
        rows = np.flatnonzero(is_least.sum(axis=1) > 1)
        if len(rows) == 0:
            return scores
        is_tied = is_least[rows]
        slots, classes = np.nonzero(is_tied)
        gaps = np.zeros(is_tied.shape)
        gaps[is_tied] = self._sample_gaps(rows[slots], classes)

        # A tie outside the classes is settled by the least step, so that its score stays true.
        winners = np.where(is_tied, gaps, np.inf).argmin(axis=1)
        scores[rows, winners] = np.nextafter(scores[rows, winners], np.inf)
        lifts = _TIE_SCALE * (gaps.max(axis=1, keepdims=True) - gaps)
        scores[rows] = np.where(distances[rows] == 0, lifts, scores[rows])
        return scores

    def explain(self, ranking: Ranking | None = None) -> list[Explanation]:
        """Why each query goes to its class. A `ranking` of the two nearest saves the search."""
        if ranking is None:
            ranking = self.search(min(2, len(self._store.labels)))
        labels = self._store.labels[ranking.places].tolist()
        distances = ranking.distances.tolist()
        has_runner_up = ranking.places.shape[1] > 1
        explanations = {}
        for place, rows in grouped(ranking.places[:, 0]):
            ids = self._store.ids_of(place)
            for row, evidence in zip(rows.tolist(), self._evidence(rows, place), strict=True):
                explanations[row] = Explanation(
                    label=labels[row][0],
                    nearest=labels[row][0],
                    distance=distances[row][0],
                    runner_up=labels[row][1] if has_runner_up else None,
                    runner_up_distance=distances[row][1] if has_runner_up else np.inf,
                    sample_ids=ids[evidence.rows],
                    weights=evidence.weights,
                    angles=evidence.angles,
                    frame_distances=evidence.frame_distances,
                )
        return [explanations[row] for row in range(len(self))]

    def _evidence(self, rows: Indices, place: int) -> list[Evidence]:
        found = self._measure.evidence(self._encoded, rows, place, self._job)
        if found[0].rows is not None:
            return found
        pairs = zip(found, self._similar_samples(rows, place), strict=True)
        return [evidence._replace(rows=similar) for evidence, similar in pairs]

    def _similar_samples(self, rows: Indices, place: int) -> list[Indices]:
        samples = self._store.samples_of(place)
        usable = np.flatnonzero(self._measure.model.usable_rows(samples))
        samples = self._comparable(samples)
        if not isinstance(self.queries, list):
            queries = self._measure.model.comparable(self.queries[rows])
            return list(usable[nearest_samples(samples, queries, _SIMILAR_SAMPLES).rows])
        similar = []
        for row in rows.tolist():
            gaps = nearest_samples(self._comparable(self.queries[row]), samples).gaps
            similar.append(usable[np.argsort(gaps, kind="stable")[:_SIMILAR_SAMPLES]])
        return similar

    def _comparable(self, rows: Floats) -> Floats:
        is_usable = self._measure.model.usable_rows(rows)
        return self._measure.model.comparable(rows if is_usable.all() else rows[is_usable])

    def _sample_gaps(self, rows: Indices, classes: Indices) -> Doubles:
        """For each pair of a query and a class, the distance to the class's nearest sample."""
        gaps = np.empty(len(rows))
        with serial_blas():
            for place, pairs in grouped(classes):
                samples = self._comparable(self._store.samples_of(place))
                if isinstance(self.queries, list):
                    sets = (self._comparable(self.queries[row]) for row in rows[pairs])
                    gaps[pairs] = [nearest_samples(samples, frames).gaps.min() for frames in sets]
                else:
                    queries = self._measure.model.comparable(self.queries[rows[pairs]])
                    gaps[pairs] = nearest_samples(samples, queries).gaps
        return gaps

    def _tie_limit(self, row: int, least: float) -> float:
        """The largest distance that differs from `least` only by rounding."""
        frames = self._measure.model.comparable(np.atleast_2d(self.queries[row]))
        length = np.sqrt(squared_lengths(frames.astype(np.float64)).min())
        limit = least * (1 + _RELATIVE_ERROR) + _QUERY_ROUNDING * length
        # A search is sure to have found the classes up to its margin, and no others.
        return float(min(limit, least * (1 + _core.TIE_MARGIN)))
