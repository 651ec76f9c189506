"""Validation, ties and explanations for classifiers whose query is one vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Doubles, Floats, Indices, as_rows, read_table, rows_by_code
from .._base import GalleryClassifier
from .._explanation import SIMILAR_SAMPLES, Evidence
from .._gallery import Batch, ClassEntry, Gallery
from .._job import Job
from .._labels import as_ids, as_labels
from ..geometry.neighbours import nearest_samples


class VectorClassifier(GalleryClassifier):
    """A classifier of the rows of a 2-D array."""

    @property
    def n_iter_(self) -> int:
        """The passes of `fit` over the classes, which is one.

        scikit-learn asks for it wherever there is a `max_iter`, which here limits each solve.
        """
        self._gallery()
        return 1

    def _read_batch(self, X: Any, y: Any, sample_ids: Any, gallery: Gallery | None) -> Batch:
        samples = as_rows(read_table(self, X, reset=gallery is None), "X")
        classes, codes = np.unique(as_labels(y, len(samples)), return_inverse=True)
        first = gallery.n_enrolled if gallery else 0
        ids = first + np.arange(len(samples))
        if sample_ids is not None:
            ids = as_ids(sample_ids, len(samples))
        entries = [
            ClassEntry(np.ascontiguousarray(samples[rows]), ids[rows], np.ones(len(rows), np.intp))
            for rows in rows_by_code(codes)
        ]
        return Batch(classes, entries)

    def _read_queries(self, X: Any) -> NDArray[Any]:
        return read_table(self, X, reset=False)

    def _read_block(self, queries: NDArray[Any], rows: range) -> Floats:
        name = f"X[{rows.start}:]" if rows.start else "X"
        return np.ascontiguousarray(as_rows(queries[rows.start : rows.stop], name))

    def _sample_gaps(self, entry: ClassEntry, queries: Floats, rows: Indices) -> Doubles:
        return nearest_samples(entry.samples, queries[rows])[1]

    def _evidence(
        self, gallery: Gallery, index: int, queries: Floats, rows: Indices, job: Job
    ) -> list[Evidence]:
        samples = gallery.entries[index].samples
        return list(map(Evidence, nearest_samples(samples, queries[rows], SIMILAR_SAMPLES)[0]))
