"""Models in files: arrays and a JSON header in one ``.npz``, with no pickle."""

import json
import os
from typing import Any
from zipfile import BadZipFile

from .archive import NewerFormatError, read_archive, write_archive
from .models import Decoder, Encoder

# What a damaged header or array can make the code that reads it raise.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to the file `path`, exactly so named.

    An earlier file stays whole until the new one is complete. The file holds the training samples.

    Parameters
    ----------
    model
        A nearhull classifier, `RejectUnknown`, `NMF`, `PerSample`, a transformer of
        `nearhull.images`, scikit-learn's ``Normalizer``, or a ``Pipeline`` of these.
    path : path-like
    """
    encoder = Encoder()
    description = encoder.fitted(model)
    try:
        Decoder(dict(encoder.arrays)).estimator(json.loads(json.dumps(description)))
    except _DAMAGE as error:
        raise ValueError(f"cannot save this model, since it would not load: {error}") from error
    write_archive(path, description, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. It builds only nearhull's own classes, and runs no code.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or is from a newer version of nearhull.
    """
    with open(path, "rb") as file:
        try:
            header, arrays = read_archive(file)
            return Decoder(arrays).estimator(header)
        except NewerFormatError:
            raise
        except (*_DAMAGE, OSError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is damaged, or is not a nearhull model ({cause})") from error
