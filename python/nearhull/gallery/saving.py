"""An index as a few large arrays, under the names that format version 2 gives them."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..models.base import ClassModel
from ..support.arrays import as_rows
from ..support.job import Job
from ..support.labels import as_ids, as_labels
from ..support.ragged import Chunks, Ragged, offsets_of
from ..support.segment import Segment
from .index import Index
from .store import Store


def export_index(index: Index) -> dict[str, Any]:
    """The saved parts of `index`. The large arrays are not copied."""
    segments = index.store.segments
    fitted = {
        name: {
            "sizes": np.concatenate([segment.fitted[name].sizes for segment in segments]),
            "values": Chunks([segment.fitted[name].values for segment in segments]),
        }
        for name in segments[0].fitted
    }
    return {
        "labels": index.labels,
        "class_sizes": index.store.sizes,
        "samples": Chunks([segment.samples.values for segment in segments]),
        "sample_ids": index.store.ids(),
        "set_numbers": index.store.set_numbers(),
        "next_id": index.next_id,
        "fitted": fitted,
        "shared": dict(index.shared),
    }


def restore_index(model: ClassModel, state: dict[str, Any], job: Job) -> Index:
    """Undoes `export_index`, for a `state` whose shapes agree. Each chunk becomes a segment."""
    labels = as_labels(state["labels"], len(state["labels"]), "labels")
    if not np.all(labels[1:] > labels[:-1]) or state["class_sizes"].min() < 1:
        raise ValueError("its labels are not sorted, or a class is empty")
    ids = as_ids(state["sample_ids"], len(state["sample_ids"]))
    row_offsets = offsets_of(state["class_sizes"])
    chunk_offsets = offsets_of([len(chunk) for chunk in state["samples"].parts])
    runs = list(pairwise(row_offsets.searchsorted(chunk_offsets).tolist()))
    fitted = {
        name: _cut(column["values"], column["sizes"], runs)
        for name, column in state["fitted"].items()
    }
    segments = []
    for index, samples in enumerate(_cut(state["samples"], state["class_sizes"], runs)):
        as_rows(samples.values, "a class")
        rows = slice(chunk_offsets[index], chunk_offsets[index + 1])
        segments.append(
            Segment(
                samples=samples,
                ids=ids[rows].copy(),
                sets=state["set_numbers"][rows].astype(np.intp),
                fitted={name: columns[index] for name, columns in fitted.items()},
            )
        )
    restored = Index.restore(model, Store(labels, segments), state["shared"], state["next_id"], job)
    restored.check(job)
    return restored


def _cut(chunks: Chunks, sizes: Any, runs: list[tuple[int, int]]) -> list[Ragged]:
    """One chunk for each run of classes, divided by their `sizes`."""
    columns = []
    for values, (start, stop) in zip(chunks.parts, runs, strict=True):
        offsets = offsets_of(sizes[start:stop])
        if start == stop or offsets[-1] != len(values):
            raise ValueError("a chunk does not end with a class")
        columns.append(Ragged(values, offsets))
    return columns
