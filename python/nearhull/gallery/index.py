"""The immutable, searchable state of a classifier. An edit returns a new index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..models.base import ClassModel, Measure, Queries
from ..support.arrays import Arrays, Doubles, Indices, as_rows, frozen
from ..support.job import Job, blocks, length_of
from ..support.labels import Labels, as_labels, in_one_type, label_kind, places_among, places_of
from .block import QueryBlock, Ranking
from .explanation import Explanation
from .rows import Rows
from .store import Store

Result = TypeVar("Result")

# Queries go through in blocks with about this many features or distances.
_BLOCK_ENTRIES = 1 << 24
# The cones or subspaces of this many query sets are held at once.
_BLOCK_SETS = 256
# Default ids go on counting after the users' integers, but not after hashes this large.
_LARGEST_COUNTED_ID = 2**53


@dataclass(frozen=True, eq=False)
class Index:
    """A gallery's samples with all that was fitted to them.

    Attributes
    ----------
    store : Store
    shared : dict of ndarray
        What was fitted to all classes together, such as ``"projection"``.
    measure : Measure
        The classes, ready for queries.
    next_id : int
        The default id of the next sample. It is above every set's number too.
    """

    store: Store
    shared: Arrays
    measure: Measure
    next_id: int

    @classmethod
    def build(cls, model: ClassModel, rows: Rows, job: Job) -> "Index":
        """Fit `model` to `rows`, whose sets and default ids are numbered from 0."""
        with job.counting(len(np.unique(rows.labels)) if job.shows_progress else 0):
            store = Store.of(rows, model, job)
            shared = model.fit_shared(store.segments, job)
            return cls.restore(model, store, shared, _id_after(rows, 0), job)

    @classmethod
    def restore(
        cls, model: ClassModel, store: Store, shared: Arrays, next_id: int, job: Job
    ) -> "Index":
        """From the parts that are saved."""
        shared = {name: frozen(array) for name, array in shared.items()}
        return cls(store, shared, model.prepare(store.segments, shared, None, job), next_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.model, self.store, self.shared, self.next_id)

    @property
    def model(self) -> ClassModel:
        """The kind of the classes, with its settings."""
        return self.measure.model

    @property
    def labels(self) -> Labels:
        """The sorted labels. A class is known by its place among them."""
        return self.store.labels

    @property
    def holds_sets(self) -> bool:
        """Whether the samples are sets, and not single vectors."""
        if not (self.model.takes_sets and self.model.takes_vectors):
            return self.model.takes_sets
        return any(np.any(part.sets[1:] == part.sets[:-1]) for part in self.store.segments)

    def check(self, job: Job) -> None:
        """Raise an error now if the fitted arrays do not serve a query."""
        query = np.ones((1, self.store.n_features))
        self.distances(query if self.model.takes_vectors else [query], np.array([0]), job)

    def using(self, model: ClassModel) -> "Index":
        """This index with a model that differs only in how it treats queries."""
        return replace(self, measure=replace(self.measure, model=model))

    def map_blocks(
        self, queries: Queries, ask: Callable[[QueryBlock], Result], job: Job, *, width: int = 0
    ) -> list[Result]:
        """`ask` of each block of queries. It may hold `width` distances for each query.

        Queries are a list of valid sets, or a 2-D array, which is checked a block at a time.
        """
        if not self.measure.prunes:
            width = len(self.labels)
        size = _BLOCK_ENTRIES // max(width, self.store.n_features)
        has_sets = isinstance(queries, list)
        results = []
        for rows in blocks(len(queries), min(size, _BLOCK_SETS) if has_sets else size):
            block = queries[rows]
            if not has_sets:
                name = f"X[{rows.start}:]" if rows.start else "X"
                block = np.ascontiguousarray(as_rows(block, name))
            with job.counting(length_of(rows)):
                results.append(ask(QueryBlock(block, rows, self.store, self.measure, job)))
        return results

    def fill_matrix(
        self, queries: Queries, ask: Callable[[QueryBlock], Doubles], width: int, job: Job
    ) -> Doubles:
        """The rows that `ask` gives for all blocks. A result too large to hold fails at once."""
        matrix = np.empty((len(queries), width))

        def write(block: QueryBlock) -> None:
            matrix[block.rows] = ask(block)

        self.map_blocks(queries, write, job, width=width)
        return matrix

    def search(
        self, queries: Queries, k: int, job: Job, *, needs_distances: bool = True
    ) -> Ranking:
        """The `k` nearest classes of each query, or all if there are fewer.

        Unless it `needs_distances`, a class that has beaten all others may get an upper bound.
        """
        k = min(k, len(self.labels))
        parts = self.map_blocks(
            queries, lambda block: block.search(k, needs_distances=needs_distances), job, width=k
        )
        if len(parts) == 1:
            return parts[0]
        return Ranking(*map(np.concatenate, zip(*parts, strict=True)))

    def distances(self, queries: Queries, classes: Indices | None, job: Job) -> Doubles:
        """From each query to each of `classes`, or for `None` to all."""
        width = len(self.labels if classes is None else classes)
        if width == 0:
            return np.empty((len(queries), 0))
        return self.fill_matrix(queries, lambda block: block.distances(classes), width, job)

    def scores(self, queries: Queries, job: Job) -> Doubles:
        """Minus the distances, with ties settled."""
        return self.fill_matrix(queries, QueryBlock.scores, len(self.labels), job)

    def explain(self, queries: Queries, job: Job) -> list[Explanation]:
        """The evidence for each query's nearest class."""
        parts = self.map_blocks(queries, QueryBlock.explain, job)
        return [explanation for part in parts for explanation in part]

    def add(self, rows: Rows, job: Job) -> "Index":
        """With `rows`, whose sets and default ids are numbered from `next_id`.

        A row with the label, id and values of one that is here already is passed over.
        """
        next_id = _id_after(rows, self.next_id)
        touched = self._places_among(rows.labels, "y")
        if len(touched):
            earlier = self.store.rows(touched)
            is_repeat = rows.repeats_of(earlier)
            if is_repeat.all():
                return self
            rows = Rows.concatenate([earlier, rows.take(~is_repeat)])
        return replace(self._replaced(touched, rows, job), next_id=next_id)

    def remove(self, ids: list[Any], job: Job) -> "Index":
        """Without the samples that have one of `ids`, and the classes that this leaves empty."""
        if not ids:
            return self
        wanted = set(ids)
        touched = self.store.find_ids(wanted)
        rows = self.store.rows(touched) if len(touched) else None
        present = [] if rows is None else rows.ids.tolist()
        absent = wanted.difference(present)
        if rows is None or absent:
            first = next(id_ for id_ in ids if id_ in absent)
            raise ValueError(f"{first!r} is not the id of a sample of this model")
        kept = rows.take(np.array([id_ not in wanted for id_ in present]))
        return self._shrunk(touched, self._with_directions(kept), job)

    def _with_directions(self, rows: Rows) -> Rows:
        """`rows` less the sets in which the model can use no frame, which `fit` would refuse."""
        has_direction = np.isin(rows.sets, rows.sets[self.model.usable_rows(rows.samples)])
        return rows if has_direction.all() else rows.take(has_direction)

    def forget(self, places: Indices, job: Job) -> "Index":
        """Without the classes at `places`."""
        return self._shrunk(np.unique(places), None, job) if len(places) else self

    def relabel(self, mapping: Mapping[Any, Any], job: Job) -> "Index":
        """With each key of `mapping` renamed, all at once. Classes that get one name are merged."""
        if not mapping:
            return self
        sources = places_of(self.labels, list(mapping))
        targets = as_labels(list(mapping.values()), len(mapping), "the new labels")
        if len(sources) == len(self.labels):
            # No label is left for the new ones to differ from in kind.
            rows = self.store.rows()
            labels = targets[np.argsort(sources)].repeat(self.store.sizes)
            return self.rebuilt(self.model, rows._replace(labels=labels), job)
        touched = np.union1d(sources, self._places_among(targets, "the mapping"))
        names, targets = in_one_type(self.labels[touched], targets)
        names[touched.searchsorted(sources)] = targets
        labels = names.repeat([len(self.store.ids_of(place)) for place in touched.tolist()])
        return self._replaced(touched, self.store.rows(touched)._replace(labels=labels), job)

    def rebuilt(self, model: ClassModel, rows: Rows, job: Job) -> "Index":
        """`model` fitted to rows of this index. Default ids go on as they would have."""
        return replace(Index.build(model, rows, job), next_id=self.next_id)

    def relearned(self, rows: Rows, job: Job) -> "Index":
        """Of `rows` alone, with the present settings."""
        codes = np.unique(rows.labels, return_inverse=True)[1]
        return self.rebuilt(self.model.relearned(rows.samples, codes), rows, job)

    def without(self, is_hidden: NDArray[np.bool_], job: Job) -> "Index":
        """As if some rows, in stored order, had never been seen. All classes must stay."""
        if not is_hidden.any():
            return self
        codes = np.repeat(np.arange(len(self.labels)), self.store.sizes)
        touched = np.unique(codes[is_hidden])
        rows = self.store.rows(touched)
        is_kept = ~is_hidden[np.isin(codes, touched)]
        # A set stays whole if the model could use none of the frames that it would keep.
        seen = rows.sets[is_kept & self.model.usable_rows(rows.samples)]
        is_kept |= np.isin(rows.sets, np.setdiff1d(rows.sets[is_kept], seen))
        return self._shrunk(touched, rows.take(is_kept), job)

    def _places_among(self, labels: Labels, name: str) -> Indices:
        known_kind = label_kind(self.labels[0])
        given_kind = label_kind(labels[0])
        if known_kind != given_kind:
            raise ValueError(
                f"{name} holds {given_kind} labels, but this model's classes are {known_kind}"
            )
        return places_among(self.labels, labels)

    def _shrunk(self, dropped: Indices, kept: Rows | None, job: Job) -> "Index":
        """With only the `kept` rows of the classes at `dropped`, and no trace of their others."""
        others = np.delete(np.arange(len(self.labels)), dropped)
        parts = [] if kept is None or len(kept.ids) == 0 else [kept]
        if len(others) == 0 and not parts:
            raise ValueError("a model needs a class, so its only classes cannot be removed")
        if not self.model.is_learned:
            return self._replaced(dropped, parts[0] if parts else None, job)
        if len(others):
            parts.append(self.store.rows(others))
        return self.relearned(Rows.concatenate(parts), job)

    def _replaced(self, dropped: Indices, rows: Rows | None, job: Job) -> "Index":
        """With the classes at the sorted places `dropped` replaced by those of `rows`."""
        new = None if rows is None else Store.of(rows, self.model, job)
        store = self.store.spliced(dropped, new)
        shared = self.model.fit_shared(store.segments, job)
        measure = self.model.prepare(store.segments, shared, self.measure, job)
        return Index(store, shared, measure, self.next_id)


def _id_after(rows: Rows, first: int) -> int:
    """The next default id: after `rows`, numbered from `first`, and after their integer ids."""
    numbers = rows.ids
    if numbers.dtype == object:
        numbers = np.array([id_ for id_ in numbers.tolist() if not isinstance(id_, str)], object)
    elif numbers.dtype.kind == "U":
        numbers = np.empty(0, np.intp)
    largest = numbers[numbers < _LARGEST_COUNTED_ID].max(initial=0)
    return max(first + len(rows.ids), int(largest) + 1)


def _unpickled(model: ClassModel, store: Store, shared: Arrays, next_id: int) -> Index:
    with Job(None) as job:
        return Index.restore(model, store, shared, next_id, job)
