"""What the image package imports, and what it says when that is missing."""

import subprocess
import sys

import numpy as np
import pytest

from nearhull.images import CNNFeatures, FineTunedCNN, PixelFeatures


def run(script, *args):
    subprocess.run([sys.executable, "-c", script, *args], check=True)


def test_import_loads_no_extra():
    run("import sys, nearhull.images; assert not {'torch', 'timm'} & set(sys.modules)")


def test_folders_and_pixels_work_without_torch(tmp_path):
    pillow = pytest.importorskip("PIL.Image", reason="needs the images extra")
    pillow.new("RGB", (8, 8)).save(tmp_path / "a.png")
    script = """
import sys
from nearhull.images import PixelFeatures, list_images
assert PixelFeatures(4).fit_transform(list_images(sys.argv[1])).shape == (1, 16)
assert "torch" not in sys.modules
"""
    run(script, str(tmp_path))


@pytest.mark.parametrize(
    ("estimator", "module"),
    [(CNNFeatures(), "torch"), (FineTunedCNN(), "torch"), (PixelFeatures(), "PIL.Image")],
)
def test_missing_extra_gives_the_install_command(monkeypatch, estimator, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r'pip install "\.\[images\]"'):
        estimator.fit_transform(np.zeros((2, 8, 8)), [0, 1])
