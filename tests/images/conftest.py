"""Generated pictures, the reference network, and a round trip of fitted state."""

import io
import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def stripes():
    """Six sets of two or three noisy RGB arrays, striped across or down, and their labels."""
    rng = np.random.default_rng(0)

    def picture(label):
        height, width = rng.integers(40, 70, size=2)
        position = np.indices((height, width))[int(label == "down")]
        wave = np.sin(position * rng.uniform(0.5, 0.9) + rng.uniform(0, 6))
        noise = rng.uniform(-20, 20, (height, width, 3))
        return (128 + wave[:, :, None] * rng.uniform(60, 100, 3) + noise).astype(np.uint8)

    labels = np.array(["across", "down"] * 3)
    sizes = [2, 3, 3, 2, 2, 2]
    return [[picture(y) for _ in range(n)] for y, n in zip(labels, sizes, strict=True)], labels


@pytest.fixture(scope="session")
def timm_features():
    """A function from RGB arrays to features, written as timm's own examples are."""
    import timm
    import torch
    from PIL import Image

    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def features(arrays):
        with torch.no_grad():
            return network(torch.stack([transform(Image.fromarray(a)) for a in arrays])).numpy()

    return features


@pytest.fixture
def round_trip():
    """A function that rebuilds an estimator from nothing but JSON and plain arrays."""

    def rebuild(estimator):
        arrays = []

        def put(array):
            assert isinstance(array, np.ndarray)
            arrays.append(array)
            return {"array": f"arr_{len(arrays) - 1}"}

        header = json.dumps(estimator.__nearhull_state__(), default=put, allow_nan=False)
        buffer = io.BytesIO()
        np.savez(buffer, *arrays)
        buffer.seek(0)
        with np.load(buffer, allow_pickle=False) as saved:
            state = json.loads(
                header, object_hook=lambda d: saved[d["array"]] if "array" in d else d
            )
        fresh = type(estimator)(**estimator.get_params())
        fresh.__nearhull_restore__(state)
        return fresh

    return rebuild
