"""The speed and accuracy of CNNFeatures, exact and fast.

`speed` times a plain timm loop and both precisions in turn, on generated JPEG files.
`eth80` scores both precisions on ETH-80, from the folder that NEARHULL_DATA names.
"""

import argparse
import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

import datasets
from datasets import Array, Split
from nearhull import ConstrainedMutualConvexCone, NearestConvexCone
from nearhull.images import CNNFeatures, load_image_sets
from scoring import accuracies, spread
from timing import table


class Network(NamedTuple):
    """A timm model, and its input size if that is not the published one."""

    model: str
    image_size: int | None = None


NETWORKS = {
    "resnet50": Network("resnet50.a1_in1k"),
    "dinov2-224": Network("vit_small_patch14_dinov2.lvd142m", image_size=224),
    "dinov2-518": Network("vit_small_patch14_dinov2.lvd142m"),
}
PHOTO_SIZES = [(640, 480), (4000, 3000)]
BATCH_SIZE = 8
VIEWS_A_CLASS = (1, 2, 5)
# The splits of set_experiments.py.
SET_SEEDS = range(10)
# A draw of a few views varies much more than a draw of whole objects.
VIEW_SEEDS = range(50)


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Tile scikit-learn's two photos from random offsets. Enlarged ones would decode too easily."""
    width, height = size
    photos = load_sample_images().images
    rng = np.random.default_rng(0)
    paths = [folder / f"{width}x{height}-{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        photo = photos[index % len(photos)]
        rows = np.arange(height) + rng.integers(photo.shape[0])
        columns = np.arange(width) + rng.integers(photo.shape[1])
        pixels = photo.take(rows, axis=0, mode="wrap").take(columns, axis=1, mode="wrap")
        Image.fromarray(pixels).save(path, quality=90)
    return paths


def plain_timm_loop(network: Network) -> Callable[[list[Path]], Array]:
    """Return a function from files to features that uses only Pillow, timm and torch."""
    options = {} if network.image_size is None else {"img_size": network.image_size}
    model = timm.create_model(network.model, pretrained=True, num_classes=0, **options).eval()
    config = timm.data.resolve_model_data_config(model)
    if network.image_size is not None:
        config["input_size"] = (3, network.image_size, network.image_size)
    transform = timm.data.create_transform(**config)

    @torch.inference_mode()
    def extract(paths: list[Path]) -> Array:
        features = []
        for start in range(0, len(paths), BATCH_SIZE):
            batch = paths[start : start + BATCH_SIZE]
            pixels = [transform(Image.open(path).convert("RGB")) for path in batch]
            features.append(model(torch.stack(pixels)))
        return torch.cat(features).numpy()

    return extract


def transformer(network: Network, precision: str) -> CNNFeatures:
    return CNNFeatures(
        network.model,
        image_size=network.image_size,
        precision=precision,
        batch_size=BATCH_SIZE,
        device="cpu",
        progress=False,
    )


def cosines(first: Array, second: Array) -> str:
    """The mean and the lowest cosine between matching rows."""
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    values = (first * second).sum(axis=1) / norms
    return f"{values.mean():.4f} ({values.min():.4f})"


def speed_cells(network: Network, paths: list[Path], rounds: int) -> list[str]:
    """Each side's rate and its ratio to the plain loop, and then how close fast is to exact."""
    exact = transformer(network, "exact").fit(paths)
    fast = copy.copy(exact).set_params(precision="fast")
    sides = {"plain": plain_timm_loop(network), "exact": exact.transform, "fast": fast.transform}
    for extract in sides.values():
        # The first batch pays for choosing kernels.
        extract(paths[:BATCH_SIZE])

    rates = {name: [] for name in sides}
    features = {}
    for _ in range(rounds):
        for name, extract in sides.items():
            start = time.perf_counter()
            features[name] = extract(paths)
            rates[name].append(len(paths) / (time.perf_counter() - start))
    np.testing.assert_allclose(features["exact"], features["plain"], rtol=0, atol=1e-4)

    cells = [f"{median(rates['plain']):.1f}"]
    for name in ("exact", "fast"):
        ratios = np.divide(rates[name], rates["plain"])
        cells.append(f"{median(rates[name]):.1f} ({median(ratios):.2f}x)")
    return [*cells, cosines(features["fast"], features["exact"])]


def speed(args: argparse.Namespace) -> None:
    header = ["Network", "JPEG size", "Plain timm", "Exact", "Fast", "Cosine, mean (lowest)"]
    with TemporaryDirectory() as folder:
        photos = {size: write_photos(Path(folder), size, args.images) for size in PHOTO_SIZES}
        rows = (
            [name, f"{width} x {height}", *speed_cells(NETWORKS[name], paths, args.rounds)]
            for name in args.networks
            for (width, height), paths in photos.items()
        )
        table(header, rows)


def eth80_features(name: str, precision: str, view_step: int, cache: Path | None) -> Array:
    """The features of every `view_step`th view, shaped (n_objects, n_views, n_features)."""
    file = None if cache is None else cache / f"{name}-{precision}-{view_step}.npy"
    if file is not None and file.exists():
        return np.load(file)
    archive = datasets.path_of("eth80_images.zip")
    if archive is None:
        raise FileNotFoundError("eth80_images.zip is not in the folder that NEARHULL_DATA names")
    with TemporaryDirectory() as folder, ZipFile(archive) as files:
        files.extractall(folder)
        objects, _ = load_image_sets(Path(folder, "eth80"))
        views = [paths[::view_step] for paths in objects]
        features = np.stack(transformer(NETWORKS[name], precision).fit_transform(views))
    if file is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, features)
    return features


