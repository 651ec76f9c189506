from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

# Aligned float32 or float64, with any strides. A vector counts as a column.
_Floats: TypeAlias = NDArray[np.floating[Any]]
_Doubles: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]
# Vectors; frames and the offsets of their sets, for the mean square of their distances; or sets
# that count as their convex hulls.
_Queries: TypeAlias = _Floats | tuple[_Floats, _Indices] | Sequence[_Floats]
# The fields of `models.base.Wanted` and of `models.base.Candidates`.
_Wanted: TypeAlias = tuple[int, float, bool]
_Candidates: TypeAlias = tuple[_Indices, _Indices, _Doubles]

__all__ = [
    "CHEAP_GRAM",
    "TIE_MARGIN",
    "Call",
    "Cone",
    "ConeStore",
    "Observer",
    "Segment",
    "Shape",
    "Store",
    "__version__",
    "cone_angles",
    "cone_generators",
    "enclosing_balls",
    "factorise",
    "gap_vectors",
    "gram_limit",
    "nnls",
    "prepare",
    "prepare_flats",
    "span_cones",
    "validate",
    "view_counts",
]

__version__: str
# Classes of up to this many samples always keep their Gram matrices.
CHEAP_GRAM: int
# A search also finds the classes that are farther than a wanted one by at most this share.
TIE_MARGIN: float

@final
class Observer:
    """Forces parts of the route of the calls that are given it, and counts their work."""

    def __new__(
        cls,
        *,
        gram: bool | None = None,
        centred: bool | None = None,
        scanned: bool | None = None,
        spanned: bool | None = None,
        screened: bool | None = None,
    ) -> Observer: ...
    @property
    def bounded(self) -> int:
        """The pairs of a query and a class that were bounded with no solver state."""

    @property
    def opened(self) -> int:
        """The pairs that were given solver state."""

    @property
    def solved(self) -> int:
        """The pairs on which a solver ran."""

@final
class Call:
    """The stopping rule, threads and progress callback of work in the core."""

    def __new__(
        cls,
        tol: float,
        max_iter: int,
        n_jobs: int | None,
        advance: Callable[[int], object] | None,
        observer: Observer | None,
    ) -> Call: ...
    @property
    def threads(self) -> int: ...
    @property
    def stopped_early(self) -> int: ...

@final
class Shape:
    """The convex set that the samples of a class stand for."""

    @staticmethod
    def hull(*, ridge: float = 0.0, size_charge: float = 0.0) -> Shape:
        """Squared distances gain ``ridge (|w|^2 - 1/n)`` and ``size_charge (1 - 1/sqrt(n))``."""

    @staticmethod
    def cone() -> Shape: ...
    @staticmethod
    def region(*, extended: bool, metric: Literal["l1", "l2"]) -> Shape: ...
    @staticmethod
    def hull_pair() -> Shape: ...

@final
class Segment:
    """Some prepared classes. It refers to their samples, which must not change."""

def gram_limit(
    call: Call, sizes: Sequence[int], n_rows: int, n_features: int, n_queries: int | None = None
) -> int:
    """The most samples with which a class keeps its Gram matrix."""

def prepare(
    call: Call,
    shape: Shape,
    segments: Sequence[tuple[_Floats, _Indices]],
    gram_limit: int,
    *,
    is_searched: bool = True,
) -> list[Segment]:
    """From each array of samples, with the offsets of its classes."""

def prepare_flats(
    call: Call, segments: Sequence[tuple[_Floats, _Indices, list[float]]], *, are_subspaces: bool
) -> list[Segment]:
    """From each array of origins and bases, with the offsets and the radii of its classes."""

@final
class Store:
    """The classes of all segments, known by their places."""

    def __new__(cls, segments: Sequence[Segment]) -> Store: ...
    def distances(self, call: Call, queries: _Queries, classes: _Indices | None) -> _Doubles: ...
    def lower_bounds(self, call: Call, queries: _Queries, classes: _Indices) -> _Doubles: ...
    def search(self, call: Call, queries: _Queries, wanted: _Wanted) -> _Candidates: ...
    def project(
        self, call: Call, queries: _Queries, place: int
    ) -> tuple[_Doubles, _Doubles, _Indices, _Indices]:
        """The distances, then the weights as CSR data, indices and index pointers."""

    def separator(self, call: Call, query: _Floats) -> tuple[_Doubles, float, float]:
        """For the first class, a region: the lifted weights, the offset and the distance."""

@final
class Cone:
    """A cone prepared for angles. Its length is the number of its non-zero generators."""

    def __len__(self) -> int: ...
    def generators(self) -> _Doubles: ...

@final
class ConeStore:
    """The cones of all classes. A query is the generators of another cone."""

    def __new__(cls, cones: Sequence[Cone]) -> ConeStore: ...
    def distances(
        self, call: Call, queries: Sequence[_Floats], classes: _Indices | None
    ) -> _Doubles: ...
    def search(
        self, call: Call, queries: Sequence[_Floats], wanted: _Wanted, classes: _Indices | None
    ) -> _Candidates:
        """The classes that it finds are numbered by their places in `classes`."""

def validate(array: _Floats, name: str) -> None: ...
def nnls(
    call: Call, matrix: _Floats, right_sides: _Floats, is_single: bool
) -> tuple[_Doubles, float | _Doubles]:
    """The solutions and their residuals' norms; if `is_single`, a vector and a number."""

def enclosing_balls(call: Call, classes: Sequence[_Floats]) -> list[tuple[_Doubles, float]]: ...
def factorise(call: Call, data: _Floats, rank: int, exact_steps: bool) -> tuple[_Doubles, int]:
    """The components and the number of iterations."""

def view_counts(call: Call, sets: Sequence[_Floats], most: int) -> list[int]:
    """The distinct views of each set, counted up to `most`."""

def cone_generators(
    call: Call, sets: Sequence[_Floats], ranks: Sequence[int]
) -> list[_Doubles]: ...
def span_cones(call: Call, generators: Sequence[_Floats]) -> list[Cone]: ...
def cone_angles(call: Call, cone: Cone, other: _Floats) -> _Doubles: ...
def gap_vectors(call: Call, classes: Sequence[_Doubles]) -> _Doubles: ...
