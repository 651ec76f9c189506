"""`save` and `load` give the same model back, now and from the files of earlier releases."""

import json
import os
import pickle
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer

import nearhull
from nearhull import NearestConvexHull, RejectUnknown, load, save
from support import (
    MODELS,
    assert_close,
    calling,
    data_for,
    mapped,
    python,
    sets,
    tolerance,
    vectors,
)

FIXTURES = Path(__file__).with_name("fixtures") / "version1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def hull():
    return NearestConvexHull().fit(*vectors()[:2])


def measure_saved_models(folder):
    for path in Path(folder).glob("*.npz"):
        queries = pickle.loads(path.with_suffix(".queries").read_bytes())
        np.save(path.with_suffix(".npy"), load(path).distances(queries))


def test_distances_are_identical_in_a_new_process(tmp_path):
    expected = {}
    for model in MODELS:
        for dtype, each in ((np.float64, 5), (np.float32, 70)):
            X, y, queries, _ = data_for(model, each=each)
            path, fitted = tmp_path / f"{len(expected)}.npz", clone(model).fit(mapped(dtype, X), y)
            save(fitted, path)
            path.with_suffix(".queries").write_bytes(pickle.dumps(queries))
            expected[path] = fitted.distances(queries), repr(model)
    python(*calling(measure_saved_models, tmp_path))
    for path, (distances, name) in expected.items():
        np.testing.assert_array_equal(np.load(path.with_suffix(".npy")), distances, name)


def test_a_loaded_model_goes_on_as_the_saved_one(model, data, path):
    save(model.fit(data.X, data.y), path)
    loaded = load(path)
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    for each in (model, loaded):
        each.enroll(data.queries[:2], [1, 7]).forget(0)
    np.testing.assert_array_equal(loaded.distances(data.queries), model.distances(data.queries))


def test_rejection_is_saved_with_its_calibration(model, path):
    X, y, queries, truth = data_for(model, classes=5, each=4)
    rejecting = RejectUnknown(model, 0.2).fit(X, y).calibrate(queries, truth)
    save(rejecting, path)
    loaded = load(path)
    assert loaded.threshold_ == rejecting.threshold_
    for each in (rejecting, loaded):
        each.forget(4)
    np.testing.assert_array_equal(loaded.score_samples(queries), rejecting.score_samples(queries))
    np.testing.assert_array_equal(loaded.predict(queries), rejecting.predict(queries))


def test_pipelines(path):
    steps = [("unit", Normalizer("l1")), ("skip", "passthrough"), ("nmf", nearhull.NMF(6))]
    inner = nearhull.PerSample(make_pipeline(Normalizer(), nearhull.NMF(8)))
    for pipeline, (X, y, queries, _) in [
        (Pipeline([*steps, ("hull", NearestConvexHull())]), vectors()),
        (make_pipeline(inner, nearhull.MutualSubspace()), sets()),
    ]:
        save(pipeline.fit(X, y), path)
        expected = pipeline.decision_function(queries)
        np.testing.assert_array_equal(load(path).decision_function(queries), expected)
        np.testing.assert_array_equal(load(path).fit(X, y).decision_function(queries), expected)


@pytest.mark.parametrize(
    "labels", [["é", "名"], np.array(["a", "b"], object), [False, True], [-3, 8]]
)
def test_labels_and_column_names_are_kept(labels, path):
    frame = pytest.importorskip("pandas").DataFrame({"width": [0.0, 5], "height": [1.0, 2]})
    save(NearestConvexHull(max_iter=np.int64(9)).fit(frame, labels), path)
    predicted = load(path).predict(frame)
    assert predicted.tolist() == list(labels) and predicted.dtype == np.asarray(labels).dtype
    assert load(path).feature_names_in_.tolist() == ["width", "height"]


