"""The licences that the wheel carries, against the crates that Cargo.lock links."""

import runpy
import shutil

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")


def test_the_notices_are_those_of_the_locked_crates():
    runpy.run_path(str(ROOT / "tools" / "licenses.py"))["main"](["--check"])


def test_the_notices_name_what_is_linked_and_not_what_only_builds_it():
    lines = (ROOT / "licenses" / "THIRD-PARTY.txt").read_text(encoding="utf-8").splitlines()
    names = {line.split()[0].rstrip(",") for line in lines if line}
    assert {"HiGHS", "pdqsort", "faer", "numpy", "pyo3", "crossbeam-deque"} <= names
    assert not {"bindgen", "criterion", "syn"} & names
