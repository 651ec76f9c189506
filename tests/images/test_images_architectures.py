"""Names and architectures that timm treats differently from a ResNet."""

import json

import numpy as np
import pytest

from nearhull.images import CNNFeatures, FineTunedCNN

timm = pytest.importorskip("timm", reason="needs the images extra")
torch = pytest.importorskip("torch", reason="needs the images extra")
Image = pytest.importorskip("PIL.Image", reason="needs the images extra")


@pytest.fixture
def images(stripes):
    return stripes[0][0]


def random_network(architecture, path):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = timm.create_model(architecture).eval()
        # Some residual branches start at a scale of zero, which would block their gradients.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                torch.nn.init.constant_(layer.weight, 0.5)
    torch.save(network.state_dict(), path)
    return network


def test_a_transformers_repository_gets_timms_name(images):
    message = r"another library.*closest names are: vit_small_patch14_dinov2\.lvd142m,"
    with pytest.raises(ValueError, match=message):
        CNNFeatures("hf-hub:facebook/dinov2-small").fit(images)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dinov2-with-no-such-word", r"Transformers\. timm\.list_pretrained"),
        ("dinov2-base", r"are: vit_base_patch14_dinov2\."),
        ("resnet-50", r"are: resnet50\."),
        ("vit-base-patch16-224", r"are: vit_base_patch16_224\."),
    ],
)
def test_a_transformers_folder_gets_timms_name(images, tmp_path, name, expected):
    (tmp_path / name).mkdir()
    (tmp_path / name / "config.json").write_text(json.dumps({"architectures": ["SomeModel"]}))
    with pytest.raises(ValueError, match=expected):
        FineTunedCNN(f"local-dir:{tmp_path / name}").fit(images, [0, 1])


def test_a_repository_without_its_prefix_gets_timms_name(images):
    with pytest.raises(ValueError, match=r"are: vit_small_patch14_dinov2\.lvd142m"):
        CNNFeatures("facebook/dinov2-small").fit(images)


def test_inception_next_gives_the_input_of_its_classifier(images, tmp_path, round_trip):
    network = random_network("inception_next_atto", tmp_path / "w.pt")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    batch = torch.stack([transform(Image.fromarray(image)) for image in images])
    with torch.no_grad():
        expected = network.forward_head(network.forward_features(batch), pre_logits=True)

    model = CNNFeatures("inception_next_atto", weights=tmp_path / "w.pt", device="cpu")
    features = model.fit_transform(images)
    np.testing.assert_allclose(features, expected.numpy(), rtol=0, atol=1e-4)
    np.testing.assert_array_equal(round_trip(model).transform(images), features)


@pytest.mark.parametrize(
    "architecture", ["tiny_vit_5m_224", "levit_128s", "efficientformerv2_s0", "efficientvit_m0"]
)
def test_cached_attention_biases_train(images, tmp_path, round_trip, architecture):
    before = random_network(architecture, tmp_path / "w.pt").state_dict()
    model = FineTunedCNN(
        architecture,
        weights=tmp_path / "w.pt",
        layers="all",
        n_hidden=8,
        epochs=2,
        backbone_learning_rate=1e-3,
        random_state=0,
        device="cpu",
    ).fit(images, [0, 1])

    after = model.backbone_.network.state_dict()
    biases = [key for key in after if key.endswith("attention_biases")]
    assert biases
    # They start at zero, so weight decay alone cannot move them.
    assert [key for key in biases if before[key].any() or not after[key].any()] == []
    statistics = [key for key in after if key.endswith("running_mean")]
    assert all(torch.equal(after[key], before[key]) for key in statistics)
    assert not any(layer.training for layer in model.backbone_.network.modules())
    # A rebuilt network has no cache that could be stale.
    np.testing.assert_array_equal(round_trip(model).transform(images), model.transform(images))
