"""From the photographs of ETH-80 to its classes, with default parameters."""

from zipfile import ZipFile

import numpy as np
import pytest

import datasets
from nearhull import ConstrainedMutualConvexCone
from nearhull.images import CNNFeatures, load_image_sets

pytest.importorskip("timm", reason="needs the images extra")
ARCHIVE = datasets.path_of("eth80_images.zip")


@pytest.mark.skipif(ARCHIVE is None, reason="NEARHULL_DATA does not name the real data")
def test_eth80_from_its_images(tmp_path):
    with ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    # The network learns nothing from `fit`, so one pass serves all ten splits.
    objects = CNNFeatures().fit_transform(load_image_sets(tmp_path / "eth80")[0])
    splits, model = (datasets.eth80(objects, s) for s in range(10)), ConstrainedMutualConvexCone()
    accuracy = np.mean([model.fit(*split[:2]).score(*split[2:]) for split in splits])
    print(f"accuracy: {accuracy:.2%}")
    assert accuracy >= 0.97
