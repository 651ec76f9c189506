"""`load` refuses damaged, foreign and newer files, in little time and memory."""

import io
import json
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from nearhull import load
from nearhull.storage import VERSION
from support import calling, cap_memory, on_linux, python

FIXTURES = Path(__file__).with_name("fixtures") / "version1"
HULL = FIXTURES / "00-NearestConvexHull.npz"
ODD_VALUES = [None, True, -1, 0, 10**12, 1e300, float("nan"), "", "auto", [], [[1]], {"dict": {}}]


def read(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write(path, header, arrays, writer=np.savez):
    writer(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def assert_refused(path, cause=""):
    with pytest.raises(ValueError, match=f"damaged, or is not a nearhull model.*{cause}"):
        load(path)


def test_truncated_files(path):
    whole = HULL.read_bytes()
    for size in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        assert_refused(path)


def test_foreign_files(path):
    path.write_bytes(pickle.dumps({"a": 1}))
    assert_refused(path)
    np.savez(path, X=np.eye(3))
    assert_refused(path, "no header")
    write(path, {"format": "other", "version": 1}, {})
    assert_refused(path, "another format")


def test_a_newer_file(path):
    header, arrays = read(HULL)
    write(path, {**header, "version": VERSION + 1}, arrays)
    with pytest.raises(ValueError, match=rf"version {VERSION + 1}.*install a newer"):
        load(path)


@pytest.mark.parametrize("name", ["Job", "save", "subprocess.Popen", "TruncatedSVD"])
def test_only_listed_classes_are_built(path, name):
    header, arrays = read(HULL)
    header["model"]["class"] = name
    write(path, header, arrays)
    assert_refused(path, name)


def test_pickled_and_compressed_arrays_are_not_read(path):
    header, arrays = read(HULL)
    write(path, header, {**arrays, "0": np.array([{}], object)})
    assert_refused(path)
    write(path, header, {**arrays, "0": np.zeros(10**6)}, np.savez_compressed)
    assert_refused(path, "more data than it holds")


def test_a_header_that_promises_a_huge_array(path):
    header, arrays = read(HULL)
    del arrays["1"]
    write(path, header, arrays)
    promise = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    np.lib.format.write_array_header_1_0(promise, fields)
    with ZipFile(path, "a") as archive:
        archive.writestr("1.npy", promise.getvalue() + bytes(64))
    assert_refused(path, "promises an array")


@pytest.mark.parametrize(
    "name", ["00-NearestConvexHull", "04-NearestSubspace", "12-MutualSubspace"]
)
def test_an_array_of_the_wrong_width_or_with_nan(path, name):
    header, arrays = read(FIXTURES / f"{name}.npz")
    matrices = {key: array for key, array in arrays.items() if array.ndim == 2}
    assert matrices
    for key, array in matrices.items():
        for spoilt in (array[:, 1:], array * np.nan):
            write(path, header, {**arrays, key: spoilt})
            assert_refused(path)


def places(node):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def damage(source, path, rng):
    """Write `source` with a few bytes, one value of its header, or one array changed."""
    header, arrays = read(source)
    match rng.integers(3):
        case 0:
            content = np.fromfile(source, np.uint8)
            content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
            return content.tofile(path)
        case 1:
            spots = list(places(header))
            container, key = spots[rng.integers(len(spots))]
            container[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        case _:
            key, other = rng.choice(list(arrays), 2)
            old = np.atleast_1d(arrays[key])
            odd = [arrays[other], old[:0], old[1:], old[..., 1:], old[None], old.astype(str)]
            odd += [np.full(old.shape, value) for value in (-1, 10**12, np.nan, 1e300, 1j)]
            arrays[key] = odd[rng.integers(len(odd))]
    return write(path, header, arrays)


def fuzz(fixtures, folder, rounds):
    """Damage that leaves a file whole may go unseen, but must not make its use abort or panic."""
    cap_memory(1 << 30)
    warnings.simplefilter("ignore")
    rng, path, refused = np.random.default_rng(0), Path(folder, "damaged.npz"), 0
    for name, expected in json.loads(Path(fixtures, "expected.json").read_text()).items():
        for _ in range(int(rounds)):
            damage(Path(fixtures, name), path, rng)
            try:
                model = load(path)
            except ValueError:
                refused += 1
                continue
            # A panic is no Exception.
            with suppress(Exception):
                model.predict(expected["queries"])
    print(refused)


@on_linux
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_random_damage_under_a_memory_cap(version, tmp_path):
    fixtures = FIXTURES.with_name(f"version{version}")
    refused = int(python(*calling(fuzz, fixtures, tmp_path, 60)))
    assert refused > 30 * len(list(fixtures.glob("*.npz")))
