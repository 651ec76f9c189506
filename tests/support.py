"""The classifiers under test, generated data for them, and help with new processes."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from datasets import Split
from nearhull import NearestPolyhedralRegion
from nearhull.comparison.cross_validation import classifiers

ROOT = Path(__file__).parents[1]
FEATURES = 24

VECTOR_MODELS = [
    *classifiers(for_sets=False),
    NearestPolyhedralRegion(metric="l2"),
    NearestPolyhedralRegion(extended=True, metric="l2"),
]
SET_MODELS = classifiers(for_sets=True)
MODELS = VECTOR_MODELS + SET_MODELS

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork or memory limits")


def takes_sets(model):
    return not model._kind.takes_vectors


def is_angular(model):
    return model._kind.is_angular


def tolerance(model):
    """What row order, batch size and scale may change, relative to the largest distance."""
    return 1e-6 if is_angular(model) or getattr(model, "metric", None) == "l1" else 1e-9


def assert_close(found, expected, relative):
    """Equal to within a share of the largest expected value."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=relative * np.abs(expected).max())


def sampler(classes, features=FEATURES, seed=0, noise=0.05):
    """A function that draws positive rows of a class: noisy mixes of its four sparse patterns."""
    rng = np.random.default_rng(seed)
    patterns = rng.random((classes, 4, features)) ** 4

    def draw(label, count):
        mixes = rng.dirichlet(np.full(4, 3), count) @ patterns[label]
        return mixes + noise * rng.random((count, features))

    return draw


def vectors(classes=4, each=12, queries=3, **options):
    """`each` training rows and some queries for every class, with the classes interleaved."""
    draw = sampler(classes, **options)
    y, truth = np.tile(np.arange(classes), each), np.tile(np.arange(classes), queries)
    X, tests = (np.vstack([draw(label, 1) for label in labels]) for labels in (y, truth))
    return Split(X, y, tests, truth)


def sets(classes=4, each=3, queries=3, frames=(3, 10), **options):
    """As `vectors`, with sets whose lengths lie in the range `frames`."""
    draw, rng = sampler(classes, **options), np.random.default_rng(1)
    y, truth = np.tile(np.arange(classes), each), np.tile(np.arange(classes), queries)
    X, tests = ([draw(label, rng.integers(*frames)) for label in labels] for labels in (y, truth))
    return Split(X, y, tests, truth)


def data_for(model, **options):
    """Rows or sets, whichever `model` takes."""
    return (sets if takes_sets(model) else vectors)(**options)


def mapped(function, X):
    """`function` of an array of rows, or of each set."""
    return [function(frames) for frames in X] if isinstance(X, list) else function(X)


def chosen(X, which):
    """The rows or sets that a mask or some places pick."""
    places = np.arange(len(X))[which]
    return [X[place] for place in places] if isinstance(X, list) else X[places]


def python(*arguments, timeout=120):
    """What a new interpreter prints. It must succeed, and sees the modules that this one does."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=environment, timeout=timeout
    )
    print(done.stdout)
    done.check_returncode()
    return done.stdout


def calling(function, *arguments):
    """The interpreter's arguments that call a test module's `function` with these, as text."""
    script = f"import sys, {function.__module__} as m; m.{function.__name__}(*sys.argv[1:])"
    return ["-c", script, *map(str, arguments)]


def memory_in_use():
    """The bytes of this process's address space, and those of them that are resident."""
    pages = Path("/proc/self/statm").read_text().split()
    total, resident = (int(count) * os.sysconf("SC_PAGE_SIZE") for count in pages[:2])
    return SimpleNamespace(total=total, resident=resident)


def cap_memory(more):
    """Let this process's address space grow by at most `more` bytes."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (memory_in_use().total + more,) * 2)
