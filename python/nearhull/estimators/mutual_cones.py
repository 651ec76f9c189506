"""The mutual convex cone methods of Sogi et al. (2018)."""

from typing import ClassVar, Literal

from ..models.base import ClassModel
from ..models.cone_sets import ConeSets
from ..spaces.base import Space
from ..spaces.discriminant import DiscriminantSpace
from ..support.job import FACTORISATION
from .base import PublishedClassifier
from .parameters import as_count_or_auto, as_number, as_stopping
from .set_dimensions import class_dimension, query_dimension


class MutualConvexCone(PublishedClassifier):
    """Give each set to the class whose convex cone makes the smallest angles with its own (MCM).

    A cone's generators come from NMF of the samples, scaled to unit length. Signed features are
    taken as ``[max(x, 0), max(-x, 0)]``. The distance is the mean squared sine of the angles
    between the two cones, from 0 to 1.

    Parameters
    ----------
    n_components : "auto" or int, default="auto"
        The generators of a class. ``"auto"`` is 30, but no more than the class has distinct views
        or than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto" or int, default="auto"
        The generators of a query. ``"auto"`` is 7, with the same limits.
    tol : float, default=3e-5
        A factorisation ends when an iteration changes its error by less than this share.
    max_iter : int, default=2000
        The most iterations of one factorisation.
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
    >>> sets = [[[1, 0, 0], [1, 1, 0]], [[0, 0, 1], [0, 1, 1]]]
    >>> MutualConvexCone().fit(sets, ["left", "right"]).predict([[[3, 1, 0], [2, 1, 1]]])
    array(['left'], dtype='<U5')
    """

    _kind = ConeSets
    _fitted_by: ClassVar[tuple[str, ...]] = ("n_components", "tol", "max_iter")

    def __init__(
        self,
        n_components: Literal["auto"] | int = "auto",
        n_query_components: Literal["auto"] | int = "auto",
        *,
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    def _space(self) -> Space | None:
        return None

    def _class_model(self) -> ClassModel:
        # A cone's generators are counted, and have no share of the energy.
        as_count_or_auto(self.n_components, "n_components")
        as_count_or_auto(self.n_query_components, "n_query_components")
        return ConeSets(
            dimension=class_dimension(self.n_components, self.n_features_in_),
            query_dimension=query_dimension(self.n_query_components, self.n_features_in_),
            stopping=as_stopping(self.tol, self.max_iter),
            space=self._space(),
        )


class ConstrainedMutualConvexCone(MutualConvexCone):
    """Compare convex cones in the space that widens the gaps between the classes (CMCM).

    A cone's generators come from NMF of the samples, scaled to unit length. The distance is the
    mean squared sine of the angles between the two projected cones, from 0 to 1. With one class
    there are no gaps, and nothing is projected.

    Parameters
    ----------
    n_components : "auto" or int, default="auto"
        The generators of a class. ``"auto"`` is 30, but no more than the class has distinct views
        or than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto" or int, default="auto"
        The generators of a query. ``"auto"`` is 7, with the same limits.
    n_discriminants : "auto" or int, default="auto"
        The dimension of the discriminant space. ``"auto"`` keeps every direction with a gap.
    ridge : float, default=1.0
        Added to the within-class scatter, which is singular, in units of its mean eigenvalue.
    tol : float, default=3e-5
        A factorisation ends when an iteration changes its error by less than this share.
    max_iter : int, default=2000
        The most iterations of one factorisation.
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
    >>> sets = [[[1, 0, 0], [1, 1, 0]], [[0, 0, 1], [0, 1, 1]]]
    >>> ConstrainedMutualConvexCone().fit(sets, ["left", "right"]).predict([[[3, 1, 0]]])
    array(['left'], dtype='<U5')
    """

    _fitted_by = ("n_components", "tol", "max_iter", "n_discriminants", "ridge")

    def __init__(
        self,
        n_components: Literal["auto"] | int = "auto",
        n_query_components: Literal["auto"] | int = "auto",
        *,
        n_discriminants: Literal["auto"] | int = "auto",
        ridge: float = 1.0,
        tol: float = FACTORISATION.tol,
        max_iter: int = FACTORISATION.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            n_query_components,
            tol=tol,
            max_iter=max_iter,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.n_discriminants = n_discriminants
        self.ridge = ridge

    def _space(self) -> Space:
        return DiscriminantSpace(
            dimension=as_count_or_auto(self.n_discriminants, "n_discriminants"),
            ridge=as_number(self.ridge, "ridge", allows_zero=True),
        )
