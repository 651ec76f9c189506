"""The space of `HullClassifier`, in which the directions that vary within classes count less."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..geometry.subspaces import TRUSTED_SQUARE
from ..support.arrays import Doubles, Floats, Indices, unit_rows
from ..support.job import blocks

# Samples are converted to float64 in blocks of about this many entries.
_BLOCK_ENTRIES = 1 << 21
# A variance this small beside the samples' squared size is their rounding in float32.
_ROUNDING = 1e-13


def scaled(rows: Floats, normalize: bool) -> Doubles:
    """The rows in float64, at unit length if `normalize`."""
    return unit_rows(rows) if normalize else rows.astype(np.float64, copy=False)


def class_means(samples: Floats, codes: Indices, normalize: bool) -> Doubles:
    """The mean of each class's scaled rows. The classes are numbered from 0."""
    sizes = np.bincount(codes)
    sums = np.zeros((len(sizes), samples.shape[1]))
    for block in blocks(len(samples), _BLOCK_ENTRIES // samples.shape[1]):
        classes, slots = np.unique(codes[block], return_inverse=True)
        members = csr_array((np.ones(len(slots)), (slots, np.arange(len(slots)))))
        sums[classes] += members @ scaled(samples[block], normalize)
    sums /= sizes[:, None]
    return sums


class Scatter(NamedTuple):
    """The pooled covariance within classes, by its eigenvectors and eigenvalues."""

    normalize: bool
    centre: Doubles
    # All directions, or with fewer samples than features only those in which the classes vary.
    axes: Doubles
    # The eigenvalues `e`, in units of ``sum(e^2) / sum(e)``, which is the size of the leading ones.
    variances: Doubles

    @classmethod
    def of(cls, samples: Floats, codes: Indices, normalize: bool) -> "Scatter":
        """Every row weighs the same."""
        count, features = samples.shape
        means = class_means(samples, codes, normalize)
        # The mean of a single class is all that is known of it, so it is not taken away.
        centre = means.mean(axis=0) if len(means) > 1 else np.zeros(features)

        def deviations(block: slice) -> Doubles:
            differences: Doubles = scaled(samples[block], normalize) - means[codes[block]]
            return differences

        if count < features:
            rows = deviations(slice(None))
            squares, vectors = np.linalg.eigh(rows @ rows.T)
            is_real = squares > TRUSTED_SQUARE**2 * squares[-1]
            squares = squares[is_real]
            axes = vectors.T[is_real] @ rows / np.sqrt(squares)[:, None]
        else:
            parts = map(deviations, blocks(count, _BLOCK_ENTRIES // features))
            squares, vectors = np.linalg.eigh(sum(rows.T @ rows for rows in parts))
            axes = np.ascontiguousarray(vectors.T)

        if squares.sum() <= _ROUNDING * count * np.square(means).sum(axis=1).mean():
            return cls(normalize, centre, np.empty((0, features)), np.empty(0))
        shares = squares.clip(0) / squares.max()
        return cls(normalize, centre, axes, shares * shares.sum() / np.square(shares).sum())

    def whitening(self, shrinkage: float) -> "Whitening":
        """The map by ``(S + shrinkage I)^(-1/2)``, up to a factor."""
        gains = 1 / np.sqrt(1 + self.variances / shrinkage)
        return Whitening(self.normalize, self.centre, self.axes, gains)


@dataclass(frozen=True, eq=False)
class Whitening:
    """Rows are scaled, centred, multiplied by a gain along each axis, and scaled to unit length."""

    normalize: bool
    centre: Doubles
    axes: Doubles
    gains: Doubles

    def __call__(self, rows: Floats) -> Doubles:
        return self.finish(*self.begin(rows))

    def begin(self, rows: Floats) -> tuple[Doubles, Doubles]:
        """The part that the gains have no share in: the centred rows, and their coordinates."""
        centred = scaled(rows, self.normalize) - self.centre
        return centred, centred @ self.axes.T

    def finish(self, centred: Doubles, coordinates: Doubles) -> Doubles:
        """The rest of the map."""
        # Axes that fill the space serve as its coordinates, which saves turning the rows back.
        if len(self.axes) == len(self.centre):
            return unit_rows(coordinates * self.gains)
        return unit_rows(centred + (coordinates * (self.gains - 1)) @ self.axes)
