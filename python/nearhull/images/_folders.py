"""Paths and labels from folders of images."""

import os
import stat
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._decoding import open_file

# Pillow's own list would also take in documents and data, such as .eps, .mpg and .h5.
_IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo"}
    | {".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}
    | {".png", ".apng", ".gif", ".bmp", ".dib", ".tga", ".tif", ".tiff"}
    | {".webp", ".avif", ".avifs", ".heic", ".heif", ".hif", ".jxl"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".pfm"}
    | {".dds", ".pcx", ".qoi", ".ras", ".sgi"}
)

# Camera raw, editor, medical and HDR files. Pillow reads none or only a preview of most.
_UNSUPPORTED_SUFFIXES = frozenset(
    {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}
    | {".psd", ".xcf", ".dcm", ".exr"}
)

# Folders that operating systems, archivers and file servers make, in lower case.
_SYSTEM_FOLDERS = frozenset(
    {"__macosx", "lost+found"}
    | {"$recycle.bin", "system volume information"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot"}
)

_LAYOUTS = (
    "list_images reads folder/image, load_images reads folder/class/image, "
    "and load_image_sets reads folder/class/set/image."
)


def list_images(folder: str | os.PathLike[str]) -> list[Path]:
    """List the images of an unlabelled folder, laid out as ``folder/image``.

    Images are known by their suffix, in any case. Other files, system folders such as recycle
    bins, and names that start with a dot are passed over. Only the header of each image is read.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds the images.

    Returns
    -------
    paths : list of Path, of length n_images
        Sorted by name. Pass ``[paths]`` to a model of sets to make them one query.

    Raises
    ------
    ValueError
        If the folder has no image, an image is unreadable, a link is broken, or an image lies
        in a subfolder at any depth.
    """
    folder = Path(folder).expanduser()
    subfolders, images = _entries(folder)
    _refuse_nested_images(folder, subfolders)
    if not images:
        raise ValueError(f"The folder {folder} holds no images.")
    for path in images:
        # A file that Pillow cannot open should fail now, not after an hour of extraction.
        with open_file(path):
            pass
    return images


def load_images(folder: str | os.PathLike[str]) -> tuple[list[Path], NDArray[np.str_]]:
    """List labelled images, laid out as ``folder/class/image``.

    Images are known by their suffix, in any case. Other files, system folders such as recycle
    bins, and names that start with a dot are passed over. Only the header of each image is read.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds one subfolder for each class.

    Returns
    -------
    paths : list of Path, of length n_images
        Sorted by class, then by name.
    labels : ndarray of str, of shape (n_images,)
        The names of the class folders, in Unicode form NFC.

    Raises
    ------
    ValueError
        If a class is empty, a link is broken, or an image is unreadable or lies at another depth.
    """
    paths, labels = [], []
    for class_folder in _subfolders(Path(folder).expanduser(), "class"):
        images = list_images(class_folder)
        paths += images
        labels += [_name(class_folder)] * len(images)
    return paths, np.array(labels)


def load_image_sets(folder: str | os.PathLike[str]) -> tuple[list[list[Path]], NDArray[np.str_]]:
    """List labelled sets of images, laid out as ``folder/class/set/image``.

    Images are known by their suffix, in any case. Other files, system folders such as recycle
    bins, and names that start with a dot are passed over. Only the header of each image is read.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds one subfolder for each class, with one for each set inside.

    Returns
    -------
    paths : list of lists of Path, of length n_sets
        Sorted by class, set and name.
    labels : ndarray of str, of shape (n_sets,)
        The names of the class folders, in Unicode form NFC.

    Raises
    ------
    ValueError
        If a class or a set is empty, a link is broken, or an image is unreadable or lies at
        another depth.
    """
    sets, labels = [], []
    for class_folder in _subfolders(Path(folder).expanduser(), "class"):
        for set_folder in _subfolders(class_folder, "set"):
            sets.append(list_images(set_folder))
            labels.append(_name(class_folder))
    return sets, np.array(labels)


def _name(path: Path) -> str:
    # File systems differ in whether an accented letter is one code point or two.
    return unicodedata.normalize("NFC", path.name)


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the visible subfolders and images of `folder`, each sorted."""
    try:
        entries = sorted(folder.iterdir(), key=lambda path: (_name(path), path.name))
    except OSError as error:
        raise ValueError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    subfolders = []
    files = []
    for path in entries:
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_FOLDERS:
            continue
        if _is_folder(path):
            subfolders.append(path)
        else:
            files.append(path)
    images = [path for path in files if path.suffix.lower() in _IMAGE_SUFFIXES]
    _refuse_unsupported_images(files, images)
    return subfolders, images


def _is_folder(path: Path) -> bool:
    # `Path.is_dir` would say no for a broken link, which may stand for a whole class.
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        action = "follow the link" if os.path.islink(path) else "read"
        raise ValueError(f"Cannot {action} {path}: {error.strerror}.") from error


def _refuse_unsupported_images(files: list[Path], images: list[Path]) -> None:
    # Cameras save a raw file beside the JPEG of the same name, and then no picture is lost.
    listed_stems = {path.stem for path in images}
    for path in files:
        if path.suffix.lower() in _UNSUPPORTED_SUFFIXES and path.stem not in listed_stems:
            raise ValueError(
                f"Cannot read the image {path}: {path.suffix} files are not supported. "
                "Save a PNG, TIFF or JPEG of the same name beside it, or move it away."
            )


def _refuse_nested_images(folder: Path, subfolders: list[Path]) -> None:
    # A link may lead back to a folder that was already searched.
    searched = {folder.resolve()}
    pending = subfolders[::-1]
    while pending:
        subfolder = pending.pop()
        target = subfolder.resolve()
        if target in searched:
            continue
        searched.add(target)
        deeper, images = _entries(subfolder)
        if images:
            raise ValueError(f"The image {images[0]} lies too deep: {_LAYOUTS}")
        pending += deeper[::-1]


def _subfolders(folder: Path, kind: str) -> list[Path]:
    subfolders, images = _entries(folder)
    if images:
        raise ValueError(f"The image {images[0]} lies outside any {kind} folder: {_LAYOUTS}")
    if not subfolders:
        raise ValueError(f"The folder {folder} holds no images: it has no {kind} folders.")
    return subfolders
