"""Raw and Fourier features."""

import pickle

import numpy as np
import pytest
from scipy.linalg import dft
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearhull.images import PixelFeatures

pytest.importorskip("PIL", reason="needs the images extra")

RGB = np.random.default_rng(0).integers(0, 256, (3, 6, 10, 3), dtype=np.uint8)
LUMA = RGB @ [0.299, 0.587, 0.114] / 255


def test_raw_features_are_luma_row_by_row():
    features = PixelFeatures((6, 10)).fit_transform(RGB)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, LUMA.reshape(3, 60), atol=1e-6)


def test_fft_features_are_magnitudes_that_ignore_a_shift():
    expected = np.abs(dft(6, "sqrtn") @ LUMA @ dft(10, "sqrtn")).reshape(3, 60)
    shifted = np.roll(RGB, (2, 3), axis=(1, 2))
    features = PixelFeatures((6, 10), fft=True).fit_transform(shifted)
    np.testing.assert_allclose(features, expected, atol=1e-6)


def test_shrinking_averages_fine_detail():
    checkers = np.indices((96, 96)).sum(axis=0) % 2 == 0
    np.testing.assert_allclose(PixelFeatures(8).fit_transform([checkers]), 0.5, atol=0.01)


def test_cross_validation(stripes):
    sets, labels = stripes
    images = [image for members in sets for image in members]
    y = np.repeat(labels, [len(members) for members in sets])
    pipeline = make_pipeline(PixelFeatures(16, fft=True), KNeighborsClassifier(3))
    assert cross_val_score(pipeline, images, y, cv=3).mean() > 0.9


def test_pickle_and_export(round_trip):
    model = PixelFeatures((3, 5), fft=True).fit(RGB)
    for copy in (pickle.loads(pickle.dumps(model)), round_trip(model)):
        np.testing.assert_array_equal(copy.transform(RGB), model.transform(RGB))


@pytest.mark.parametrize(
    ("name", "value"), [("size", 0), ("size", 2.5), ("size", (1, 2, 3)), ("fft", "no")]
)
def test_a_bad_parameter_leaves_the_model_unfitted(name, value):
    model = PixelFeatures(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(RGB)
    with pytest.raises(NotFittedError):
        model.transform(RGB)
