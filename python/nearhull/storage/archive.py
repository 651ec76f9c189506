"""The container: an uncompressed ``.npz`` whose member ``header`` is JSON in UTF-8."""

import json
import os
from math import prod
from tokenize import TokenError
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from .._arrays import Arrays
from .drafts import replacing

FORMAT, VERSION = "nearhull", 1


class NewerFormatError(ValueError):
    """The file is whole, but this release cannot read it."""


def write_archive(path: str | os.PathLike[str], model: Any, arrays: Arrays) -> None:
    """Write beside `path` and then rename, so that no reader or crash sees half a file."""
    header = json.dumps({"format": FORMAT, "version": VERSION, "model": model})
    members: dict[str, Any] = {"header": np.frombuffer(header.encode(), np.uint8), **arrays}
    with replacing(path) as file:
        np.savez(file, **members)


def read_archive(file: BinaryIO) -> tuple[Any, Arrays]:
    """The model's description and its arrays, in no more memory than the file's size."""
    with ZipFile(file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        if "header" not in members:
            raise ValueError("it has no header")
        if sum(info.file_size for info in members.values()) > os.fstat(file.fileno()).st_size:
            raise ValueError("it promises more data than it holds")
        header = json.loads(_read_array(archive, members.pop("header")).tobytes())
        if header["format"] != FORMAT or header["version"] < 1:
            raise ValueError("its header is of another format")
        if header["version"] > VERSION:
            raise NewerFormatError(
                f"{file.name} has format version {header['version']}, but this nearhull reads up "
                f"to version {VERSION}: install a newer nearhull"
            )
        return header["model"], {name: _read_array(archive, info) for name, info in members.items()}


def _read_array(archive: ZipFile, info: ZipInfo) -> NDArray[Any]:
    if info.compress_type != ZIP_STORED:
        raise ValueError(f"{info.filename} is compressed")
    with archive.open(info) as member:
        # NumPy would allocate whatever the shape says before it reads a byte.
        try:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        except TokenError as error:
            raise ValueError(f"{info.filename} has no array header") from error
        if prod(shape) * dtype.itemsize != info.file_size - member.tell() or dtype.itemsize == 0:
            raise ValueError(f"{info.filename} promises an array of shape {shape} that it lacks")
        member.seek(0)
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)
