"""Write scikit-learn's digits into the current folder, as photos for `image_folder.py`.

The gallery is as untidy as a real one: a six is filed under "four", and some zeros are under a
second name.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

DIGITS = load_digits()


def write(folder: str, digit: int, turns: range) -> None:
    """Some of the images of one digit."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    images = DIGITS.images[DIGITS.target == digit]
    for turn in turns:
        grey = (255 - 15 * images[turn]).astype(np.uint8)
        Image.fromarray(grey).save(Path(folder, f"{digit}-{turn}.png"))


if __name__ == "__main__":
    write("gallery/zero", 0, range(20))
    write("gallery/nought", 0, range(20, 28))
    write("gallery/four", 4, range(25))
    write("gallery/four", 6, range(25, 26))
    write("gallery/six", 6, range(20))
    write("newcomers/seven", 7, range(10))
    for digit in (0, 4, 6, 7):
        write("queries", digit, range(30, 31))
