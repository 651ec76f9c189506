from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

# Aligned float32 or float64, with any strides. A vector counts as a column.
_Floats: TypeAlias = NDArray[np.floating[Any]]
_Doubles: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]

__all__ = [
    "Call",
    "Cone",
    "Model",
    "__version__",
    "cone_angles",
    "cone_dissimilarities",
    "cone_generators",
    "distances",
    "enclosing_balls",
    "factorise",
    "gap_vectors",
    "gram_pays",
    "hull_distances",
    "nearest_points",
    "nnls",
    "prepare",
    "project",
    "separator",
    "span_cones",
    "validate",
    "view_counts",
]

__version__: str

@final
class Call:
    """The stopping rule, threads and progress callback of work in the core."""

    def __new__(
        cls, tol: float, max_iter: int, n_jobs: int | None, advance: Callable[[int], object] | None
    ) -> Call: ...
    @property
    def threads(self) -> int: ...
    @property
    def stopped_early(self) -> int: ...

@final
class Model:
    """A prepared cone, hull or region. It refers to its samples, which must not change."""

@final
class Cone:
    """A cone prepared for angles."""

def validate(array: _Floats, name: str) -> None: ...
def gram_pays(samples: int, features: int, queries: int) -> bool: ...
def prepare(
    call: Call,
    classes: Sequence[_Floats],
    keep_grams: Sequence[bool],
    hull: bool,
    region: tuple[_Doubles, bool, bool] | None = None,
) -> list[Model]:
    """`region` holds the vertex of each class, and whether it is extended and in L1."""

def distances(
    call: Call, models: Sequence[Model], queries: _Floats, nearest_only: bool, out: _Doubles
) -> None:
    """With `nearest_only`, only the places of each row's minimum mean anything."""

def project(
    call: Call, model: Model, queries: _Floats
) -> tuple[_Doubles, _Doubles, _Indices, _Indices]:
    """The distances, then the weights as CSR data, indices and index pointers."""

def separator(call: Call, model: Model, query: _Floats) -> tuple[_Doubles, float, float]:
    """The lifted weights, the offset and the distance."""

def nnls(
    call: Call, matrix: _Floats, right_sides: _Floats, is_single: bool
) -> tuple[_Doubles, float | _Doubles]:
    """The solutions and their residuals' norms; if `is_single`, a vector and a number."""

def enclosing_balls(call: Call, classes: Sequence[_Floats]) -> list[tuple[_Doubles, float]]: ...
def factorise(call: Call, data: _Floats, rank: int) -> tuple[_Doubles, int]:
    """The components and the number of iterations."""

def cone_generators(
    call: Call, sets: Sequence[_Floats], ranks: Sequence[int]
) -> list[_Doubles]: ...
def view_counts(call: Call, sets: Sequence[_Floats], most: int) -> list[int]:
    """The distinct views of each set, counted up to `most`."""

def span_cones(call: Call, generators: Sequence[_Floats]) -> list[Cone]: ...
def cone_angles(call: Call, cone: Cone, other: _Floats) -> _Doubles: ...
def cone_dissimilarities(
    call: Call, classes: Sequence[Cone], queries: Sequence[_Floats], out: _Doubles
) -> None: ...
def gap_vectors(call: Call, classes: Sequence[_Doubles]) -> _Doubles: ...
def hull_distances(
    call: Call, classes: Sequence[_Floats], queries: Sequence[_Floats], out: _Doubles
) -> None: ...
def nearest_points(call: Call, samples: _Floats, query: _Floats) -> list[tuple[int, float]]:
    """The samples, with their weights, of the point nearest to the hull of `query`."""
