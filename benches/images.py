"""Feature extraction from JPEG files against the bare forward pass.

The bare pass runs the same network, in the same memory layout and batches, on tensors that are
already in memory. The two are timed in turn, and the table gives medians.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from nearhull.images import CNNFeatures

MODELS = ["resnet18.a1_in1k", "resnet50.a1_in1k"]
SIZES = [(128, 128), (640, 480), (1920, 1080), (4000, 3000)]


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Write scikit-learn's two photos, tiled where enlarging would make them cheap to decode."""
    photos = []
    for pixels in load_sample_images().images:
        tile = Image.fromarray(pixels)
        tile = tile.resize((min(tile.width, size[0]), min(tile.height, size[1])))
        photo = Image.new("RGB", size)
        for left in range(0, photo.width, tile.width):
            for top in range(0, photo.height, tile.height):
                photo.paste(tile, (left, top))
        photos.append(photo)
    paths = [folder / f"{size[0]}x{size[1]}-{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        photos[index % len(photos)].save(path, quality=90)
    return paths


def measure(model: str, paths: list[Path], batch_size: int, rounds: int) -> list[float]:
    """Return images a second, bare and from files, and the median of their ratio in a round."""
    features = CNNFeatures(model, batch_size=batch_size, device="cpu", progress=False).fit(paths)
    backbone = features.backbone_
    pixels = torch.randn(len(paths), *backbone.preprocessing["input_size"])
    batches = pixels.contiguous(memory_format=torch.channels_last).split(batch_size)
    bare, files = [], []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        with torch.inference_mode():
            for batch in batches:
                backbone.network(batch)
        middle = time.perf_counter()
        features.transform(paths)
        files.append(len(paths) / (time.perf_counter() - middle))
        bare.append(len(paths) / (middle - start))
    ratios = [ours / limit for ours, limit in zip(files, bare, strict=True)]
    # The first round warms the caches.
    return [statistics.median(values[1:]) for values in (bare, files, ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| Model | JPEG size | Bare pass, images/s | From files, images/s | Ratio |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        photos = {size: write_photos(Path(folder), size, args.images) for size in SIZES}
        for model in args.models:
            for (width, height), paths in photos.items():
                bare, files, ratio = measure(model, paths, args.batch_size, args.rounds)
                row = f"| {model} | {width} x {height} | {bare:.1f} | {files:.1f} | {ratio:.0%} |"
                print(row, flush=True)


if __name__ == "__main__":
    main()
