"""The dimensions that the set methods give a class and a query."""

from ..models.angles import SetDimension
from .parameters import as_dimension, automatic_dimension, is_auto

# The automatic dimensions, where the features allow as many.
_CLASS_DIMENSION = 30
_QUERY_DIMENSION = 7


def class_dimension(n_components: object, features: int | None) -> SetDimension:
    """From the parameter. A kernel's feature space has no `features` to limit it."""
    return _set_dimension(n_components, "n_components", _CLASS_DIMENSION, features)


def query_dimension(n_query_components: object, features: int | None) -> SetDimension:
    """From the parameter. A kernel's feature space has no `features` to limit it."""
    return _set_dimension(n_query_components, "n_query_components", _QUERY_DIMENSION, features)


def _set_dimension(value: object, name: str, usual: int, features: int | None) -> SetDimension:
    automatic = usual if features is None else min(usual, automatic_dimension(features))
    return SetDimension(as_dimension(value, name, automatic), counts_views=is_auto(value))
