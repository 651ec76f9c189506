"""`set_output` for transformers whose result may be a list with one array for each set."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._inputs import Grouping, Rows

Transformer = TypeVar("Transformer", bound="SetTransformerMixin")

_CONTAINERS = ("default", "pandas", "polars")


class SetTransformerMixin(TransformerMixin):
    """Names the features, and gives one data frame for single images or one for each set."""

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn's own wrapper would try to put a whole list of sets into one frame.
        super().__init_subclass__(**options | {"auto_wrap_output_keys": None})

    def set_output(
        self: Transformer, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Transformer:
        """Choose what `transform` and `fit_transform` return.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            "default" gives NumPy arrays. "pandas" and "polars" give one data frame for single
            images, and a list with one data frame for each set. None changes nothing. Until this
            is set, scikit-learn's global ``transform_output`` applies.

        Returns
        -------
        self : object
            This transformer.
        """
        if transform is not None:
            # `sklearn.clone` copies the attribute of this name.
            self._sklearn_output_config = {"transform": _check_container(transform)}
        return self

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
        chosen = getattr(self, "_sklearn_output_config", {})
        container = _check_container(chosen.get("transform", get_config()["transform_output"]))
        if container == "default":
            return grouping.split(rows)

        names = self.get_feature_names_out().tolist()
        if not grouping.in_sets:
            frame: Rows = _frame(container, rows, names, source=X)
            return frame
        sets = grouping.split(rows)
        # An iterator is used up by now, so only a sequence can still give its sets' row labels.
        sources = X if isinstance(X, Sequence) else [None] * len(sets)
        return [
            _frame(container, members, names, source)
            for members, source in zip(sets, sources, strict=True)
        ]


def _check_container(name: str) -> str:
    if name not in _CONTAINERS:
        raise ValueError(f"The output must be 'default', 'pandas' or 'polars', got {name!r}.")
    return name


def _frame(container: str, rows: Rows, names: list[str], source: object) -> Any:
    """Return `rows` as a data frame. A pandas frame keeps the index of a pandas `source`."""
    library = import_module(container)
    if container == "polars":
        return library.DataFrame(rows, schema=names, orient="row")
    index = source.index if isinstance(source, library.Series | library.DataFrame) else None
    return library.DataFrame(rows, index=index, columns=names, copy=False)
