"""A class and a query as two subspaces of the Gaussian kernel's feature space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry import kernels
from ..geometry.kernels import KernelBasis
from ..spaces.base import Space
from ..spaces.kernel_span import KernelSpan
from ..support.arrays import Arrays, Doubles, Floats, Indices, squared_lengths, unit_rows
from ..support.job import Job
from ..support.ragged import Ragged, offsets_of
from ..support.segment import Segment, class_samples
from .angles import AngleClasses, AngleMeasure, AngleModel, Spans
from .base import Measure, deferred
from .subspace_sets import LinearSpans, angles_of, fit_space, mean_sines


@dataclass(frozen=True)
class KernelSets(AngleModel):
    """Subspaces come from uncentred kernel PCA (KMSM). With a `space`, this is KCMSM or KOMSM.

    With no `gamma`, all classes together set the kernel's width. So their bases are shared arrays,
    and every edit fits them again.
    """

    gamma: float | None
    space: Space | None = None

    def fit_shared(self, segments: Sequence[Segment], job: Job) -> Arrays:
        classes = [_directions(samples) for samples in class_samples(segments)]
        gamma = self.gamma or kernels.automatic_gamma(classes)
        bases = _kernel_bases(classes, self.dimension.of(classes, job), gamma, job)
        arrays = {
            "gamma": np.array(gamma),
            "support": np.vstack([basis.support for basis in bases]),
            "support_sizes": np.array([len(basis.support) for basis in bases]),
            "coefficients": np.concatenate([basis.coefficients.ravel() for basis in bases]),
            "dimensions": np.array([len(basis) for basis in bases]),
        }
        if self.space is None or len(bases) == 1:
            return arrays
        span, plain_bases = KernelSpan.fit(bases, gamma, job)
        return arrays | span.arrays() | fit_space(self.space, plain_bases, job)

    def prepare(
        self, segments: Sequence[Segment], shared: Arrays, earlier: Any, job: Job
    ) -> Measure:
        def gather() -> AngleClasses:
            supports = Ragged(shared["support"], offsets_of(shared["support_sizes"]))
            flat = Ragged(shared["coefficients"], offsets_of(shared["dimensions"] * supports.sizes))
            bases = [
                KernelBasis(support, coefficients.reshape(-1, len(support)))
                for support, coefficients in zip(supports, flat, strict=True)
            ]
            own = KernelSpans(bases, float(shared["gamma"]))
            if "projection" not in shared:
                return AngleClasses(own, own)
            span = KernelSpan.from_arrays(shared, bases)
            return AngleClasses(own, LinearSpans.in_space(shared, span))

        return AngleMeasure(self, deferred(gather, earlier))


def _directions(frames: Floats) -> Doubles:
    return unit_rows(frames[frames.any(axis=1)])


def _kernel_bases(
    sets: Sequence[Doubles], dimensions: Sequence[Any], gamma: float, job: Job
) -> list[KernelBasis]:
    return job.map(
        lambda at: kernels.kernel_basis(sets[at], dimensions[at], gamma),
        range(len(sets)),
        work=sum(len(rows) * (rows.size + 10 * len(rows) ** 2) for rows in sets),
    )


class KernelSpans(Spans):
    """The kernel bases of all classes."""

    def __init__(self, bases: list[KernelBasis], gamma: float) -> None:
        self._bases = bases
        self._gamma = gamma
        self.dimensions = np.array([len(basis) for basis in bases])

    def span(
        self, sets: Sequence[Floats], dimensions: Sequence[Any], job: Job
    ) -> list[KernelBasis]:
        return _kernel_bases([_directions(frames) for frames in sets], dimensions, self._gamma, job)

    def distances(self, spans: Sequence[KernelBasis], classes: Indices | None, job: Job) -> Doubles:
        bases = self._bases if classes is None else [self._bases[place] for place in classes]
        offsets = offsets_of([len(basis) for basis in bases])
        columns = Ragged(np.arange(offsets[-1]), offsets)
        n_samples = sum(len(basis.support) for basis in bases)
        rows = job.map(
            lambda span: mean_sines(
                Ragged.of([kernels.overlap(span, bases, self._gamma)]), columns
            ),
            spans,
            work=n_samples * sum(span.support.size for span in spans),
            steps=lambda _: 1,
        )
        return np.vstack(rows)

    def angles(self, span: KernelBasis, place: int, job: Job) -> Doubles:
        return angles_of(kernels.overlap(span, [self._bases[place]], self._gamma))

    def frame_distances(self, frames: Floats, place: int, job: Job) -> Doubles:
        inside = kernels.coordinates(self._bases[place], unit_rows(frames), self._gamma)
        return 1 - squared_lengths(inside)
