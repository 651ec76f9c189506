"""The schema of format version 2: the fields in the state of each class that can be saved.

The names here are the format. Once it is released, a change to them is a new version.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .schema import Array, Optional, check_fields
from .values import Saved


def _per_class(name: str, *row_shape: str) -> Optional:
    """Rows that were fitted to each class, end to end, and how many each class has."""
    rows = f"rows of {name}"
    sizes = Array("i", ("classes",), total=rows)
    return Optional({"sizes": sizes, "values": Array("f", (rows, *row_shape))})


_FEATURES = {"n_features": int, "feature_names": Optional(Array("O", ("features",)))}

_OUTPUT = {"output": Optional(str)}

_INDEX = {
    "labels": Array("biufUO", ("classes",)),
    "class_sizes": Array("i", ("classes",), total="samples"),
    "samples": Array("f", ("samples", "features")),
    "sample_ids": Array("iuUO", ("samples",)),
    "set_numbers": Array("i", ("samples",)),
    "next_id": int,
    "fitted": {
        "frame": _per_class("frame", "features"),
        "points": _per_class("points", "features"),
        "radius": _per_class("radius"),
        "basis": _per_class("basis", "features"),
        "generators": _per_class("generators", "features"),
        "negative_halves": _per_class("negative_halves", "features"),
    },
    "shared": {
        "projection": Optional(Array("f", ("projected dimensions", "*"))),
        "projected_sizes": Optional(Array("i", ("classes",), total="projected axes")),
        "projected_bases": Optional(Array("f", ("projected axes", "projected dimensions"))),
        "gamma": Optional(Array("f", ())),
        "support_sizes": Optional(Array("i", ("classes",), total="support vectors")),
        "support": Optional(Array("f", ("support vectors", "features"))),
        "dimensions": Optional(Array("i", ("classes",), total="kernel axes")),
        "coefficients": Optional(Array("f", ("*",))),
        "span": Optional(Array("f", ("*", "*"))),
        "landmarks": Optional(Array("f", ("*", "features"))),
    },
}

_CLASSIFIER = {**_FEATURES, "index": _INDEX}

_GROUPS = {
    "grouped_sets": Array("i", ("grouped sets",)),
    "group_keys": Array("i", ("grouped sets",)),
}

_SETTINGS = {
    "normalize": bool,
    "shrinkage": Real,
    "keeps_lengths": bool,
    "spread": Real,
    "ridge": Real,
    "size_charge": Real,
    "temperature": Real,
    "set_power": Real,
    "set_length": int,
    "own_mean": Real,
    "own_deviation": Real,
}

_QUERIES = {
    "samples": Array("f", ("query rows", "*")),
    "labels": Array("biufUO", ("query rows",)),
    "set_numbers": Array("i", ("query rows",)),
    "grouped_sets": Array("i", ("grouped queries",)),
    "group_keys": Array("i", ("grouped queries",)),
}

_CALIBRATION = {
    "scores": {
        "own": Array("f", ("scores",)),
        "own_sizes": Array("f", ("scores",)),
        "nearest": Array("f", ("scores", "nearest classes")),
        "nearest_sizes": Array("f", ("scores", "nearest classes")),
        "lengths": Array("i", ("scores",)),
        "groups": Array("i", ("scores",)),
        "weights": Array("f", ("scores",)),
    },
    "n_held_out": int,
    "n_rows": int,
    "usual_size": Real,
    "copy_radius": Real,
    "size_power": Real,
    "sizes": Array("f", ("classes",)),
    "n_changed": int,
}

_PREPROCESSING = {
    "unfitted_steps": Saved,
    "has_sets": bool,
    "inputs": np.ndarray,
    "set_numbers": Array("i", ("inputs",)),
    "sample_ids": Array("iuUO", ("inputs",)),
    "n_fitted": int,
}

_BACKBONE = {"architecture": str, "preprocessing": dict, "weights": dict}

STATES: dict[str, dict[str, Any]] = {
    "ConstrainedMutualConvexCone": _CLASSIFIER,
    "ConstrainedMutualSubspace": _CLASSIFIER,
    "MutualAffineHull": _CLASSIFIER,
    "MutualConvexCone": _CLASSIFIER,
    "MutualConvexHull": _CLASSIFIER,
    "MutualSubspace": _CLASSIFIER,
    "NearestAffineHull": _CLASSIFIER,
    "NearestConvexCone": _CLASSIFIER,
    "NearestConvexHull": _CLASSIFIER,
    "NearestHyperdisk": _CLASSIFIER,
    "NearestHypersphere": _CLASSIFIER,
    "NearestPolyhedralRegion": _CLASSIFIER,
    "NearestSubspace": _CLASSIFIER,
    "OrthogonalMutualSubspace": _CLASSIFIER,
    "HullClassifier": {
        **_CLASSIFIER,
        **_GROUPS,
        "settings": _SETTINGS,
        "centre": Array("f", ("features",)),
        "axes": Array("f", ("axes", "features")),
        "gains": Array("f", ("axes",)),
        "softness": Real,
        "n_learned_from": int,
        "n_enrolled_since": int,
    },
    "RejectUnknown": {
        **_GROUPS,
        "estimator": Saved,
        "novelty": Optional({"references": Array("biufUO", ("*",)), "norm": Real}),
        "n_too_few": Optional(int),
        "queries": Optional(_QUERIES),
        "calibration": Optional(_CALIBRATION),
        "preprocessing": Optional(_PREPROCESSING),
    },
    "NMF": {
        **_OUTPUT,
        **_FEATURES,
        "components": Array("f", ("*", "features")),
        "n_components": int,
        "reconstruction_err": Real,
        "n_iter": int,
    },
    "PerSample": {**_OUTPUT, **_FEATURES, "transformer": Saved},
    "CNNFeatures": {**_OUTPUT, "backbone": _BACKBONE},
    "FineTunedCNN": {
        **_OUTPUT,
        "classes": Array("biufUO", ("classes",)),
        "backbone": Optional(_BACKBONE),
        "coefs": [Array("f", ("*", "*"))],
        "intercepts": [Array("f", ("*",))],
        "loss_curve": Array("f", ("*",)),
    },
    "PixelFeatures": {**_OUTPUT, "size": [int]},
    "Normalizer": {**_OUTPUT, **_FEATURES, "n_features": Optional(int)},
    "StandardScaler": {
        **_OUTPUT,
        **_FEATURES,
        "mean": Optional(Array("f", ("features",))),
        "var": Optional(Array("f", ("features",))),
        "scale": Optional(Array("f", ("features",))),
        "n_samples_seen": Real | np.ndarray,
    },
    "PCA": {
        **_OUTPUT,
        **_FEATURES,
        "mean": Array("f", ("features",)),
        "components": Array("f", ("components", "features")),
        "explained_variance": Array("f", ("components",)),
        "explained_variance_ratio": Array("f", ("components",)),
        "singular_values": Array("f", ("components",)),
        "noise_variance": Real,
        "n_components": Integral,
        "n_samples": Integral,
    },
    "Pipeline": {"steps": [tuple]},
    "GalleryPipeline": {"steps": [tuple]},
}


def check(value: Any) -> None:
    """Raise a `ValueError` unless every estimator within `value` follows the schema."""
    if isinstance(value, Saved):
        if value.name not in STATES:
            raise ValueError(f"it names the class {value.name!r}")
        if value.state is not None:
            features = value.state.get("n_features")
            lengths = {"features": features} if isinstance(features, int) else {}
            check_fields(value.state, STATES[value.name], value.name, lengths)
        check([value.params, value.state])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            check(item)
