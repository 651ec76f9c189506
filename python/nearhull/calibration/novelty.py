"""How strange a query is to a class, on a scale that an enrolment changes little."""

from typing import NamedTuple

import numpy as np

from ..gallery.block import QueryBlock
from ..gallery.index import Index
from ..models.learned_hulls import LearnedHulls
from ..support.arrays import Doubles, Indices, evenly, squared_lengths
from ..support.labels import Labels, label_kind, places_among

# The mean distance to the other classes is taken over this many of them.
_REFERENCES = 8
# A learned model's novelty grows by a factor of e over this many standard deviations.
_DEVIATIONS = 4.0


class Novelty(NamedTuple):
    """The squared distance to a class over the mean distance to the classes other than the nearest.

    A query that is far from everything alike is not thereby unknown, and the ratio allows for that.
    A learned space changes its unit when it is learned again, so there the squared distance is
    measured from that of held-out samples, in their standard deviations.
    """

    # The classes that stand for all the others.
    references: Labels
    # Where distances grow with a query's norm, every query counts as having this one.
    norm: float

    @classmethod
    def of(cls, index: Index) -> "Novelty":
        """For a new gallery."""
        segments = index.store.segments
        rows = [segments[at].samples.values for at in evenly(len(segments), _REFERENCES)]
        squares = np.concatenate([squared_lengths(part[:512].astype(np.float64)) for part in rows])
        return cls(index.labels[:0], float(np.sqrt(squares.mean())) or 1.0).refreshed(index)

    def refreshed(self, index: Index) -> "Novelty":
        """With references from all over the gallery."""
        return self._replace(references=index.labels[evenly(len(index.labels), _REFERENCES)])

    def following(self, index: Index) -> "Novelty":
        """With the same references as far as `index` has them, and others for those it lacks."""
        kept = np.empty(0, np.intp)
        if label_kind(self.references[0]) == label_kind(index.labels[0]):
            kept = places_among(index.labels, self.references)
        spare = np.setdiff1d(evenly(len(index.labels), _REFERENCES), kept)
        places = np.union1d(kept, spare[: _REFERENCES - len(kept)])
        return self._replace(references=index.labels[places])

    def __call__(
        self,
        index: Index,
        block: QueryBlock,
        nearest: Indices,
        distances: Doubles,
        *,
        at_most: bool = False,
    ) -> Doubles:
        """The novelty of `distances`, which has a row for each query of `block`.

        With `at_most` it is an upper bound, which may be much cheaper.
        """
        if isinstance(index.model, LearnedHulls):
            settings = index.model.settings
            deviations = (distances**2 - settings.own_mean) / settings.own_deviation
            novelties: Doubles = np.exp(deviations.clip(max=2_000) / _DEVIATIONS)
            return np.where(block.norms()[:, None] > 0, novelties, np.inf)

        novelties = distances
        if len(index.labels) > 1:
            places = places_among(index.labels, self.references)
            gaps = block.lower_bounds(places) if at_most else block.distances(places)
            is_other = places != nearest[:, None]
            others = np.sum(gaps * is_other, axis=1) / is_other.sum(axis=1)
            # No other class is nearer than the nearest, which also bounds the ratio at 0 / 0.
            others = np.maximum(others, distances.min(axis=1))[:, None]
            novelties = distances * np.divide(
                distances, others, out=np.ones_like(distances), where=others > 0
            )
        if not index.model.grows_with_norm:
            return novelties
        norms = block.norms()[:, None]
        return np.divide(
            self.norm * novelties, norms, out=np.full_like(novelties, np.inf), where=norms > 0
        )
