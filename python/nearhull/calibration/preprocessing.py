"""The steps of a pipeline that learn from the gallery, fitted again without what is held out.

A scaler or an LDA fits the rows that it has seen better than new ones. So a threshold is honest
only if held-out rows were hidden from those steps too, and for that their input has to be kept.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from ..gallery.index import Index
from ..gallery.rows import Rows
from ..support.arrays import Floats, Indices, as_rows
from ..support.labels import Labels
from ..support.ragged import Ragged, joined


class Preprocessed(NamedTuple):
    """What a pipeline hands its last step in the place of `X`."""

    X: Any
    # What the learning `steps` made `X` from. They are an unfitted pipeline.
    inputs: Any
    steps: BaseEstimator


class Batch(NamedTuple):
    """The input of each row of one enrolment, with that row's set number and id."""

    inputs: Any
    sets: Indices
    ids: Labels

    @classmethod
    def of(cls, inputs: Any, rows: Rows, has_sets: bool) -> "Batch":
        """A copy of `inputs`, with sets taken apart into their frames."""
        if has_sets:
            return cls(joined([_as_array(frames) for frames in inputs]), rows.sets, rows.ids)
        # Tables and sparse matrices stay as they are, since steps may rely on that.
        is_table = len(getattr(inputs, "shape", ())) == 2 and not isinstance(inputs, np.ndarray)
        copy = _safe_indexing(inputs, np.arange(len(rows.ids))) if is_table else _as_array(inputs)
        return cls(copy, rows.sets, rows.ids)

    def take(self, rows: Indices) -> "Batch":
        """Some of the rows."""
        return Batch(_safe_indexing(self.inputs, rows), self.sets[rows], self.ids[rows])

    def as_given(self, has_sets: bool) -> Any:
        """The inputs in the form that the steps take."""
        if not has_sets:
            return self.inputs
        return np.split(self.inputs, np.flatnonzero(np.diff(self.sets)) + 1)


def _as_array(inputs: Any) -> NDArray[Any]:
    items = list(np.asarray(inputs) if hasattr(inputs, "columns") else inputs)
    if all(np.ndim(item) == 1 for item in items):
        return np.array(items)
    # Paths, sentences and images of unlike sizes are kept as objects.
    objects = np.empty(len(items), object)
    objects[:] = items
    return objects


class Preprocessing(NamedTuple):
    """The learning steps, and their input for every row of the gallery."""

    steps: BaseEstimator
    has_sets: bool
    batches: Sequence[Batch]
    # The steps were fitted on the sets with numbers below this.
    n_fitted: int

    def extended(self, inputs: Any, rows: Rows) -> "Preprocessing":
        """With the inputs of newly enrolled `rows`."""
        batch = Batch.of(inputs, rows, self.has_sets)
        if isinstance(self.batches[0].inputs, np.ndarray):
            batch = batch._replace(inputs=np.asarray(batch.inputs))
        return self._replace(batches=[*self.batches, batch])

    def within(self, index: Index) -> "Preprocessing":
        """Less the rows that are not in `index`, and in as few batches as can be."""
        present = set(
            zip(index.store.set_numbers().tolist(), index.store.ids().tolist(), strict=True)
        )
        batches = []
        for batch in self.batches:
            names = zip(batch.sets.tolist(), batch.ids.tolist(), strict=True)
            kept = np.flatnonzero([name in present for name in names])
            if len(kept):
                batches.append(batch.take(kept))
        if all(isinstance(batch.inputs, np.ndarray) for batch in batches):
            batches = [Batch(*map(joined, zip(*batches, strict=True)))]
        return self._replace(batches=batches)

    def refitted_without(self, rows: Rows, is_hidden: NDArray[np.bool_]) -> Floats:
        """All `rows` of the gallery, as steps that have not seen the hidden ones transform them."""
        # The batches are in the order of the sets' numbers.
        order = np.argsort(rows.sets, kind="stable")
        first = self.batches[0]
        in_first = order[: len(first.sets)]
        is_trained = ~is_hidden[in_first]
        if len(np.unique(rows.labels[in_first][is_trained & (first.sets < self.n_fitted)])) > 1:
            is_trained &= first.sets < self.n_fitted
        training = first.take(np.flatnonzero(is_trained))
        labels = rows.labels[in_first][is_trained][np.diff(training.sets, prepend=-1) != 0]
        steps = clone(self.steps).fit(training.as_given(self.has_sets), labels)

        outputs = [steps.transform(batch.as_given(self.has_sets)) for batch in self.batches]
        parts = [part for output in outputs for part in output] if self.has_sets else outputs
        samples = Ragged.of([as_rows(part, "the output of the earlier steps") for part in parts])
        return samples.values[np.argsort(order)]
