"""Pictures of classifiers and their answers. They need the ``plot`` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from .calibration.audit import Suspect
from .comparison import Comparison
from .comparison.baselines import baselines
from .gallery.explanation import Explanation
from .images._decoding import decode
from .support.arrays import as_count, as_rows
from .support.extras import require
from .support.labels import as_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Picture: TypeAlias = ArrayLike | str | os.PathLike[str]
Pictures: TypeAlias = Sequence[Picture] | Mapping[Any, Picture] | Callable[[Any], Picture]

__all__ = ["plot_audit", "plot_comparison", "plot_explanation", "plot_regions", "plot_scores"]

_OURS = "#2a7ab0"
_OTHERS = "#d9822b"
_AUDIT_COLUMNS = 6


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    return ax


def _plain(label: object) -> str:
    """Text between dollar signs would be read as mathematics."""
    return str(label).replace("$", r"\$")


def _is_inside(model: Any, points: Any) -> NDArray[np.bool_]:
    """Whether each point lies in the model of some class."""
    if hasattr(model, "steps"):
        return _is_inside(model[-1], model[:-1].transform(points) if len(model) > 1 else points)
    if not hasattr(model, "distances"):
        return np.zeros(len(points), bool)
    return np.asarray((model.distances(points) == 0).any(axis=1))


def plot_regions(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    *,
    resolution: int = 250,
    ax: Axes | None = None,
) -> Axes:
    """The plane, coloured by a fitted classifier of two features, and the samples `X` on it.

    Class models are darker, and what `RejectUnknown` rejects is white.

    Parameters
    ----------
    model : fitted classifier or pipeline
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,)
    resolution : int, default=250
        The points along each side of the grid that is classified.
    ax : matplotlib Axes, default=None
        Where to draw. By default on a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    points = as_rows(X, "X", 2)
    labels, size = as_labels(y, len(points)), as_count(resolution, "resolution")
    ax = _axes(ax, (5.5, 4.5))
    margin = 0.15 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    grid: Any = np.stack(np.meshgrid(*np.linspace(low, high, size).T), axis=-1).reshape(-1, 2)
    if hasattr(X, "columns"):
        frame: Any = type(X)
        grid = frame(dict(zip(X.columns, grid.T, strict=True)))
        ax.set(xlabel=_plain(X.columns[0]), ylabel=_plain(X.columns[1]))
    predicted, classes = model.predict(grid), model.classes_
    opacity = np.where(_is_inside(model, grid), 0.5, 0.2)
    colours = require("matplotlib", "plot").colormaps["tab10" if len(classes) <= 10 else "tab20"]
    picture, handles = np.zeros((len(predicted), 4)), []
    for index, label in enumerate(classes):
        colour, here = colours(index % colours.N), predicted == label
        picture[here], picture[here, 3] = colour, opacity[here]
        across, up = points[labels == label].T
        handles.append(ax.scatter(across, up, s=16, color=colour, edgecolors="w", lw=0.4))
    extent = (low[0], high[0], low[1], high[1])
    ax.imshow(
        picture.reshape(size, size, 4), origin="lower", extent=extent, aspect="auto", zorder=0
    )
    if len(classes) <= colours.N:
        ax.legend(handles, list(map(_plain, classes)), fontsize="small")
    return ax


def _picture(image: Any) -> NDArray[Any]:
    if not isinstance(image, str | os.PathLike):
        return np.asarray(image)
    pixels = np.asarray(decode(image, str(image)))
    if pixels.dtype == np.uint8:
        return pixels
    # The brightest level is shown as white, or 12-bit data in a 16-bit file would look black.
    stretched: NDArray[Any] = pixels / pixels.max()
    return stretched


def _found(ids: list[Any], images: Pictures | None) -> list[Picture]:
    """The image or path of each sample."""
    if images is not None:
        return [images(id_) if callable(images) else images[id_] for id_ in ids]
    if not all(isinstance(id_, str) for id_ in ids):
        raise ValueError("the sample ids are not paths, so pass the gallery as images=")
    return ids


