"""Images of more than 8 bits keep their levels, on a scale that no other image changes."""

import numpy as np
import pytest

from nearhull import NearestConvexHull, load, save
from nearhull.images import CNNFeatures, FineTunedCNN, PixelFeatures

Image = pytest.importorskip("PIL.Image", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"
TWELVE_BITS = np.arange(4096, dtype=np.uint16).reshape(64, 64)
GREY = np.random.default_rng(0).integers(0, 256, (64, 64), dtype=np.uint8)


def levels(images, **params):
    return PixelFeatures(64, **params).fit_transform(images).reshape(-1, 64, 64)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_file_loses_no_level(tmp_path, name, bits):
    # The brightest levels are the hardest for float32 to tell apart.
    stored = 2**bits - 1 - TWELVE_BITS % min(2**bits, 4096)
    Image.fromarray(stored.astype(np.int32) if name == "a.pgm" else stored).save(tmp_path / name)
    [features] = levels([tmp_path / name])
    np.testing.assert_allclose(features, stored / 65535, rtol=1e-6)


def test_a_dark_pgm_file_stays_dark(tmp_path):
    Image.fromarray(GREY.astype(np.int32)).save(tmp_path / "dark.pgm")
    np.testing.assert_allclose(levels([tmp_path / "dark.pgm"])[0], GREY / 65535, rtol=1e-6)


@pytest.mark.parametrize(
    "array",
    [TWELVE_BITS, TWELVE_BITS.astype(">u2"), TWELVE_BITS / 65535, np.dstack([TWELVE_BITS] * 3)],
    ids=["uint16", "big-endian", "float", "colour"],
)
def test_an_array_loses_no_level(array):
    np.testing.assert_allclose(levels([array])[0], TWELVE_BITS / 65535, rtol=1e-6)


def test_deep_transparent_pixels_are_white(tmp_path):
    alpha = np.where(TWELVE_BITS == 7, 0, 65535).astype(np.uint16)
    Image.fromarray(TWELVE_BITS).save(tmp_path / "a.png", transparency=7)
    expected = np.where(TWELVE_BITS == 7, 1, TWELVE_BITS / 65535)
    for features in levels([np.dstack([TWELVE_BITS] * 3 + [alpha]), tmp_path / "a.png"]):
        np.testing.assert_allclose(features, expected, rtol=1e-6)


def test_a_mode_i_image_of_8_bit_values_equals_its_array(tmp_path):
    image = Image.fromarray(GREY.astype(np.int32))
    image.save(tmp_path / "a.tif")
    for features in levels([image, tmp_path / "a.tif"]):
        np.testing.assert_array_equal(features, levels([GREY])[0])


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int32])
def test_bit_depth_gives_bright_and_dark_frames_one_scale(dtype):
    bright = TWELVE_BITS.astype(dtype)
    dark = bright // 32
    features = levels([bright, dark, Image.fromarray(dark), GREY], bit_depth=12)
    expected = [bright / 4095, dark / 4095, dark / 4095, GREY / 255]
    np.testing.assert_allclose(features, expected, rtol=1e-6)


def test_a_value_beyond_bit_depth_names_the_file(tmp_path):
    Image.fromarray(TWELVE_BITS + 1).save(tmp_path / "bright.png")
    with pytest.raises(ValueError, match=r"bright\.png: .*\[0, 4095\].*4096.*bit_depth"):
        levels([tmp_path / "bright.png"], bit_depth=12)


@pytest.mark.parametrize("value", [7, 17, 12.0, "12", True])
def test_a_bad_bit_depth_is_refused(value):
    with pytest.raises(ValueError, match="bit_depth must be"):
        PixelFeatures(bit_depth=value).fit([GREY])


