"""A finite part of a kernel's feature space, in which the classes' subspaces are plain vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import kernels
from ..geometry.kernels import KernelBasis
from ..support.arrays import Arrays, Doubles
from ..support.job import Job
from ..support.ragged import Ragged, offsets_of

# The span has at most this many dimensions, since finding it takes cubic time.
LARGEST_SPAN = 1536


class KernelSpan(NamedTuple):
    """The joint span of the classes' bases, or if that is too large, the span of some samples."""

    gamma: float
    classes: Sequence[KernelBasis]
    # Orthonormal vectors, each a row over the classes' basis vectors or else over the `landmarks`.
    coefficients: Doubles
    landmarks: Doubles | None

    @classmethod
    def fit(
        cls, classes: Sequence[KernelBasis], gamma: float, job: Job
    ) -> tuple["KernelSpan", Ragged]:
        """The span, and the coordinates there of each class's basis."""
        offsets = offsets_of([len(basis) for basis in classes])
        if offsets[-1] > LARGEST_SPAN:
            span = kernels.landmark_basis(classes, LARGEST_SPAN, gamma)
            bases = job.map(
                lambda basis: kernels.overlap(basis, [span], gamma), classes, work=np.inf
            )
            return cls(gamma, classes, span.coefficients, span.support), Ragged.of(bases)
        gram = job.map(lambda basis: kernels.overlap(basis, classes, gamma), classes, work=np.inf)
        values, vectors = kernels.leading_eigenpairs(np.vstack(gram), None)
        lengths = np.sqrt(values)
        joint = cls(gamma, classes, vectors / lengths[:, None], None)
        return joint, Ragged(vectors.T * lengths, offsets)

    @classmethod
    def from_arrays(cls, arrays: Arrays, classes: Sequence[KernelBasis]) -> "KernelSpan":
        """Undoes `arrays`."""
        return cls(float(arrays["gamma"]), classes, arrays["span"], arrays.get("landmarks"))

    def arrays(self) -> Arrays:
        """What has to be saved beside the classes and the kernel's width."""
        arrays = {"span": self.coefficients, "landmarks": self.landmarks}
        return {name: array for name, array in arrays.items() if array is not None}

    def coordinates(self, directions: Doubles) -> Doubles:
        """The images of unit vectors on the orthonormal basis of the span."""
        if self.landmarks is not None:
            span = KernelBasis(self.landmarks, self.coefficients)
            return kernels.coordinates(span, directions, self.gamma)
        on_classes = [kernels.coordinates(basis, directions, self.gamma) for basis in self.classes]
        return np.hstack(on_classes) @ self.coefficients.T
