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
    assert len(accuracies) == 10 and min(accuracies) >= 95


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
    assert set(sizes) == {"regions.png", "explanation.png", "scores.png", "comparison.png"}
    assert min(sizes.values()) > 5_000 and max(sizes.values()) < 100_000
