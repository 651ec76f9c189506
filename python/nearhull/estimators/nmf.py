"""Non-negative matrix factorisation as a scikit-learn transformer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .. import _core
from ..geometry.projections import nnls
from ..support.arrays import Floats, as_count, as_rows, read_table
from ..support.atomic import atomic_update
from ..support.job import FACTORISATION, Job, Stopping


class NMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Factorise ``X`` as ``W @ components_`` with both non-negative, in the least-squares sense.

    The method is alternating non-negative least squares from a deterministic start. The weights
    ``W`` are always the exact projection of ``X`` onto the cone of the components. Results have
    the float type of the input. In float32 the search ends once the error is below about 5e-4 of
    the norm of ``X``; pass float64 to fit more closely.

    Parameters
    ----------
    n_components : int, optional
        By default the smaller side of ``X``, which fits it exactly.
    tol : float
        Stop when an iteration changes the error by less than this share, on average over five.
    max_iter : int
    n_jobs : int, optional
        Threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Rows of unit length, or of zeros if the data need fewer.
    n_components_ : int
    reconstruction_err_ : float
        The Frobenius norm of ``X - W @ components_``.
    n_iter_ : int
    n_features_in_ : int

    Examples
    --------
    >>> model = NMF(1)
    >>> model.fit_transform([[3, 4], [6, 8]]).round(6), model.components_.round(6)
    (array([[ 5.],
           [10.]]), array([[0.6, 0.8]]))
    """

    components_: Floats

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: ArrayLike, y: Any = None) -> "NMF":
        """Find the components of `X`, shaped (n_samples, n_features)."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Floats:
        """Find the components of `X`, and return its weights."""
        with atomic_update(self) as draft:
            data = draft._read(X, reset=True)
            given = self.n_components
            rank = min(data.shape) if given is None else as_count(given, "n_components", " or None")
            with Job(self.n_jobs, progress=self.progress, uses_blas=False) as job:
                call = job.call(Stopping(self.tol, self.max_iter), counted=True)
                components, draft.n_iter_ = _core.factorise(call, data, rank)
            draft.components_, draft.n_components_ = components.astype(data.dtype), rank
            weights, draft.reconstruction_err_ = draft._weights(data)
        return weights

    def transform(self, X: ArrayLike) -> Floats:
        """The weights of `X`, shaped (n_samples, n_components)."""
        check_is_fitted(self)
        return self._weights(self._read(X, reset=False))[0]

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The samples that the weights `X` stand for."""
        check_is_fitted(self)
        return as_rows(X, "X", len(self.components_)) @ self.components_

    def _read(self, X: ArrayLike, reset: bool) -> Floats:
        data = as_rows(read_table(self, X, reset), "X")
        if data.min() < 0:
            row, column = np.unravel_index(data.argmin(), data.shape)
            raise ValueError(
                f"Negative values in data passed to NMF, at row {row}, column {column}"
            )
        return data

    def _weights(self, data: Floats) -> tuple[Floats, float]:
        if np.count_nonzero(self.components_, axis=0).max() <= 1:
            # Components that share no feature are orthogonal, as the axes at full rank are.
            components = self.components_.astype(np.float64)
            with Job(self.n_jobs):
                products = data @ components.T
                error = np.linalg.norm(data - products @ components)
            return products.astype(data.dtype), float(error)
        weights, errors = nnls(self.components_.T, data.T, n_jobs=self.n_jobs)
        return np.ascontiguousarray(weights.T, data.dtype), float(np.sqrt(np.sum(errors**2)))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
