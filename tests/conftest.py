"""Fixtures that run a test once for each classifier."""

import numpy as np
import pytest
from sklearn.base import clone

pytest.register_assert_rewrite("oracles", "support")

from support import MODELS, SET_MODELS, VECTOR_MODELS, data_for, is_angular  # noqa: E402


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture(params=VECTOR_MODELS, ids=repr)
def vector_model(request):
    return clone(request.param)


@pytest.fixture(params=SET_MODELS, ids=repr)
def set_model(request):
    return clone(request.param)


@pytest.fixture(params=[model for model in MODELS if is_angular(model)], ids=repr)
def angle_model(request):
    return clone(request.param)


@pytest.fixture
def data(model):
    """Four well separated classes, as the rows or sets that `model` takes."""
    return data_for(model)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
