"""Classification by convex geometry: a query goes to the nearest cone, hull, subspace or region."""

from . import _core
from .calibration.audit import Suspect
from .comparison import Comparison, compare
from .estimators.hull_classifier import HullClassifier
from .estimators.mutual_cones import ConstrainedMutualConvexCone, MutualConvexCone
from .estimators.mutual_hulls import MutualAffineHull, MutualConvexHull
from .estimators.mutual_subspaces import (
    ConstrainedMutualSubspace,
    MutualSubspace,
    OrthogonalMutualSubspace,
)
from .estimators.nmf import NMF
from .estimators.per_sample import PerSample, group_sets
from .estimators.reject import RejectUnknown
from .estimators.vectors import (
    NearestAffineHull,
    NearestConvexCone,
    NearestConvexHull,
    NearestHyperdisk,
    NearestHypersphere,
    NearestPolyhedralRegion,
    NearestSubspace,
)
from .gallery.explanation import Explanation
from .geometry.cones import cone_angles, cone_generators
from .geometry.projections import nnls, polyhedral_separator, project_cone, project_hull
from .geometry.subspaces import canonical_angles
from .pipeline import Pipeline, make_pipeline
from .storage import load, save

__version__ = _core.__version__

__all__ = [
    "NMF",
    "Comparison",
    "ConstrainedMutualConvexCone",
    "ConstrainedMutualSubspace",
    "Explanation",
    "HullClassifier",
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
    "Pipeline",
    "RejectUnknown",
    "Suspect",
    "canonical_angles",
    "compare",
    "cone_angles",
    "cone_generators",
    "group_sets",
    "load",
    "make_pipeline",
    "nnls",
    "polyhedral_separator",
    "project_cone",
    "project_hull",
    "save",
]
