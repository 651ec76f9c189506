"""`group_sets` and `PerSample`."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError

from nearhull import PerSample, group_sets
from support import assert_close, sets

ROWS = np.arange(10.0).reshape(5, 2)


def test_tracks_are_gathered_in_order():
    tracks, labels, ids = group_sets(ROWS, ["b", "a", "b", "c", "a"], [7, 8, 7, 7, 8])
    assert [frames[:, 0].tolist() for frames in tracks] == [[2, 8], [0, 4], [6]]
    assert labels.tolist() == [8, 7, 7] and ids.tolist() == ["a", "b", "c"]
    assert group_sets(ROWS, [1] * 5).labels is None
    assert group_sets(ROWS[:0], [], []).sets == []


@pytest.mark.parametrize(
    ("groups", "y", "cause"),
    [
        ([1, 1, 2, 2, 2], ["a", "a", "a", "b", "a"], "track 2 has mixed labels: a and b"),
        ([1, 1], None, "groups must have shape"),
        ([1, 1, np.nan, 2, 2], None, "missing"),
        ([1, 1, None, 2, 2], None, r"groups\[2\] is None, so it is missing"),
        ([1, 1, "a", 2, 2], None, "all text or all numbers"),
    ],
)
def test_bad_groups(groups, y, cause):
    with pytest.raises(ValueError, match=cause):
        group_sets(ROWS, groups, y)


@pytest.mark.parametrize("transformer", [PCA(3), LinearDiscriminantAnalysis()], ids=repr)
def test_a_transformer_is_fitted_to_all_frames(transformer):
    X, y, queries, _ = sets()
    found = PerSample(transformer).fit(X, y).transform(queries)
    assert not hasattr(transformer, "n_features_in_")
    transformer.fit(np.vstack(X), y.repeat(list(map(len, X))))
    for frames, query in zip(found, queries, strict=True):
        assert_close(frames, transformer.transform(query), 1e-12)


def test_per_sample_needs_sets_and_a_fit():
    with pytest.raises(NotFittedError):
        PerSample(PCA()).transform([ROWS])
    with pytest.raises(ValueError, match="one 2-D array"):
        PerSample(PCA()).fit(ROWS)
