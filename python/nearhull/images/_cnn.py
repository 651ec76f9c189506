"""The pooled features of a pretrained network."""

from __future__ import annotations

import os
from typing import Any, Literal

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..support.arrays import as_count
from ._backbone import Backbone
from ._devices import choose_device
from ._frames import SetTransformerMixin
from ._inputs import Images, ImagesOrSets, Rows
from ._preprocessing import draft_side


class CNNFeatures(SetTransformerMixin, BaseEstimator):
    """Turn images into the pooled features of a timm model, with the model's own preprocessing.

    Parameters
    ----------
    model : str, default="resnet50.a1_in1k"
        Any name that ``timm.create_model`` takes. `fit` downloads the weights into timm's cache.
    weights : str or path-like, default=None
        A local state dict for `model` (``.safetensors`` or ``torch.save``), used in place of
        the download. It is read as tensors only, and its classifier layer is ignored.
    image_size : int or (height, width), default=None
        The size in pixels of the network's input. By default, it is the size that the model was
        published with. A vision transformer's position embeddings are resampled to fit. Choose
        a multiple of its patch size, since it ignores the pixels that are left over.
    precision : {"exact", "fast"}, default="exact"
        "exact" computes in float32 from fully decoded images. "fast" computes in bfloat16 where
        the hardware has it, and decodes large JPEG files at a reduced size. The weights stay
        exact, so a change of `precision` needs no new `fit`.
    bit_depth : int from 8 to 16, default=None
        The bits in use in images that are stored in integers wider than 8 bits, such as 12 for
        a 12-bit camera's 16-bit files. White is then ``2**bit_depth - 1``. By default, white is
        65535 in 16-bit files and uint16 arrays, and 255 in other integer arrays.
    batch_size : int, default=None
        Images in one forward pass: by default 8 on a CPU and 64 on a GPU. At most two batches
        are in memory.
    device : str, default=None
        A torch device, such as ``"cpu"`` or ``"cuda:1"``. By default a GPU where there is one.
    progress : bool, default=True
        Show a progress bar.

    Attributes
    ----------
    backbone_ : object
        Holds the torch module as ``network``, timm's data configuration as ``preprocessing``,
        and the length of a feature vector as ``n_features``.
    learns_from_samples : bool
        Always False. The features of an image do not depend on the images given to `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearhull.images import CNNFeatures
    >>> sets = [np.ones((2, 48, 64, 3)), np.zeros((3, 48, 64, 3))]
    >>> [rows.shape for rows in CNNFeatures("resnet18.a1_in1k").fit_transform(sets)]
    [(2, 512), (3, 512)]
    """

    learns_from_samples = False

    def __init__(
        self,
        model: str = "resnet50.a1_in1k",
        *,
        weights: str | os.PathLike[str] | None = None,
        image_size: int | tuple[int, int] | None = None,
        precision: Literal["exact", "fast"] = "exact",
        bit_depth: int | None = None,
        batch_size: int | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.weights = weights
        self.image_size = image_size
        self.precision = precision
        self.bit_depth = bit_depth
        self.batch_size = batch_size
        self.device = device
        self.progress = progress

    def fit(self, X: ImagesOrSets, y: object = None) -> CNNFeatures:
        """Load the network and check the form of `X`. Nothing is learned from the images.

        Parameters
        ----------
        X : sequence of images, or of sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
        y : object, default=None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        self : CNNFeatures
            The fitted estimator.
        """
        self._batch_size()
        self._is_fast()
        choose_device(self.device)
        Images(X, self.bit_depth)
        self.backbone_ = Backbone.load(self.model, self.weights, self.image_size)
        return self

    def fit_transform(self, X: ImagesOrSets, y: object = None) -> Rows | list[Rows]:
        """Load the network, and return the features of each image.

        Parameters
        ----------
        X : sequence of images, or of sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.
        y : object, default=None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        features : float32 ndarray of shape (n_images, n_features), or a list of them
            One row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        return self.fit(X).transform(X)

    def transform(self, X: ImagesOrSets) -> Rows | list[Rows]:
        """Return the features of each image.

        Parameters
        ----------
        X : sequence of images, or of sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.

        Returns
        -------
        features : float32 ndarray of shape (n_images, n_features), or a list of them
            One row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        check_is_fitted(self)
        is_fast = self._is_fast()
        side = draft_side(self.backbone_.preprocessing) if is_fast else None
        images = Images(X, self.bit_depth, draft_side=side)
        device = choose_device(self.device)
        rows = self.backbone_.extract(
            images, self._batch_size(), device, self.progress, allow_bfloat16=is_fast
        )
        return self._output(rows, images.grouping, X)

    def _is_fast(self) -> bool:
        if self.precision not in ("exact", "fast"):
            raise ValueError(f"precision must be 'exact' or 'fast', got {self.precision!r}.")
        return self.precision == "fast"

    def _batch_size(self) -> int | None:
        return None if self.batch_size is None else as_count(self.batch_size, "batch_size")

    def _count_features(self) -> int:
        return int(self.backbone_.n_features)

    def __nearhull_state__(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {"backbone": self.backbone_.export()}

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        self.backbone_ = Backbone.restore(state["backbone"])
