"""Paths and labels from folders of images."""

import os
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._decoding import open_file

# Pillow's own list would also take in documents and data, such as .eps, .mpg and .h5.
_IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".gif", ".bmp", ".tga", ".tif", ".tiff"}
    | {".webp", ".avif", ".heic", ".heif", ".pbm", ".pgm", ".ppm", ".pnm"}
)
_METADATA_FOLDERS = frozenset({"__MACOSX", "@eaDir"})

_LAYOUTS = (
    "list_images reads folder/image, load_images reads folder/class/image, "
    "and load_image_sets reads folder/class/set/image."
)


def list_images(folder: str | os.PathLike[str]) -> list[Path]:
    """List the images of an unlabelled folder, laid out as ``folder/image``.

    Images are known by their suffix, in any case. Other files, and everything whose name starts
    with a dot, are passed over. Only the header of each image is read.

    Parameters
    ----------
    folder : str or path-like

    Returns
    -------
    paths : list of Path, of length n_images
        Sorted by name. Pass ``[paths]`` to a model of sets to make them one query.

    Raises
    ------
    ValueError
        If the folder has no image, an image is unreadable, or images lie in a subfolder.
    """
    folder = Path(folder).expanduser()
    subfolders, images = _entries(folder)
    for subfolder in subfolders:
        if nested := _entries(subfolder)[1]:
            raise ValueError(f"The image {nested[0]} lies too deep: {_LAYOUTS}")
    if not images:
        raise ValueError(f"The folder {folder} holds no images.")
    for path in images:
        # A file that Pillow cannot open should fail now, not after an hour of extraction.
        with open_file(path):
            pass
    return images


def load_images(folder: str | os.PathLike[str]) -> tuple[list[Path], NDArray[np.str_]]:
    """List labelled images, laid out as ``folder/class/image``.

    Parameters
    ----------
    folder : str or path-like

    Returns
    -------
    paths : list of Path, of length n_images
        Sorted by class, then by name. Files are chosen as in `list_images`.
    labels : ndarray of str, of shape (n_images,)
        The names of the class folders, in Unicode form NFC.

    Raises
    ------
    ValueError
        If a class is empty, or an image is unreadable or lies at another depth.
    """
    paths, labels = [], []
    for class_folder in _subfolders(Path(folder).expanduser(), "class"):
        images = list_images(class_folder)
        paths += images
        labels += [_name(class_folder)] * len(images)
    return paths, np.array(labels)


def load_image_sets(folder: str | os.PathLike[str]) -> tuple[list[list[Path]], NDArray[np.str_]]:
    """List labelled sets of images, laid out as ``folder/class/set/image``.

    Parameters
    ----------
    folder : str or path-like

    Returns
    -------
    paths : list of lists of Path, of length n_sets
        Sorted by class, set and name. Files are chosen as in `list_images`.
    labels : ndarray of str, of shape (n_sets,)
        The names of the class folders, in Unicode form NFC.

    Raises
    ------
    ValueError
        If a class or a set is empty, or an image is unreadable or lies at another depth.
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
    subfolders, images = [], []
    for path in entries:
        if path.name.startswith(".") or path.name in _METADATA_FOLDERS:
            continue
        if path.is_dir():
            subfolders.append(path)
        elif path.suffix.lower() in _IMAGE_SUFFIXES:
            images.append(path)
    return subfolders, images


def _subfolders(folder: Path, kind: str) -> list[Path]:
    subfolders, images = _entries(folder)
    if images:
        raise ValueError(f"The image {images[0]} lies outside any {kind} folder: {_LAYOUTS}")
    if not subfolders:
        raise ValueError(f"The folder {folder} holds no images: it has no {kind} folders.")
    return subfolders
