"""Labels and ids come back exactly, from the containers that people keep them in."""

import numpy as np
import pytest

import nearhull
from nearhull import NearestConvexHull, RejectUnknown
from support import chosen, data_for, mapped, sets, vectors

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

NEAR = [2**60 + 1, 2**60 + 2, 2**60 + 3]
LARGE_IDS = {
    "pandas Int64": lambda codes: pd.Series(np.array(NEAR)[codes], dtype="Int64"),
    "pandas UInt64": lambda codes: pd.array([2**63 + int(code) for code in codes], "UInt64"),
    "categories": lambda codes: pd.Series(np.array(NEAR)[codes], dtype="category"),
    "polars": lambda codes: pl.Series(np.array(NEAR)[codes]),
    "around 2^63": lambda codes: [2**63 - 2 + int(code) for code in codes],
    "signed and past 2^63": lambda codes: [[-1, 2**63, 2**63 + 1][code] for code in codes],
    "past 2^64": lambda codes: [2**70 + int(code) for code in codes],
    "with a float": lambda codes: [[2.0, *NEAR[:2]][code] for code in codes],
}


@pytest.mark.parametrize("ids", LARGE_IDS.values(), ids=LARGE_IDS)
@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: RejectUnknown(model, 0.05, -9)]
)
def test_large_integers_stay_apart(ids, wrap, tmp_path):
    X, y, _, _ = vectors(classes=3)
    expected = list(ids(y))
    model = wrap(NearestConvexHull()).fit(X, ids(y))
    nearhull.save(model, tmp_path / "model")
    for each in (model, nearhull.load(tmp_path / "model")):
        assert each.predict(X).tolist() == expected
        assert each.score(X, ids(y)) == 1 and each.score(X, ids((y + 1) % 3)) == 0
    assert model.forget(expected[1]).classes_.tolist() == [expected[0], expected[2]]
    tracks = nearhull.group_sets(X, ids(y), ids(y))
    assert tracks.ids.tolist() == tracks.labels.tolist() == expected[:3]


@pytest.mark.parametrize("new", [7, -7, 7.0, 2**65])
def test_unsigned_labels_take_in_others(new):
    old = np.array([2**63 + 1, 2**63 + 2], np.uint64)
    model = NearestConvexHull().fit([[0.0], [5.0]], old).enroll([[9.0]], [new])
    assert model.predict([[0], [5], [9]]).tolist() == [*old.tolist(), new]
    assert model.forget(2**63 + 2).predict([[4]]).tolist() == [2**63 + 1]


def test_large_sample_ids_stay_apart():
    model = NearestConvexHull().fit([[0.0], [1.0]], [0, 0], sample_ids=[2**63 - 1, 2**63])
    model.enroll([[2.0]], [0], sample_ids=[-1])
    found = [answer.sample_ids.tolist() for answer in model.explain([[-1], [3]])]
    assert found == [[2**63 - 1], [-1]]


@pytest.mark.skipif(not hasattr(getattr(np, "dtypes", None), "StringDType"), reason="needs NumPy 2")
def test_strings_of_variable_width_make_a_round_trip(tmp_path):
    names = np.array(["ash", "é"], np.dtypes.StringDType())
    model = NearestConvexHull().fit([[0.0], [5.0]], names, sample_ids=names)
    nearhull.save(model, tmp_path / "model")
    [answer] = nearhull.load(tmp_path / "model").explain([[6]])
    assert answer.label == "é" and answer.sample_ids.tolist() == ["é"]


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "datetime64[D]", "timedelta64[ns]"])
@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_times_are_refused_as_labels(dtype, container):
    with pytest.raises(ValueError, match=r"Unknown label type.*(date|time)"):
        NearestConvexHull().fit([[0.0], [5.0]], container(np.array([1, 2], dtype)))


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(["a", "b", None, "a"]),
        pd.Series(["a", "b", None, "a"], dtype="string"),
        pd.Series([1, 2, None, 1], dtype="Int64"),
        pl.Series(["a", "b", None, "a"]),
        ["a", "b", np.nan, "a"],
    ],
)
def test_a_blank_label_is_named(y):
    with pytest.raises(ValueError, match=r"y\[2\] is .* missing"):
        NearestConvexHull().fit(np.eye(4), y)


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize(("odd", "cause"), [(None, "is None"), ([], "is empty"), ([1], "has 1")])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_missing_embedding_is_named(row, odd, cause, container):
    rows = np.eye(4).tolist()
    rows[row] = odd
    model = NearestConvexHull().fit(np.eye(4), range(4))
    for call in (model.predict, lambda X: model.fit(X, range(4)), nearhull.NMF(2).fit):
        with pytest.raises(ValueError, match=f"row {row} of X {cause}"):
            call(container(rows))
    with pytest.raises(ValueError, match=f"row {row} of set 0 of X {cause}"):
        nearhull.MutualSubspace().fit([container(rows)], [0])


