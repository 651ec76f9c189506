"""The schema of format version 2: the fields in the state of each class that can be saved.

The names here are the format. Once it is released, a change to them is a new version.
"""

from numbers import Real
from typing import Any

from .schema import Array, Optional, check_fields
from .values import Saved


def _per_class(name: str, *row_shape: str) -> Optional:
    """Rows that were fitted to each class, end to end, and how many each class has."""
    rows = f"rows of {name}"
    sizes = Array("i", ("classes",), total=rows)
    return Optional({"sizes": sizes, "values": Array("f", (rows, *row_shape))})


_FEATURES = {"n_features": int, "feature_names": Optional(Array("O", ("features",)))}

_INDEX = {
    "labels": Array("biufUO", ("classes",)),
    "class_sizes": Array("i", ("classes",), total="samples"),
    "samples": Array("f", ("samples", "features")),
    "sample_ids": Array("iuUO", ("samples",)),
    "set_numbers": Array("i", ("samples",)),
    "next_id": int,
    "fitted": {
        "frame": _per_class("frame", "features"),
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
    "RejectUnknown": {
        "estimator": Saved,
        "rate": Real,
        "held_out": int,
        "groups": list,
        "queries": Optional(list),
        "thresholds": Optional(list),
    },
    "NMF": {
        **_FEATURES,
        "components": Array("f", ("*", "features")),
        "n_components": int,
        "reconstruction_err": Real,
        "n_iter": int,
    },
    "PerSample": {**_FEATURES, "transformer": Saved},
    "CNNFeatures": {"backbone": _BACKBONE},
    "FineTunedCNN": {
        "classes": Array("biufUO", ("classes",)),
        "backbone": Optional(_BACKBONE),
        "coefs": [Array("f", ("*", "*"))],
        "intercepts": [Array("f", ("*",))],
        "loss_curve": Array("f", ("*",)),
    },
    "PixelFeatures": {"size": [int]},
    "Normalizer": {**_FEATURES, "n_features": Optional(int)},
    "Pipeline": {"steps": [tuple]},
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
