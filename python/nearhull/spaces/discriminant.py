"""The space that widens the gaps between cones (Sogi et al. 2018, Eq. 8 to 11)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..geometry.cones import widened
from ..geometry.subspaces import principal_axes
from ..support.arrays import Doubles
from ..support.job import GAPS, Job

# The within-class scatter is zero when every class is one ray.
_LEAST_RIDGE = 1e-6
# Gaps this small, beside unit rays, are the error of the search for them.
_NEGLIGIBLE_GAP = 1e-6


@dataclass(frozen=True)
class DiscriminantSpace:
    """The leading solutions of ``S_b v = gamma S_w v``, normalised to `S_w`.

    `S_w` is singular, so it gets `ridge` times its mean eigenvalue in the generators' span. With
    no `dimension`, every direction that has a gap is kept.
    """

    dimension: int | None
    ridge: float

    def projection(self, classes: Sequence[Doubles], job: Job) -> Doubles:
        cones = widened(classes)
        span = principal_axes(np.vstack(cones)).axes
        local = [cone @ span.T for cone in cones]
        gaps = _core.gap_vectors(job.call(GAPS), local)

        deviations = np.vstack([cone - cone.mean(axis=0) for cone in local])
        scatters, axes = np.linalg.eigh(deviations.T @ deviations)
        ridge = max(self.ridge * scatters.mean(), _LEAST_RIDGE)
        whitening = axes / np.sqrt(scatters.clip(0) + ridge)

        noise = _NEGLIGIBLE_GAP * np.abs(whitening).max()
        directions = principal_axes(gaps @ whitening, self.dimension, noise).axes
        projection: Doubles = directions @ whitening.T @ span
        return projection
