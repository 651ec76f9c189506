"""Whether scaling rows to unit length would merge classes, as far as their means show.

Held-out rows can overrule these guesses, but a small gallery has too few to do so.
"""

import numpy as np

from ..geometry.neighbours import nearest_samples
from ..spaces.whitening import class_means, scaled
from ..support.arrays import Doubles, evenly, squared_lengths, unit_rows
from .tuning_sample import TuningSample

# Norms that vary by less than this share leave nothing to choose.
_EVEN_NORMS = 0.01
# Rows keep their norms if any class is this near another in direction, beside their gap in length.
_ONE_DIRECTION = 0.15
# Whitened rows keep their lengths if this share of the classes differ from their neighbour more in
# length than in direction.
_MANY_CLASSES = 0.25
# The most classes whose neighbours are looked for.
_PROBED_CLASSES = 512


def preferred_scalings(sample: TuningSample) -> list[bool]:
    """The values of `normalize` that are worth a trial, in the order of preference."""
    norms = np.sqrt(squared_lengths(scaled(sample.samples, False)))
    if norms.std() <= _EVEN_NORMS * norms.mean():
        return [True]
    means = class_means(sample.samples, sample.codes, normalize=False)
    would_merge = np.any(_direction_over_length(means) < _ONE_DIRECTION)
    return [False, True] if would_merge else [True, False]


def needs_lengths(sample: TuningSample, normalize: bool) -> bool:
    """Whether many classes lie in much the same direction from the centre as another."""
    means = class_means(sample.samples, sample.codes, normalize)
    ratios = _direction_over_length(means - means.mean(axis=0))
    return bool(np.mean(ratios <= 1) >= _MANY_CLASSES)


def _direction_over_length(means: Doubles) -> Doubles:
    """Each mean's least gap in direction, over its relative gap in length from that neighbour."""
    if len(means) < 2:
        return np.array([np.inf])
    directions = unit_rows(means)
    asked = evenly(len(means), _PROBED_CLASSES)
    pairs = nearest_samples(directions, directions[asked], 2).rows
    others = np.where(pairs[:, 0] == asked, pairs[:, 1], pairs[:, 0])
    by_direction = np.sqrt(squared_lengths(directions[asked] - directions[others]))
    lengths = np.sqrt(squared_lengths(means))
    longer = np.maximum(lengths[asked], lengths[others])
    gaps = np.abs(lengths[asked] - lengths[others])
    ratios = np.full(len(asked), np.inf)
    np.divide(by_direction * longer, gaps, out=ratios, where=gaps > 0)
    return ratios
