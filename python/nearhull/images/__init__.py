"""From folders of images to feature vectors. Needs the `images` extra when used."""

from ._cnn import CNNFeatures
from ._fine_tuning import FineTunedCNN
from ._folders import list_images, load_image_sets, load_images
from ._pixels import PixelFeatures

__all__ = [
    "CNNFeatures",
    "FineTunedCNN",
    "PixelFeatures",
    "list_images",
    "load_image_sets",
    "load_images",
]
