"""Sets as convex or affine hulls, compared by their distance (Cevikalp and Triggs 2010)."""

from ..models.affine_pairs import AffinePairs
from ..models.base import ClassModel
from ..models.polytopes import HullPairs
from .base import PublishedClassifier
from .parameters import DimensionParameter, as_stopping, is_auto
from .set_dimensions import class_dimension, query_dimension
from .vectors import SolvedClassifier


class MutualConvexHull(SolvedClassifier):
    """Give each set to the class whose convex hull comes nearest to its own.

    One close frame is enough for a small distance, so clean stray frames out of the sets.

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
    >>> model = MutualConvexHull().fit([[[0, 0], [4, 0]], [[2, 9]]], ["line", "point"])
    >>> model.distances([[[2, 1], [2, 5]]])
    array([[1., 4.]])
    """

    _kind = HullPairs

    def _class_model(self) -> ClassModel:
        return HullPairs(as_stopping(self.tol, self.max_iter))


class MutualAffineHull(PublishedClassifier):
    """Give each set to the class whose affine hull comes nearest to its own.

    Parameters
    ----------
    n_components : "auto", int, float or None, default="auto"
        The dimension of a class: a count, a fraction of its energy, or `None` for full rank.
        ``"auto"`` is 30, but no more than ``min(1.5 * sqrt(n_features), n_features / 2)``.
    n_query_components : "auto", int, float or None, default="auto"
        The same for a query. ``"auto"`` is 7 with the same limit. Two hulls always meet if their
        dimensions add up to the number of features, so it also keeps the query's below that.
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
    >>> sets = [[[0, 0, 0], [1, 0, 0]], [[0, 0, 5], [1, 0, 5]]]
    >>> MutualAffineHull().fit(sets, ["low", "high"]).distances([[[7, 1, 2], [7, 2, 2]]])
    array([[3., 2.]])
    """

    _kind = AffinePairs
    _fitted_by = ("n_components",)

    def __init__(
        self,
        n_components: DimensionParameter = "auto",
        n_query_components: DimensionParameter = "auto",
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_jobs = n_jobs
        self.progress = progress

    def _class_model(self) -> ClassModel:
        return AffinePairs(
            dimension=class_dimension(self.n_components, self.n_features_in_).most,
            query_dimension=query_dimension(self.n_query_components, self.n_features_in_).most,
            adapts_queries=is_auto(self.n_query_components),
        )
