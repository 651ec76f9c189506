"""Grey levels, or the magnitudes of their Fourier transform, as features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from ..support.extras import require
from ._checks import check_flag, check_size
from ._frames import SetTransformerMixin
from ._inputs import Images, ImagesOrSets, Rows
from ._levels import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

# The weights of red, green and blue in Pillow's grey (ITU-R BT.601).
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)


class PixelFeatures(SetTransformerMixin, BaseEstimator):
    """Turn images into their grey levels, or into the magnitudes of their 2-D Fourier transform.

    Needs Pillow, but not torch.

    Parameters
    ----------
    size : int or (height, width), default=32
        Each image is resized to this, bilinearly with antialiasing and without cropping.
    fft : bool, default=False
        Give the magnitudes of the orthonormal transform, which a cyclic shift leaves unchanged,
        in place of grey levels in [0, 1].
    bit_depth : int from 8 to 16, default=None
        The bits in use in images that are stored in integers wider than 8 bits, such as 12 for
        a 12-bit camera's 16-bit files. White is then ``2**bit_depth - 1``. By default, white is
        65535 in 16-bit files and uint16 arrays, and 255 in other integer arrays.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    size_ : tuple of two ints
        The height and width that images are resized to.
    learns_from_samples : bool
        Always False. The features of an image do not depend on the images given to `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearhull.images import PixelFeatures
    >>> PixelFeatures(8).fit_transform(np.ones((5, 48, 64, 3))).shape
    (5, 64)
    """

    learns_from_samples = False

    def __init__(
        self,
        size: int | tuple[int, int] = 32,
        fft: bool = False,
        *,
        bit_depth: int | None = None,
        progress: bool = False,
    ) -> None:
        self.size = size
        self.fft = fft
        self.bit_depth = bit_depth
        self.progress = progress

    def fit(self, X: ImagesOrSets, y: object = None) -> PixelFeatures:
        """Check the parameters and the form of `X`. Nothing is learned from the images.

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
        self : PixelFeatures
            The fitted estimator.
        """
        size = check_size("size", self.size)
        check_flag("fft", self.fft)
        Images(X, self.bit_depth)
        self.size_ = size
        return self

    def fit_transform(self, X: ImagesOrSets, y: object = None) -> Rows | list[Rows]:
        """Check the parameters, and return the features of each image.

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
        features : float32 ndarray of shape (n_images, height * width), or a list of them
            One row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        return self.fit(X).transform(X)

    def transform(self, X: ImagesOrSets) -> Rows | list[Rows]:
        """Return the features of each image, row by row.

        Parameters
        ----------
        X : sequence of images, or of sets of images
            An image is a path, a PIL image, or an array of shape (height, width) or
            (height, width, channels) with 1, 3 or 4 channels. Any other array is a sequence
            along its first axis. Floats run from 0 to 1, and integers as `bit_depth` says.

        Returns
        -------
        features : float32 ndarray of shape (n_images, height * width), or a list of them
            One row for each image. Sets give a list with one array for each set.
            After `set_output`, data frames take the place of the arrays.
        """
        check_is_fitted(self)
        images = Images(X, self.bit_depth)
        height, width = self.size_
        bilinear = require("PIL.Image", "images").Resampling.BILINEAR
        rows = np.empty((len(images), height * width), dtype=np.float32)
        with tqdm(total=len(images), unit="image", leave=False, disable=not self.progress) as bar:
            for index in range(len(images)):
                grey = _to_grey(images.decode(index)).resize((width, height), bilinear)
                values = np.asarray(grey, dtype=np.float64) / 255
                if self.fft:
                    values = np.abs(np.fft.fft2(values, norm="ortho"))
                rows[index] = values.ravel()
                bar.update()
        return self._output(rows, images.grouping, X)

    def _count_features(self) -> int:
        height, width = self.size_
        return height * width

    def __nearhull_state__(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {"size": list(self.size_)}

    def __nearhull_restore__(self, state: dict[str, Any]) -> None:
        self.size_ = check_size("size", state["size"])


def _to_grey(picture: Picture) -> Image:
    """Return the luma of `picture` as an image of floats."""
    if not isinstance(picture, np.ndarray):
        return picture.convert("F")
    luma = np.einsum("ijc,c->ij", picture, _LUMA_WEIGHTS)
    grey: Image = require("PIL.Image", "images").fromarray(luma.astype(np.float32))
    return grey
