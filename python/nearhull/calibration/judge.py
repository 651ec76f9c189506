"""The scores of queries, and which of them are accepted."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..gallery.block import QueryBlock, Ranking
from ..gallery.explanation import Explanation
from ..gallery.index import Index
from ..models.base import Queries
from ..support.arrays import Doubles, Floats, Indices, take
from ..support.job import Job
from .held_out import own_distances
from .novelty import Novelty
from .thresholds import Thresholds
from .trials import accepting_classes

# A query with this many distinct views is not standing still, and counts by its frames.
_MOST_VIEWS = 64
# Where classes are of much the same size, so many of the nearest settle most scores.
_FIRST_CLASSES = 3


@dataclass(frozen=True)
class Judge:
    """A score is minus the least novelty to a near class, after its size's and length's allowance.

    With no `thresholds` there are no allowances.
    """

    index: Index
    novelty: Novelty
    thresholds: Thresholds | None
    sizes: Doubles
    job: Job

    def scores(self, queries: Queries) -> Doubles:
        """Higher is more known."""
        queries = self._shortened(queries)
        parts = self.index.map_blocks(queries, self._early_scores, self.job)
        scores = np.concatenate(parts)
        unsettled = np.flatnonzero(np.isnan(scores))
        if len(unsettled):
            with Job(self.job.n_jobs) as job:
                parts = self.index.map_blocks(take(queries, unsettled), self._block_scores, job)
            scores[unsettled] = np.concatenate(parts)
        return scores

    def decide(self, queries: Queries, threshold: float) -> tuple[Indices, NDArray[np.bool_]]:
        """The nearest class of each query, and whether its score reaches `threshold`.

        Most known queries pass on bounds alone, and the nearest class settles most of the others.
        """
        # A learned hull's ridge makes its exact distance slow, and its first bounds tight.
        needs_distances = not self.index.model.is_learned

        def bound(block: QueryBlock) -> tuple[Indices, Doubles, Doubles]:
            nearest = block.search(1, needs_distances=needs_distances)
            return *nearest, self._scores_of(block, nearest, at_most=True)

        places, distances, bounds = map(
            np.concatenate, zip(*self.index.map_blocks(queries, bound, self.job), strict=True)
        )
        is_too_long = self._is_too_long(queries)
        is_accepted = (bounds >= threshold) & ~is_too_long
        doubtful = np.flatnonzero(~is_accepted)
        if len(doubtful):
            with Job(self.job.n_jobs) as job:
                queries = self._shortened(take(queries, doubtful))
                nearest = Ranking(places[doubtful], distances[doubtful])
                if is_too_long.any() or not needs_distances:
                    nearest = self.index.search(queries, 1, job)
                is_accepted[doubtful] = replace(self, job=job).accepts(queries, nearest, threshold)
        return places[:, 0], is_accepted

    def accepts(self, queries: Queries, nearest: Ranking, threshold: float) -> NDArray[np.bool_]:
        """Whether each query's score reaches `threshold`, given its `nearest` class."""

        def score_range(block: QueryBlock) -> Doubles:
            return self._score_range(
                block, nearest.places[block.rows], nearest.distances[block.rows]
            )

        least, most = np.hstack(self.index.map_blocks(queries, score_range, self.job))
        is_accepted: NDArray[np.bool_] = least >= threshold
        unsettled = np.flatnonzero(~is_accepted & (most >= threshold))
        if len(unsettled):
            is_accepted[unsettled] = self.scores(take(queries, unsettled)) >= threshold
        return is_accepted

    def explain(self, queries: Queries) -> tuple[list[Explanation], Doubles]:
        """The explanations and the scores, from one search."""

        def measure(block: QueryBlock) -> tuple[list[Explanation], Doubles]:
            nearest = block.search(min(max(self._count(), 2), len(self.index.labels)))
            return block.explain(nearest), self._scores_of(block, nearest)

        explanations, parts = zip(*self.index.map_blocks(queries, measure, self.job), strict=True)
        scores = np.concatenate(parts)
        too_long = np.flatnonzero(self._is_too_long(queries))
        if len(too_long):
            scores[too_long] = self.scores(take(queries, too_long))
        return [explanation for part in explanations for explanation in part], scores

    def claim_scores(self, queries: Queries, places: Indices) -> Doubles:
        """The score of each query for the class that it claims to be, on the scale of `scores`."""
        queries = self._shortened(queries)

        def measure(block: QueryBlock) -> Doubles:
            claimed = places[block.rows]
            nearest = block.search(1)
            distances = own_distances(self.index, queries[block.rows], claimed, nearest, self.job)
            both = np.c_[distances, nearest.distances]
            novelties = self.novelty(self.index, block, nearest.places[:, 0], both)[:, :1]
            return self._allowed(block, novelties, claimed[:, None], is_claimed=True)

        return np.concatenate(self.index.map_blocks(queries, measure, self.job))

    def _count(self) -> int:
        """Where all classes get the same allowance, only the nearest can give the score."""
        if self.thresholds is None or self.thresholds.slope == 0 or np.ptp(self.sizes) == 0:
            return 1
        return accepting_classes(self.index)

    def _score_range(self, block: QueryBlock, places: Indices, distances: Doubles) -> Doubles:
        """The least and the most that each score can be by the nearest class, as two rows."""
        novelties = self.novelty(self.index, block, places[:, 0], distances)
        least = self._allowed(block, novelties, places, is_claimed=False)
        if self.thresholds is None:
            return np.array([least, least])
        # No other class is less novel, but one may have a larger allowance.
        most_lenient = np.full_like(places, self.thresholds.allowances(self.sizes).argmax())
        return np.array([least, self._allowed(block, novelties, most_lenient, is_claimed=False)])

    def _early_scores(self, block: QueryBlock) -> Doubles:
        """The scores that the first few classes settle, and NaN for the others."""
        if self.thresholds is None or self._count() <= _FIRST_CLASSES:
            return self._block_scores(block)
        nearest = block.search(_FIRST_CLASSES)
        novelties = self.novelty(self.index, block, nearest.places[:, 0], nearest.distances)
        allowances = self.thresholds.allowances(self.sizes)
        # No later class is less novel than the last of these, or has a larger allowance.
        least_later = novelties[:, -1] / allowances.max()
        is_settled = (novelties / allowances[nearest.places]).min(axis=1) <= least_later
        scores = self._allowed(block, novelties, nearest.places, is_claimed=False)
        return np.where(is_settled, scores, np.nan)

    def _block_scores(self, block: QueryBlock) -> Doubles:
        return self._scores_of(block, block.search(self._count()))

    def _scores_of(self, block: QueryBlock, nearest: Ranking, *, at_most: bool = False) -> Doubles:
        count = 1 if at_most else self._count()
        places = nearest.places[:, :count]
        novelties = self.novelty(
            self.index, block, places[:, 0], nearest.distances[:, :count], at_most=at_most
        )
        return self._allowed(block, novelties, places, is_claimed=False)

    def _allowed(
        self, block: QueryBlock, novelties: Doubles, places: Indices, *, is_claimed: bool
    ) -> Doubles:
        if self.thresholds is None:
            return -novelties[:, 0]
        least = (novelties / self.thresholds.allowances(self.sizes[places])).min(axis=1)
        scores: Doubles = -least * self.thresholds.factors(
            self._lengths(block), is_claimed=is_claimed
        )
        return scores

    def _lengths(self, block: QueryBlock) -> Indices:
        """A track that stands still is as long as it has distinct views."""
        if not isinstance(block.queries, list):
            return block.lengths()
        views = np.array(_core.view_counts(self.job.call(), block.queries, _MOST_VIEWS))
        return np.where(views < _MOST_VIEWS, views.clip(1), block.lengths())

    def _is_too_long(self, queries: Queries) -> NDArray[np.bool_]:
        """Nothing is known of longer queries than were held out, unless frames are averaged."""
        if self.thresholds is None or self.index.model.takes_vectors:
            return np.zeros(len(queries), bool)
        return np.array([len(frames) for frames in queries]) > int(self.thresholds.lengths[-1])

    def _shortened(self, queries: Queries) -> Queries:
        """With those that are too long cut to evenly spaced frames."""
        is_too_long = self._is_too_long(queries)
        if self.thresholds is None or not is_too_long.any():
            return queries
        length = int(self.thresholds.lengths[-1])

        def cut(frames: Floats) -> Floats:
            usable = frames[self.index.model.usable_rows(frames)]
            count = min(length, len(usable))
            return usable[(2 * np.arange(count) + 1) * len(usable) // (2 * count)]

        return [
            cut(frames) if is_long else frames
            for frames, is_long in zip(queries, is_too_long, strict=True)
        ]
