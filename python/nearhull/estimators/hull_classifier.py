"""The classifier to start with: nearest convex hulls in a space learned from the gallery."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..calibration.audit import Suspect, audit
from ..calibration.groups import Groups
from ..calibration.tuning import Fixed, choose_settings
from ..gallery.block import QueryBlock
from ..gallery.index import Index
from ..gallery.rows import Rows
from ..gallery.saving import export_index, restore_index
from ..models.base import Wanted
from ..models.learned_hulls import LearnedHulls, Settings, learn_space
from ..spaces.whitening import Whitening
from ..support.arrays import Doubles
from ..support.atomic import atomic_update
from ..support.job import ACTIVE_SET, Job
from .base import GalleryClassifier
from .inputs import Data, SampleIds, read_queries, read_rows
from .parameters import as_number_or_auto, is_auto

if TYPE_CHECKING:
    from typing_extensions import Self

# The space is learned again when this share of its rows has been enrolled since.
_GROWTH = 0.5
# A class that cannot reach this probability is not measured, and gets 0.
_LEAST_PROBABILITY = 1e-6


class HullClassifier(GalleryClassifier):
    """Classify from a few examples a class, with no tuning. Start with this one.

    It learns a space in which the directions that vary within classes, such as pose or light, count
    less. There a query goes to the class whose convex hull is nearest. Large classes pay a charge
    for their size, so that small ones are not crowded out. It takes rows or sets, in training and
    as queries, and a set's squared distance is the mean of its frames'.

    Each setting that is ``"auto"`` is chosen on held-out samples of the gallery. The last three
    are in units of `spread_`.

    Parameters
    ----------
    normalize : "auto" or bool, default="auto"
        Whether rows are scaled to unit length first. That suits embeddings and pixels.
    shrinkage : "auto" or float, default="auto"
        What is added to the covariance within classes before whitening, in units of its leading
        eigenvalues. A small value whitens strongly. ``"auto"`` tries 2 down to 0.0005.
    ridge : "auto" or float, default="auto"
        How much a nearest point pays for resting on few samples. This limits the harm of a wrong
        label. ``"auto"`` tries 1, 0.25 and 4.
    size_charge : "auto" or float, default="auto"
        A class of ``n`` samples adds this times ``1 - 1 / sqrt(n)`` to its squared distances.
        ``"auto"`` is 1.2.
    temperature : "auto" or float, default="auto"
        `predict_proba` is the softmax of minus the squared distances over this.
    n_jobs : int, default=None
        The number of threads. By default all cores, or ``OMP_NUM_THREADS``.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    normalize_ : bool
    shrinkage_, ridge_, size_charge_, temperature_ : float
        The settings in use.
    spread_ : float
        Half the mean squared distance between a held-out sample and those of its class, in the
        learned space.
    n_features_in_ : int
        The number of features that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a data frame with text as column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = HullClassifier().fit(X[:100], y[:100])
    >>> model.predict(X[100:105]), y[100:105]
    (array([4, 0, 5, 3, 6]), array([4, 0, 5, 3, 6]))
    """

    _groups: Groups

    _kind = LearnedHulls
    _fitted_by = ("normalize", "shrinkage", "ridge", "size_charge", "temperature")
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        *,
        normalize: Literal["auto"] | bool = "auto",
        shrinkage: Literal["auto"] | float = "auto",
        ridge: Literal["auto"] | float = "auto",
        size_charge: Literal["auto"] | float = "auto",
        temperature: Literal["auto"] | float = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.normalize = normalize
        self.shrinkage = shrinkage
        self.ridge = ridge
        self.size_charge = size_charge
        self.temperature = temperature
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Data,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
    ) -> Self:
        """Choose the settings, learn the space, and enrol a copy of the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            One sample a row, or sets of any lengths.
        y : array-like of shape (n_samples,) or (n_sets,)
            Text, booleans or whole numbers.
        groups : array-like of shape (n_samples,) or (n_sets,), default=None
            Rows or sets of a class that share an id, such as the frames of a track, are held out
            together. Sets and near copies always are.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            Text, a path or an integer for each row, which `explain` and `audit` give and `remove`
            takes. A set has one id, or one for each frame. By default rows are numbered.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft, self._edit_job() as job:
            rows = read_rows(read_queries(draft, self._kind, X, reset=True), y, sample_ids, 0)
            draft._groups = Groups.none().extended(rows, groups)
            draft._install(Index.build(draft._learn(rows), rows, job))
        return self

    def enroll(
        self,
        X: Data,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_ids: SampleIds | None = None,
    ) -> Self:
        """Add classes, or samples to classes. On a model that is not fitted, this is `fit`.

        The samples go into the present space, which is quick. Each time the gallery has grown by
        half, the settings and the space are learned again. Other threads may predict meanwhile.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or a sequence of such arrays
            One sample a row, or sets of any lengths.
        y : array-like of shape (n_samples,) or (n_sets,)
            Known or new labels.
        groups : array-like of shape (n_samples,) or (n_sets,), default=None
            As in `fit`. A group may go on from an earlier call.
        sample_ids : array-like of shape (n_samples,) or (n_sets,), default=None
            As in `fit`. A row with the label, id and values of one from an earlier call is not
            added again, so a call with ids is safe to retry.

        Returns
        -------
        self
        """
        with atomic_update(self) as draft, self._edit_job() as job:
            if not hasattr(self, "index_"):
                draft.fit(X, y, groups=groups, sample_ids=sample_ids)
                return self
            index, queries = self._read(X)
            rows = read_rows(queries, y, sample_ids, index.next_id)
            draft._groups = self._groups.extended(rows, groups)
            grown = index.add(rows, job)
            draft._n_enrolled_since += grown.store.n_rows - index.store.n_rows
            if draft._n_enrolled_since >= _GROWTH * min(self._n_learned_from, index.store.n_rows):
                rows = grown.store.rows()
                grown = grown.rebuilt(draft._learn(rows), rows, job)
            draft._install(grown)
        return self

    def predict_proba(self, X: Data) -> Doubles:
        """Give the probability of each class. The most probable is the class of `predict`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), or a sequence of n_queries sets

        Returns
        -------
        probabilities : ndarray of shape (n_queries, n_classes)
            The columns are those of `classes_`. A class that cannot reach 1e-6 may get 0.
        """
        index, queries = self._read(X)
        settings = _model_of(index).settings
        n_classes = len(index.labels)
        with self._query_job(queries) as job:
            return index.fill_matrix(
                queries, lambda block: _probabilities(block, settings, n_classes), n_classes, job
            )

    def audit(self) -> list[Suspect]:
        """Rank the enrolled samples by how unlikely their label is when they are held out.

        A misfiled sample comes near the top. A class's only sample, set or group cannot be held
        out, and is not listed. ``pandas.DataFrame`` takes the result as it is.

        Returns
        -------
        suspects : list of named tuples ``(sample_id, label, suggestion, probability)``
            The least probable label comes first. `suggestion` is the most probable other class,
            and `probability` is that of `label`.
        """
        index = self._index()
        with Job(self.n_jobs) as job:
            return audit(index, self._groups, _model_of(index), job)

    @property
    def normalize_(self) -> bool:
        """Whether rows are scaled to unit length first."""
        return _model_of(self.index_).settings.normalize

    @property
    def shrinkage_(self) -> float:
        """The shrinkage in use."""
        return _model_of(self.index_).settings.shrinkage

    @property
    def ridge_(self) -> float:
        """The ridge in use."""
        return _model_of(self.index_).settings.ridge

    @property
    def size_charge_(self) -> float:
        """The size charge in use."""
        return _model_of(self.index_).settings.size_charge

    @property
    def temperature_(self) -> float:
        """The temperature in use, for a query of one vector."""
        return _model_of(self.index_).settings.temperature

    @property
    def spread_(self) -> float:
        """Half the mean squared distance between a held-out sample and those of its class."""
        return _model_of(self.index_).settings.spread

    def _decision_scores(self, scores: Doubles) -> Doubles:
        return scores * np.abs(scores)

    def _fixed(self) -> Fixed:
        if not (is_auto(self.normalize) or isinstance(self.normalize, bool | np.bool_)):
            raise ValueError(f'normalize must be True, False or "auto", but is {self.normalize!r}')
        return Fixed(
            normalize=None if is_auto(self.normalize) else bool(self.normalize),
            shrinkage=as_number_or_auto(self.shrinkage, "shrinkage", allows_zero=False),
            ridge=as_number_or_auto(self.ridge, "ridge", allows_zero=True),
            size_charge=as_number_or_auto(self.size_charge, "size_charge", allows_zero=True),
            temperature=as_number_or_auto(self.temperature, "temperature", allows_zero=False),
        )

    def _learn(self, rows: Rows) -> LearnedHulls:
        with Job(self.n_jobs) as job:
            settings = choose_settings(rows, self._groups.of(rows.sets), self._fixed(), job)
        self._n_learned_from = len(rows.ids)
        self._n_enrolled_since = 0
        codes = np.unique(rows.labels, return_inverse=True)[1]
        return LearnedHulls.of(ACTIVE_SET, learn_space(rows.samples, codes, settings), settings)

    def _after_edit(self) -> None:
        self._groups = self._groups.within(self.index_)

    def __nearhull_state__(self) -> dict[str, Any]:
        index = self._index()
        model = _model_of(index)
        return {
            "index": export_index(index),
            "settings": model.settings._asdict(),
            "centre": model.whitening.centre,
            "axes": model.whitening.axes,
            "gains": model.whitening.gains,
            "softness": model.whitening.softness,
            "grouped_sets": self._groups.sets,
            "group_keys": self._groups.keys,
            "n_learned_from": self._n_learned_from,
            "n_enrolled_since": self._n_enrolled_since,
        }

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        settings = Settings(**state["settings"])
        whitening = Whitening(
            settings.normalize, state["centre"], state["axes"], state["gains"], state["softness"]
        )
        with Job(self.n_jobs) as job:
            model = LearnedHulls.of(ACTIVE_SET, whitening, settings)
            self._install(restore_index(model, state["index"], job))
        self._groups = Groups(state["grouped_sets"], state["group_keys"])
        self._n_learned_from = state["n_learned_from"]
        self._n_enrolled_since = state["n_enrolled_since"]


def _model_of(index: Index) -> LearnedHulls:
    assert isinstance(index.model, LearnedHulls)
    return index.model


def _probabilities(block: QueryBlock, settings: Settings, n_classes: int) -> Doubles:
    temperatures = settings.temperatures(block.lengths())
    # A class that is farther than the nearest by this has at most the least probability.
    slack = -np.log(_LEAST_PROBABILITY) * temperatures.max()
    found = block.candidates(Wanted(1, slack=float(slack)))
    firsts = found.offsets[:-1]
    rows = np.repeat(np.arange(len(block)), np.diff(found.offsets))
    squares = found.distances**2
    weights = np.exp((squares[firsts][rows] - squares) / temperatures[rows])
    shares = weights / np.add.reduceat(weights, firsts)[rows]
    # The first class has won any tie, so the others stay just below it.
    is_tied = shares >= shares[firsts][rows]
    is_tied[firsts] = False
    shares[is_tied] = np.nextafter(shares[firsts][rows][is_tied], 0)
    probabilities = np.zeros((len(block), n_classes))
    probabilities[rows, found.classes] = shares
    return probabilities
