"""The names and the containers of image features."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from ..support.set_output import SetOutputMixin
from ._inputs import Grouping, Rows


class SetTransformerMixin(SetOutputMixin):
    """Names the features, and groups them as the images were."""

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the features.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        names : ndarray of str objects, of shape (n_features,)
            The class name in lower case with a number, such as ``"cnnfeatures0"``.
        """
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self._count_features())], dtype=object)

    def _count_features(self) -> int:
        raise NotImplementedError

    def _output(self, rows: Rows, grouping: Grouping, X: Any) -> Rows | list[Rows]:
        """Return `rows` grouped as `X` is, in the container that the user chose.

        Like scikit-learn's documented types, the annotation names only the default container.
        """
        if grouping.in_sets:
            return self._sets_output(list(grouping.split(rows)), X)
        output: Rows = self._rows_output(rows, X)
        return output
