"""Data frames from `set_output`, for single images and for sets."""

import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearhull import MutualSubspace
from nearhull.images import CNNFeatures, FineTunedCNN, PixelFeatures

Image = pytest.importorskip("PIL.Image", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"
TRANSFORMERS = {
    "pixelfeatures": PixelFeatures((2, 3)),
    "cnnfeatures": CNNFeatures(MODEL, image_size=32),
    "finetunedcnn": FineTunedCNN(MODEL, image_size=32, n_hidden=5, epochs=1, random_state=0),
}


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return pytest.importorskip(request.param)


@pytest.fixture(params=TRANSFORMERS)
def prefix(request):
    if request.param != "pixelfeatures":
        pytest.importorskip("timm", reason="needs the images extra")
    return request.param


def test_each_set_becomes_a_frame(stripes, prefix, library):
    expected = clone(TRANSFORMERS[prefix]).fit_transform(*stripes)
    names = [f"{prefix}{i}" for i in range(expected[0].shape[1])]
    model = clone(TRANSFORMERS[prefix]).set_output(transform=library.__name__)
    for frames in (model.fit_transform(*stripes), model.transform(stripes[0])):
        for frame, rows in zip(frames, expected, strict=True):
            assert isinstance(frame, library.DataFrame)
            assert list(frame.columns) == names
            np.testing.assert_array_equal(frame.to_numpy(), rows, strict=True)


def test_single_images_become_one_frame_in_a_cloned_pipeline(stripes, prefix, library):
    images = [members[0] for members in stripes[0]]
    pipeline = make_pipeline(clone(TRANSFORMERS[prefix]), StandardScaler())
    pipeline = clone(pipeline.set_output(transform=library.__name__)).fit(images, stripes[1])
    frame = pipeline.transform(images)
    assert isinstance(frame, library.DataFrame)
    assert frame.shape[0] == len(images)
    assert frame.columns[0] == f"{prefix}0"
    assert list(frame.columns) == list(pipeline.get_feature_names_out())


def test_a_set_classifier_takes_the_frames(stripes, library):
    pipeline = make_pipeline(PixelFeatures(8, fft=True), MutualSubspace())
    pipeline.set_output(transform=library.__name__).fit(*stripes)
    # These arrays have the frames' memory order, which decides how the classifier's sums round.
    sets = [frame.to_numpy() for frame in pipeline[0].transform(stripes[0])]
    expected = MutualSubspace().fit(sets, stripes[1]).decision_function(sets)
    np.testing.assert_array_equal(pipeline.decision_function(stripes[0]), expected)


def test_the_global_setting_applies_until_set_output(stripes, library):
    class Subclass(PixelFeatures):
        def transform(self, X):
            return super().transform(X)

    model = Subclass(2)
    with config_context(transform_output=library.__name__):
        assert isinstance(model.fit_transform(stripes[0])[0], library.DataFrame)
        model.set_output(transform="default").set_output(transform=None)
        assert isinstance(model.transform(stripes[0])[0], np.ndarray)


def test_pandas_keeps_the_index_of_a_column_of_paths(stripes, tmp_path):
    pandas = pytest.importorskip("pandas")
    paths = [str(tmp_path / "a.png"), str(tmp_path / "b.png")]
    for path, pixels in zip(paths, stripes[0][0], strict=True):
        Image.fromarray(pixels).save(path)
    table = pandas.DataFrame({"path": paths, "price": [3, 4]}, index=[20, 10])
    model = PixelFeatures(1).set_output(transform="pandas")

    columns = make_column_transformer((model, "path"), remainder="passthrough")
    frame = columns.set_output(transform="pandas").fit_transform(table)
    assert list(frame.columns) == ["pixelfeatures__pixelfeatures0", "remainder__price"]
    assert list(frame.index) == [20, 10]
    frames = model.fit_transform([table["path"], paths])
    assert [list(frame.index) for frame in frames] == [[20, 10], [0, 1]]


def test_an_unknown_container_is_refused():
    with pytest.raises(ValueError, match="'arrow'"):
        PixelFeatures().set_output(transform="arrow")


def test_names_need_fit():
    with pytest.raises(NotFittedError):
        CNNFeatures().get_feature_names_out()


def test_a_step_that_claims_to_learn_nothing_ignores_its_training_images(stripes, prefix):
    sets, labels = stripes
    first = clone(TRANSFORMERS[prefix]).fit(sets[:2], labels[:2])
    second = clone(TRANSFORMERS[prefix]).fit(sets[2:4], labels[2:4])
    differ = not np.array_equal(first.transform(sets[5]), second.transform(sets[5]))
    assert getattr(first, "learns_from_samples", True) == differ
