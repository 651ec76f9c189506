"""`set_output` for transformers whose result may be a list with one array for each set."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import TransformerMixin

Transformer = TypeVar("Transformer", bound="SetOutputMixin")

_CONTAINERS = ("default", "pandas", "polars")


class SetOutputMixin(TransformerMixin):
    """Gives one data frame for single samples, or one for each set."""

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
            samples, and a list with one data frame for each set. None changes nothing. Until this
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

    def _rows_output(self, rows: NDArray[Any], source: object) -> Any:
        """`rows` in the container that the user chose, with the index of a pandas `source`."""
        chosen = getattr(self, "_sklearn_output_config", {})
        container = _check_container(chosen.get("transform", get_config()["transform_output"]))
        if container == "default":
            return rows
        return _frame(container, rows, self.get_feature_names_out().tolist(), source)

    def _sets_output(self, sets: Sequence[NDArray[Any]], X: object) -> list[Any]:
        # An iterator is used up by now, so only a sequence can still give its sets' row labels.
        sources = X if isinstance(X, Sequence) else [None] * len(sets)
        return [self._rows_output(rows, source) for rows, source in zip(sets, sources, strict=True)]


def _check_container(name: str) -> str:
    if name not in _CONTAINERS:
        raise ValueError(f"The output must be 'default', 'pandas' or 'polars', got {name!r}.")
    return name


def _frame(container: str, rows: NDArray[Any], names: list[str], source: object) -> Any:
    """Return `rows` as a data frame. A pandas frame keeps the index of a pandas `source`."""
    library = import_module(container)
    if container == "polars":
        return library.DataFrame(rows, schema=names, orient="row")
    index = source.index if isinstance(source, library.Series | library.DataFrame) else None
    return library.DataFrame(rows, index=index, columns=names, copy=False)
