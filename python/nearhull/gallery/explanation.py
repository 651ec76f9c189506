"""The answer to "why this class?"."""

from typing import NamedTuple

from ..support.arrays import Doubles
from ..support.labels import Label, Labels


class Explanation(NamedTuple):
    """Why one query got its label.

    Attributes
    ----------
    label : label
        What `predict` gives.
    nearest : label
        The nearest class, which the other fields are about. It differs from `label` only when
        `RejectUnknown` rejects the query.
    distance : float
        The distance to that class.
    runner_up : label or None
        The second nearest class, or `None` if there is only one.
    runner_up_distance : float
        The distance to that class, or infinity.
    sample_ids : ndarray of shape (n_shown,)
        The training samples behind the answer, most important first.
    weights : ndarray of shape (n_shown,), or None
        For hulls, cones and regions, the weights with which those samples make up the nearest
        point. Other models give their five most similar samples, and no weights.
    angles : ndarray of shape (n_angles,), or None
        For the angle methods, the angles between the set and the class, in radians.
    frame_distances : ndarray of shape (n_frames,), or None
        For a set, the distance of each frame on its own from the class.
    """

    label: Label
    nearest: Label
    distance: float
    runner_up: Label | None
    runner_up_distance: float
    sample_ids: Labels
    weights: Doubles | None
    angles: Doubles | None
    frame_distances: Doubles | None
