"""The softmax of minus the squared distances, and the temperature that makes it honest."""

from typing import NamedTuple

import numpy as np

from ..support.arrays import Doubles
from .held_out import HeldOut

# In units of the spread within classes: where nothing can be held out, and what few rows lean to.
# Embeddings of images and sentences have needed 0.04 to 0.6, and most of them about this.
DEFAULT_TEMPERATURE = 0.15
_TEMPERATURES = DEFAULT_TEMPERATURE * 2 ** np.arange(-7, 4, 1 / 8)
# A row costs no more than this, so that a few wrong labels do not set the temperature.
_LARGEST_LOSS = 8.0


class Margins(NamedTuple):
    """Squared distances less each query's least: of its nearest classes, and of its own."""

    rivals: Doubles
    own: Doubles

    @classmethod
    def of(cls, held_out: HeldOut, unit: float, width: int) -> "Margins":
        """In units of `unit`. The own class and missing ones are infinitely far rivals."""
        squares = held_out.nearest.distances**2 / unit
        own = held_out.own**2 / unit
        # The own class is counted apart, whether or not it is among the nearest.
        is_own = squares == own[:, None]
        is_own &= is_own.cumsum(axis=1) == 1
        rivals = np.full((len(own), width), np.inf)
        rivals[:, : squares.shape[1]] = np.where(is_own, np.inf, squares - squares[:, :1])
        return cls(rivals, own - squares[:, 0])

    @classmethod
    def concatenate(cls, parts: list["Margins"]) -> "Margins":
        """Those of all folds."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def losses(self, temperatures: float | Doubles) -> Doubles:
        """Minus the logarithm of the probability of each query's own class."""
        own = self.own / temperatures
        rivals = np.exp(-self.rivals / np.reshape(temperatures, (-1, 1))).sum(axis=1)
        losses: Doubles = own + np.log(rivals + np.exp(-own))
        return losses


class Fit(NamedTuple):
    """The best temperature, and each query's loss under it."""

    temperature: float
    losses: Doubles


def fit_temperature(margins: Margins, expected: float = DEFAULT_TEMPERATURE) -> Fit:
    """The least total loss. A prior keeps a few rows that are all right from claiming certainty."""
    losses = np.array([margins.losses(each).clip(max=_LARGEST_LOSS) for each in _TEMPERATURES])
    prior = np.log(_TEMPERATURES / expected) ** 2 / 2
    best = int(np.argmin(losses.sum(axis=1) + prior))
    return Fit(float(_TEMPERATURES[best]), losses[best])