def plot_explanation(
    explanation: Explanation,
    query: Picture,
    images: Pictures | None = None,
    *,
    most: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """A query beside the gallery images that explain it, with their weights.

    Parameters
    ----------
    explanation : Explanation
    query : image array or path
        For a set, one of its frames.
    images : sequence, mapping or callable, default=None
        Gives the image array or path for a sample id. By default the ids are paths.
    most : int, default=6
        The most gallery images to show.
    ax : matplotlib Axes, default=None
        Where to draw. By default on a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    ids = explanation.sample_ids[: as_count(most, "most")].tolist()
    weights = explanation.weights
    captions = ["similar"] * len(ids) if weights is None else [f"weight {w:.2f}" for w in weights]
    panels = zip([query, *_found(ids, images)], ["query", *captions], strict=False)
    # The query stands apart, and the title needs the width of a few images.
    slots = max(len(ids), 4) + 1.4
    ax = _axes(ax, (1.2 * slots, 1.75))
    ax.set_axis_off()
    for place, (image, caption) in enumerate(panels):
        inset = ax.inset_axes(((place + 0.4 * (place > 0)) / slots, 0.0, 0.92 / slots, 1.0))
        inset.imshow(_picture(image), cmap="gray")
        inset.set(xticks=[], yticks=[], xlabel=caption)
    ax.set_title(_plain(_verdict(explanation)), loc="left", fontsize="medium")
    return ax


def _verdict(answer: Explanation) -> str:
    verdict = f"Class {answer.nearest} is nearest, at a distance of {answer.distance:.3g}."
    if answer.runner_up is not None:
        verdict += f" Next is class {answer.runner_up}, at {answer.runner_up_distance:.3g}."
    return verdict if answer.label == answer.nearest else f"Rejected as {answer.label}.\n{verdict}"


def plot_audit(
    suspects: Sequence[Suspect],
    images: Pictures | None = None,
    *,
    most: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """The samples whose labels are least likely, each with the label that is suggested for it.

    Parameters
    ----------
    suspects : list of Suspect
        The result of `audit`.
    images : sequence, mapping or callable, default=None
        Gives the image array or path for a sample id. By default the ids are paths.
    most : int, default=12
        The most images to show.
    ax : matplotlib Axes, default=None
        Where to draw. By default on a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    shown = suspects[: as_count(most, "most")]
    if not shown:
        raise ValueError("there are no suspects to show")
    pictures = _found([suspect.sample_id for suspect in shown], images)
    columns = min(len(shown), _AUDIT_COLUMNS)
    rows = -(-len(shown) // columns)
    ax = _axes(ax, (1.6 * columns, 1.9 * rows))
    ax.set_axis_off()
    for place, (suspect, picture) in enumerate(zip(shown, pictures, strict=True)):
        row, column = divmod(place, columns)
        inset = ax.inset_axes(
            (column / columns, 1 - (row + 0.75) / rows, 0.92 / columns, 0.72 / rows)
        )
        inset.imshow(_picture(picture), cmap="gray")
        inset.set(xticks=[], yticks=[])
        caption = f"{suspect.label} ({suspect.probability:.0%})\nperhaps {suspect.suggestion}"
        inset.set_xlabel(_plain(caption), fontsize="small")
    return ax


def plot_scores(
    model: BaseEstimator,
    known: Iterable[object],
    unknown: Iterable[object] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The scores of known and unknown queries under a fitted `RejectUnknown`, and its threshold.

    Parameters
    ----------
    model : fitted RejectUnknown, or a pipeline that ends in one
    known : queries of enrolled classes
        In the form that `predict` takes.
    unknown : queries of other classes, default=None
    ax : matplotlib Axes, default=None
        Where to draw. By default on a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    threshold = (model[-1] if hasattr(model, "steps") else model).threshold_
    given = {"known": (known, _OURS), "unknown": (unknown, _OTHERS)}
    scores = {name: model.score_samples(X) for name, (X, _) in given.items() if X is not None}
    ax = _axes(ax, (5.5, 3.5))
    bins = np.histogram_bin_edges(np.concatenate(list(scores.values())), 40).tolist()
    for name, values in scores.items():
        label = f"{name}: {np.mean(values < threshold):.0%} rejected"
        ax.hist(values, bins, alpha=0.65, color=given[name][1], label=label)
    ax.axvline(threshold, color="k", linestyle="--", label="threshold")
    ax.set(xlabel="score (higher looks more known)", ylabel="queries")
    ax.legend(fontsize="small")
    return ax


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The accuracy and spread of each method from `compare`, with its time a query.

    Parameters
    ----------
    comparison : Comparison
    ax : matplotlib Axes, default=None
        Where to draw. By default on a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    scale = 100 if comparison.scoring.endswith("accuracy") else 1
    ax = _axes(ax, (7.5, 0.3 * len(comparison) + 0.8))
    kinds = {}
    for place, row in enumerate(comparison):
        kind, colour = ("baseline", _OTHERS) if row.method in baselines() else ("nearhull", _OURS)
        kinds[kind] = ax.errorbar(
            scale * row.accuracy, place, xerr=scale * row.spread, fmt="o", color=colour, capsize=3
        )
    ax.legend(kinds.values(), kinds.keys(), fontsize="small", loc="upper left")
    places = range(len(comparison))
    ax.set_yticks(places, [_plain(row.method) for row in comparison])
    times = [f"{1e3 * row.seconds_per_query:.3f} ms" for row in comparison]
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, times)
    right.set_ylabel("time a query")
    name = comparison.scoring.replace("_", " ") + (" (%)" if scale == 100 else "")
    ax.set(xlabel=f"{name}, with its spread over the folds", ylim=(len(comparison) - 0.5, -0.5))
    ax.grid(axis="x", alpha=0.3)
    return ax
