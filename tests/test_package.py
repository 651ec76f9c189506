"""The docstrings' examples, the extension's stub, and what an import loads."""

import doctest
import pkgutil
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import nearhull
from support import python

MODULES = [module.name for module in pkgutil.walk_packages(nearhull.__path__, "nearhull.")]
EXAMPLES = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(import_module(name), extraglobs={"np": np})
    if test.examples
]


@pytest.mark.parametrize("test", EXAMPLES, ids=lambda test: test.name)
def test_docstring_example(test):
    if test.name.startswith("nearhull.images") and not find_spec("timm"):
        pytest.skip("needs the images extra")
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


def test_every_public_estimator_has_an_example():
    estimators = {name for name in nearhull.__all__ if hasattr(getattr(nearhull, name), "fit")}
    assert estimators <= {test.name.rpartition(".")[2] for test in EXAMPLES}


def test_the_stub_describes_the_extension():
    pytest.importorskip("mypy", reason="needs mypy")
    assert "Success" in python("-m", "mypy.stubtest", "nearhull._core")


def test_an_import_loads_no_extra():
    loaded = python("-c", "import sys, nearhull, nearhull.plots; print(*sys.modules)").split()
    assert "nearhull._core" in loaded
    assert not {"torch", "timm", "PIL", "matplotlib", "dask"} & set(loaded)
