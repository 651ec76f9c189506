"""The network of Sogi et al. (2018): a ReLU layer and a softmax on a pretrained backbone."""

from __future__ import annotations

import os
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..support.arrays import as_count, frozen
from ..support.labels import accuracy, as_labels
from ._backbone import Backbone
from ._checks import check_positive
from ._devices import choose_device
from ._frames import SetTransformerMixin
from ._inputs import FeaturesOrSets, Grouping, Images, ImagesOrSets, Rows, read_features
from ._training import Schedule, train


class FineTunedCNN(ClassifierMixin, SetTransformerMixin, BaseEstimator):
    """A ReLU layer and a softmax on a timm backbone, trained on labelled images or sets.

    As a transformer it gives the ReLU layer's non-negative output. As a classifier it takes the
    mean of the softmax over a set. Training uses AdamW with a cosine decay of the learning rate,
    and no augmentation. Each image takes the label of its set.

    Parameters
    ----------
    model : str or None, default="resnet50.a1_in1k"
        Any name that ``timm.create_model`` takes. `fit` downloads the weights into timm's cache.
        With None there is no backbone and `X` holds features: one 2-D array, or a sequence of
        them for sets.
    weights : str or path-like, default=None
        A local state dict for `model` (``.safetensors`` or ``torch.save``), used in place of
        the download. It is read as tensors only, and its classifier layer is ignored.
    image_size : int or (height, width), default=None
        The size in pixels of the network's input. By default, it is the size that the model was
        published with. A vision transformer's position embeddings are resampled to fit. Choose
        a multiple of its patch size, since it ignores the pixels that are left over.
    bit_depth : int from 8 to 16, default=None
        The bits in use in images that are stored in integers wider than 8 bits, such as 12 for
        a 12-bit camera's 16-bit files. White is then ``2**bit_depth - 1``. By default, white is
        65535 in 16-bit files and uint16 arrays, and 255 in other integer arrays.
    layers : {"head", "all"}, default="head"
        What is trained. For the head alone, each image passes through the backbone once.
        With "all" the backbone's normalisation statistics stay fixed.
    n_hidden : int, default=1024
        Width of the ReLU layer.
    epochs : int, default=10
        Passes over the training images.
    batch_size : int, default=32
        Images in one gradient step.
    learning_rate : float, default=1e-3
        Initial rate for the head.
    backbone_learning_rate : float, default=1e-5
        Initial rate for the backbone, with ``layers="all"``.
    random_state : int, RandomState or None, default=None
        Decides the head's initial weights and the order of the images.
    device : str, default=None
        A torch device, such as ``"cpu"`` or ``"cuda:1"``. By default a GPU where there is one.
    progress : bool, default=True
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    backbone_ : object or None
        Holds the torch module as ``network``, timm's data configuration as ``preprocessing``,
        and the length of a feature vector as ``n_features``. It is None with ``model=None``.
    coefs_ : list of ndarrays, of shapes (n_features, n_hidden) and (n_hidden, n_classes)
        The weights of the ReLU layer and of the softmax layer.
    intercepts_ : list of ndarrays, of shapes (n_hidden,) and (n_classes,)
        The biases of the same two layers.
    loss_curve_ : ndarray of shape (epochs,)
        Mean cross-entropy during each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> from nearhull.images import FineTunedCNN
    >>> sets = [np.eye(4)[:2], np.eye(4)[2:]]
    >>> head = FineTunedCNN(None, random_state=0, progress=False).fit(sets, ["cup", "pear"])
    >>> head.predict(sets).tolist()
    ['cup', 'pear']
    """

    def __init__(
        self,
        model: str | None = "resnet50.a1_in1k",
        *,
        weights: str | os.PathLike[str] | None = None,
        image_size: int | tuple[int, int] | None = None,
        bit_depth: int | None = None,
        layers: Literal["head", "all"] = "head",
        n_hidden: int = 1024,
        epochs: int = 10,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
        backbone_learning_rate: float = 1e-5,
        random_state: int | np.random.RandomState | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.weights = weights
        self.image_size = image_size
        self.bit_depth = bit_depth
        self.layers = layers
        self.n_hidden = n_hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.backbone_learning_rate = backbone_learning_rate
        self.random_state = random_state
        self.device = device
        self.progress = progress

    def fit(self, X: ImagesOrSets | FeaturesOrSets, y: ArrayLike) -> FineTunedCNN:
        """Train the network, starting from the pretrained backbone and a new head.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.
        y : array-like of shape (n_entries,)
            The label of each image or set.

        Returns
        -------
        self : FineTunedCNN
            The fitted estimator.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: ImagesOrSets | FeaturesOrSets, y: ArrayLike) -> Rows | list[Rows]:
        """Train the network, and return the ReLU layer's output for each image.

        With ``layers="head"``, each image passes through the backbone only once.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.
        y : array-like of shape (n_entries,)
            The label of each image or set.

        Returns
        -------
        features : float32 ndarray of shape (n_images, n_hidden), or a list of them
            One non-negative row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        features, grouping = self._fit(X, y)
        if self.layers == "all":
            return self.transform(X)
        return self._output(self._hidden(features), grouping, X)

    def transform(self, X: ImagesOrSets | FeaturesOrSets) -> Rows | list[Rows]:
        """Return the ReLU layer's output for each image.

        `X` may hold single images or sets, whichever of the two the model was fitted on.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.

        Returns
        -------
        features : float32 ndarray of shape (n_images, n_hidden), or a list of them
            One non-negative row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        features, grouping = self._features(X)
        return self._output(self._hidden(features), grouping, X)

    def predict_proba(self, X: ImagesOrSets | FeaturesOrSets) -> NDArray[np.float64]:
        """Return the softmax of each image, or its mean over each set.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.

        Returns
        -------
        probabilities : ndarray of shape (n_entries, n_classes)
            The columns follow `classes_`, and each row sums to 1.
        """
        features, grouping = self._features(X)
        logits = self._hidden(features) @ self.coefs_[1] + self.intercepts_[1]
        return grouping.mean(softmax(logits.astype(np.float64), axis=1))

    def predict(self, X: ImagesOrSets | FeaturesOrSets) -> NDArray[np.generic]:
        """Return the most probable class of each image or set.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.

        Returns
        -------
        labels : ndarray of shape (n_entries,)
            One member of `classes_` for each image or set.
        """
        best = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[np.generic] = self.classes_[best]
        return labels

    def score(
        self, X: ImagesOrSets | FeaturesOrSets, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of images or sets that `predict` gives their label.

        Parameters
        ----------
        X : sequence of n_entries images, or of n_entries sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
            With ``model=None``, `X` holds features in place of images: one array of shape
            (n_entries, n_features), or one of shape (n_images, n_features) for each set.
        y : array-like of shape (n_entries,)
            The true label of each image or set.
        sample_weight : array-like of shape (n_entries,), default=None
            The weight of each image or set. By default, all count equally.

        Returns
        -------
        accuracy : float
            The weighted share of right answers, from 0 to 1.
        """
        return accuracy(self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, X: ImagesOrSets | FeaturesOrSets, y: ArrayLike) -> tuple[Rows, Grouping]:
        """Train, and return the backbone's features of `X` from before the training."""
        schedule = self._schedule()
        random = check_random_state(self.random_state)
        backbone = tuned = None
        if self.model is None:
            features, grouping = read_features(X)
            classes, targets = _encode(y, grouping)
        else:
            images = Images(X, self.bit_depth)
            grouping = images.grouping
            classes, targets = _encode(y, grouping)
            backbone = Backbone.load(self.model, self.weights, self.image_size)
            features = backbone.extract(images, None, schedule.device, self.progress)
            if self.layers == "all":
                tuned = backbone, images
        coefs, intercepts, losses = train(features, targets, schedule, random, tuned)
        self.classes_, self.backbone_ = frozen(classes), backbone
        self.coefs_, self.intercepts_, self.loss_curve_ = coefs, intercepts, np.array(losses)
        return features, grouping

    def _schedule(self) -> Schedule:
        if self.layers not in ("head", "all"):
            raise ValueError(f"layers must be 'head' or 'all', got {self.layers!r}.")
        if self.model is None and (self.layers == "all" or self.weights is not None):
            raise ValueError("layers='all' and weights need a backbone, but model is None.")
        if self.model is None and self.bit_depth is not None:
            raise ValueError("bit_depth is for images, but with model=None, X holds features.")
        if self.model is None and self.image_size is not None:
            raise ValueError("image_size is for images, but with model=None, X holds features.")
        return Schedule(
            n_hidden=as_count(self.n_hidden, "n_hidden"),
            epochs=as_count(self.epochs, "epochs"),
            batch_size=as_count(self.batch_size, "batch_size"),
            learning_rate=check_positive("learning_rate", self.learning_rate),
            backbone_learning_rate=check_positive(
                "backbone_learning_rate", self.backbone_learning_rate
            ),
            device=choose_device(self.device),
            progress=self.progress,
        )

    def _features(self, X: ImagesOrSets | FeaturesOrSets) -> tuple[Rows, Grouping]:
        check_is_fitted(self)
        if self.backbone_ is not None:
            images = Images(X, self.bit_depth)
            device = choose_device(self.device)
            return self.backbone_.extract(images, None, device, self.progress), images.grouping
        features, grouping = read_features(X)
        if features.shape[1] != len(self.coefs_[0]):
            raise ValueError(
                f"X has {features.shape[1]} features, but FineTunedCNN is expecting "
                f"{len(self.coefs_[0])} features as input."
            )
        return features, grouping

    def _hidden(self, features: Rows) -> Rows:
        hidden: Rows = features @ self.coefs_[0]
        hidden += self.intercepts_[0]
        return np.maximum(hidden, 0, out=hidden)

    def _count_features(self) -> int:
        return len(self.intercepts_[0])

    def __nearhull_state__(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "classes": self.classes_,
            "backbone": None if self.backbone_ is None else self.backbone_.export(),
            "coefs": list(self.coefs_),
            "intercepts": list(self.intercepts_),
            "loss_curve": self.loss_curve_,
        }

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        classes = np.asarray(state["classes"])
        coefs = [np.asarray(array, dtype=np.float32) for array in state["coefs"]]
        intercepts = [np.asarray(array, dtype=np.float32) for array in state["intercepts"]]
        losses = np.asarray(state["loss_curve"], dtype=np.float64)
        backbone = None if state["backbone"] is None else Backbone.restore(state["backbone"])
        if not (
            [array.ndim for array in coefs] == [2, 2]
            and [array.shape for array in intercepts] == [coefs[0].shape[1:], classes.shape]
            and coefs[1].shape == (coefs[0].shape[1], *classes.shape)
            and (backbone is None or backbone.n_features == len(coefs[0]))
            and all(np.isfinite(array).all() for array in coefs + intercepts)
        ):
            raise ValueError(
                "The saved head is not finite or does not fit its backbone or classes."
            )
        self.classes_, self.backbone_ = frozen(classes), backbone
        self.coefs_, self.intercepts_, self.loss_curve_ = coefs, intercepts, losses


def _encode(y: ArrayLike, grouping: Grouping) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the classes, and each row's index into them."""
    classes, targets = np.unique(as_labels(y, len(grouping.sizes)), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"A softmax needs two classes or more, but y has one class: {classes[0]}.")
    return classes, np.repeat(targets, grouping.sizes)
