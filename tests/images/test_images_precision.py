"""precision="fast": what it may change, and what it must leave exact."""

import copy
import pickle
import platform

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from nearhull import load, save
from nearhull.images import CNNFeatures, _devices
from nearhull.images._inputs import Images

torch = pytest.importorskip("torch", reason="needs the images extra")
Image = pytest.importorskip("PIL.Image", reason="needs the images extra")
pytest.importorskip("timm", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"
ORIENTATION_TAG = 0x0112


@pytest.fixture(scope="module")
def photos():
    return load_sample_images().images


@pytest.fixture(scope="module")
def exact(photos):
    return CNNFeatures(MODEL, device="cpu", progress=False).fit(photos)


@pytest.fixture
def fast(exact):
    return copy.deepcopy(exact).set_params(precision="fast")


@pytest.fixture
def bfloat16(monkeypatch):
    """Use bfloat16 on any CPU. torch emulates it where the instructions are missing."""
    monkeypatch.setattr(_devices, "has_bfloat16", lambda device: True)


@pytest.fixture
def decoded_sizes(monkeypatch):
    """The width and height of each picture that is decoded during the test."""
    sizes = []
    decode = Images.decode

    def record(self, index):
        picture = decode(self, index)
        sizes.append(picture.size)
        return picture

    monkeypatch.setattr(Images, "decode", record)
    return sizes


def write_photo(path, pixels, size, orientation=1, **options):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(pixels).resize(size).save(path, exif=exif, **options)
    return path


def cosines(first, second):
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / norms


def test_only_fast_convolves_in_bfloat16(exact, fast, photos, bfloat16):
    types = []
    for model in (exact, fast):
        layer = model.backbone_.network.conv1
        with layer.register_forward_hook(lambda layer, inputs, output: types.append(output.dtype)):
            assert model.transform(photos).dtype == np.float32
    assert types == [torch.float32, torch.bfloat16]


def test_without_the_hardware_fast_stays_in_float32(exact, fast, photos, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False, raising=False)
    np.testing.assert_array_equal(fast.transform(photos), exact.transform(photos))


@pytest.mark.parametrize("has_instructions", [True, False])
def test_emulated_bfloat16_does_not_count_on_x86(monkeypatch, has_instructions):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True, raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_instructions)
    assert _devices.has_bfloat16(torch.device("cpu")) == has_instructions
    assert not _devices.has_bfloat16(torch.device("mps"))


@pytest.mark.parametrize("orientation", [1, 6])
def test_fast_features_are_close_to_exact(exact, fast, photos, bfloat16, tmp_path, orientation):
    paths = [
        write_photo(tmp_path / f"{index}.jpg", pixels, (3001, 2003), orientation)
        for index, pixels in enumerate(photos)
    ]
    assert cosines(fast.transform(paths), exact.transform(paths)).min() >= 0.99


@pytest.mark.parametrize(
    ("name", "stored", "orientation", "decoded"),
    [
        ("a.jpg", (4000, 3000), 1, (1000, 750)),
        ("a.jpg", (4000, 3000), 6, (750, 1000)),
        ("a.jpg", (4000, 600), 1, (4000, 600)),
        ("a.jpg", (640, 480), 1, (640, 480)),
        ("a.jpg", (100, 80), 1, (100, 80)),
        ("a.png", (1000, 1000), 1, (1000, 1000)),
    ],
)
def test_only_large_jpegs_are_reduced(
    fast, photos, tmp_path, decoded_sizes, name, stored, orientation, decoded
):
    fast.transform([write_photo(tmp_path / name, photos[0], stored, orientation)])
    assert decoded_sizes == [decoded]


def test_a_jpeg_with_a_second_picture_is_reduced(fast, photos, tmp_path, decoded_sizes):
    options = {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))]}
    fast.transform([write_photo(tmp_path / "a.jpg", photos[0], (1200, 1000), **options)])
    assert decoded_sizes == [(600, 500)]


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("image_size", [(32, 256), (256, 32)])
def test_a_reduced_jpeg_covers_the_input_either_way_up(
    photos, tmp_path, decoded_sizes, image_size, orientation
):
    path = write_photo(tmp_path / "a.jpg", photos[0], (2400, 1200), orientation)
    CNNFeatures(MODEL, image_size=image_size, precision="fast").fit_transform([path])
    assert sorted(decoded_sizes[0]) == [600, 1200]


def test_exact_files_and_pil_images_keep_their_size(exact, fast, photos, tmp_path, decoded_sizes):
    path = write_photo(tmp_path / "a.jpg", photos[0], (1200, 1000))
    exact.transform([path])
    with Image.open(path) as image:
        fast.transform([image])
        assert image.size == (1200, 1000)
    assert decoded_sizes == [(1200, 1000)] * 2


def test_copies_of_a_fast_model_keep_the_exact_weights(exact, photos, bfloat16, tmp_path):
    fast = CNNFeatures(MODEL, precision="fast", device="cpu")
    fast_features = fast.fit_transform(photos)
    exact_features = exact.transform(photos)
    assert not np.array_equal(fast_features, exact_features)
    save(fast, tmp_path / "model.npz")
    for model in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fast)), fast):
        np.testing.assert_array_equal(model.transform(photos), fast_features)
        model.set_params(precision="exact")
        np.testing.assert_array_equal(model.transform(photos), exact_features)
