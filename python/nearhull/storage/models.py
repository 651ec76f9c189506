"""Estimators as JSON and arrays. Only the classes that are listed here are ever built."""

import os
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._arrays import Arrays
from .._estimator import is_learned, learned

_MODULES = {
    name: module
    for module, names in {
        "nearhull": (
            "ConstrainedMutualConvexCone",
            "ConstrainedMutualSubspace",
            "MutualAffineHull",
            "MutualConvexCone",
            "MutualConvexHull",
            "MutualSubspace",
            "NMF",
            "NearestAffineHull",
            "NearestConvexCone",
            "NearestConvexHull",
            "NearestHyperdisk",
            "NearestHypersphere",
            "NearestPolyhedralRegion",
            "NearestSubspace",
            "OrthogonalMutualSubspace",
            "PerSample",
            "RejectUnknown",
        ),
        "nearhull.images": ("CNNFeatures", "FineTunedCNN", "PixelFeatures"),
        "sklearn.pipeline": ("Pipeline",),
        "sklearn.preprocessing": ("Normalizer",),
    }.items()
    for name in names
}


def _listed(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name) if name in _MODULES else None


class Encoder:
    """Describes values as JSON, in which every object has one key that says what it stands for."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}

    def fitted(self, model: Any) -> dict[str, Any]:
        """An estimator with its fitted state."""
        if isinstance(model, Pipeline):
            steps = [
                [name, self.fitted(step)]
                for name, step in model.steps
                if step not in (None, "passthrough")
            ]
            return {"class": self._name(model), "steps": steps}
        description = self._unfitted(model)
        check_is_fitted(model)
        state = model._export() if hasattr(model, "_export") else learned(model)
        return {**description, "state": self._value(state, fitted=True)}

    def _name(self, model: Any) -> str:
        name = type(model).__name__
        if _listed(name) is not type(model):
            raise ValueError(f"cannot save a {name}; these can be saved: {', '.join(_MODULES)}")
        return name

    def _unfitted(self, model: Any) -> dict[str, Any]:
        if isinstance(model, Pipeline):
            return {
                "class": self._name(model),
                "params": self._value({"steps": model.steps}, False),
            }
        return {
            "class": self._name(model),
            "params": self._value(model.get_params(deep=False), False),
        }

    def _value(self, value: Any, fitted: bool) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case os.PathLike():
                return os.fspath(value)
            case list():
                return [self._value(item, fitted) for item in value]
            case tuple():
                return {"tuple": self._value(list(value), fitted)}
            case dict():
                return {"dict": {key: self._value(item, fitted) for key, item in value.items()}}
            case np.ndarray() if value.dtype == object:
                return {"objects": self._value(value.tolist(), fitted)}
            case np.ndarray() if value.dtype.kind in "biufU":
                name = str(len(self.arrays))
                self.arrays[name] = value
                return {"array": name}
            case BaseEstimator():
                return {"estimator": self.fitted(value) if fitted else self._unfitted(value)}
        raise ValueError(f"cannot save {value!r}; use a number or text for that parameter")


class Decoder:
    """Undoes `Encoder`."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def estimator(self, description: dict[str, Any]) -> Any:
        """The estimator that `description` stands for."""
        kind = _listed(description["class"])
        if kind is None:
            raise ValueError(f"it names the class {description['class']!r}")
        if kind is Pipeline and "steps" in description:
            return Pipeline([(name, self.estimator(step)) for name, step in description["steps"]])
        params = self._value(description["params"])
        # A pipeline's cache folder would let a file choose where pickles are read from.
        model = Pipeline(params["steps"]) if kind is Pipeline else kind(**params)
        if "state" in description:
            state = self._value(description["state"])
            if hasattr(model, "_restore"):
                model._restore(state)
            else:
                vars(model).update({name: state[name] for name in filter(is_learned, state)})
        return model

    def _value(self, value: Any) -> Any:
        match value:
            case list():
                return [self._value(item) for item in value]
            case {"tuple": items}:
                return tuple(self._value(items))
            case {"dict": items}:
                return {key: self._value(item) for key, item in items.items()}
            case {"objects": items}:
                return np.array(self._value(items), dtype=object)
            case {"array": name}:
                # Each array is used once, so a small header cannot multiply a large one.
                return self._arrays.pop(name)
            case {"estimator": description}:
                return self.estimator(description)
            case dict():
                raise ValueError(f"its header has an entry of kind {list(value)}")
        return value
