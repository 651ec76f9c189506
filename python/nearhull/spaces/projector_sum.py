"""The two spaces that come from the sum of the classes' projectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.subspaces import UNIT_NOISE, PrincipalAxes, principal_axes
from ..support.arrays import Doubles
from ..support.job import Job


def _joint_span(bases: Sequence[Doubles]) -> PrincipalAxes:
    """The squared values are the sum's eigenvalues. Each counts the classes that hold its axis."""
    return principal_axes(np.vstack(bases), noise=UNIT_NOISE)


@dataclass(frozen=True)
class DifferenceSubspace:
    """The joint span of the classes, less the directions that they most have in common.

    With no `dimension`, those are the directions that more than half of the classes share.
    """

    dimension: int | None

    def projection(self, classes: Sequence[Doubles], job: Job) -> Doubles:
        axes, values = _joint_span(classes)
        unshared = int(np.sum(values**2 <= (len(classes) + 1) / 2 + UNIT_NOISE))
        return axes[-(self.dimension or max(unshared, 1)) :].copy()


@dataclass(frozen=True)
class OrthogonalisingSpace:
    """The whitening of the sum, after which the classes are nearly orthogonal."""

    def projection(self, classes: Sequence[Doubles], job: Job) -> Doubles:
        axes, values = _joint_span(classes)
        return axes / values[:, None]
