"""Pipelines of image steps give the same answers after `save` and `load` in a new process."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from nearhull import ConstrainedMutualConvexCone, MutualSubspace, PerSample, load, save
from nearhull.images import CNNFeatures, FineTunedCNN, PixelFeatures
from support import calling, python

MODEL = "resnet18.a1_in1k"


def score_saved_pipelines(folder):
    sets = pickle.loads(Path(folder, "sets").read_bytes())
    for path in Path(folder).glob("*.npz"):
        np.save(path.with_suffix(".npy"), load(path).decision_function(sets))


def test_pixel_pipelines(stripes, tmp_path):
    pytest.importorskip("PIL", reason="needs the images extra")
    pipeline = make_pipeline(PixelFeatures((8, 12), fft=True), MutualSubspace()).fit(*stripes)
    save(pipeline, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded[0].get_params() == pipeline[0].get_params()
    expected = pipeline.decision_function(stripes[0])
    np.testing.assert_array_equal(loaded.decision_function(stripes[0]), expected)


def test_networks_need_no_download_in_a_new_process(stripes, tmp_path, monkeypatch):
    pytest.importorskip("timm", reason="needs the images extra")
    tuned = FineTunedCNN(MODEL, layers="all", n_hidden=16, epochs=1, random_state=0)
    pipelines = {
        "frozen": make_pipeline(CNNFeatures(MODEL), ConstrainedMutualConvexCone()),
        "tuned": make_pipeline(tuned, PerSample(Normalizer()), MutualSubspace()),
    }
    for name, pipeline in pipelines.items():
        save(pipeline.fit(*stripes), tmp_path / f"{name}.npz")
    (tmp_path / "sets").write_bytes(pickle.dumps(stripes[0]))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    python(*calling(score_saved_pipelines, tmp_path))
    for name, pipeline in pipelines.items():
        expected = pipeline.decision_function(stripes[0])
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), expected)
