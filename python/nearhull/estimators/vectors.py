"""The classifiers of Cevikalp et al. (2021), whose query is one vector."""

from typing import Literal

from sklearn.utils import Tags

from ..geometry.subspaces import Dimension
from ..models.base import ClassModel
from ..models.flats import AffineHulls, Balls, Disks, Subspaces
from ..models.polytopes import Cones, Hulls, Regions
from ..support.job import ACTIVE_SET
from .base import PublishedClassifier
from .parameters import DimensionParameter, as_dimension, as_stopping, automatic_dimension


class SolvedClassifier(PublishedClassifier):
    """The parameters of the classifiers that run the active-set solver."""

    def __init__(
        self,
        *,
        tol: float = ACTIVE_SET.tol,
        max_iter: int = ACTIVE_SET.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def n_iter_(self) -> int:
        """The passes of `fit` over the classes, which is one.

        scikit-learn asks for it wherever there is a `max_iter`, which here limits each solve.
        """
        self._index()
        return 1


class NearestConvexHull(SolvedClassifier):
    """Give each query to the class whose convex hull is nearest (CH).

    Parameters
    ----------
    tol : float, default=1e-10
        The relative error of the optimality conditions. A distance below this share of the data's
        size is exactly 0.
    max_iter : int, default=100_000
        The most active-set iterations for one query and class.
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
    >>> model = NearestConvexHull().fit([[0, 0], [4, 0], [2, 3]], ["line", "line", "point"])
    >>> model.distances([[2, 1]])
    array([[1., 2.]])
    """

    _kind = Hulls

    def _class_model(self) -> ClassModel:
        return Hulls(as_stopping(self.tol, self.max_iter))


class NearestConvexCone(SolvedClassifier):
    """Give each query to the class whose cone of non-negative combinations is nearest (CC).

    The norms of the training samples play no part but in ties. The origin does, so do not centre
    the data.

    Parameters
    ----------
    tol : float, default=1e-10
        The relative error of the optimality conditions. A distance below this share of the data's
        size is exactly 0.
    max_iter : int, default=100_000
        The most active-set iterations for one query and class.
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
    >>> NearestConvexCone().fit([[1, 0], [0, 1]], ["x", "y"]).distances([[4, 3]])
    array([[3., 4.]])
    """

    _kind = Cones

    def _class_model(self) -> ClassModel:
        return Cones(as_stopping(self.tol, self.max_iter))


class NearestPolyhedralRegion(SolvedClassifier):
    """Give each query to the nearest polyhedral conic region (PCCR and EPCCR).

    The distance is the largest margin by which a polyhedral conic function, with its vertex at the
    class mean, separates the query from the class (Cevikalp et al. 2021).

    Parameters
    ----------
    extended : bool, default=False
        Lift by each coordinate's modulus (EPCCR), not by their sum (PCCR).
    metric : {"l1", "l2"}, default="l1"
        ``"l1"`` is the paper's linear programme, with each weight bounded by 1. It is always solved
        to its optimum. ``"l2"`` bounds the weights' Euclidean norm instead, and is faster.
    tol : float, default=1e-10
        The relative error of the optimality conditions. A distance below this share of the data's
        size is exactly 0.
    max_iter : int, default=100_000
        The most active-set iterations for one query and class.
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
    >>> model = NearestPolyhedralRegion().fit([[-1, 0], [1, 0], [0, 9]], [0, 0, 1])
    >>> model.distances([[0, 3]])
    array([[ 5., 12.]])
    """

    _kind = Regions
    _fitted_by = ("extended", "metric")

    def __init__(
        self,
        extended: bool = False,
        *,
        metric: Literal["l1", "l2"] = "l1",
        tol: float = ACTIVE_SET.tol,
        max_iter: int = ACTIVE_SET.max_iter,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        super().__init__(tol=tol, max_iter=max_iter, n_jobs=n_jobs, progress=progress)
        self.extended = extended
        self.metric = metric

    def _class_model(self) -> ClassModel:
        if self.metric not in ("l1", "l2"):
            raise ValueError(f'metric must be "l1" or "l2", but is {self.metric!r}')
        if self.extended not in (True, False):
            raise ValueError(f"extended must be True or False, but is {self.extended!r}")
        stopping = as_stopping(self.tol, self.max_iter)
        return Regions(stopping, extended=bool(self.extended), metric=self.metric)


class NearestHypersphere(SolvedClassifier):
    """Give each query to the class whose smallest enclosing ball is nearest (LHS).

    Parameters
    ----------
    tol : float, default=1e-10
        The relative error of the squared radius.
    max_iter : int, default=100_000
        The most active-set iterations for one class.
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
    >>> model = NearestHypersphere().fit([[-1, 0], [1, 0], [0, 9]], ["ball", "ball", "point"])
    >>> model.distances([[0, 3]])
    array([[2., 6.]])
    """

    _kind = Balls
    _fitted_by = ("tol", "max_iter")

    def _class_model(self) -> ClassModel:
        return Balls(as_stopping(self.tol, self.max_iter))


class FlatClassifier(PublishedClassifier):
    """The parameters of the classifiers that keep a class's leading directions."""

    _fitted_by = ("n_components",)

    def __init__(
        self,
        n_components: DimensionParameter = "auto",
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.progress = progress

    def _dimension(self) -> Dimension:
        automatic = automatic_dimension(self.n_features_in_)
        return as_dimension(self.n_components, "n_components", automatic)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # In the plane, where scikit-learn tries its classifiers, a class is only a line.
        tags.classifier_tags.poor_score = True
        return tags


class NearestSubspace(FlatClassifier):
    """Give each query to the class whose linear subspace is nearest (LS).

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of each class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is ``min(1.5 * sqrt(n_features), n_features / 2)``, since a larger one swallows
        other classes. A class gets no more than its samples support.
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
    >>> NearestSubspace().fit([[1, 0], [0, 1]], ["x", "y"]).distances([[-4, 3]])
    array([[3., 4.]])
    """

    _kind = Subspaces

    def _class_model(self) -> ClassModel:
        return Subspaces(self._dimension())


class NearestAffineHull(FlatClassifier):
    """Give each query to the class whose affine hull is nearest (AS).

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of each class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is ``min(1.5 * sqrt(n_features), n_features / 2)``, since a larger one swallows
        other classes. A class gets no more than its samples support.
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
    >>> model = NearestAffineHull().fit([[0, 0], [1, 0], [9, 5]], ["line", "line", "point"])
    >>> model.distances([[9, 2]])
    array([[2., 3.]])
    """

    _kind = AffineHulls

    def _class_model(self) -> ClassModel:
        return AffineHulls(self._dimension())


class NearestHyperdisk(FlatClassifier):
    """Give each query to the nearest disk: a class's smallest ball, cut by its affine hull.

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of each class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is ``min(1.5 * sqrt(n_features), n_features / 2)``, since a larger one swallows
        other classes. A class gets no more than its samples support.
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
    >>> model = NearestHyperdisk().fit([[-1, 0], [1, 0], [4, 6]], ["disk", "disk", "point"])
    >>> model.distances([[4, 4]])
    array([[5., 2.]])
    """

    _kind = Disks

    def _class_model(self) -> ClassModel:
        return Disks(self._dimension())
