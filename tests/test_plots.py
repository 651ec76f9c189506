"""Each plot draws what its model says."""

import sys

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import nearhull
from nearhull import NearestConvexHull, RejectUnknown, plots
from nearhull.comparison.table import Score
from support import vectors

matplotlib = pytest.importorskip("matplotlib", reason="needs the plot extra")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

POINTS = np.array([[0, 0], [4, 0], [0, 4], [10, 10], [6, 10], [10, 6]])
LABELS = np.repeat(["_low", r"$\high$"], 3)


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    try:
        for number in pyplot.get_fignums():
            pyplot.figure(number).canvas.draw()
    finally:
        pyplot.close("all")


def colour_at(ax, x, y):
    left, right, bottom, top = ax.images[0].get_extent()
    picture = ax.images[0].get_array()
    row, column = (y - bottom) / (top - bottom), (x - left) / (right - left)
    return picture[int(row * len(picture)), int(column * len(picture))].tolist()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_regions_are_coloured_by_class_and_rejected_ones_left_blank():
    model = RejectUnknown(NearestConvexHull(), threshold=-0.5).fit(POINTS, LABELS)
    ax = pyplot.subplots()[1]
    assert plots.plot_regions(model, POINTS, LABELS, resolution=60, ax=ax) is ax
    inside, near, other, far = (colour_at(ax, *p) for p in [(1, 1), (-1, 1), (9, 9), (0, 10)])
    assert inside[:3] == near[:3] != other[:3] and inside[3] > near[3] > far[3] == 0
    assert legend(ax) == [r"\$\high\$", "_low"]


def test_the_audit_shows_the_top_suspects_with_their_suggestions():
    suspects = [nearhull.Suspect(row, "$a", "b", row / 10) for row in range(9)]
    images = np.arange(9).reshape(9, 1, 1) * np.ones((4, 4))
    panels = plots.plot_audit(suspects, images, most=7).child_axes
    assert [panel.images[0].get_array()[0, 0] for panel in panels] == list(range(7))
    assert panels[1].get_xlabel() == "\\$a (10%)\nperhaps b"
    with pytest.raises(ValueError, match="not paths"):
        plots.plot_audit(suspects)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_regions_take_their_axis_names_from_a_frame(library):
    frame = pytest.importorskip(library).DataFrame({"width": POINTS[:, 0], "height": POINTS[:, 1]})
    ax = plots.plot_regions(NearestConvexHull().fit(frame, LABELS), frame, LABELS, resolution=9)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")


def test_regions_of_a_pipeline_show_its_class_models():
    pipeline = make_pipeline(StandardScaler(), NearestConvexHull()).fit(POINTS, LABELS)
    ax = plots.plot_regions(pipeline, POINTS, LABELS, resolution=60)
    assert colour_at(ax, 1, 1)[3] > colour_at(ax, -1, 1)[3]


def test_regions_need_two_features():
    X, y, _, _ = vectors()
    with pytest.raises(ValueError, match="24 features, but 2"):
        plots.plot_regions(NearestConvexHull().fit(X, y), X, y)


@pytest.mark.parametrize("kind", [NearestConvexHull, nearhull.NearestSubspace])
def test_an_explanation_shows_the_query_and_its_samples(kind):
    X, y, queries, _ = vectors()
    images, [answer] = X.reshape(-1, 4, 6), kind().fit(X, y).explain(queries[:1])
    for source in (images, dict(enumerate(images)), images.__getitem__):
        ax = plots.plot_explanation(answer, queries[0].reshape(4, 6), source, most=3)
        shown = [inset.images[0].get_array().ravel() for inset in ax.child_axes]
        np.testing.assert_array_equal(shown, [queries[0], *X[answer.sample_ids[:3]]])
    if answer.weights is not None:
        assert f"{answer.weights[0]:.2f}" in ax.child_axes[1].get_xlabel()
    with pytest.raises(ValueError, match="images="):
        plots.plot_explanation(answer, images[0])


def test_an_explanation_reads_its_ids_as_paths(tmp_path):
    paths = [tmp_path / "dark.png", tmp_path / "light.png"]
    for path, level in zip(paths, (10, 200), strict=True):
        pyplot.imsave(path, np.full((4, 4, 3), level, np.uint8))
    model = RejectUnknown(NearestConvexHull(), threshold=0).fit(
        [[0], [9]], ["a", "b"], sample_ids=paths
    )
    ax = plots.plot_explanation(model.explain([[8]])[0], paths[0])
    assert [inset.images[0].get_array().max() for inset in ax.child_axes] == [10, 200]
    assert "unknown" in ax.get_title("left")


def test_scores_show_the_threshold_and_the_shares_rejected():
    X, y, queries, truth = vectors(queries=20)
    model = make_pipeline(Normalizer(), RejectUnknown(NearestConvexHull())).fit(X[y < 3], y[y < 3])
    ax = plots.plot_scores(model, queries[truth < 3], queries[truth == 3])
    share = np.mean(model.predict(queries[truth < 3]) == -1)
    assert legend(ax) == [f"known: {share:.0%} rejected", "unknown: 100% rejected", "threshold"]
    assert ax.lines[0].get_xdata()[0] == model[-1].threshold_
    assert sum(bar.get_height() for bar in ax.patches) == len(queries)
    assert len(legend(plots.plot_scores(model, queries))) == 2


def test_the_comparison_has_a_row_for_each_method():
    table = nearhull.Comparison([Score("Ours()", 0.9, 0.02, 1e-3), Score("k-NN", 0.8, 0.1, 1e-4)])
    ax = plots.plot_comparison(table)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Ours()", "k-NN"]
    ours, theirs = (bars.lines[0] for bars in ax.containers)
    assert (ours.get_xdata()[0], theirs.get_xdata()[0]) == (90, 80)
    assert ours.get_color() != theirs.get_color()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install .*\[plot\]"):
        plots.plot_comparison(nearhull.Comparison())