def test_the_file_is_plain_arrays_without_gram_matrices(tmp_path):
    X, y, _, _ = vectors(each=120)
    save(NearestConvexHull().fit(X, y), tmp_path / "gallery")
    with np.load(tmp_path / "gallery", allow_pickle=False) as file:
        assert json.loads(file["header"].tobytes())["version"] == 2
        assert sum(file[name].nbytes for name in file) < 1.2 * X.nbytes


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.parent.glob("*/*.npz")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_files_of_every_version_give_their_answers(path):
    model = load(path)
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    if "distances" in expected:
        assert_close(model.distances(expected["queries"]), expected["distances"], tolerance(model))
    # A model of version 1 that rejects is calibrated again as it loads, which moves its scores.
    elif path.parent != FIXTURES:
        assert_close(model.score_samples(expected["queries"]), expected["score_samples"], 1e-6)
    assert model.predict(expected["queries"]).tolist() == expected["labels"]


def test_what_cannot_be_saved_leaves_the_earlier_file(hull, path):
    class Special(NearestConvexHull):
        pass

    X, y, _, _ = vectors()
    save(hull, path)
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        save(NearestConvexHull(), path)
    for model, cause in [
        (
            make_pipeline(TruncatedSVD(3), NearestConvexHull()).fit(X, y),
            "cannot save a TruncatedSVD",
        ),
        (Special().fit(X, y), "cannot save a Special"),
        ("hull", "cannot save a str"),
    ]:
        with pytest.raises(ValueError, match=cause):
            save(model, path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_missing_files_and_folders(hull, path):
    with pytest.raises(FileNotFoundError):
        load(path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        save(hull, path / "model.npz")


def test_a_full_disk_leaves_the_earlier_file_and_no_draft(hull, path, monkeypatch):
    def refuse(_):
        raise OSError("No space left on device")

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match="No space"):
        save(hull, path)
    assert path.read_bytes() == b"earlier" and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(hull, path):
    path.touch(0o600)
    link = path.with_name("link.npz")
    link.symlink_to(path)
    save(hull, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert isinstance(load(path), NearestConvexHull)


def die_while_saving(path):
    import resource

    model = NearestConvexHull().fit(*vectors(each=200)[:2])
    # The kernel ends the process in the middle of the write that passes this size.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    save(model, path)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX resource limits")
def test_a_process_killed_while_saving_leaves_the_earlier_file(hull, path):
    save(hull, path)
    before = path.read_bytes()
    with pytest.raises(subprocess.CalledProcessError) as caught:
        python(*calling(die_while_saving, path))
    assert caught.value.returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in path.parent.glob(".*.tmp")] == [50_000]
    assert path.read_bytes() == before
    save(hull.forget(0), path)
    assert list(path.parent.iterdir()) == [path]


def test_a_save_leaves_the_draft_of_another_that_is_under_way(hull, path, monkeypatch):
    def save_meanwhile(descriptor):
        monkeypatch.undo()
        save(clone(hull).fit([[0.0]], ["inner"]), path)

    monkeypatch.setattr(os, "fsync", save_meanwhile)
    save(hull, path)
    assert len(load(path).classes_) == 4 and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX special files")
def test_only_a_regular_file_is_replaced(hull, path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="not a regular file"):
        save(hull, path)
    assert path.is_fifo() and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_the_owner_is_kept_or_the_file_is_left(hull, path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    path.touch()
    os.chown(path, 1234, 5678)
    save(hull, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    monkeypatch.setattr(os, "chown", refuse)
    with pytest.raises(PermissionError, match="keep its owner"):
        save(hull.forget(0), path)
    assert len(load(path).classes_) == 4 and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_draft_is_never_more_open_than_its_target(hull, path, monkeypatch):
    modes, chmod = [], os.chmod

    def note_mode(name, *arguments, **options):
        modes.append(os.stat(name).st_mode & 0o777)
        chmod(name, *arguments, **options)

    path.touch(0o640)
    monkeypatch.setattr(os, "chmod", note_mode)
    save(hull, path)
    assert modes == [0o600] and path.stat().st_mode & 0o777 == 0o640


def test_a_model_that_would_not_load_is_not_saved(hull, path):
    save(hull, path)
    with pytest.raises(ValueError, match="n_jobs"):
        save(hull.set_params(n_jobs="all"), path)
    assert load(path).n_jobs is None
