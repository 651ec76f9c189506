"""The example that goes from a folder of images to explained answers."""

import re

import pytest

from support import ROOT, python

pytest.importorskip("timm", reason="needs the images extra")


def test_a_saved_gallery_enrols_rejects_and_explains():
    output = python(ROOT / "examples" / "image_folder.py", "--model", "resnet18.a1_in1k")
    answers = re.findall(r"(\w+)/\S+ is (\w+): (\w+) is at .* on (\w+)/", output)
    labels = {truth: label for truth, label, _, _ in answers}
    assert labels == {"four": "four", "one": "one", "six": "six", "zero": "unknown"}
    assert "enrolled six" in output
    assert all(nearest == folder for _, _, nearest, folder in answers)
