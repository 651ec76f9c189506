"""The example that goes from a folder of images to a gallery in use."""

import csv
import re
import shutil

import pytest

from support import ROOT, python

pytest.importorskip("timm", reason="needs the images extra")


def test_photos_are_answered_audited_edited_and_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    python(ROOT / "examples" / "sample_photos.py")
    shutil.copy("queries/0-30.png", "queries/=1+1.png")
    output = python(ROOT / "examples" / "image_folder.py", timeout=300)
    assert "6-25.png is filed under four, but looks like six" in output
    assert re.findall(r"-30.png is (\w+)", output) == ["zero", "four", "six", "seven"]
    with open("answers.csv", encoding="utf-8-sig") as file:
        answers = {row["photo"]: row["answer"] for row in csv.DictReader(file)}
    assert answers["'7-30.png"] == "'unknown" and answers["'=1+1.png"] == "'zero"
