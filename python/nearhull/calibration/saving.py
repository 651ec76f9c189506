"""The state of `RejectUnknown`, under the names that format version 2 gives it."""

from typing import Any

import numpy as np

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..support.arrays import as_rows
from ..support.labels import places_of
from ..support.ragged import joined
from .groups import Groups
from .novelty import Novelty
from .open_set import Calibration, GivenQueries, OpenSet
from .preprocessing import Batch, Preprocessing
from .thresholds import Scores


def export_open_set(open_set: OpenSet) -> dict[str, Any]:
    """Undone by `restore_open_set`."""
    state: dict[str, Any] = {
        "novelty": {"references": open_set.novelty.references, "norm": open_set.novelty.norm},
        "grouped_sets": open_set.groups.sets,
        "group_keys": open_set.groups.keys,
        "n_too_few": open_set.n_too_few,
        "queries": None,
        "calibration": None,
        "preprocessing": None,
    }
    if open_set.queries is not None:
        rows, groups = open_set.queries
        state["queries"] = {
            "samples": rows.samples,
            "labels": rows.labels,
            "set_numbers": rows.sets,
            "grouped_sets": groups.sets,
            "group_keys": groups.keys,
        }
    if open_set.calibration is not None:
        calibration = open_set.calibration
        state["calibration"] = calibration._asdict() | {"scores": calibration.scores._asdict()}
    if open_set.preprocessing is not None:
        steps, has_sets, batches, n_fitted = open_set.preprocessing
        state["preprocessing"] = {
            "unfitted_steps": steps,
            "has_sets": has_sets,
            "inputs": joined([np.asarray(batch.inputs) for batch in batches]),
            "set_numbers": joined([batch.sets for batch in batches]),
            "sample_ids": joined([batch.ids for batch in batches]),
            "n_fitted": n_fitted,
        }
    return state


def restore_open_set(state: dict[str, Any], index: Index) -> OpenSet:
    """From a `state` that follows the schema, for the gallery in `index`."""
    novelty = Novelty.of(index)
    if state.get("novelty") is not None:
        references = places_of(index.labels, state["novelty"]["references"])
        novelty = Novelty(index.labels[np.unique(references)], state["novelty"]["norm"])

    queries = None
    if state.get("queries") is not None:
        given = state["queries"]
        samples = as_rows(given["samples"], "the queries", index.store.n_features)
        rows = Rows(samples, given["labels"], np.arange(len(samples)), given["set_numbers"])
        queries = GivenQueries(rows, Groups(given["grouped_sets"], given["group_keys"]))

    calibration = None
    if state.get("calibration") is not None:
        fields = state["calibration"]
        calibration = Calibration(**fields | {"scores": Scores(**fields["scores"])})
        if len(calibration.sizes) != len(index.labels):
            raise ValueError("its calibration is for other classes")

    preprocessing = None
    if state.get("preprocessing") is not None:
        fields = state["preprocessing"]
        batch = Batch(fields["inputs"], fields["set_numbers"], fields["sample_ids"])
        preprocessing = Preprocessing(
            fields["unfitted_steps"], fields["has_sets"], [batch], fields["n_fitted"]
        )
    groups = Groups(state["grouped_sets"], state["group_keys"])
    return OpenSet(novelty, groups, queries, preprocessing, calibration, state.get("n_too_few"))
