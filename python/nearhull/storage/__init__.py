"""Models in files: arrays and a JSON header in one ``.npz``, with no pickle."""

import os
from collections.abc import Callable
from zipfile import BadZipFile

from sklearn.base import BaseEstimator

from . import version1, version2
from .archive import Archive, write_archive
from .classes import build, describe
from .values import Saved, decode, encode

# For each format version, what turns its description of a model into that of the newest.
_UPGRADES: dict[int, Callable[[Saved], Saved]] = {1: version1.upgrade, 2: lambda saved: saved}
VERSION = max(_UPGRADES)

# What a damaged header or array can make the code that reads it raise.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, which holds its training samples.

    An earlier file stays whole until the new one is complete.

    Parameters
    ----------
    model : fitted estimator
        A nearhull classifier, `RejectUnknown`, `NMF`, `PerSample`, a transformer of
        `nearhull.images`, scikit-learn's ``Normalizer``, ``StandardScaler`` or ``PCA``, or a
        pipeline of these.
    path : str or path-like
        The name of the file. No suffix is added.

    Raises
    ------
    ValueError
        If the model is of another kind, or would not load again.
    """
    saved = describe(model)
    try:
        version2.check(saved)
    except ValueError as error:
        raise ValueError(f"cannot save this model, since it would not load: {error}") from error
    write_archive(path, VERSION, *encode(saved))


def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Read a model that `save` wrote. It builds only listed classes, and runs no code.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : fitted estimator

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or is from a newer version of nearhull.
    """
    with open(path, "rb") as file:
        try:
            archive = Archive(file)
            if archive.version <= VERSION:
                saved = _UPGRADES[archive.version](decode(archive))
                version2.check(saved)
                return build(saved)
        except _DAMAGE as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is damaged, or is not a nearhull model ({cause})") from error
    raise ValueError(
        f"{path} has format version {archive.version}, but this nearhull reads up to version "
        f"{VERSION}: install a newer nearhull"
    )
