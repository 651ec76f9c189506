"""`nearhull.Pipeline` passes the gallery methods through, and keeps the false-reject rate."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import Normalizer, StandardScaler

from nearhull import (
    HullClassifier,
    MutualSubspace,
    NearestConvexHull,
    PerSample,
    Pipeline,
    RejectUnknown,
    load,
    make_pipeline,
    save,
)
from support import sets, vectors

RATE = 0.1


class ReadFiles(TransformerMixin, BaseEstimator):
    """Stands for a network: it learns nothing, and notes each file that it reads."""

    learns_from_samples = False
    read = None

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        self.read.extend(X)
        return np.array([np.load(path) for path in X])


def test_every_gallery_method_passes_through():
    X, y, queries, truth = vectors()
    model = make_pipeline(StandardScaler(), HullClassifier()).enroll(X, y)
    scaled = StandardScaler().fit(X).transform
    model.enroll(queries, truth).remove(0).relabel({1: 7}).forget(2)
    plain = HullClassifier().fit(scaled(X), y).enroll(scaled(queries), truth)
    plain.remove(0).relabel({1: 7}).forget(2)
    for method in ("predict", "predict_proba", "distances", "nearest_classes", "explain"):
        np.testing.assert_equal(getattr(model, method)(X), getattr(plain, method)(scaled(X)))
    np.testing.assert_equal(model.samples(7), plain.samples(7))
    assert model.audit() == plain.audit() and not hasattr(model, "verify")


def test_paths_are_ids_and_a_step_that_learns_nothing_runs_once(tmp_path, monkeypatch):
    X, y, _, _ = vectors()
    paths = [tmp_path / f"{row}.npy" for row in range(48)]
    for path, row in zip(paths, X, strict=True):
        np.save(path, row)
    monkeypatch.setattr(ReadFiles, "read", [])
    model = make_pipeline(ReadFiles(), StandardScaler(), RejectUnknown(NearestConvexHull(), RATE))
    model.fit(paths[:24], y[:24]).enroll(paths[24:], y[24:])
    assert ReadFiles.read == paths
    assert model.explain(paths[5:6])[0].sample_ids[0] == str(paths[5])
    assert len(model.enroll(paths, y).remove(paths[5]).samples().y) == 47
    assert model.verify(paths[:2], [0, 0]).tolist() == [True, False]


@pytest.mark.parametrize(
    "step", [StandardScaler(), LinearDiscriminantAnalysis(), PCA(40)], ids=repr
)
def test_steps_that_learn_are_fitted_inside_the_folds(step):
    X, y = load_digits(return_X_y=True)
    rates = []
    for seed in range(10):
        known, asked = np.split(np.random.default_rng(seed).permutation(len(y))[:500], [100])
        model = make_pipeline(step, RejectUnknown(NearestConvexHull(), RATE)).fit(
            X[known], y[known]
        )
        rates.append(np.mean(model.predict(X[asked]) == -1))
    assert 0.2 * RATE <= np.mean(rates) <= 1.3 * RATE


@pytest.mark.parametrize("for_sets", [False, True])
def test_a_saved_pipeline_goes_on_as_the_original(for_sets, tmp_path):
    X, y, queries, truth = sets(each=6) if for_sets else vectors(each=6)
    steps = [PerSample(PCA(9))] if for_sets else [StandardScaler(), PCA(9, whiten=True)]
    model = make_pipeline(
        *steps, RejectUnknown(MutualSubspace() if for_sets else HullClassifier(), RATE)
    )
    save(model.fit(X, y), tmp_path / "model")
    copy = load(tmp_path / "model")
    assert type(copy) is Pipeline
    for each in (model, copy):
        each.enroll(queries, truth).forget(3)
    np.testing.assert_allclose(copy.score_samples(X), model.score_samples(X), rtol=1e-6)
    assert copy[-1].threshold_ == pytest.approx(model[-1].threshold_)


def test_the_inputs_of_removed_samples_are_not_kept(tmp_path):
    X, y, _, _ = vectors()
    model = make_pipeline(StandardScaler(), RejectUnknown(NearestConvexHull(), RATE)).fit(X, y)
    save(model.remove(5), tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert X[4].tobytes() in content and X[5].tobytes() not in content


@pytest.mark.parametrize("routes", [False, True])
def test_it_is_searched_like_any_pipeline(routes):
    X, y, queries, truth = vectors()
    model = make_pipeline(Normalizer(), HullClassifier())
    with config_context(enable_metadata_routing=routes):
        search = GridSearchCV(model, {"hullclassifier__ridge": [0, 1]}, cv=3, error_score="raise")
        search.fit(X, y, **{"groups": np.arange(48) // 8} if routes else {})
    assert search.best_estimator_.forget(3).score(queries, truth) == 0.75


def test_sets_come_out_as_data_frames_also_after_loading(tmp_path):
    pandas = pytest.importorskip("pandas")
    X, y, queries, truth = sets()
    model = (
        make_pipeline(PerSample(PCA(9)), MutualSubspace()).set_output(transform="pandas").fit(X, y)
    )
    save(model, tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        frames = each[:-1].transform(queries)
        assert all(isinstance(frame, pandas.DataFrame) for frame in frames)
        assert list(frames[0]) == [f"pca{axis}" for axis in range(9)]
        assert each.score(queries, truth) == 1
