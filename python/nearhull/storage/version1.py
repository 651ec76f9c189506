"""The reader of format version 1, which turns its descriptions into those of version 2.

Files of this version no longer change, and so this module uses none of the classifiers' code.
A classifier's state was ``gallery_``, with a list of ``entries`` that held each class's arrays.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.ragged import Chunks, joined
from .values import Saved

# Neighbouring classes share a chunk while they start within the same run of this many rows.
_CHUNK_ROWS = 256
_IMAGE_CLASSES = ("CNNFeatures", "FineTunedCNN", "PixelFeatures")
_RENAMED = {"n_features_in_": "n_features", "feature_names_in_": "feature_names"}


def upgrade(saved: Saved) -> Saved:
    """The description of version 2 for the same model."""
    state = saved.state
    if state is None or saved.name in _IMAGE_CLASSES:
        return saved
    if saved.name == "Pipeline":
        steps = [(name, upgrade(step)) for name, step in state["steps"]]
        return Saved(saved.name, {}, {"steps": steps})
    if saved.name == "RejectUnknown":
        return Saved(saved.name, saved.params, _rejection(state))

    params = saved.params
    fields = {_RENAMED.get(name, name.removesuffix("_")): value for name, value in state.items()}
    if "transformer" in fields:
        fields["transformer"] = upgrade(fields["transformer"])
    if "gallery" in fields:
        gallery = fields.pop("gallery")
        fields["index"] = _index(gallery)
        # Parameters may have been changed since the arrays were fitted with these.
        params = params | gallery["settings"]
    return Saved(saved.name, params, fields)


def _rejection(state: dict[str, Any]) -> dict[str, Any]:
    """The thresholds are left out, since loading calibrates again."""
    estimator = upgrade(state["estimator"])
    assert estimator.state is not None
    sets = np.unique(estimator.state["index"]["set_numbers"])
    fields = {"estimator": estimator, **_groups(sets, np.concatenate(state["groups"]))}
    if state["queries"]:
        queries, labels, keys = state["queries"]
        sizes = [len(np.atleast_2d(query)) for query in queries]
        numbers = np.arange(len(sizes))
        fields["queries"] = {
            "samples": np.vstack(queries),
            "labels": labels.repeat(sizes),
            "set_numbers": numbers.repeat(sizes),
            **_groups(numbers, keys),
        }
    return fields


def _groups(sets: NDArray[Any], keys: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """A set that was given no group has a negative key."""
    return {"grouped_sets": sets[keys >= 0], "group_keys": keys[keys >= 0]}


def _index(gallery: dict[str, Any]) -> dict[str, Any]:
    entries = gallery["entries"]
    if any(entry["sizes"].sum() != len(entry["samples"]) for entry in entries):
        raise ValueError("the sets of a class do not add up to its samples")
    class_sizes = np.array([len(entry["samples"]) for entry in entries])
    set_sizes = np.concatenate([entry["sizes"] for entry in entries])
    if set_sizes.min() < 1 or set_sizes.max() > class_sizes.max():
        raise ValueError("a set has an impossible size")
    ids = joined([entry["sample_ids"] for entry in entries])

    # A large class gets a chunk of its own, so that editing a neighbour does not copy it.
    runs = (class_sizes.cumsum() - class_sizes) // _CHUNK_ROWS
    starts_chunk = (np.diff(runs, prepend=-1) > 0) | (class_sizes > _CHUNK_ROWS)
    chunks = np.split(np.arange(len(entries)), np.flatnonzero(starts_chunk)[1:])

    def chunked(arrays: list[NDArray[Any]]) -> Chunks:
        return Chunks([np.concatenate([arrays[place] for place in chunk]) for chunk in chunks])

    models = [_fitted(entry["model"], entry["samples"].shape[1]) for entry in entries]
    fitted = {
        name: {
            "sizes": np.array([len(model[name]) for model in models]),
            "values": chunked([model[name] for model in models]),
        }
        for name in models[0]
    }
    integer_ids = [id_ for id_ in ids.tolist() if isinstance(id_, int) and id_ < 2**53]
    return {
        "labels": gallery["classes"],
        "class_sizes": class_sizes,
        "samples": chunked([entry["samples"] for entry in entries]),
        "sample_ids": ids,
        "set_numbers": (set_sizes.cumsum() - set_sizes).repeat(set_sizes),
        "next_id": max(gallery["n_enrolled"], len(ids), max(integer_ids, default=0) + 1),
        "fitted": fitted,
        "shared": _shared(gallery["shared"]),
    }


def _fitted(model: dict[str, NDArray[Any]], features: int) -> dict[str, NDArray[Any]]:
    """A region's ``vertex`` and ``keeps_gram`` are left out, since loading works them out."""
    if "origin" in model:
        return {
            "frame": np.vstack([model["origin"], model["basis"]]),
            "radius": np.reshape(model.get("radius", np.inf), 1),
        }
    if "generators" in model:
        generators = model["generators"]
        return {
            "generators": generators[:, :features],
            "negative_halves": generators[:, features:].reshape(-1, features),
        }
    return {"basis": model["basis"]} if "basis" in model else {}


def _shared(old: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    kept = ("projection", "gamma", "support", "coefficients", "span")
    shared = {name: old[name] for name in kept if name in old}
    if "bases" in old:
        shared["projected_bases"] = old["bases"]
        shared["projected_sizes"] = np.diff(old["bounds"])
    if "shapes" in old:
        shared["dimensions"] = old["shapes"][:, 0]
        shared["support_sizes"] = old["shapes"][:, 1]
    return shared
