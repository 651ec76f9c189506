"""Which classifier suits the user's own data."""

from .cross_validation import compare
from .table import Comparison

__all__ = ["Comparison", "compare"]
