"""The examples run, and do what they say."""

import re
import runpy

import pytest

from nearhull import NearestConvexHull
from support import ROOT, calling, python, vectors

EXAMPLES = ROOT / "examples"


def test_digits():
    output = python("-W", "error", EXAMPLES / "digits.py")
    accuracies = [float(found) for found in re.findall(r"([\d.]+)%", output)]
    of_images, of_sets = accuracies[:8], accuracies[8:]
    assert len(of_sets) == 5 and of_sets[0] > of_images[0] == max(of_images) > 70


def test_intents():
    answers = re.findall(r"goes to (.*);", python("-W", "error", EXAMPLES / "intents.py"))
    assert answers == ["lost card", "balance", "a person"]


def test_running_track():
    lines = python("-W", "error", EXAMPLES / "running_track.py").splitlines()
    assert len(lines) == 8 and re.fullmatch(r"After frame 8: 8, with .* (0\.9\d|1\.00)", lines[-1])


def test_dask_cluster():
    pytest.importorskip("distributed", reason="needs Dask")
    output = python(EXAMPLES / "dask_cluster.py")
    array, worker = map(int, re.findall(r"(\d+) MB", output))
    assert array > worker and "same answers" in output


class CountedModel(NearestConvexHull):
    arrivals = 0

    def __setstate__(self, state):
        CountedModel.arrivals += 1
        super().__setstate__(state)


def print_arrivals_on_each_worker():
    from dask.distributed import Client

    example = runpy.run_path(str(EXAMPLES / "dask_cluster.py"))
    X, y, queries, _ = vectors()
    with Client(host="127.0.0.1", dashboard_address=None, n_workers=2) as client:
        client.register_plugin(example["HeldModel"](CountedModel().fit(X, y)))
        for _ in range(3):
            client.gather(client.map(example["predict"], [queries] * 8, pure=False))
            client.amm.run_once()
        print(*client.run(lambda: CountedModel.arrivals).values())


def test_the_dask_example_sends_each_worker_the_model_once():
    pytest.importorskip("distributed", reason="needs Dask")
    assert python(*calling(print_arrivals_on_each_worker)) == "1 1\n"


def test_pictures(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib", reason="needs the plot extra")
    monkeypatch.setenv("MPLBACKEND", "agg")
    python(EXAMPLES / "pictures.py", tmp_path / "pictures")
    sizes = {path.name: path.stat().st_size for path in (tmp_path / "pictures").iterdir()}
    assert set(sizes) == {
        f"{name}.png" for name in ("regions", "explanation", "audit", "scores", "comparison")
    }
    assert min(sizes.values()) > 5_000 and max(sizes.values()) < 100_000
