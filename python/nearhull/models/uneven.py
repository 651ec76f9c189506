"""Angle distances for classes of unlike dimension.

The papers give all classes one dimension, and average over as many angles as the smaller side
has. A class of one photo would be judged by its best angle, and the others by the mean of seven.
So only the large classes are compared that way. The others challenge the nearest of them on equal
terms: by the one angle that each makes with the query's leading direction.
"""

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Doubles, Indices

# A large class has more than this share of the largest dimension.
_LARGE_SHARE = 0.75
# A class of more dimensions is nearer to everything, so its squared tangent is multiplied by its
# dimension to this power. It was chosen on other draws than those that the docs report.
_HANDICAP_POWER = 1 / 3
# A squared sine this near to 0 or 1 is rounding.
_MARGIN = 1e-12


def large_classes(dimensions: Indices, query_dimension: int) -> NDArray[np.bool_]:
    """Whether each class keeps the papers' distance from a query of this dimension."""
    largest = int(dimensions.max())
    has_most_angles = dimensions >= min(query_dimension, largest)
    return has_most_angles & (dimensions > _LARGE_SHARE * largest)


def challenges(
    *,
    sines: Doubles,
    dimension_ratios: Doubles,
    champion_sines: Doubles,
    champion_distances: Doubles,
) -> Doubles:
    """The distance from each query (a row) to each small class (a column).

    A query's champion is its nearest large class. `sines` holds the squared sine between its
    leading direction and each small class, and `dimension_ratios` their dimensions over the
    champion's. Read as squared tangents, a challenger's distance is to the champion's as their
    handicapped angles are to each other.
    """
    scales = _squared_tangents(champion_distances) / _squared_tangents(champion_sines)
    factors = scales[:, None] * dimension_ratios**_HANDICAP_POWER
    # Multiplying a squared tangent by f turns the squared sine s into f s / (f s + 1 - s).
    scaled = factors * sines
    distances: Doubles = scaled / (scaled + (1 - sines))
    return distances


def _squared_tangents(sines: Doubles) -> Doubles:
    """From squared sines. Angles of 0 and 90 degrees are moved in, so that ratios are finite."""
    inside = sines.clip(_MARGIN, 1 - _MARGIN)
    tangents: Doubles = inside / (1 - inside)
    return tangents
