"""CNNFeatures against timm itself, with real weights."""

import copy
import json
import pickle
import threading
from fractions import Fraction

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearhull.images import CNNFeatures
from nearhull.images._inputs import Images

timm = pytest.importorskip("timm", reason="needs the images extra")
torch = pytest.importorskip("torch", reason="needs the images extra")
Image = pytest.importorskip("PIL.Image", reason="needs the images extra")
safetensors = pytest.importorskip("safetensors.torch", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"


@pytest.fixture(scope="module")
def images(stripes):
    return stripes[0][1]


@pytest.fixture(scope="module")
def fitted(images):
    return CNNFeatures(MODEL, batch_size=2, device="cpu", progress=False).fit(images)


@pytest.fixture(scope="module")
def exported(fitted):
    return fitted.__nearhull_state__()["backbone"]


def test_features_equal_timms_own(fitted, images, timm_features, tmp_path):
    Image.fromarray(images[0]).save(tmp_path / "a.png")
    features = fitted.transform([tmp_path / "a.png", Image.fromarray(images[1]), images[2]])
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, timm_features(images), rtol=0, atol=1e-4)


def test_sets_keep_their_images_across_batches(fitted, stripes, timm_features):
    sets = stripes[0][1:4]
    features = fitted.transform(sets)
    assert isinstance(features, list)
    for rows, members in zip(features, sets, strict=True):
        np.testing.assert_allclose(rows, timm_features(members), rtol=0, atol=1e-4)


def test_decoding_stays_within_two_batches_of_the_network(fitted, images, monkeypatch):
    decoded, at_forward = [], []
    decode = Images.decode
    monkeypatch.setattr(Images, "decode", lambda self, i: decoded.append(i) or decode(self, i))
    network = fitted.backbone_.network
    with network.register_forward_hook(lambda *_: at_forward.append(len(decoded))):
        fitted.transform(images * 3)
    assert len(at_forward) == 5
    assert all(count <= 2 * (step + 2) for step, count in enumerate(at_forward))


def test_an_unreadable_image_is_named_and_leaves_no_threads(fitted, images):
    fitted.transform(images)
    before = threading.active_count()
    with pytest.raises(ValueError, match=r"absent\.jpg"):
        fitted.transform([*images, "absent.jpg", *images])
    assert threading.active_count() == before


@pytest.mark.parametrize("progress", [True, False])
def test_progress_bar(fitted, images, capsys, progress):
    copy.copy(fitted).set_params(progress=progress).transform(images)
    assert ("/3 " in capsys.readouterr().err) == progress


def test_cross_validation(stripes):
    sets, labels = stripes
    pipeline = make_pipeline(CNNFeatures(MODEL, progress=False), KNeighborsClassifier(1))
    assert cross_val_score(pipeline, [members[0] for members in sets], labels, cv=3).mean() == 1


def test_pickle_and_export(fitted, images, round_trip):
    for twin in (pickle.loads(pickle.dumps(fitted)), round_trip(fitted)):
        np.testing.assert_array_equal(twin.transform(images), fitted.transform(images))


