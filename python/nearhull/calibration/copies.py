"""Exact and near copies, which have to be held out together or they vouch for each other."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..geometry.neighbours import nearest_samples
from ..support.arrays import (
    Doubles,
    Floats,
    Indices,
    evenly,
    grouped,
    rows_by_code,
    squared_lengths,
)
from ..support.job import blocks
from .folds import group_numbers

# Two rows are copies if their distance is below this share of the usual one within a class,
_SHARE_OF_OWN = 1 / 3
# and below this share of their distance from any other class.
_SHARE_OF_OTHERS = 1 / 2
# Where classes hold nothing but copies, no usual distance shows. So rows that are within this
# share of the usual distance between classes are always copies.
_SHARE_OF_GAPS = 0.005
# With this few features, rows are often that near by chance. So there copies must also be this many
# times nearer to their leader than its next neighbour is.
_FEW_FEATURES = 4
_APART = 4.0
# Usual distances are measured on this many pairs, and other classes are seen by this many rows.
_SAMPLE = 512
_BLOCK_ENTRIES = 1 << 22


def copy_radius(points: Floats, codes: Indices) -> float:
    """The distance below which two of these rows of one class may be copies."""
    rng = np.random.default_rng(0)
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    ends = np.cumsum(sizes)

    def distances(firsts: Indices, seconds: Indices) -> Doubles:
        differences = np.subtract(points[order[firsts]], points[order[seconds]], dtype=np.float64)
        return np.sqrt(squared_lengths(differences))

    radius = 0.0
    with_mates = np.flatnonzero(sizes[codes[order]] > 1)
    if len(with_mates):
        firsts = rng.choice(with_mates, _SAMPLE)
        size, start = sizes[codes[order[firsts]]], (ends - sizes)[codes[order[firsts]]]
        seconds = start + (firsts - start + rng.integers(1, size)) % size
        # Up to half of the pairs may be copies, so the usual distance is taken above the median.
        radius = _SHARE_OF_OWN * float(np.quantile(distances(firsts, seconds), 0.75))
    if sizes.max() < len(codes):
        firsts = rng.integers(len(codes), size=_SAMPLE)
        size, end = sizes[codes[order[firsts]]], ends[codes[order[firsts]]]
        strangers = (end + rng.integers(len(codes) - size)) % len(codes)
        radius = max(radius, _SHARE_OF_GAPS * float(np.median(distances(firsts, strangers))))
    return radius


class Copies(NamedTuple):
    """Pairs of rows: each follower is a copy of its leader."""

    leaders: Indices
    followers: Indices


def find_copies(
    points: Floats, codes: Indices, radius: float, candidates: NDArray[np.bool_] | None = None
) -> Copies:
    """The copies of the `candidates`, or of all rows, within their classes.

    A follower leads no others, so a dense class does not become one chain of copies.
    """
    leaders = [np.empty(0, np.intp)]
    followers = [np.empty(0, np.intp)]
    for rows in rows_by_code(codes):
        seeds = np.arange(len(rows)) if candidates is None else np.flatnonzero(candidates[rows])
        if len(rows) > 1 and len(seeds):
            leader_of = _leaders_in_class(points[rows], seeds, radius)
            follows = np.flatnonzero(leader_of != np.arange(len(rows)))
            leaders.append(rows[leader_of[follows]])
            followers.append(rows[follows])
    pairs = Copies(np.concatenate(leaders), np.concatenate(followers))
    is_copy = _is_far_from_other_classes(points, codes, pairs)
    return Copies(pairs.leaders[is_copy], pairs.followers[is_copy])


def _leaders_in_class(points: Floats, seeds: Indices, radius: float) -> Indices:
    # Centring keeps the digits that expanding the square would lose far from the origin.
    centred = points - points[seeds[0]].astype(np.float64)
    squares = squared_lengths(centred)
    # The allowance for rounding lets exact copies pass at a radius of zero.
    limit = radius**2 + 1e-12 * squares
    leader_of = np.full(len(points), -1)
    for block in blocks(len(seeds), _BLOCK_ENTRIES // len(points)):
        own = seeds[block]
        gaps = squares[own, None] + squares - 2 * centred[own] @ centred.T
        is_near = gaps <= limit
        if points.shape[1] <= _FEW_FEATURES:
            is_near &= gaps <= _reach_of_clusters(gaps, limit.max())
        for slot in np.flatnonzero(is_near.sum(axis=1) > 1).tolist():
            if leader_of[own[slot]] < 0:
                leader_of[is_near[slot] & (leader_of < 0)] = own[slot]
    return np.where(leader_of < 0, np.arange(len(points)), leader_of)


def _reach_of_clusters(squares: Doubles, limit: float) -> Doubles:
    """For each row of squared distances, the largest up to `limit` that a wide gap follows."""
    ordered = np.sort(squares, axis=1)
    following = np.c_[ordered[:, 1:], np.full(len(ordered), np.inf)]
    is_last = (ordered <= limit) & (following >= _APART**2 * ordered)
    return np.asarray(np.where(is_last, ordered, 0).max(axis=1, keepdims=True))


def _is_far_from_other_classes(points: Floats, codes: Indices, pairs: Copies) -> NDArray[np.bool_]:
    differences = np.subtract(points[pairs.leaders], points[pairs.followers], dtype=np.float64)
    distances = np.sqrt(squared_lengths(differences))
    sample = evenly(len(points), _SAMPLE)
    gaps = np.full(len(distances), np.inf)
    # Exact copies are copies whatever lies beside them.
    inexact = np.flatnonzero(distances > 0)
    for code, members in grouped(codes[pairs.leaders[inexact]]):
        others = sample[codes[sample] != code]
        if len(others):
            which = inexact[members]
            gaps[which] = nearest_samples(points[others], points[pairs.leaders[which]]).gaps
    return np.asarray(distances <= _SHARE_OF_OTHERS * gaps)


def merged_groups(codes: Indices, groups: NDArray[Any], copies: Copies) -> Indices:
    """A number for each row, shared by those that their `groups` or their `copies` connect."""
    numbers = group_numbers(codes, groups)
    if len(copies.leaders) == 0:
        return numbers
    pairs = np.sort([numbers[copies.leaders], numbers[copies.followers]], axis=0)
    pairs, n_copies = np.unique(pairs, axis=1, return_counts=True)
    # Two tracks that cross are not copies of each other, so half of the shorter one has to be.
    links = pairs[:, n_copies >= np.bincount(numbers)[pairs].min(axis=0) / 2]
    if links.size == 0:
        return numbers
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(numbers.max() + 1,) * 2)
    components: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return components[numbers]
