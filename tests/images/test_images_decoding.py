"""Every form of a picture gives the pixels of its clean copy, and bad input names its place."""

import io
import struct

import numpy as np
import pytest

from nearhull.images import PixelFeatures
from nearhull.images._decoding import decode

Image = pytest.importorskip("PIL.Image", reason="needs the images extra")

RGB = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
GREY = RGB[:, :, 0]
GREY_AS_RGB = np.dstack([GREY] * 3)
DEEP = GREY.astype(np.uint16) * 257


def pixels(source):
    return np.asarray(decode(source, "X[0]"))


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("rgb.png", Image.fromarray(RGB), RGB),
        ("opaque.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("grey.png", Image.fromarray(GREY), GREY_AS_RGB),
        ("grey_alpha.png", Image.fromarray(GREY).convert("LA"), GREY_AS_RGB),
        ("palette.gif", Image.fromarray(GREY).convert("P"), GREY_AS_RGB),
        ("deep.png", Image.fromarray(DEEP), GREY_AS_RGB),
        ("deep.pgm", Image.fromarray(DEEP.astype(np.int32)), GREY_AS_RGB),
        ("big_endian.tif", Image.fromarray(DEEP.astype(">u2")), GREY_AS_RGB),
        ("float.tif", Image.fromarray(GREY / np.float32(255)), GREY_AS_RGB),
        ("bits.png", Image.fromarray(GREY > 99), (GREY_AS_RGB > 99) * 255),
    ],
)
def test_modes(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(pixels(tmp_path / name), expected)
    np.testing.assert_array_equal(pixels(image), expected)


def test_cmyk_jpeg_is_not_inverted(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    np.testing.assert_allclose(pixels(tmp_path / "a.jpg").astype(int), RGB, atol=3)


def test_transparent_pixels_are_white(tmp_path):
    hidden = GREY > 127
    Image.fromarray(np.dstack([RGB, ~hidden * np.uint8(255)])).save(tmp_path / "alpha.png")
    np.testing.assert_array_equal(
        pixels(tmp_path / "alpha.png"), np.where(hidden[:, :, None], 255, RGB)
    )
    alphas = bytes([255] * 128 + [0] * 128)
    Image.fromarray(GREY).convert("P").save(tmp_path / "palette.png", transparency=alphas)
    np.testing.assert_array_equal(
        pixels(tmp_path / "palette.png"), np.where(hidden[:, :, None], 255, GREY_AS_RGB)
    )


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"quality": 100, "subsampling": 0} if name == "a.jpg" else {}
    Image.fromarray(np.rot90(RGB, turns)).save(tmp_path / name, exif=exif, **options)
    np.testing.assert_allclose(pixels(tmp_path / name).astype(int), RGB, atol=4)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(pixels(image), pixels(tmp_path / name))


@pytest.mark.parametrize(
    "array",
    [GREY, GREY[:, :, None], GREY.astype(int), GREY / 255, DEEP, np.asfortranarray(GREY_AS_RGB)],
)
def test_array_types(array):
    np.testing.assert_array_equal(pixels(array), GREY_AS_RGB)


@pytest.mark.parametrize(
    ("X", "set_sizes"),
    [
        (np.zeros((2, 8, 8)), None),
        (np.zeros((2, 8, 8, 3)), None),
        ([RGB, Image.fromarray(GREY)], None),
        (np.zeros((2, 5, 8, 8)), [5, 5]),
        (np.zeros((2, 3, 8, 8, 1)), [3, 3]),
        ([np.zeros((3, 8, 8)), (RGB, GREY)], [3, 2]),
    ],
)
def test_the_rule_for_shapes(X, set_sizes):
    features = PixelFeatures(2).fit_transform(X)
    if set_sizes is None:
        assert features.shape == (2, 4)
    else:
        assert isinstance(features, list)
        assert [rows.shape for rows in features] == [(size, 4) for size in set_sizes]


def test_paths_may_come_in_arrays(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    model = PixelFeatures(4).fit([RGB])
    expected = model.transform([RGB, RGB])
    paths = np.array([str(tmp_path / "a.png")] * 2)
    np.testing.assert_array_equal(model.transform(paths), expected)
    np.testing.assert_array_equal(model.transform(paths[None])[0], expected)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "X holds no images"),
        ([[RGB], []], r"X\[1\] holds no images"),
        ("photos", "list_images"),
        (RGB, r"\[image\]"),
        ([RGB, [RGB]], r"mixes .* X\[1\]"),
        ([[RGB], RGB], r"mixes .* X\[1\]"),
        ([RGB, None], r"X\[1\] is of type NoneType"),
        ([[RGB, np.zeros(5)]], r"X\[0\]\[1\] is an array"),
        ({"a.png", "b.png"}, "X is of type set"),
        ([RGB, GREY * 1.0], r"X\[1\]: float64 pixels must lie in \[0, 1\]"),
        ([GREY.astype(int) - 99], r"X\[0\]: .* must lie in \[0, 255\]"),
        ([[RGB, GREY * np.nan]], r"X\[0\]\[1\]: .*nan"),
        ([GREY[:0]], r"X\[0\]: it has no pixels"),
        ([Image.new("RGB", (0, 3))], r"X\[0\]: it has no pixels"),
        (["absent.png"], r"Cannot read the image absent\.png"),
    ],
)
def test_bad_input_names_its_place(X, message):
    with pytest.raises(ValueError, match=message):
        PixelFeatures().fit_transform(X)


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(np.tile(RGB, (4, 4, 1))).save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=name):
        pixels(path)