def test_fit_leaves_torchs_random_state_alone(images):
    before = torch.get_rng_state()
    CNNFeatures(MODEL).fit(images)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("architecture", "name", "save"),
    [
        ("resnet10t", "w.safetensors", safetensors.save_file),
        ("test_vit.r160_in1k", "w.pth", torch.save),
        ("levit_128s", "w.pt", torch.save),
    ],
)
def test_local_weights(images, tmp_path, round_trip, monkeypatch, architecture, name, save):
    network = timm.create_model(architecture, num_classes=7).eval()
    save(network.state_dict(), tmp_path / name)
    network.reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        expected = network(torch.stack([transform(Image.fromarray(a)) for a in images]))

    def offline(model, *, pretrained, create=timm.create_model, **options):
        assert not pretrained
        return create(model, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    model = CNNFeatures(architecture, weights=tmp_path / name, device="cpu").fit(images)
    features = model.transform(images)
    np.testing.assert_allclose(features, expected.numpy(), rtol=0, atol=1e-4)
    (tmp_path / name).unlink()
    np.testing.assert_array_equal(round_trip(model).transform(images), features)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {k: v for k, v in state.items() if k != "bn1.bias"}, "lacks bn1.bias"),
        (lambda state: {**state, "layer5.weight": torch.ones(1)}, "has no layer5.weight"),
        (lambda state: {**state, "bn1.bias": torch.ones(1)}, "size mismatch"),
        (lambda state: {**state, "fc.weight": Fraction(1, 2)}, "Cannot load the weights file"),
    ],
    ids=["missing", "extra", "shape", "pickled object"],
)
def test_wrong_weights_are_refused(fitted, images, tmp_path, change, message):
    torch.save(change(fitted.backbone_.network.state_dict()), tmp_path / "w.pth")
    with pytest.raises(ValueError, match=message):
        CNNFeatures(MODEL, weights=tmp_path / "w.pth").fit(images)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", "resnet_unheard_of"),
        ("model", "resnet18.no_such_tag"),
        ("model", None),
        ("weights", "absent.safetensors"),
        ("batch_size", 0),
        ("precision", "half"),
        ("image_size", 0),
        ("image_size", 64.0),
        ("image_size", (64, 64, 3)),
        ("image_size", 5000),
        ("device", "abacus"),
        ("device", "cuda:99"),
    ],
)
def test_a_failed_fit_names_the_parameter_and_keeps_the_model(fitted, images, name, value):
    model = copy.copy(fitted).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(images)
    assert model.backbone_ is fitted.backbone_


def test_transform_needs_fit(images):
    with pytest.raises(NotFittedError):
        CNNFeatures().transform(images)


@pytest.mark.parametrize(
    "architecture",
    ["hf-hub:timm/resnet18.a1_in1k", "local-dir:resnet18", "resnet18.x/resnet18", "resnet*", 18],
)
def test_saved_state_may_name_only_a_built_in_architecture(exported, monkeypatch, architecture):
    monkeypatch.delattr(timm, "create_model")
    with pytest.raises(ValueError, match="not built into timm"):
        CNNFeatures().__nearhull_restore__({"backbone": {**exported, "architecture": architecture}})


@pytest.mark.parametrize(
    "change",
    [{"input_size": [3, 10**6, 10**6]}, {"crop_pct": 1e-9}, {"std": [0, 1, 1]}, {"mean": None}],
)
def test_saved_preprocessing_is_checked(exported, change):
    state = {**exported, "preprocessing": exported["preprocessing"] | change}
    with pytest.raises(ValueError, match="preprocessing is invalid"):
        CNNFeatures().__nearhull_restore__({"backbone": state})


def test_saved_weights_must_be_complete(exported):
    weights = dict(list(exported["weights"].items())[1:])
    with pytest.raises(ValueError, match="do not fit"):
        CNNFeatures().__nearhull_restore__({"backbone": {**exported, "weights": weights}})


@pytest.mark.parametrize("pool", ["avg", "max"])
def test_a_model_folder_is_saved_only_if_it_can_be_rebuilt(images, tmp_path, round_trip, pool):
    network = timm.create_model("resnet10t")
    safetensors.save_file(network.state_dict(), tmp_path / "model.safetensors")
    config = {
        "architecture": "resnet10t",
        "model_args": {"global_pool": pool},
        "pretrained_cfg": {"input_size": [3, 64, 64], "mean": [0.1, 0.2, 0.3], "classifier": "fc"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = CNNFeatures(f"local-dir:{tmp_path}").fit(images)
    if pool == "avg":
        np.testing.assert_array_equal(round_trip(model).transform(images), model.transform(images))
    else:
        with pytest.raises(ValueError, match="cannot be saved"):
            model.__nearhull_state__()
