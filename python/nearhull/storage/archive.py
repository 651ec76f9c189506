"""The container: an uncompressed ``.npz`` whose member ``header`` is JSON in UTF-8."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from tokenize import TokenError
from typing import IO, Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from numpy.typing import NDArray

from ..support.job import blocks
from .drafts import replacing

_FORMAT = "nearhull"
# Arrays are read in pieces of this many bytes, which stay in the cache for their checksum.
_PIECE_BYTES = 1 << 20


def write_archive(
    path: str | os.PathLike[str],
    version: int,
    model: Any,
    members: Mapping[str, Sequence[NDArray[Any]]],
) -> None:
    """Each member is one array, given as parts of one type that lie end to end."""
    header = json.dumps({"format": _FORMAT, "version": version, "model": model})
    everything = {"header": [np.frombuffer(header.encode(), np.uint8)], **members}
    with replacing(path) as file, ZipFile(file, "w") as archive:
        for name, parts in everything.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, parts)


def _write_array(member: IO[bytes], parts: Sequence[NDArray[Any]]) -> None:
    first = parts[0]
    shape = first.shape if len(parts) == 1 else (sum(map(len, parts)), *first.shape[1:])
    description = np.lib.format.dtype_to_descr(first.dtype)
    fields = {"descr": description, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, fields)
    for part in parts:
        member.write(part.ravel().view(np.uint8).data)


class Archive:
    """A file that is open for reading. All its arrays take no more memory than its size."""

    def __init__(self, file: BinaryIO) -> None:
        self._zip = ZipFile(file)
        self._members = {info.filename.removesuffix(".npy"): info for info in self._zip.infolist()}
        if "header" not in self._members:
            raise ValueError("it has no header")
        promised = sum(info.file_size for info in self._members.values())
        if promised > os.fstat(file.fileno()).st_size:
            raise ValueError("it promises more data than it holds")
        header = json.loads(self.read("header").tobytes())
        if header["format"] != _FORMAT or header["version"] < 1:
            raise ValueError("its header is of another format")
        self.version: int = header["version"]
        self.model = header["model"]

    def read(self, name: str) -> NDArray[Any]:
        """A whole member."""
        [array] = self.read_parts(name, None)
        return array

    def read_parts(self, name: str, lengths: Sequence[int] | None) -> Iterator[NDArray[Any]]:
        """A member as separate arrays with these numbers of rows, or for `None` as one."""
        # Each member is read once, so a small header cannot multiply a large one.
        info = self._members.pop(name)
        if info.compress_type != ZIP_STORED:
            raise ValueError(f"{info.filename} is compressed")
        with self._zip.open(info) as member:
            try:
                np.lib.format.read_magic(member)
                shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(member)
            except TokenError as error:
                raise ValueError(f"{info.filename} has no array header") from error
            is_plain = dtype.kind in "biufU" and dtype.itemsize > 0
            if not is_plain or prod(shape) * dtype.itemsize != info.file_size - member.tell():
                raise ValueError(f"{info.filename} promises an array of {shape} that it lacks")
            if lengths is None:
                whole = _read_array(member, shape[::-1] if is_fortran else shape, dtype)
                yield whole.T if is_fortran else whole
            elif is_fortran or min(lengths) < 0 or sum(lengths) != shape[0]:
                raise ValueError(f"{info.filename} cannot be cut into its chunks")
            else:
                yield from (_read_array(member, (rows, *shape[1:]), dtype) for rows in lengths)


def _read_array(member: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    content = array.reshape(-1).view(np.uint8)
    for piece in blocks(len(content), _PIECE_BYTES):
        if member.readinto(content[piece]) != len(content[piece]):
            raise EOFError("an array ends early")
    return array.astype(dtype.newbyteorder("="), copy=False)
