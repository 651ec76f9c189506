"""The mutual subspace methods, linear and with a Gaussian kernel."""

from typing import ClassVar, Literal

from ..models.base import ClassModel
from ..models.kernel_sets import KernelSets
from ..models.subspace_sets import SubspaceSets
from ..spaces.base import Space
from ..spaces.projector_sum import DifferenceSubspace, OrthogonalisingSpace
from .base import PublishedClassifier
from .parameters import DimensionParameter, as_count_or_auto, as_number_or_auto
from .set_dimensions import class_dimension, query_dimension


class MutualSubspace(PublishedClassifier):
    """Give each set to the class whose subspace makes the smallest angles with its own (MSM, KMSM).

    Subspaces come from uncentred PCA of the samples, scaled to unit length. The distance is the
    mean squared sine of their canonical angles, from 0 to 1.

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of a class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is 30, but no more than the class has distinct views, and without a kernel no
        more than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto", int, float or None, default="auto"
        The same for a query. ``"auto"`` is 7, with the same limits.
    kernel : {"linear", "rbf"}, default="linear"
        ``"rbf"`` works in the feature space of ``exp(-gamma * |x - y|^2)``.
    gamma : "auto" or float, default="auto"
        ``"auto"`` is the inverse of the mean squared distance between the scaled training samples.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of features that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a data frame with text as column names.

    Examples
    --------
    >>> model = MutualSubspace().fit([[[1, 0]], [[0, 1]]], ["floor", "pole"])
    >>> model.distances([[[3, 4]]]).round(6)
    array([[0.64, 0.36]])
    """

    _kind = SubspaceSets
    _fitted_by: ClassVar[tuple[str, ...]] = ("n_components", "kernel", "gamma")

    def __init__(
        self,
        n_components: DimensionParameter = "auto",
        n_query_components: DimensionParameter = "auto",
        *,
        kernel: Literal["linear", "rbf"] = "linear",
        gamma: Literal["auto"] | float = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.kernel = kernel
        self.gamma = gamma
        self.n_jobs = n_jobs
        self.progress = progress

    def _space(self) -> Space | None:
        return None

    def _class_model(self) -> ClassModel:
        if self.kernel not in ("linear", "rbf"):
            raise ValueError(f'kernel must be "linear" or "rbf", but is {self.kernel!r}')
        gamma = as_number_or_auto(self.gamma, "gamma", allows_zero=False)
        features = self.n_features_in_ if self.kernel == "linear" else None
        of_classes = class_dimension(self.n_components, features)
        of_queries = query_dimension(self.n_query_components, features)
        if self.kernel == "linear":
            return SubspaceSets(of_classes, of_queries, space=self._space())
        return KernelSets(of_classes, of_queries, gamma=gamma, space=self._space())


class ConstrainedMutualSubspace(MutualSubspace):
    """Compare subspaces in the generalised difference subspace of the classes (CMSM, KCMSM).

    That is the joint span of the classes, less the directions that they most have in common. The
    distance is the mean squared sine of the canonical angles there, from 0 to 1. With one class
    nothing is projected.

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of a class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is 30, but no more than the class has distinct views, and without a kernel no
        more than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto", int, float or None, default="auto"
        The same for a query. ``"auto"`` is 7, with the same limits.
    n_discriminants : "auto" or int, default="auto"
        The dimension of the difference subspace. ``"auto"`` leaves out the directions that more
        than half of the classes share.
    kernel : {"linear", "rbf"}, default="linear"
        ``"rbf"`` works in the feature space of ``exp(-gamma * |x - y|^2)``.
    gamma : "auto" or float, default="auto"
        ``"auto"`` is the inverse of the mean squared distance between the scaled training samples.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of features that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a data frame with text as column names.

    Examples
    --------
    >>> sets = [[[5, 1, 0, 0]], [[5, 0, 1, 0]], [[5, 0, 0, 1]]]
    >>> ConstrainedMutualSubspace().fit(sets, [1, 2, 3]).predict([[[9, 0, 1, 0]]])
    array([2])
    """

    _fitted_by = ("n_components", "kernel", "gamma", "n_discriminants")

    def __init__(
        self,
        n_components: DimensionParameter = "auto",
        n_query_components: DimensionParameter = "auto",
        *,
        n_discriminants: Literal["auto"] | int = "auto",
        kernel: Literal["linear", "rbf"] = "linear",
        gamma: Literal["auto"] | float = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_query_components,
            kernel=kernel,
            gamma=gamma,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.n_discriminants = n_discriminants

    def _space(self) -> Space:
        return DifferenceSubspace(as_count_or_auto(self.n_discriminants, "n_discriminants"))


class OrthogonalMutualSubspace(MutualSubspace):
    """Compare subspaces after a whitening that makes the classes nearly orthogonal (OMSM, KOMSM).

    The distance is the mean squared sine of the canonical angles there, from 0 to 1. With one
    class nothing is whitened.

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of a class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is 30, but no more than the class has distinct views, and without a kernel no
        more than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto", int, float or None, default="auto"
        The same for a query. ``"auto"`` is 7, with the same limits.
    kernel : {"linear", "rbf"}, default="linear"
        ``"rbf"`` works in the feature space of ``exp(-gamma * |x - y|^2)``.
    gamma : "auto" or float, default="auto"
        ``"auto"`` is the inverse of the mean squared distance between the scaled training samples.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of features that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a data frame with text as column names.

    Examples
    --------
    >>> model = OrthogonalMutualSubspace().fit([[[1, 0]], [[1, 1]]], ["flat", "steep"])
    >>> model.distances([[[2, 2]]]).round(6)
    array([[1., 0.]])
    """

    def _space(self) -> Space:
        return OrthogonalisingSpace()
