"""Imports of optional dependencies, with the remedy when one is missing."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which the extra named `extra` provides."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This part of nearhull needs {error.name}, from the '{extra}' extra. "
            f'In a clone of nearhull, run: pip install ".[{extra}]"'
        ) from error
