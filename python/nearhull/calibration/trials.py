"""Hiding parts of a gallery to see how novel known queries are, for classes of every size."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..gallery.block import QueryBlock
from ..gallery.index import Index
from ..models.base import Queries
from ..support.arrays import Doubles, Floats, Indices, rows_by_code
from ..support.job import Job
from ..support.ragged import Ragged
from .folds import FOLDS, dealt_folds
from .held_out import own_distances
from .novelty import Novelty
from .sizes import Sets
from .thresholds import Scores

# Any of this many nearest classes may accept a query. Without a charge for size, many large classes
# may be nearer than a small class is to its own queries.
_NEAREST_CHARGED = 8
_NEAREST_PLAIN = 64
# More held-out vectors or sets than these, or than ten times the least number, add only time.
_ENOUGH_VECTORS = 2_000
_ENOUGH_SETS = 200
# Each set is cut to each length up to this many times.
_MOST_CUTS = 4
# A round thins a third of the classes, up to this many, and asks each this many queries.
_MOST_THINNED = 100
_THINNED_QUERIES = 10
# Rounds go on until this many classes have been thinned, within these limits.
_ENOUGH_THINNED = 40
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 10

# Given which rows of the gallery are hidden: an index of the others, and all rows as it sees them.
Hide = Callable[[NDArray[np.bool_]], tuple[Index, Floats]]


class Trial(NamedTuple):
    """The frames that each set of the gallery keeps, and the sets that are asked."""

    lengths: Indices
    asked: Indices
    is_thinned: bool


class KnownQueries(NamedTuple):
    """Sets whose classes are known, by their places in the gallery."""

    sets: Sets
    # Their frames, unless they are the gallery's own.
    samples: Floats | None


def accepting_classes(index: Index) -> int:
    """How many of a query's nearest classes may accept it."""
    return min(_NEAREST_CHARGED if index.model.is_learned else _NEAREST_PLAIN, len(index.labels))


def ordinary_trials(gallery: Sets, known: KnownQueries, most: int) -> list[Trial]:
    """Up to `most` queries: the given ones, or the gallery's own in folds."""
    rng = np.random.default_rng(0)
    lengths = np.diff(gallery.offsets)
    if known.samples is not None:
        return [
            Trial(lengths, _spread(known.sets, np.arange(len(known.sets.codes)), most, rng), False)
        ]
    folds = dealt_folds(gallery.codes, gallery.groups)
    asked = _spread(gallery, np.flatnonzero((folds >= 0) & gallery.is_candidate), most, rng)
    parts = (asked[folds[asked] == fold] for fold in range(FOLDS))
    return [
        Trial(np.where(np.isin(gallery.groups, gallery.groups[part]), 0, lengths), part, False)
        for part in parts
        if len(part)
    ]


def _spread(sets: Sets, choices: Indices, most: int, rng: np.random.Generator) -> Indices:
    """At most `most` of `choices`, from as many groups as there are."""
    shuffled = rng.permutation(choices)
    is_later = np.ones(len(shuffled), bool)
    is_later[np.unique(sets.groups[shuffled], return_index=True)[1]] = False
    return np.sort(shuffled[np.argsort(is_later, kind="stable")[:most]])


