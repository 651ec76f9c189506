"""Which classifier suits the user's own data."""

from .cross_validation import Comparison, compare

__all__ = ["Comparison", "compare"]
