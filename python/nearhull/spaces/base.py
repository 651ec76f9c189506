"""The contract of a linear map that is fitted to the cones or subspaces of all classes."""

from collections.abc import Sequence
from typing import Protocol

from ..support.arrays import Doubles
from ..support.job import Job


class Space(Protocol):
    """The settings of such a map. The model that uses it stores the matrix."""

    def projection(self, classes: Sequence[Doubles], job: Job) -> Doubles:
        """A row for each dimension of the space, given each class's generators or basis as rows.

        There are no rows if the classes cannot be told apart.
        """