# For each EXIF orientation, how the camera stored the upright picture.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, 3),
}


def exif_with_text_resolution(orientation):
    """An EXIF block whose XResolution is text, where the standard wants a fraction."""
    header = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2)
    orientation_entry = struct.pack("<HHII", 0x0112, 3, 1, orientation)
    resolution_entry = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    return header + orientation_entry + resolution_entry + bytes(4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_a_malformed_tag_does_not_stop_the_rotation(tmp_path, name, orientation):
    stored = Image.fromarray(STORED[orientation](RGB))
    exif = exif_with_text_resolution(orientation)
    stored.save(tmp_path / name, exif=exif, quality=100, subsampling=0, lossless=True)
    np.testing.assert_allclose(pixels(tmp_path / name).astype(int), RGB, atol=4)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(pixels(image), pixels(tmp_path / name))


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16"])
@pytest.mark.parametrize("orientation", STORED)
def test_an_uncompressed_tiff_is_upright_however_it_is_opened(tmp_path, mode, orientation):
    path = tmp_path / "a.tif"
    if mode == "I;16":
        stored = Image.fromarray(STORED[orientation](DEEP))
    else:
        stored = Image.fromarray(STORED[orientation](GREY)).convert(mode)
    stored.save(path, tiffinfo={0x0112: orientation})
    np.testing.assert_array_equal(pixels(path), GREY_AS_RGB)
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        np.testing.assert_array_equal(pixels(image), GREY_AS_RGB)
    with Image.open(path) as image:
        filename = image.filename
        np.testing.assert_array_equal(pixels(image), GREY_AS_RGB)
        # A second decoding must not turn the picture again.
        np.testing.assert_array_equal(pixels(image), GREY_AS_RGB)
        assert image.filename == filename


@pytest.mark.parametrize("kind", [TypeError, struct.error, EOFError])
def test_any_failure_in_pillow_names_the_file(tmp_path, monkeypatch, kind):
    def fail(image):
        raise kind("a bad tag")

    Image.fromarray(RGB).save(tmp_path / "odd.png")
    monkeypatch.setattr(Image.Image, "getexif", fail)
    with pytest.raises(ValueError, match=r"odd\.png: a bad tag"):
        pixels(tmp_path / "odd.png")
    with (
        Image.open(tmp_path / "odd.png") as image,
        pytest.raises(ValueError, match=r"X\[0\] \(.*odd\.png\): a bad tag"),
    ):
        pixels(image)
