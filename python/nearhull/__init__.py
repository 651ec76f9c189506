"""Classification by convex geometry: a query goes to the nearest cone, hull, subspace or region."""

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
