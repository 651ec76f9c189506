"""The experiments of Sogi et al. (2018), where a query is a set."""

from collections.abc import Callable, Iterator
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import matplotlib.pyplot as plt
import numpy as np

import datasets
import nearhull as nh
from datasets import Array, Split
from nearhull.comparison.baselines import CosineClassMean
from nearhull.images import CNNFeatures, FineTunedCNN, PixelFeatures, load_image_sets
from rivals import baselines
from scoring import accuracies, scored, spread
from timing import DOCS, table

SEEDS = range(10)


def methods() -> dict[str, Any]:
    """By the papers' acronyms, with default settings."""
    subspaces = {
        "MSM": nh.MutualSubspace,
        "CMSM": nh.ConstrainedMutualSubspace,
        "OMSM": nh.OrthogonalMutualSubspace,
    }
    return {
        "MCM": nh.MutualConvexCone(),
        "CMCM": nh.ConstrainedMutualConvexCone(),
        **{name: kind() for name, kind in subspaces.items()},
        **{f"K{name}": kind(kernel="rbf") for name, kind in subspaces.items()},
        "Affine hulls": nh.MutualAffineHull(),
        "Convex hulls": nh.MutualConvexHull(),
        **baselines(),
    }


def softmax() -> dict[str, Any]:
    """The paper's head, trained on frozen features."""
    return {"Softmax": FineTunedCNN(None, random_state=0, progress=False)}


def as_published(subspace: tuple[int, int, int], cone: tuple[int, int, int]) -> dict[str, Any]:
    """With the paper's dimensions of a class, a query and the projection."""
    return {
        "MCM": nh.MutualConvexCone(*cone[:2]),
        "CMCM": nh.ConstrainedMutualConvexCone(*cone[:2], n_discriminants=cone[2]),
        "MSM": nh.MutualSubspace(*subspace[:2]),
        "CMSM": nh.ConstrainedMutualSubspace(*subspace[:2], n_discriminants=subspace[2]),
    }


def beside_paper(
    models: dict[str, Any], splits: list[Split], published: dict[str, Any], paper: dict[str, float]
) -> str:
    """Defaults, the paper's dimensions and the paper's figure, side by side."""

    def rows() -> Iterator[list[object]]:
        for name, model in models.items():
            theirs = scored(published[name], splits)[0] if name in published else ""
            yield [name, *scored(model, splits), theirs, paper.get(name, "")]

    return table(
        ["Method", "Accuracy (%)", "Time a query", "With the paper's dimensions", "Paper"], rows()
    )


def eth80_splits(objects: list[Array], trained: int = 5) -> list[Split]:
    return [datasets.eth80(objects, seed, trained) for seed in SEEDS]


def eth80() -> str:
    paper = {"Softmax": 89.5, "MSM": 88.0, "CMSM": 89.0, "MCM": 90.5, "CMCM": 92.5}
    splits, published = (
        eth80_splits(datasets.eth80_objects()),
        as_published((55, 10, 30), (30, 7, 85)),
    )
    return beside_paper(methods() | softmax(), splits, published, paper)


def faces(splits: list[Split], models: dict[str, Any]) -> str:
    paper = {"Softmax": 95.78, "MSM": 95.99, "CMSM": 96.25, "MCM": 95.16, "CMCM": 96.45}
    return beside_paper(models, splits, as_published((20, 5, 520), (20, 5, 530)), paper)


def few_objects() -> str:
    objects, counts = datasets.eth80_objects(), (1, 2, 3, 5)
    models = {
        name: model
        for name, model in (methods() | softmax()).items()
        if name[0] not in "OKA" and name != "Convex hulls"
    }
    errors = {
        name: [100 - np.array(accuracies(model, eth80_splits(objects, n))[0]) for n in counts]
        for name, model in models.items()
    }
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    for name, runs in errors.items():
        axes.plot(counts, np.mean(runs, axis=1), "o-" if name.isupper() else "s--", label=name)
    axes.set(xlabel="training objects a class", ylabel="error (%)", xticks=counts, ylim=0)
    axes.legend(ncols=2, fontsize="small")
    figure.savefig(DOCS / "img" / "few-objects.png", dpi=100)
    header = ["Error (%)", *(f"{count} object{'s' * (count > 1)}" for count in counts)]
    return table(header, ([name, *map(spread, runs)] for name, runs in errors.items()))


@cache
def image_features() -> dict[str, list[Array]]:
    """The objects of ETH-80 by each of our transformers, from the image files."""
    if (archive := datasets.path_of("eth80_images.zip")) is None:
        raise FileNotFoundError("eth80_images.zip is not in the folder that NEARHULL_DATA names")
    transformers = {
        "Pixels": PixelFeatures(32),
        "FFT": PixelFeatures(32, fft=True),
        "CNN": CNNFeatures(),
    }
    with TemporaryDirectory() as folder, ZipFile(archive) as files:
        files.extractall(folder)
        paths, _ = load_image_sets(f"{folder}/eth80")
        return {
            name: transformer.fit_transform(paths) for name, transformer in transformers.items()
        }


def by_feature() -> str:
    features = image_features()
    # The paper's accuracies on its hand shapes, by pixels, FFT and CNN.
    paper = {
        "MSM": "77.5, 82.3, 98.9",
        "CMSM": "82.9, 91.2, 99.0",
        "KMSM": "87.5, 92.9, -",
        "KCMSM": "90.7, 94.2, -",
        "KOMSM": "90.6, 94.3, -",
        "MCM": "-, -, 98.5",
        "CMCM": "-, -, 99.1",
        "Softmax": "-, -, 98.9",
    }
    rows = (
        [
            name,
            *(scored(model, eth80_splits(objects))[0] for objects in features.values()),
            paper.get(name, ""),
        ]
        for name, model in (methods() | softmax()).items()
    )
    return table(["Accuracy (%)", *features, "Paper, on hand shapes"], rows)


def uneven() -> str:
    draws = datasets.uneven_sets()

    def rows() -> Iterator[list[str]]:
        for name, model in (methods() | {"Cosine class mean": CosineClassMean()}).items():
            means = [np.mean(accuracies(model, splits)[0]) for splits in draws.values()]
            yield [name, *(f"{value:.1f}" for value in (*means, np.mean(means)))]

    return table(["Accuracy (%)", *draws, "Mean"], rows())


ALL: dict[str, Callable[[], str]] = {
    "eth80": eth80,
    "few-objects": few_objects,
    "features": by_feature,
    "uneven": uneven,
    "yaleb": lambda: faces([datasets.yaleb()], methods()),
    "multi-pie": lambda: faces([datasets.multi_pie(seed) for seed in SEEDS], methods() | softmax()),
}
