"""Classification by convex geometry: a query goes to the nearest cone, hull, subspace or region."""

from . import _core
from ._compare import Comparison, compare
from ._explanation import Explanation
from ._nmf import NMF
from ._sets import PerSample, group_sets
from .geometry.cones import cone_angles, cone_generators
from .geometry.projections import nnls, polyhedral_separator, project_cone, project_hull
from .geometry.subspaces import canonical_angles
from .mutual.cones import ConstrainedMutualConvexCone, MutualConvexCone
from .mutual.hulls import MutualAffineHull, MutualConvexHull
from .mutual.subspaces import ConstrainedMutualSubspace, MutualSubspace, OrthogonalMutualSubspace
from .nearest.flats import NearestAffineHull, NearestHyperdisk, NearestHypersphere, NearestSubspace
from .nearest.polytopes import NearestConvexCone, NearestConvexHull, NearestPolyhedralRegion
from .storage import load, save
from .unknown.reject import RejectUnknown

__version__ = _core.__version__

__all__ = [
    "NMF",
    "Comparison",
    "ConstrainedMutualConvexCone",
    "ConstrainedMutualSubspace",
    "Explanation",
    "MutualAffineHull",
    "MutualConvexCone",
    "MutualConvexHull",
    "MutualSubspace",
    "NearestAffineHull",
    "NearestConvexCone",
    "NearestConvexHull",
    "NearestHyperdisk",
    "NearestHypersphere",
    "NearestPolyhedralRegion",
    "NearestSubspace",
    "OrthogonalMutualSubspace",
    "PerSample",
    "RejectUnknown",
    "canonical_angles",
    "compare",
    "cone_angles",
    "cone_generators",
    "group_sets",
    "load",
    "nnls",
    "polyhedral_separator",
    "project_cone",
    "project_hull",
    "save",
]