COLUMNS = {
    "pandas arrays": lambda rows: pd.Series(list(rows)),
    "pandas lists": lambda rows: pd.Series(rows.tolist()),
    "pandas frame": lambda rows: pd.DataFrame({"embedding": list(rows)}),
    "polars lists": lambda rows: pl.Series(rows.tolist()),
    "polars arrays": lambda rows: pl.Series(rows),
    "polars frame of lists": lambda rows: pl.DataFrame({"embedding": rows.tolist()}),
    "polars frame of arrays": lambda rows: pl.DataFrame({"embedding": rows}),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("model", [NearestConvexHull(), nearhull.MutualSubspace()], ids=repr)
def test_a_column_of_vectors_is_the_stacked_rows(model, column):
    X, y, queries, _ = data_for(model)
    expected = model.fit(X, y).distances(queries)
    found = model.fit(mapped(column, X), y).distances(mapped(column, queries))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, queries: nearhull.MutualSubspace().fit(X, y).predict(queries),
        lambda X, y, queries: nearhull.MutualConvexHull().fit(X, y).enroll(queries[:1], [0]),
        lambda X, y, queries: nearhull.MutualConvexCone().fit([X[0], queries[0]], [0, 1]),
        lambda X, y, queries: nearhull.PerSample(nearhull.NMF(2)).fit(X).transform(queries),
    ],
)
def test_the_columns_of_sets_must_keep_their_order(call):
    X, y, queries, _ = sets()
    X, queries = ([pd.DataFrame(rows).add_prefix("x") for rows in part] for part in (X, queries))
    call(X, y, queries)
    with pytest.raises(ValueError, match="same order"):
        call(X, y, [frame.iloc[:, ::-1] for frame in queries])


def test_masked_rows_in_a_list_are_refused():
    rows = list(np.ma.masked_equal(np.diag([1.0, 2, 3]), 2))
    for call in (
        lambda: NearestConvexHull().fit(rows, range(3)),
        lambda: nearhull.MutualSubspace().fit([rows], [0]),
        lambda: nearhull.project_hull(rows, np.eye(3)),
    ):
        with pytest.raises(ValueError, match=r"row 1 of .* masked"):
            call()


def test_the_classes_cannot_be_written_to(model, data):
    with pytest.raises(ValueError, match="read-only"):
        model.fit(data.X, data.y).classes_[0] = 9


@pytest.mark.parametrize("model", [NearestConvexHull(), RejectUnknown(NearestConvexHull())])
def test_ids_and_groups_are_given_by_name(model):
    for method in (model.fit, model.enroll):
        with pytest.raises(TypeError, match="positional"):
            method(np.eye(3), range(3), ["a", "b", "c"])


def test_paths_get_advice_that_fits(model, tmp_path):
    for paths in (["a.jpg", "b.jpg"], [tmp_path, tmp_path], [["a.jpg"], ["b.jpg"]]):
        with pytest.raises(ValueError, match=r"paths.*CNNFeatures"):
            model.fit(paths, [0, 1])


def test_sets_get_advice_that_fits(vector_model):
    X, y, _, _ = sets()
    for given in (X, mapped(np.ndarray.tolist, X), pd.Series(X)):
        with pytest.raises(ValueError, match=r"holds sets.*MutualSubspace"):
            vector_model.fit(given, y)


def test_several_classes_are_forgotten_at_once_or_not_at_all(model, data):
    names = np.array(["a", "b", "c", "d"])
    model.fit(data.X, names[data.y])
    with pytest.raises(ValueError, match="'z' is not a class"):
        model.forget(["a", "z"])
    found = model.forget(["a", "b"]).distances(data.queries)
    kept = data.y > 1
    model.fit(chosen(data.X, kept), names[data.y[kept]])
    np.testing.assert_array_equal(found, model.distances(data.queries))


def test_float16_samples_are_kept_in_float32(model, data):
    model.fit(mapped(np.float16, data.X), data.y)
    assert model.index_.store.rows().samples.dtype == np.float32
