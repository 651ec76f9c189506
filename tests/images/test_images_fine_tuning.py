"""FineTunedCNN: the head on features, the head on images, and all layers."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearhull.images import CNNFeatures, FineTunedCNN
from nearhull.images._inputs import Images

timm = pytest.importorskip("timm", reason="needs the images extra")
torch = pytest.importorskip("torch", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"
X, Y = (array[:600] for array in load_digits(return_X_y=True))


def network(model=None, **params):
    defaults = {"random_state": 0, "device": "cpu", "progress": False}
    return FineTunedCNN(model, **defaults | params)


@pytest.fixture(scope="module")
def head():
    return network().fit(X[::2], Y[::2])


@pytest.fixture(scope="module")
def tuned(stripes):
    sets, labels = stripes
    # Five images in batches of four leave a batch of one.
    return network(MODEL, layers="all", epochs=3, batch_size=4).fit(sets[:2], labels[:2])


def test_the_head_learns(head):
    linear = LogisticRegression(max_iter=1000).fit(X[::2] / 16, Y[::2])
    assert head.score(X[1::2], Y[1::2]) >= linear.score(X[1::2] / 16, Y[1::2]) - 0.01
    assert head.loss_curve_[-1] < head.loss_curve_[0] / 10


def test_features_are_the_relu_layer(head):
    features = head.transform(X[:5])
    assert (features.shape, features.dtype, features.min()) == ((5, 1024), np.float32, 0)
    odds = np.exp(features @ head.coefs_[1] + head.intercepts_[1])
    np.testing.assert_allclose(head.predict_proba(X[:5]), odds / odds.sum(1)[:, None], atol=1e-5)


def test_a_set_gets_the_mean_of_its_softmax(head):
    sets = [X[:1], X[1:8], X[8:11]]
    expected = [head.predict_proba(rows).mean(axis=0) for rows in sets]
    np.testing.assert_allclose(head.predict_proba(sets), expected, atol=1e-5)
    assert [len(rows) for rows in head.transform(sets)] == [1, 7, 3]
    assert head.predict(X[:12].reshape(3, 4, 64)).shape == (3,)


def test_random_state_decides_the_result(head):
    before = torch.get_rng_state()
    np.testing.assert_array_equal(clone(head).fit(X[::2], Y[::2]).coefs_[0], head.coefs_[0])
    assert not np.allclose(network(random_state=1).fit(X[::2], Y[::2]).coefs_[0], head.coefs_[0])
    assert torch.equal(torch.get_rng_state(), before)


def test_the_units_of_the_features_do_not_matter(head):
    moved = X * 1e-4 + 1e-2
    probabilities = clone(head).fit(moved[::2], Y[::2]).predict_proba(moved)
    np.testing.assert_allclose(probabilities, head.predict_proba(X), atol=0.02)


def test_cross_validation_as_classifier_and_as_transformer():
    sets = [rows for digit in range(3) for rows in np.array_split(X[digit == Y], 4)]
    assert cross_val_score(network(), sets, np.repeat(["a", "b", "c"], 4), cv=2).min() == 1
    pipeline = make_pipeline(network(n_hidden=64), KNeighborsClassifier(1))
    assert cross_val_score(pipeline, X, Y, cv=2).min() > 0.75


@pytest.mark.parametrize("size", [1, 3])
def test_one_set_a_class_in_a_large_gallery(size):
    sets = np.repeat(np.eye(30)[:, None], size, axis=1)
    assert network().fit(sets, np.arange(30)).score(sets, np.arange(30)) == 1


def test_head_training_extracts_once_and_equals_training_on_features(stripes, monkeypatch):
    sets, labels = stripes
    features = CNNFeatures(MODEL, device="cpu").fit_transform(sets)
    expected = network().fit(features[:4], labels[:4]).transform(features[:4])
    decoded = []
    decode = Images.decode
    monkeypatch.setattr(Images, "decode", lambda self, i: decoded.append(i) or decode(self, i))
    model = network(MODEL)
    hidden = model.fit_transform(sets[:4], labels[:4])
    assert sorted(decoded) == list(range(10))
    np.testing.assert_allclose(np.concatenate(hidden), np.concatenate(expected), atol=1e-2)
    assert model.predict(sets[4:]).tolist() == labels[4:].tolist()


def test_full_training_lowers_the_loss_and_changes_the_backbone(tuned):
    assert tuned.loss_curve_[-1] < tuned.loss_curve_[0] / 2
    original = timm.create_model(MODEL, pretrained=True).state_dict()
    trained = tuned.backbone_.network.state_dict()
    for layer in ("conv1.weight", "layer4.1.conv2.weight"):
        assert not torch.equal(trained[layer], original[layer])
    assert torch.equal(trained["bn1.running_mean"], original["bn1.running_mean"])


def test_full_training_repeats_and_transforms_with_the_new_backbone(tuned, stripes):
    sets, labels = stripes
    hidden = clone(tuned).fit_transform(sets[:2], labels[:2])
    np.testing.assert_array_equal(np.concatenate(hidden), np.concatenate(tuned.transform(sets[:2])))


def test_pickle_and_export(head, tuned, stripes, round_trip):
    for model, queries in ((head, X), (tuned, stripes[0][4:])):
        for twin in (pickle.loads(pickle.dumps(model)), round_trip(model)):
            np.testing.assert_array_equal(twin.predict_proba(queries), model.predict_proba(queries))
            np.testing.assert_array_equal(twin.classes_, model.classes_)


def test_a_saved_head_must_fit_its_classes(head):
    with pytest.raises(ValueError, match="saved head"):
        network().__nearhull_restore__(head.__nearhull_state__() | {"classes": np.arange(3)})


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"layers": "some"}, (X, Y), "layers must be"),
        ({"layers": "all"}, (X, Y), "need a backbone"),
        ({"epochs": 0}, (X, Y), "epochs"),
        ({"n_hidden": 1.5}, (X, Y), "n_hidden"),
        ({"learning_rate": np.nan}, (X, Y), "learning_rate"),
        ({"learning_rate": 1e30}, (X, Y), "diverged"),
        ({}, (X, Y[:5]), "600 and 5"),
        ({}, (X, Y * 0), "one class"),
        ({}, (X, Y + 0.5), "continuous"),
        ({}, (X[:2], [0, np.nan]), r"y\[1\] is nan, so it is missing"),
        ({}, (X[:2], np.array(["a", None])), r"y\[1\] is None, so it is missing"),
        ({}, ([X, X[:, :9]], [0, 1]), r"X\[1\] has 9 features"),
        ({}, ([X, X * np.nan], [0, 1]), r"X\[1\] .*NaN"),
        ({}, ([X, X[:0]], [0, 1]), r"X\[1\] .*0 sample"),
        ({}, (["a.png", "b.png"], [0, 1]), "model=None"),
        ({"model": MODEL}, (["a.png", "b.png"], [0, 1]), r"a\.png"),
    ],
)
def test_a_failed_fit_names_the_cause_and_keeps_the_model(head, params, data, message):
    model = copy.deepcopy(head).set_params(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    np.testing.assert_array_equal(model.predict(X), head.predict(X))


def test_queries_are_checked(head):
    with pytest.raises(ValueError, match="9 features"):
        head.predict(X[:, :9])
    with pytest.raises(NotFittedError):
        network().predict(X)
