"""The answer to "why this class?"."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Doubles, Indices


class Explanation(NamedTuple):
    """Why one query got its label.

    Attributes
    ----------
    label
        What `predict` gives.
    nearest
        The nearest class, which the other fields are about. It differs from `label` only when
        `RejectUnknown` rejects the query.
    distance : float
    runner_up
        The second nearest class, or `None` if there is only one.
    runner_up_distance : float
    sample_ids : ndarray
        The training samples behind the answer, most important first.
    weights : ndarray or None
        For hulls, cones and regions, the weights with which those samples make up the nearest
        point. Other models give their most similar samples, and no weights.
    angles : ndarray or None
        For the angle methods, the angles between the set and the class, in radians.
    frame_distances : ndarray or None
        For a set, the distance of each frame on its own from the class.
    """

    label: Any
    nearest: Any
    distance: float
    runner_up: Any
    runner_up_distance: float
    sample_ids: NDArray[Any]
    weights: Doubles | None
    angles: Doubles | None
    frame_distances: Doubles | None


class Evidence(NamedTuple):
    """What a class model knows of one query: rows of its samples, and the rest as above."""

    rows: Indices
    weights: Doubles | None = None
    angles: Doubles | None = None
    frame_distances: Doubles | None = None

    @classmethod
    def weighted(cls, rows: NDArray[Any], weights: Doubles) -> "Evidence":
        """The members of a nearest point, heaviest first."""
        order = np.argsort(-weights, kind="stable")
        return cls(rows[order], weights[order])


# How many samples explain an answer when the model has no weights.
SIMILAR_SAMPLES = 5
