"""The one table of classes that can be saved, and the way between them and their descriptions.

A class with state of its own has the methods ``__nearhull_state__`` and ``__nearhull_restore__``.
For the others, each field of the state is the attribute of that name with an underscore.
"""

from pkgutil import resolve_name
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..support.job import Job
from .values import Saved
from .version2 import STATES

# What each name stands for, unless that is the class of that name in `nearhull` itself.
_PATHS = {
    "CNNFeatures": "nearhull.images:CNNFeatures",
    "FineTunedCNN": "nearhull.images:FineTunedCNN",
    "PixelFeatures": "nearhull.images:PixelFeatures",
    "GalleryPipeline": "nearhull:Pipeline",
    "Normalizer": "sklearn.preprocessing:Normalizer",
    "PCA": "sklearn.decomposition:PCA",
    "Pipeline": "sklearn.pipeline:Pipeline",
    "StandardScaler": "sklearn.preprocessing:StandardScaler",
}
_ATTRIBUTES = {"n_features": "n_features_in_", "feature_names": "feature_names_in_"}


def _listed(name: str) -> Any:
    return resolve_name(_PATHS.get(name, f"nearhull:{name}")) if name in STATES else None


def describe(model: Any, *, is_fitted: bool = True) -> Saved:
    """The parameters of `model`, and if it `is_fitted` its state. No large array is copied."""
    name = "GalleryPipeline" if type(model) is _listed("GalleryPipeline") else type(model).__name__
    if _listed(name) is not type(model):
        raise ValueError(f"cannot save a {name}; these can be saved: {', '.join(STATES)}")
    if isinstance(model, Pipeline):
        # A pipeline's cache folder would let a file choose where pickles are read from.
        steps = [step for step in model.steps if step[1] not in (None, "passthrough")]
        fields = {"steps": _described(steps, is_fitted)}
        return Saved(name, {}, fields) if is_fitted else Saved(name, fields, None)
    params = _described(model.get_params(deep=False), is_fitted=False)
    if not is_fitted:
        return Saved(name, params, None)
    check_is_fitted(model)
    # Loading runs on the model's threads, so a count that it would refuse is refused now.
    Job(params.get("n_jobs"))
    state = model.__nearhull_state__() if hasattr(model, "__nearhull_state__") else {}
    if "output" in STATES[name]:
        # scikit-learn has no public way to read what `set_output` was given.
        state["output"] = vars(model).get("_sklearn_output_config", {}).get("transform")
    for field in STATES[name].keys() - state.keys():
        state[field] = getattr(model, _ATTRIBUTES.get(field, f"{field}_"), None)
    return Saved(name, params, _described(dict(sorted(state.items())), is_fitted=True))


def _described(value: Any, is_fitted: bool) -> Any:
    if isinstance(value, BaseEstimator):
        return describe(value, is_fitted=is_fitted)
    if isinstance(value, dict) and "unfitted_steps" in value:
        is_fitted = False
    return _mapped(value, lambda item: _described(item, is_fitted))


def build(value: Any) -> Any:
    """Undoes `describe`, for a description that follows the schema."""
    if not isinstance(value, Saved):
        return _mapped(value, build)
    kind = _listed(value.name)
    params = build(value.params)
    state = build(value.state)
    if issubclass(kind, Pipeline):
        return kind((state or params)["steps"])
    model = kind(**params)
    if state is None:
        return model
    has_own_state = hasattr(model, "__nearhull_restore__")
    for field in STATES[value.name]:
        if field == "output":
            model.set_output(transform=state.get(field))
        elif field in _ATTRIBUTES:
            if state.get(field) is not None:
                setattr(model, _ATTRIBUTES[field], state[field])
        elif not has_own_state:
            setattr(model, f"{field}_", state.get(field))
    if has_own_state:
        model.__nearhull_restore__(state)
    return model


def _mapped(value: Any, function: Any) -> Any:
    """A container with `function` of each item, or anything else as it is."""
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(function, value))
    return tuple(map(function, value)) if isinstance(value, tuple) else value
