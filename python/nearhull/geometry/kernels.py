"""Subspaces in the feature space of the Gaussian kernel ``exp(-gamma |x - y|^2)``.

Samples have unit length here. No kernel matrix is larger than a fixed block.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..support.arrays import Doubles, squared_lengths
from ..support.job import blocks
from .subspaces import Dimension, kept_count

# A larger set is expressed by this many of its samples (Nystrom's method), but fitted to all.
LANDMARKS = 2048
# Eigenvalues of a kernel matrix that are this small beside the largest are noise.
_NEGLIGIBLE = 1e-10
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class KernelBasis:
    """Orthonormal vectors, each a row of `coefficients` over the images of `support`."""

    support: Doubles
    coefficients: Doubles

    def __len__(self) -> int:
        return len(self.coefficients)


def automatic_gamma(classes: Sequence[Doubles]) -> float:
    """The inverse of the mean squared distance between two samples of any classes."""
    count = sum(map(len, classes))
    mean = sum(rows.sum(axis=0) for rows in classes) / count
    spread = 2 * sum(squared_lengths(rows - mean).sum() for rows in classes) / count
    return float(1 / spread) if spread > _NEGLIGIBLE else 1.0


def _kernel(left: Doubles, right: Doubles, gamma: float) -> Doubles:
    exponents = left @ right.T
    exponents -= 1
    exponents *= 2 * gamma
    return np.exp(exponents.clip(None, 0, out=exponents), out=exponents)


def leading_eigenpairs(gram: Doubles, dimension: Dimension) -> tuple[Doubles, Doubles]:
    """The largest eigenvalues of a kernel matrix, and their vectors as rows."""
    values, vectors = np.linalg.eigh(gram)
    values = values[values > _NEGLIGIBLE * values[-1]][::-1]
    kept = kept_count(values, dimension)
    return values[:kept], vectors.T[::-1][:kept]


def coordinates(basis: KernelBasis, rows: Doubles, gamma: float) -> Doubles:
    """The inner product of each row's image with each vector of `basis`."""
    parts = (rows[block] for block in blocks(len(rows), _BLOCK_ROWS))
    return np.vstack([_kernel(part, basis.support, gamma) @ basis.coefficients.T for part in parts])


def _spread_out(rows: Doubles, count: int) -> Doubles:
    """At most `count` of the rows. Ranked by nearness to their mean, their order plays no part."""
    ranking = np.argsort(rows @ rows.mean(axis=0))
    return rows[ranking[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.intp)]]


def landmark_basis(bases: Sequence[KernelBasis], count: int, gamma: float) -> KernelBasis:
    """A basis of the span of `count` samples, which the classes of `bases` give alike."""
    share = -(-count // len(bases))
    pooled = np.vstack([_spread_out(basis.support, share) for basis in bases])
    return kernel_basis(_spread_out(pooled, count), None, gamma)


def kernel_basis(rows: Doubles, dimension: Dimension, gamma: float) -> KernelBasis:
    """Uncentred kernel PCA of `rows`."""
    if len(rows) <= LANDMARKS:
        values, vectors = leading_eigenpairs(_kernel(rows, rows, gamma), dimension)
        return KernelBasis(rows, vectors / np.sqrt(values)[:, None])
    span = kernel_basis(_spread_out(rows, LANDMARKS), None, gamma)
    scatter = np.zeros((len(span.coefficients),) * 2)
    for block in blocks(len(rows), _BLOCK_ROWS):
        part = coordinates(span, rows[block], gamma)
        scatter += part.T @ part
    return KernelBasis(span.support, leading_eigenpairs(scatter, dimension)[1] @ span.coefficients)


def overlap(basis: KernelBasis, others: Sequence[KernelBasis], gamma: float) -> Doubles:
    """The inner product of each vector of `basis` (a row) with each vector of the `others`."""
    products = [coordinates(other, basis.support, gamma) for other in others]
    return basis.coefficients @ np.hstack(products)
