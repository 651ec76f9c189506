"""image_size against networks that timm itself builds for that size."""

import numpy as np
import pytest

from nearhull import load, save
from nearhull.images import CNNFeatures, FineTunedCNN

timm = pytest.importorskip("timm", reason="needs the images extra")
torch = pytest.importorskip("torch", reason="needs the images extra")
Image = pytest.importorskip("PIL.Image", reason="needs the images extra")

RESNET = "resnet18.a1_in1k"
SMALL_VIT = "vit_tiny_patch16_224"
# This one resamples its position embeddings in each forward pass.
DYNAMIC_VIT = "test_vit.r160_in1k"


@pytest.fixture
def images(stripes):
    return stripes[0][0]


def random_weights(architecture, folder):
    torch.save(timm.create_model(architecture).state_dict(), folder / "w.pt")
    return folder / "w.pt"


def timms_features(network, images, size):
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, *size)}
    transform = timm.data.create_transform(**config)
    with torch.no_grad():
        return network.eval()(torch.stack([transform(Image.fromarray(a)) for a in images])).numpy()


def saved_and_loaded(model, folder):
    save(model, folder / "model.npz")
    return load(folder / "model.npz")


@pytest.mark.parametrize(("image_size", "size"), [(96, (96, 96)), ((64, 128), (64, 128))])
def test_a_resnet_takes_the_size(images, tmp_path, image_size, size):
    network = timm.create_model(RESNET, pretrained=True, num_classes=0)
    model = CNNFeatures(RESNET, image_size=image_size, device="cpu")
    features = model.fit_transform(images)
    np.testing.assert_allclose(features, timms_features(network, images, size), rtol=0, atol=1e-4)
    np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(images), features)


@pytest.mark.parametrize(
    ("architecture", "size"),
    [(SMALL_VIT, (96, 96)), (SMALL_VIT, (64, 192)), (DYNAMIC_VIT, (96, 96))],
)
def test_a_vit_takes_the_size(images, tmp_path, architecture, size):
    weights = random_weights(architecture, tmp_path)
    network = timm.create_model(
        architecture,
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights), "custom_load": False},
        num_classes=0,
        img_size=size,
    )
    model = CNNFeatures(architecture, weights=weights, image_size=size, device="cpu")
    features = model.fit_transform(images)
    np.testing.assert_allclose(features, timms_features(network, images, size), rtol=0, atol=1e-4)

    # The file must hold the size that was fitted, whatever the parameter says by then.
    model.set_params(image_size=None)
    np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(images), features)


def test_a_swin_keeps_its_windows_at_its_own_size(images, tmp_path):
    # Its third stage has windows of 14 patches a side, where timm's resizing would choose 7.
    architecture = "swin_s3_tiny_224"
    weights = random_weights(architecture, tmp_path)
    expected = CNNFeatures(architecture, weights=weights).fit_transform(images)
    model = CNNFeatures(architecture, weights=weights, image_size=224)
    np.testing.assert_array_equal(model.fit_transform(images), expected)


# timm resizes Swin's tables with a form of indexing that torch has deprecated.
@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence for multidimensional indexing")
@pytest.mark.parametrize(
    ("architecture", "side"),
    [("swin_tiny_patch4_window7_224", 128), ("eva02_tiny_patch14_224", 112)],
)
def test_other_transformers_keep_a_new_size(images, tmp_path, architecture, side):
    weights = random_weights(architecture, tmp_path)
    model = CNNFeatures(architecture, weights=weights, image_size=side).fit(images)
    loaded = saved_and_loaded(model, tmp_path)
    assert loaded.backbone_.network.patch_embed.img_size == (side, side)
    np.testing.assert_array_equal(loaded.transform(images), model.transform(images))


def test_a_tuned_vit_keeps_its_size(images, tmp_path):
    weights = random_weights(SMALL_VIT, tmp_path)
    model = FineTunedCNN(SMALL_VIT, weights=weights, image_size=64, layers="all", epochs=1)
    loaded = saved_and_loaded(model.fit(images, [0, 1]), tmp_path)
    assert loaded.backbone_.preprocessing["input_size"] == [3, 64, 64]
    np.testing.assert_array_equal(loaded.transform(images), model.transform(images))


@pytest.mark.parametrize(
    ("architecture", "image_size"), [(SMALL_VIT, 8), (SMALL_VIT, 2048), ("levit_128s", 96)]
)
def test_a_size_that_the_network_cannot_take_is_refused(images, tmp_path, architecture, image_size):
    weights = random_weights(architecture, tmp_path)
    with pytest.raises(ValueError, match="image_size"):
        CNNFeatures(architecture, weights=weights, image_size=image_size).fit(images)


def test_features_have_no_image_size():
    with pytest.raises(ValueError, match="image_size is for images"):
        FineTunedCNN(None, image_size=64).fit(np.eye(2), [0, 1])