def single_views(objects: Array, count: int, seed: int) -> Split:
    """One view each of `count` objects a class trains. Each view of five others is a query."""
    split = datasets.eth80(list(objects), seed)
    rng = np.random.default_rng(seed)
    n_views = objects.shape[1]
    chosen = np.concatenate([np.flatnonzero(split.y == label)[:count] for label in range(8)])
    examples = np.array([split.X[index][rng.integers(n_views)] for index in chosen])
    queries = np.concatenate(split.queries)
    return Split(examples, split.y[chosen], queries, np.repeat(split.truth, n_views))


def accuracy_cells(objects: Array) -> Iterator[str]:
    splits = [datasets.eth80(list(objects), seed) for seed in SET_SEEDS]
    yield spread(accuracies(ConstrainedMutualConvexCone(), splits)[0], digits=2)
    for count in VIEWS_A_CLASS:
        splits = map(partial(single_views, objects, count), VIEW_SEEDS)
        yield spread(accuracies(NearestConvexCone(), splits)[0])


def eth80(args: argparse.Namespace) -> None:
    def rows() -> Iterator[list[str]]:
        for name in args.networks:
            exact = eth80_features(name, "exact", args.view_step, args.cache)
            yield [name, "exact", *accuracy_cells(exact), ""]
            fast = eth80_features(name, "fast", args.view_step, args.cache)
            closeness = cosines(np.concatenate(fast), np.concatenate(exact))
            yield [name, "fast", *accuracy_cells(fast), closeness]

    views = [f"Views, {count} a class" for count in VIEWS_A_CLASS]
    table(["Network", "Precision", "Sets", *views, "Cosine, mean (lowest)"], rows())


def main() -> None:
    experiments = {"speed": speed, "eth80": eth80}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments, nargs="?", default="speed")
    parser.add_argument(
        "--networks", nargs="+", choices=NETWORKS, default=["resnet50", "dinov2-224"]
    )
    parser.add_argument("--images", type=int, default=16, help="files of each size to time")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--view-step", type=int, default=1, help="use every nth view of ETH-80")
    parser.add_argument("--cache", type=Path, help="a folder that keeps ETH-80's features")
    args = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} thread(s)\n")
    experiments[args.experiment](args)


if __name__ == "__main__":
    main()
