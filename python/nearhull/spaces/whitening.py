"""The space of `HullClassifier`, in which the directions that vary within classes count less."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..geometry.subspaces import TRUSTED_SQUARE
from ..support.arrays import Doubles, Floats, Indices, evenly, squared_lengths, unit_rows
from ..support.job import blocks

# Samples are converted to float64 in blocks of about this many entries.
_BLOCK_ENTRIES = 1 << 21
# A variance this small beside the samples' squared size is their rounding in float32.
_ROUNDING = 1e-13
# The softness is this many times the typical leading eigenvalue of the whitened class means,
# weighted by their share of all variance. It is worked out on at most so many of them.
_SOFTNESS = 4.0
_MOST_MEANS = 256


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
    # That unit.
    unit: float
    # Some of the class means, spread evenly over the classes.
    means: Doubles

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

        some_means = means[evenly(len(means), _MOST_MEANS)]
        if squares.sum() <= _ROUNDING * count * np.square(means).sum(axis=1).mean():
            return cls(normalize, centre, np.empty((0, features)), np.empty(0), 0.0, some_means)
        shares = squares.clip(0) / squares.max()
        leading_share = np.square(shares).sum() / shares.sum()
        unit = float(leading_share * squares.max() / count)
        return cls(normalize, centre, axes, shares / leading_share, unit, some_means)

    def whitening(self, shrinkage: float, keeps_lengths: bool) -> "Whitening":
        """The map by ``(S + shrinkage I)^(-1/2)``, with a softness if it `keeps_lengths`."""
        gains = 1 / np.sqrt(1 + self.variances / shrinkage)
        sharp = Whitening(self.normalize, self.centre, self.axes, gains, softness=0.0)
        if not keeps_lengths:
            return sharp
        centred = self.means - self.centre
        means = sharp.stretch(centred, centred @ self.axes.T)
        within = self.unit * float(self.variances @ gains**2)
        return replace(sharp, softness=_softness(means, within))


def _softness(means: Doubles, within: float) -> float:
    """Large where classes lie along few directions, so that some may share one from the centre."""
    between = float(squared_lengths(means).mean())
    if len(means) == 1 or between == 0:
        return 0.0
    cosines = means @ means.T / between
    return _SOFTNESS * float(np.square(cosines).mean()) * between * (between / (between + within))


@dataclass(frozen=True, eq=False)
class Whitening:
    """Rows are scaled, centred, and multiplied by a gain along each axis.

    The result `z` is divided by ``sqrt(|z|^2 + softness)``. With no softness that is unit length,
    which suits embeddings. With one, rows that differ only in their length stay apart.
    """

    normalize: bool
    centre: Doubles
    axes: Doubles
    gains: Doubles
    softness: float

    def __call__(self, rows: Floats) -> Doubles:
        return self.finish(*self.begin(rows))

    def begin(self, rows: Floats) -> tuple[Doubles, Doubles]:
        """The part that the gains have no share in: the centred rows, and their coordinates."""
        centred = scaled(rows, self.normalize) - self.centre
        return centred, centred @ self.axes.T

    def finish(self, centred: Doubles, coordinates: Doubles) -> Doubles:
        """The rest of the map."""
        stretched = self.stretch(centred, coordinates)
        lengths = np.sqrt(squared_lengths(stretched) + self.softness)
        stretched /= np.where(lengths > 0, lengths, 1.0)[:, None]
        return stretched

    def stretch(self, centred: Doubles, coordinates: Doubles) -> Doubles:
        """The centred rows times the gains."""
        # Axes that fill the space serve as its coordinates, which saves turning the rows back.
        if len(self.axes) == len(self.centre):
            return coordinates * self.gains
        return centred + (coordinates * (self.gains - 1)) @ self.axes
