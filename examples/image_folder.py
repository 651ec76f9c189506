"""From a folder of images to a gallery that is saved, grows, says "unknown" and explains itself.

The folder is laid out as class/image, with four classes or more and about ten images in each.
Without one, a small folder is written from scikit-learn's digits. Needs the images extra.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import nearhull
from nearhull.images import CNNFeatures, load_images

Photos = dict[str, list[Path]]


def write_digits(folder: Path) -> Path:
    """Twenty images each of four digits."""
    digits = load_digits()
    for name, digit in {"four": 4, "one": 1, "six": 6, "zero": 0}.items():
        (folder / name).mkdir(parents=True)
        for index, pixels in enumerate(digits.images[digits.target == digit][:20]):
            grey = (255 - 15 * pixels).astype(np.uint8)
            Image.fromarray(grey).save(folder / name / f"{index:02}.png")
    return folder


def build(gallery: Photos, network: str, file: Path) -> None:
    """Fit on some classes, with a threshold that rejects a tenth of their new images, and save."""
    classifier = nearhull.RejectUnknown(nearhull.NearestConvexHull(), false_reject_rate=0.1)
    model = make_pipeline(CNNFeatures(network), Normalizer(), classifier)
    paths = [path for photos in gallery.values() for path in photos]
    model.fit(paths, [path.parent.name for path in paths], rejectunknown__sample_ids=paths)
    nearhull.save(model, file)
    print(f"Saved a gallery of {', '.join(model.classes_)}", flush=True)


def serve(file: Path, newcomer: str, photos: list[Path], queries: list[Path]) -> None:
    """Load the gallery, enrol one more class, and answer the queries."""
    model = nearhull.load(file)
    features, classifier = model[:-1], model[-1]
    classifier.enroll(features.transform(photos), [newcomer] * len(photos), sample_ids=photos)
    print(f"Loaded it in a new process, and enrolled {newcomer}")
    for query, answer in zip(queries, classifier.explain(features.transform(queries)), strict=True):
        sample = Path(answer.sample_ids[0])
        print(
            f"{query.parent.name}/{query.name} is {answer.label}: "
            f"{answer.nearest} is at {answer.distance:.2f}, with a weight of "
            f"{answer.weights[0]:.2f} on {sample.parent.name}/{sample.name}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--model", default="resnet50.a1_in1k", help="the name of a timm model")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        paths, _ = load_images(arguments.folder or write_digits(Path(scratch, "digits")))
        photos: Photos = {}
        for path in paths:
            photos.setdefault(path.parent.name, []).append(path)
        if len(photos) < 4:
            parser.error("the folder needs four classes or more")

        # One image of each class is a query. One class comes late, and one is never enrolled.
        queries = [images.pop() for images in photos.values()]
        *known, newcomer, _stranger = photos
        file = Path(scratch, "gallery.npz")
        build({name: photos[name] for name in known}, arguments.model, file)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(serve, file, newcomer, photos[newcomer], queries).result()


if __name__ == "__main__":
    main()
