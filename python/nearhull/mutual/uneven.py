"""Angle distances for classes of unlike dimension.

The papers give all classes one dimension, and average over as many angles as the smaller side
has. A class of one photo would be judged by its best angle, and the others by the mean of seven.
So only the large classes are compared that way. The others challenge the nearest of them on equal
terms: by the one angle that each makes with the query's leading direction.
"""

import numpy as np
from numpy.typing import NDArray

from .._arrays import Doubles, Indices

# A large class has more than this share of the largest dimension.
_LARGE_SHARE = 0.75
# A class of more dimensions is nearer to everything, so its squared tangent is multiplied by its
# dimension to this power. It was chosen on other draws than those that the docs report.
_HANDICAP_POWER = 1 / 3
_MARGIN = 1e-12


def large_classes(dimensions: Indices, query_dimensions: Indices) -> NDArray[np.bool_]:
    """For each query and class, whether the class keeps the papers' distance."""
    largest = dimensions.max()
    most_angles = np.minimum(query_dimensions, largest)
    has_most_angles = dimensions >= most_angles[:, None]
    is_large: NDArray[np.bool_] = has_most_angles & (dimensions > _LARGE_SHARE * largest)
    return is_large


def levelled(
    distances: Doubles, is_large: NDArray[np.bool_], sines: Doubles, dimensions: Indices
) -> Doubles:
    """The papers' `distances` where a class is large, and elsewhere the result of its challenge.

    `sines` holds the squared sine between each query's leading direction and each class. Read as
    squared tangents, a challenger's distance is to that of the nearest large class, the champion,
    as their handicapped angles are to each other.
    """
    champion = np.where(is_large, distances, np.inf).argmin(axis=1)[:, None]
    champion_distance = _squared_tangents(np.take_along_axis(distances, champion, axis=1))
    champion_angle = _squared_tangents(np.take_along_axis(sines, champion, axis=1))
    handicaps = (dimensions / dimensions[champion]) ** _HANDICAP_POWER
    factors = handicaps * champion_distance / champion_angle
    # Multiplying a squared tangent by f turns the squared sine s into f s / (f s + 1 - s).
    scaled = factors * sines
    return np.where(is_large, distances, scaled / (scaled + (1 - sines)))


def _squared_tangents(sines: Doubles) -> Doubles:
    """From squared sines. Angles of 0 and 90 degrees are moved in, so that ratios are finite."""
    inside = sines.clip(_MARGIN, 1 - _MARGIN)
    tangents: Doubles = inside / (1 - inside)
    return tangents