def test_bit_depth_is_saved(tmp_path):
    save(PixelFeatures(64, bit_depth=12).fit([GREY]), tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").transform([TWELVE_BITS]).max() == 1


def test_an_explanation_shows_a_12_bit_file_from_black_to_white(tmp_path):
    figure = pytest.importorskip("matplotlib.figure", reason="needs the plot extra")
    from nearhull.plots import plot_explanation

    Image.fromarray(TWELVE_BITS).save(tmp_path / "a.png")
    [answer] = NearestConvexHull().fit([[0], [9]], ["a", "b"]).explain([[8]])
    ax = plot_explanation(answer, tmp_path / "a.png", [GREY, GREY], ax=figure.Figure().subplots())
    shown = ax.child_axes[0].images[0].get_array()
    np.testing.assert_allclose(shown[:, :, 0], TWELVE_BITS / 4095, rtol=1e-6)


@pytest.fixture
def extractor():
    pytest.importorskip("timm", reason="needs the images extra")
    return CNNFeatures(MODEL, device="cpu", progress=False).fit([GREY])


def network_input(extractor, images):
    """Return what the network receives, on the scale of 0 to 1 and with its channels last."""
    backbone = extractor.backbone_
    seen = []
    with backbone.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        extractor.transform(images)
    [batch] = seen
    normalised = batch.permute(0, 2, 3, 1).numpy()
    return normalised * backbone.preprocessing["std"] + backbone.preprocessing["mean"]


def test_the_network_receives_every_level(extractor):
    extractor.backbone_.preprocessing |= {"input_size": [3, 64, 64], "crop_pct": 1.0}
    colour = np.dstack([TWELVE_BITS, TWELVE_BITS.T, 65535 - TWELVE_BITS])
    grey_input, colour_input = network_input(extractor, [TWELVE_BITS, colour]) * 65535
    np.testing.assert_allclose(grey_input, np.dstack([TWELVE_BITS] * 3), atol=0.05)
    np.testing.assert_allclose(colour_input, colour, atol=0.05)


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
def test_12_bits_are_resized_as_their_8_bit_copy_is(extractor, stripes, crop_mode):
    extractor.set_params(bit_depth=12).backbone_.preprocessing["crop_mode"] = crop_mode
    shallow = stripes[0][0][0][:30]
    deep = np.rint(shallow * (4095 / 255)).astype(np.uint16)
    deep_input, shallow_input = network_input(extractor, [deep, shallow])
    # Each of Pillow's two 8-bit passes rounds by half a level, and the second magnifies the first.
    np.testing.assert_allclose(deep_input, shallow_input, atol=1.25 / 255)


def test_8_bits_in_a_wider_type_reach_the_network_unchanged(extractor):
    copies = [GREY * np.uint16(257), GREY / 255, GREY * np.float32(1 / 255), GREY.astype(int)]
    expected, *others = network_input(extractor, [GREY, *copies])
    for other in others:
        np.testing.assert_array_equal(other, expected)


def test_an_image_does_not_depend_on_its_neighbours(extractor):
    extractor.set_params(bit_depth=12)
    images = [TWELVE_BITS // 4, GREY, TWELVE_BITS]
    for image, together in zip(images, network_input(extractor, images), strict=True):
        np.testing.assert_array_equal(together, network_input(extractor, [image])[0])


def test_nearly_black_input_gets_advice(extractor, tmp_path):
    Image.fromarray(TWELVE_BITS).save(tmp_path / "scan.png")
    with pytest.warns(UserWarning, match=r"scan\.png.*bit_depth=10 or 12"):
        unset = extractor.transform([tmp_path / "scan.png"])
    stated = extractor.set_params(bit_depth=16).transform([tmp_path / "scan.png"])
    np.testing.assert_array_equal(stated, unset)


def test_fine_tuning_reads_bit_depth():
    pytest.importorskip("timm", reason="needs the images extra")
    deep = [TWELVE_BITS, TWELVE_BITS.T]
    floats = [image / 4095 for image in deep]
    params = {"n_hidden": 8, "epochs": 1, "random_state": 0, "device": "cpu", "progress": False}
    expected = FineTunedCNN(MODEL, **params).fit(floats, [0, 1]).transform(floats)
    hidden = FineTunedCNN(MODEL, bit_depth=12, **params).fit(deep, [0, 1]).transform(deep)
    np.testing.assert_allclose(hidden, expected, atol=1e-4)
    with pytest.raises(ValueError, match="bit_depth is for images"):
        FineTunedCNN(None, bit_depth=12).fit(np.eye(2), [0, 1])
