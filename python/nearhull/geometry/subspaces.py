"""Principal subspaces, and the canonical angles between subspaces."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..support.arrays import Doubles, Floats, as_rows, unit_rows
from ..support.job import ACTIVE_SET

# A count, a share of the energy, or `None` for full rank.
Dimension: TypeAlias = int | float | None

EPSILON = float(np.finfo(np.float64).eps)
# Generously, what a few operations in float32 leave of an entry's size as error.
_FLOAT32_ERROR = 2 * float(np.finfo(np.float32).eps)
# Beside unit vectors, a direction this weak is the rounding of float32 features.
UNIT_NOISE = 1e-6
# Inner products give a length to ten digits while its square is this large beside their terms.
TRUSTED_SQUARE = 1e-5


class PrincipalAxes(NamedTuple):
    """Right singular vectors as rows, and their singular values, falling."""

    axes: Doubles
    values: Doubles


def kept_count(squares: Doubles, dimension: Dimension) -> int:
    """How many of the falling `squares` of singular values `dimension` asks for."""
    if isinstance(dimension, float) and dimension < 1:
        return min(len(squares), 1 + int(np.sum(np.cumsum(squares) < dimension * squares.sum())))
    return min(len(squares), dimension) if isinstance(dimension, int) else len(squares)


def principal_axes(
    rows: Doubles, dimension: Dimension = None, noise: float = 0.0, *, unit_length: bool = False
) -> PrincipalAxes:
    """The leading right singular vectors of `rows`.

    Directions whose singular value is below `noise` or rounding error are left out. With
    `unit_length`, each row counts as scaled to unit length.
    """
    count, features = rows.shape
    if min(count, features) == 0 or dimension == 0:
        return PrincipalAxes(np.empty((0, features)), np.empty(0))
    scales = np.ones(count)
    if count <= features:
        gram = rows @ rows.T
        if unit_length:
            lengths = np.sqrt(gram.diagonal())
            scales = np.divide(1.0, lengths, out=lengths, where=lengths > 0)
            gram *= np.multiply.outer(scales, scales)
    else:
        scaled = unit_rows(rows) if unit_length else rows
        gram = scaled.T @ scaled
    squares, vectors = np.linalg.eigh(gram)
    kept = kept_count(squares[::-1], dimension)
    if squares[-kept] <= max(TRUSTED_SQUARE * squares[-1], noise**2):
        # The Gram matrix has lost the weakest axes, so they are taken from the slower SVD.
        axes, values = _singular_axes(unit_rows(rows) if unit_length else rows, noise)
        return PrincipalAxes(axes[:kept].copy(), values[:kept])

    values = np.sqrt(squares[::-1][:kept])
    leading = vectors.T[::-1][:kept]
    if count > features:
        return PrincipalAxes(leading.copy(), values)
    axes = (leading * scales / values[:, None]) @ rows
    # Weak axes come out skew by 1e-11. Angles bear that, but a small distance does not.
    if not unit_length:
        axes = 1.5 * axes - 0.5 * (axes @ axes.T) @ axes
    return PrincipalAxes(axes, values)


def _singular_axes(rows: Doubles, noise: float = 0.0) -> PrincipalAxes:
    """All right singular vectors above `noise` and rounding error, to full precision."""
    # LAPACK takes the transpose as it lies in memory.
    axes, values, _ = np.linalg.svd(rows.T, full_matrices=False)
    is_real = values > max(noise, 4 * EPSILON * max(rows.shape) * values[0])
    return PrincipalAxes(axes.T[is_real], values[is_real])


def _above_rounding(
    samples: Floats, rows: Doubles, axes: Doubles, values: Doubles, entries: Floats | None = None
) -> Doubles:
    """The principal `axes` of `rows`, less those that rounding `samples` to float32 explains.

    `rows` are the `entries`, perhaps centred, and those are the samples, perhaps scaled. Errors of
    `e |x_ij|` make a singular value of up to `e (sqrt(n) + sqrt(d))` times the root mean square of
    the entries, weighted by its vectors. The weights keep a weak direction that lies among small
    rows or small features.
    """
    error = _FLOAT32_ERROR * np.sqrt(samples.shape).sum()
    entries = samples if entries is None else entries
    if np.all(values > error * np.abs(entries).max()) or not _was_rounded(samples):
        return axes
    left = rows @ axes.T / values
    mean_squares = np.sum(left**2 * (np.square(entries, dtype=np.float64) @ axes.T**2), axis=0)
    real: Doubles = axes[values > error * np.sqrt(mean_squares)]
    return real


def _was_rounded(samples: Floats) -> bool:
    """Whether `samples` have been through float32, whatever their type is now.

    Whole numbers that float32 can hold are exact.
    """
    with np.errstate(over="ignore"):
        if samples.dtype != np.float32 and np.any(samples.astype(np.float32) != samples):
            return False
    return bool(np.any(samples != np.rint(samples)) or np.abs(samples).max() > 2**24)


def span_axes(samples: Floats, dimension: Dimension) -> Doubles:
    """The leading directions of the span of `samples`."""
    rows = samples.astype(np.float64, copy=False)
    axes, values = principal_axes(rows, dimension)
    return _above_rounding(samples, rows, axes, values)


def direction_axes(frames: Floats, dimension: Dimension) -> Doubles:
    """The leading directions of the span of `frames`, each of which counts at unit length."""
    # The rounding errors of many frames add up in each direction.
    noise = UNIT_NOISE * max(1.0, np.sqrt(len(frames) / frames.shape[1]))
    doubles = frames.astype(np.float64, copy=False)
    return principal_axes(doubles, dimension, noise, unit_length=True).axes


def zero_level(offset_length: Any, origin: Doubles) -> Any:
    """The distance from a flat that counts as zero, at this offset from a point `origin`."""
    return ACTIVE_SET.tol * offset_length + 16 * EPSILON * np.linalg.norm(origin)


def affine_frame(
    samples: Floats, dimension: Dimension, least_spread: float = 0.0
) -> tuple[Doubles, Doubles]:
    """The mean of `samples`, and the leading directions of their affine hull.

    Directions along which the samples' standard deviation is below `least_spread` are left out.
    """
    mean = samples.mean(axis=0, dtype=np.float64)
    # Far from the origin, the rounding of the samples would pass for further directions.
    noise = np.sqrt(len(samples)) * max(4 * EPSILON * np.sqrt(mean @ mean), least_spread)
    centred = samples - mean
    centred -= centred.mean(axis=0)
    if not isinstance(dimension, float):
        dimension = len(samples) - 1 if dimension is None else min(dimension, len(samples) - 1)
    axes, values = principal_axes(centred, dimension, noise)
    return mean, _above_rounding(samples, centred, axes, values)


def canonical_angles(A: ArrayLike, B: ArrayLike) -> Doubles:
    """The canonical angles between the spans of the rows of `A` and of `B`, in radians, rising.

    Parameters
    ----------
    A, B : array-like of shape (n_vectors, n_features)
        The rows need not be orthogonal or independent. Directions that are only the rounding of
        float32 do not count.

    Returns
    -------
    angles : ndarray of shape (n_angles,)
        As many as the smaller span has dimensions.

    Examples
    --------
    >>> np.degrees(canonical_angles([[1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 1]])).round(6)
    array([ 0., 45.])
    """
    first = as_rows(A, "A")
    bases = []
    for name, rows in (("A", first), ("B", as_rows(B, "B", first.shape[1]))):
        if not rows.any():
            raise ValueError(f"{name} is empty or all zeros, so it has no direction")
        directions = unit_rows(rows)
        axes, values = _singular_axes(directions)
        bases.append(_above_rounding(rows, directions, axes, values, entries=directions))
    smaller, larger = sorted(bases, key=len)
    overlap = smaller @ larger.T
    # Cosines resolve the large angles, and sines the small ones.
    cosines = np.linalg.svd(overlap, compute_uv=False)
    sines = np.linalg.svd(smaller - overlap @ larger, compute_uv=False)[::-1]
    angles: Doubles = np.arctan2(sines, cosines)
    return angles
