"""From the novelty of held-out queries to thresholds for each class size and query length."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Doubles, Indices

# The slopes that are tried. Without evidence the first, zero, is kept.
_SLOPES = np.array(sorted(np.arange(-20, 81) / 20, key=abs))
# Logarithms are taken of novelties within these limits.
_LEAST_NOVELTY = 1e-300
_MOST_NOVELTY = 1e300


class Scores(NamedTuple):
    """What is kept of the held-out queries. Each array has an entry or a row for each."""

    # The novelty to the query's own class, and to its nearest classes, with their sizes.
    own: Doubles
    own_sizes: Doubles
    nearest: Doubles
    nearest_sizes: Doubles
    lengths: Indices
    # Queries of one group share their luck, and count as one.
    groups: Indices
    # How much each query counts, so that every class of the gallery counts the same.
    weights: Doubles


class Thresholds(NamedTuple):
    """A small class is farther from its own queries, so its novelties are divided by an allowance.

    The allowance for a class of size `n` is ``exp(slope / n**power)``, over that at `usual_size`.
    """

    slope: float
    power: float
    usual_size: float
    lengths: Indices
    # For each length, the limit for the least novelty to any class, and for that to a claimed one.
    for_any: Doubles
    for_claimed: Doubles

    @classmethod
    def of(cls, scores: Scores, power: float, usual_size: float, rate: float) -> "Thresholds":
        """Those that reject the share `rate` of known queries."""
        lengths = np.unique(scores.lengths)
        by_length = [np.flatnonzero(scores.lengths == length) for length in lengths]
        sized = cls(
            _fit_slope(scores, by_length, power, rate),
            power,
            usual_size,
            lengths,
            np.ones(0),
            np.ones(0),
        )
        to_own = scores.own / sized.allowances(scores.own_sizes)
        to_any = (scores.nearest / sized.allowances(scores.nearest_sizes)).min(axis=1)

        n_fitted = (sized.slope != 0) / len(lengths)

        def limits(novelties: Doubles) -> Doubles:
            found = [
                conformal_quantile(
                    novelties[rows], scores.weights[rows], scores.groups[rows], rate, n_fitted
                )
                for rows in by_length
            ]
            return np.clip(found, _LEAST_NOVELTY, _MOST_NOVELTY)

        return sized._replace(for_any=limits(to_any), for_claimed=limits(to_own))

    def allowances(self, sizes: Doubles) -> Doubles:
        """What the novelty to classes of these sizes is divided by."""
        allowances: Doubles = np.exp(
            self.slope * (sizes**-self.power - self.usual_size**-self.power)
        )
        return allowances

    def factors(self, lengths: Indices, *, is_claimed: bool = False) -> Doubles:
        """What novelties are multiplied by, so that one threshold serves queries of all lengths."""
        limits = self.for_claimed if is_claimed else self.for_any
        own = np.interp(np.log(lengths), np.log(self.lengths), np.log(limits))
        factors: Doubles = np.exp((np.log(self.for_any[-1]) - own).clip(-300, 300))
        return factors


def groups_needed(rate: float) -> int:
    """The fewest held-out groups that can promise this false-reject rate."""
    return ceil(1 / rate - 1e-9) - 1


def require_enough(rate: float, n_held_out: int, error: type[Exception]) -> None:
    """Raise `error` if so few groups cannot promise this false-reject rate."""
    if n_held_out < groups_needed(rate):
        raise error(
            f"too little data to calibrate: a false_reject_rate of {rate} needs "
            f"{groups_needed(rate)} held-out samples, sets or groups, and there are {n_held_out}. "
            "Near copies of each other or of enrolled samples do not count, since they would make "
            "the threshold reject nearly everything. Enrol different samples for some classes, "
            "pass other known queries to calibrate(X, y), raise the rate, or set threshold= by hand"
        )


def conformal_quantile(
    scores: Doubles, weights: Doubles, groups: NDArray[Any], rate: float, n_fitted: float = 0
) -> float:
    """The least score that a fresh query exceeds with a probability of `rate`, or the largest.

    The fresh query counts as one more at infinity. Queries of one group are neither independent
    nor identical, so their effective number is taken halfway between the two. Each parameter that
    was fitted to these scores has flattered them by about half a query (Bai et al. 2021).
    """
    shares = weights / weights.sum()
    group_shares = np.bincount(np.unique(groups, return_inverse=True)[1], shares)
    count = 1 / np.sqrt(np.sum(shares**2) * np.sum(group_shares**2))
    return _quantile(
        scores, shares, (1 - rate) * (count + 1) / count + (0.5 - rate) * n_fitted / count
    )


def _quantile(scores: Doubles, shares: Doubles, level: float) -> float:
    order = np.argsort(scores, kind="stable")
    place = np.searchsorted(np.cumsum(shares[order])[:-1], level - 1e-9)
    return float(scores[order[place]])


def _fit_slope(scores: Scores, by_length: list[Indices], power: float, rate: float) -> float:
    """Quantile regression of log novelty on ``size**-power``, with a level for each length."""
    logarithms = np.log(scores.own.clip(_LEAST_NOVELTY, _MOST_NOVELTY))
    losses = np.zeros(len(_SLOPES))
    for rows in by_length:
        residuals = logarithms[rows] - _SLOPES[:, None] * scores.own_sizes[rows] ** -power
        residuals -= np.quantile(residuals, 1 - rate, axis=1, keepdims=True)
        losses += np.maximum((1 - rate) * residuals, -rate * residuals).sum(axis=1)
    return float(_SLOPES[np.argmax(losses <= losses.min() * (1 + 1e-9) + 1e-9)])
