"""Bad input gets a ValueError that names the cause and the place."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import nearhull
from support import mapped, sets, takes_sets, vectors

GOOD = np.arange(1.0, 13).reshape(4, 3)

# Each takes two arrays of rows.
FUNCTIONS = {
    "nnls": lambda A, B: nearhull.nnls(np.transpose(A), np.transpose(B)),
    "project_cone": nearhull.project_cone,
    "project_hull": nearhull.project_hull,
    "polyhedral_separator": lambda A, B: nearhull.polyhedral_separator(A, B[-1]),
    "cone_angles": nearhull.cone_angles,
    "canonical_angles": nearhull.canonical_angles,
    "cone_generators": lambda A, B: nearhull.cone_generators([A, B], 2),
    "NMF": lambda A, B: nearhull.NMF(2).fit(A).transform(B),
}
not_finite = pytest.mark.parametrize(
    ("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)


@not_finite
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_functions_refuse_what_is_not_finite(function, value, name):
    bad = GOOD.copy()
    bad[3, 1] = value
    for pair in ((bad, GOOD), (GOOD, bad), (GOOD, np.float32(bad))):
        with pytest.raises(ValueError, match=rf"{name}.*(row|column) [013]"):
            function(*pair)


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_functions_refuse_wrong_shapes_and_types(function):
    with pytest.raises(ValueError, match=r"2.*3|3.*2"):
        function(GOOD, GOOD[:, :2])
    for bad in (GOOD[0], GOOD[None], GOOD + 1j, np.full((4, 3), "x"), [[1, 2, 3], [1]], None):
        with pytest.raises(ValueError):
            function(bad, GOOD)
    with pytest.raises(ValueError, match="sparse"):
        function(csr_array(GOOD), GOOD)
    with pytest.raises(ValueError, match="masked"):
        function(np.ma.masked_equal(GOOD, 5), GOOD)


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"nnls"}))
def test_functions_need_a_sample(name):
    with pytest.raises(ValueError, match=r"empty|0 sample"):
        FUNCTIONS[name](GOOD[:0], GOOD)


@not_finite
def test_classifiers_name_the_place_of_what_is_not_finite(model, data, value, name):
    model.fit(data.X, data.y)
    (data.X[5] if takes_sets(model) else data.X)[2, 7] = value
    place = rf"{'set 5 of ' if takes_sets(model) else ''}X.*{name}.*row 2, column 7"
    for method in (model.predict, model.distances, model.explain, lambda X: model.fit(X, data.y)):
        with pytest.raises(ValueError, match=place):
            method(data.X)
    assert model.score(data.queries, data.truth) == 1


def test_a_wrong_feature_count(model, data):
    with pytest.raises(ValueError, match=r"has 5 features.*24"):
        model.fit(data.X, data.y).predict(mapped(lambda rows: rows[:, :5], data.queries))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_numbers_whose_squares_do_not_fit_are_refused(model, data, unit):
    with pytest.raises(ValueError, match="outside the limits"):
        model.fit(mapped(lambda rows: rows * unit, data.X), data.y)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.ones((3, 24)), "one 2-D array.*group_sets"),
        (np.ones((3, 24)).tolist(), "one 2-D array"),
        ([np.ones((3, 24)), np.ones((0, 24))], "set 1 of X is empty"),
        ([np.ones((3, 24)), []], "set 1 of X is empty"),
        ([np.ones((3, 24)), np.ones((3, 5))], "set 1 of X has 5 features"),
        ([np.ones((3, 24)), np.ones(24)], "set 1 of X must be 2-D"),
        ([], "no sets"),
        (None, "sequence of sets"),
    ],
)
def test_bad_sets(set_model, X, cause):
    set_model.fit(*sets()[:2])
    for method in (set_model.predict, lambda X: set_model.fit(X, [0, 1])):
        with pytest.raises(ValueError, match=cause):
            method(X)


def test_sets_are_not_vectors(vector_model):
    with pytest.raises(ValueError, match=r"X holds sets.*vstack"):
        vector_model.fit(np.ones((2, 3, 4)), [0, 1])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([0, 1, 0.5, 1], r"continuous. y\[2\]"),
        ([0, 1, np.nan, 1], r"y\[2\] is nan"),
        (["a", "b", None, "a"], r"y\[2\] is None, so it is missing"),
        (["a", "b", 1, "a"], r"mixes text and number.*y\[2\] is 1"),
        ([0, 1], "4 and 2"),
        (None, "y is None"),
    ],
)
def test_bad_labels(model, data, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(data.X[:4], y)


@pytest.mark.parametrize("ids", [[1, 2], [0.5] * 4, [None] * 4, 7, "name"])
def test_bad_sample_ids(model, data, ids):
    with pytest.raises(ValueError, match="sample_ids"):
        model.fit(data.X[:4], data.y[:4], sample_ids=ids)


BAD_PARAMETERS = {
    "n_components": [0, -1, 1.5, "all", True],
    "n_query_components": [0, "all"],
    "n_discriminants": [0, 0.5, "all"],
    "ridge": [-1, np.nan, "1"],
    "kernel": ["poly", None],
    "gamma": [0, np.inf, "scale"],
    "metric": ["l3"],
    "extended": ["yes"],
    "tol": [-1, np.nan, "small"],
    "max_iter": [0, 1.5, None],
    "n_jobs": [0, 1.5, "all"],
}


def test_fit_names_a_bad_parameter(model, data):
    for name, default in model.get_params().items():
        for value in BAD_PARAMETERS.get(name, []):
            with pytest.raises(ValueError, match=name):
                model.set_params(**{name: value}).fit(data.X, data.y)
        model.set_params(**{name: default})


def test_columns_in_another_order_are_refused():
    X, y, _, _ = vectors()
    frame = pytest.importorskip("pandas").DataFrame(X).add_prefix("pixel ")
    with pytest.raises(ValueError, match="same order"):
        nearhull.NearestConvexHull().fit(frame, y).predict(frame.iloc[:, ::-1])