def thinned_trials(gallery: Sets, known: KnownQueries) -> Iterator[Trial]:
    """A class of one photo cannot hold it out, so larger ones take turns to hide most of theirs."""
    rng = np.random.default_rng(1)
    members = rows_by_code(gallery.codes)
    firsts = np.unique(gallery.groups, return_index=True)[1]
    has_spare = np.bincount(gallery.codes[firsts]) > 1
    donors = np.intersect1d(np.flatnonzero(has_spare), known.sets.codes)
    if len(donors) == 0:
        return
    count = min(max(len(donors) // 3, 1), _MOST_THINNED)
    for _ in range(np.clip(-(-_ENOUGH_THINNED // count), _FEWEST_ROUNDS, _MOST_ROUNDS)):
        lengths = np.diff(gallery.offsets)
        asked = []
        for code in rng.choice(donors, count, replace=False).tolist():
            own = members[code]
            groups = rng.permutation(np.unique(gallery.groups[own]))
            is_kept = np.isin(
                gallery.groups[own], groups[: int((len(groups) / 2 + 1) ** rng.random())]
            )
            lengths[own[~is_kept]] = 0
            # A small class of sets may also be single photos.
            if rng.random() < 1 / 2:
                lengths[own[is_kept]] = 1
            choices = own[~is_kept & gallery.is_candidate[own]]
            if known.samples is not None:
                choices = np.flatnonzero(known.sets.codes == code)
            asked.append(_spread(known.sets, choices, _THINNED_QUERIES, rng))
        yield Trial(lengths, np.concatenate(asked), True)


def enough_queries(index: Index, needed: int) -> int:
    """How many queries to hold out at most."""
    return max(_ENOUGH_SETS if index.holds_sets else _ENOUGH_VECTORS, 10 * needed)


def query_lengths(lengths: Indices, groups: Indices, needed: int) -> Indices:
    """Every length up to 8 and then steps of a half, up to the longest that enough groups have."""
    longest_of_group = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(longest_of_group, groups, lengths)
    longest = max(int(np.sort(longest_of_group)[-min(needed, len(longest_of_group))]), 1)
    steps = np.r_[1:8, 8 * 1.5 ** np.arange(longest.bit_length() * 2)].astype(np.intp)
    return np.unique(np.minimum(steps, longest))


def run_trials(
    trials: list[Trial],
    gallery: Sets,
    known: KnownQueries,
    lengths: Indices,
    hide: Hide,
    novelty: Novelty,
    job: Job,
) -> Scores:
    """The scores of all trials' queries, each cut to `lengths`."""
    rng = np.random.default_rng(2)
    n_asked = sum(len(trial.asked) for trial in trials if not trial.is_thinned)
    n_cuts = int(np.clip(_ENOUGH_SETS // n_asked, 1, _MOST_CUTS))
    set_lengths = np.diff(gallery.offsets)
    frame_numbers = np.arange(gallery.offsets[-1]) - gallery.offsets[:-1].repeat(set_lengths)
    parts = []
    codes = []
    for number, trial in enumerate(trials):
        index, samples = hide(frame_numbers >= trial.lengths.repeat(set_lengths))
        frames = Ragged(samples if known.samples is None else known.samples, known.sets.offsets)
        asked, queries = _cut(frames, trial, lengths, n_cuts, index, rng)
        if len(asked):
            places = known.sets.codes[asked]
            sizes = gallery.class_sizes(trial.lengths)
            own, nearest, nearest_places = _novelties(index, queries, places, novelty, job)
            groups = known.sets.groups[asked]
            if trial.is_thinned:
                # All queries of a thinned class share the luck of its few samples.
                groups = -1 - (number * len(sizes) + places)
            n_frames = list(map(len, queries)) if isinstance(queries, list) else [1] * len(asked)
            part = Scores(
                own=own,
                own_sizes=sizes[places],
                nearest=nearest,
                nearest_sizes=sizes[nearest_places],
                lengths=np.array(n_frames),
                groups=groups,
                weights=np.ones(len(asked)),
            )
            parts.append(part)
            codes.append(places)
        job.advance(1)
    scores = Scores(*map(np.concatenate, zip(*parts, strict=True)))
    return scores._replace(weights=_weights(scores, np.concatenate(codes), gallery.class_sizes()))


def _cut(
    frames: Ragged,
    trial: Trial,
    lengths: Indices,
    n_cuts: int,
    index: Index,
    rng: np.random.Generator,
) -> tuple[Indices, Queries]:
    """The queries of a trial, with the set that each is drawn from."""
    if lengths[-1] == 1 and index.model.takes_vectors:
        rows = frames.offsets[trial.asked] + rng.integers(frames.sizes[trial.asked])
        return trial.asked, frames.values[rows]
    sources = []
    queries = []
    for source in trial.asked.tolist():
        usable = frames[source][index.model.usable_rows(frames[source])]
        fitting = lengths[lengths <= len(usable)]
        # A thinned class shows only how size matters, for which one length a query is enough.
        if trial.is_thinned:
            chosen = rng.permutation(fitting)[:1]
        else:
            chosen = fitting.repeat(np.where(fitting < len(usable), n_cuts, 1))
        queries += [usable[np.sort(rng.permutation(len(usable))[:length])] for length in chosen]
        sources += [source] * len(chosen)
    return np.array(sources, np.intp), queries


def _novelties(
    index: Index, queries: Queries, places: Indices, novelty: Novelty, job: Job
) -> tuple[Doubles, Doubles, Indices]:
    """To each query's own class, and to its nearest classes, with the places of those."""
    count = accepting_classes(index)

    def measure(block: QueryBlock) -> tuple[Doubles, Doubles, Indices]:
        nearest = block.search(count)
        own = own_distances(index, block.queries, places[block.rows], nearest, job)
        novelties = novelty(index, block, nearest.places[:, 0], np.c_[own, nearest.distances])
        return novelties[:, 0], novelties[:, 1:], nearest.places

    with Job(job.n_jobs) as job:
        own, nearest, nearest_places = zip(*index.map_blocks(queries, measure, job), strict=True)
    return np.concatenate(own), np.concatenate(nearest), np.concatenate(nearest_places)


def _weights(scores: Scores, codes: Indices, class_sizes: Doubles) -> Doubles:
    """For each length, the queries of the nearest size stand for each class of the gallery."""
    weights = np.empty(len(codes))
    bins = np.round(np.log2(scores.own_sizes))
    for length in np.unique(scores.lengths):
        rows = np.flatnonzero(scores.lengths == length)
        present, slots = np.unique(bins[rows], return_inverse=True)
        nearest = np.abs(np.log2(class_sizes)[:, None] - present).argmin(axis=1)
        shares = np.bincount(nearest, minlength=len(present))[slots].astype(float)
        # A size's share is divided among its classes, a class's among its groups, and so on.
        keys = slots
        for part in (codes[rows], scores.groups[rows], rows):
            _, firsts, finer = np.unique(
                np.c_[keys, part], axis=0, return_index=True, return_inverse=True
            )
            shares /= np.bincount(keys[firsts])[keys]
            keys = finer.ravel()
        weights[rows] = shares
    return weights
