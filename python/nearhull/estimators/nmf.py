"""Non-negative matrix factorisation as a scikit-learn transformer."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _core
from ..geometry.projections import nnls
from ..support.arrays import Floats, as_count, as_rows, read_table
from ..support.atomic import atomic_update
from ..support.job import FACTORISATION, Job, Stopping


class NMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Factorise ``X`` as ``W @ components_`` with both non-negative, in the least-squares sense.

    The method is alternating non-negative least squares from a deterministic start. It finds a
    local minimum. The weights ``W`` are always the exact projection of ``X`` onto the cone of the
    components. Results have the float type of the input.

    Parameters
    ----------
    n_components : int, default=None
        The number of components. By default the smaller side of ``X``, which fits it exactly.
    solver : {"sweeps", "active-set"}, default="sweeps"
        How the two least-squares problems of an iteration are solved.

        - ``"sweeps"`` takes a few sweeps of coordinate descent on each, with momentum. If that
          settles early, it looks for a better minimum by adding components and merging them
          again. In float32 it ends once the error is below about 5e-4 of the norm of ``X``; pass
          float64 to fit more closely.
        - ``"active-set"`` solves each exactly in float64, so that no step raises the error. This
          is the method of Kim and Park (2008), and is several times slower.
    tol : float, default=3e-5
        Stop when an iteration changes the error by less than this share, on average over five.
    max_iter : int, default=2000
        The maximum number of iterations. Reaching it raises a ``ConvergenceWarning``.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Rows of unit length, or of zeros if the data need fewer.
    n_components_ : int
        The number of rows of ``components_``.
    reconstruction_err_ : float
        The Frobenius norm of ``X - W @ components_`` for the training data.
    n_iter_ : int
        The number of iterations taken, with those spent looking for a better minimum.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those features, if ``X`` had names that are all strings.

    See Also
    --------
    nnls : One least-squares problem over non-negative weights.
    cone_generators : The components of each of many sets, as the generators of its cone.

    Examples
    --------
    >>> model = NMF(1)
    >>> model.fit_transform([[3, 4], [6, 8]]).round(6), model.components_.round(6)
    (array([[ 5.],
           [10.]]), array([[0.6, 0.8]]))
    """

    components_: Floats
    n_components_: int
    reconstruction_err_: float
    n_iter_: int

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: Literal["sweeps", "active-set"] = "sweeps",
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: ArrayLike, y: object = None) -> "NMF":
        """Find the components of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Non-negative samples.
        y : object, default=None
            Ignored.

        Returns
        -------
        self : NMF
            The fitted model.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        """Find the components of `X`, and return its weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Non-negative samples.
        y : object, default=None
            Ignored.

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
            The non-negative weights that bring ``W @ components_`` nearest to `X`.
        """
        if not isinstance(self.solver, str) or self.solver not in ("sweeps", "active-set"):
            raise ValueError(f'solver must be "sweeps" or "active-set", but is {self.solver!r}')
        with atomic_update(self) as draft:
            data = draft._read(X, reset=True)
            given = self.n_components
            rank = min(data.shape) if given is None else as_count(given, "n_components", " or None")
            with Job(self.n_jobs, progress=self.progress, uses_blas=False) as job:
                call = job.call(Stopping(self.tol, self.max_iter), counted=True)
                components, draft.n_iter_ = _core.factorise(
                    call, data, rank, exact_steps=self.solver == "active-set"
                )
            draft.components_ = components.astype(data.dtype)
            draft.n_components_ = rank
            weights, draft.reconstruction_err_ = draft._weights(data)
        return weights

    def transform(self, X: ArrayLike) -> Floats:
        """Project `X` onto the cone of the components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Non-negative samples.

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
            The non-negative weights that bring ``W @ components_`` nearest to `X`.
        """
        check_is_fitted(self)
        return self._weights(self._read(X, reset=False))[0]

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Turn weights back into samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Weights, such as `transform` returns.

        Returns
        -------
        samples : ndarray of shape (n_samples, n_features)
            ``X @ components_``.
        """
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
