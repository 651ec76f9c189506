"""The examples run, and do what they say."""

import re

import pytest

from support import ROOT, python

EXAMPLES = ROOT / "examples"


def test_digits():
    output = python("-W", "error", EXAMPLES / "digits.py")
    accuracies = [float(found) for found in re.findall(r"([\d.]+)%", output)]
    assert len(accuracies) == 10 and min(accuracies) >= 95


def test_dask_cluster():
    pytest.importorskip("distributed", reason="needs Dask")
    output = python(EXAMPLES / "dask_cluster.py")
    array, worker = map(int, re.findall(r"(\d+) MB", output))
    assert array > worker and "2 copies of the model" in output and "same answers" in output


def test_pictures(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib", reason="needs the plot extra")
    monkeypatch.setenv("MPLBACKEND", "agg")
    python(EXAMPLES / "pictures.py", tmp_path / "pictures")
    sizes = {path.name: path.stat().st_size for path in (tmp_path / "pictures").iterdir()}
    assert set(sizes) == {"regions.png", "explanation.png", "scores.png", "comparison.png"}
    assert min(sizes.values()) > 5_000 and max(sizes.values()) < 100_000
