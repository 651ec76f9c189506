"""A timm network without its classifier, with its preprocessing: loading, running and saving."""

from __future__ import annotations

import copy
import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .._arrays import as_count
from .._extras import require
from .._job import blocks
from ._checks import check_positive
from ._inputs import Images, Rows

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# On a CPU, larger batches fall out of the cache and run slower.
_CPU_BATCH_SIZE = 8
_GPU_BATCH_SIZE = 64

# Limits what a saved file can make the preprocessing allocate; far above any timm model.
_MAX_RESIZED_SIDE = 4096
_INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "box", "hamming", "lanczos")
_CROP_MODES = ("center", "squash", "border")


def choose_device(name: str | None) -> Any:
    """Return the torch device called `name`, or by default a GPU where there is one."""
    torch = require("torch", "images")
    if name is None:
        has_mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    try:
        return torch.empty(0, device=name).device
    # A build of torch without a backend reports it in any of these ways.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(f"device={name!r} cannot be used: {error}") from error


class Backbone:
    """A network from images to pooled features, always in evaluation mode.

    Attributes
    ----------
    network : torch.nn.Module
    architecture : str
        The built-in timm name from which `restore` rebuilds the network.
    preprocessing : dict
        timm's data configuration.
    n_features : int
    """

    def __init__(self, network: Module, architecture: str, preprocessing: dict[str, Any]) -> None:
        torch: Any = require("torch", "images")
        # Pillow's layout, and the faster one for convolutions.
        self.network: Any = network.eval().requires_grad_(False)
        self.network.to(memory_format=torch.channels_last)
        self.architecture = architecture
        self.preprocessing = preprocessing
        try:
            _, self.n_features = self._probe().shape
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ValueError(
                f"{architecture} does not turn an RGB image of input_size "
                f"{preprocessing['input_size']} into one vector: {error}"
            ) from error

    @classmethod
    def load(cls, model: str, weights: str | os.PathLike[str] | None) -> Backbone:
        """Build timm's `model` with its published weights, or with those in the file `weights`."""
        timm = require("timm", "images")
        if not isinstance(model, str):
            raise ValueError(
                f"model must be the name of a timm model, got {model!r}. "
                "A local file goes in weights=, beside the name of its architecture."
            )
        network = _create(model, pretrained=weights is None)
        if weights is not None:
            _load_file(network, weights, model)
        config = network.pretrained_cfg
        # The tag can change the network's input size, so it stays where timm knows it.
        architecture = f"{config['architecture']}.{config.get('tag')}"
        if not _is_built_in(architecture):
            architecture = config["architecture"]
        preprocessing = _check_preprocessing(timm.data.resolve_model_data_config(network))
        return cls(network, architecture, preprocessing)

    def extract(self, images: Images, batch_size: int | None, device: Any, progress: bool) -> Rows:
        """Return the features of `images`, shaped (n_images, n_features)."""
        torch = require("torch", "images")
        if batch_size is None:
            batch_size = _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE
        batches = blocks(len(images), batch_size)
        rows = np.empty((len(images), self.n_features), dtype=np.float32)
        self.network.to(device)
        with (
            torch.inference_mode(),
            tqdm(total=len(images), unit="image", leave=False, disable=not progress) as bar,
            closing(self.inputs(images, batches, device)) as inputs,
        ):
            for batch, pixels in zip(batches, inputs, strict=True):
                rows[batch.start : batch.stop] = self.network(pixels).cpu().numpy()
                bar.update(len(batch))
        return rows

    def inputs(
        self, images: Images, batches: Sequence[Sequence[int]], device: Any
    ) -> Generator[Tensor, None, None]:
        """Yield the network's input for each batch of indices, with at most two in memory."""
        torch = require("torch", "images")
        # The workers stay in 8 bits: arithmetic there would start a team of threads in each.
        resize = require("timm.data", "images").create_transform(
            **self.preprocessing, normalize=False
        )
        _, height, width = self.preprocessing["input_size"]
        # At full size, since broadcasting over three interleaved channels does not vectorise.
        mean, std = (
            torch.tensor(self.preprocessing[key], device=device).repeat(height, width, 1)
            for key in ("mean", "std")
        )

        def prepare(index: int) -> NDArray[np.uint8]:
            pixels: NDArray[np.uint8] = resize(images.decode(index)).numpy()
            return pixels.transpose(1, 2, 0)

        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            ahead = pool.map(prepare, batches[0])
            for following in [*batches[1:], ()]:
                pixels = torch.from_numpy(np.stack(list(ahead)))
                # The next batch is decoded while the network runs on this one.
                ahead = pool.map(prepare, following)
                yield pixels.to(device).float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)
        finally:
            pool.shutdown(cancel_futures=True)

    def export(self) -> dict[str, Any]:
        """Return all that `restore` needs, as JSON values and arrays."""
        weights = self.network.state_dict()
        state = {
            "architecture": self.architecture,
            "preprocessing": copy.deepcopy(self.preprocessing),
            "weights": {key: value.cpu().numpy().copy() for key, value in weights.items()},
        }
        # A hub's configuration can alter a network in ways that its name and weights do not show.
        refusal = (
            f"This network cannot be saved: it differs from timm's built-in {self.architecture} "
            "in more than its weights. Pickle it instead."
        )
        try:
            rebuilt = self.restore(state)
        except ValueError as error:
            raise ValueError(refusal) from error
        if not np.array_equal(rebuilt._probe(), self._on_cpu()._probe()):
            raise ValueError(refusal)
        return state

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Backbone:
        """Rebuild a backbone from an untrusted `state`, reading no file and no URL."""
        torch = require("torch", "images")
        architecture = state["architecture"]
        if not _is_built_in(architecture):
            raise ValueError(f"The saved architecture {architecture!r} is not built into timm.")
        preprocessing = _check_preprocessing(state["preprocessing"])
        network = _create(architecture, pretrained=False)
        try:
            network.load_state_dict(
                {key: torch.tensor(value) for key, value in state["weights"].items()}
            )
        except (AttributeError, RuntimeError, TypeError) as error:
            raise ValueError(f"The saved weights do not fit {architecture}: {error}") from error
        return cls(network, architecture, preprocessing)

    def __getstate__(self) -> dict[str, Any]:
        # A model used on a GPU must unpickle on a machine without one.
        return vars(self._on_cpu())

    def _on_cpu(self) -> Backbone:
        if next(self.network.parameters()).device.type == "cpu":
            return self
        return Backbone(copy.deepcopy(self.network).cpu(), self.architecture, self.preprocessing)

    def _probe(self) -> Rows:
        """Return the features of one fixed input. The network must be on the CPU."""
        torch = require("torch", "images")
        shape = (1, *self.preprocessing["input_size"])
        pixels = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        with torch.no_grad():
            features: Rows = self.network(torch.from_numpy(pixels)).numpy()
        return features


def _is_built_in(name: Any) -> bool:
    # Whole names only: timm's own `is_model` ignores what follows the first dot.
    timm = require("timm", "images")
    return isinstance(name, str) and (name in timm.list_pretrained() or name in timm.list_models())


def _create(model: str, pretrained: bool) -> Any:
    torch, timm = require("torch", "images"), require("timm", "images")
    try:
        # Initialising the layers would otherwise advance the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            return timm.create_model(model, pretrained=pretrained, num_classes=0)
    except (AssertionError, RuntimeError) as error:
        raise ValueError(
            f"timm cannot build model={model!r}: {error}. timm.list_pretrained() lists its "
            "models. A local file goes in weights=, beside the name of its architecture."
        ) from error


def _load_file(network: Any, weights: str | os.PathLike[str], model: str) -> None:
    if not isinstance(weights, str | os.PathLike) or not Path(weights).expanduser().is_file():
        raise ValueError(f"weights must be the path of an existing file, got {weights!r}.")
    path = str(Path(weights).expanduser())
    try:
        tensors = require("timm.models", "images").load_state_dict(path, weights_only=True)
        missing, unused = network.load_state_dict(tensors, strict=False)
    # The readers of the two formats raise a dozen unrelated types on a bad file.
    except Exception as error:
        raise ValueError(f"Cannot load the weights file {path} into {model}: {error}") from error
    heads = network.pretrained_cfg.get("classifier") or ()
    # The whole top-level module, since some classifiers come with a normalisation of their own.
    removed = {head.split(".")[0] for head in ([heads] if isinstance(heads, str) else heads)}
    unused = [key for key in unused if key.split(".")[0] not in removed]
    if missing or unused:
        cause = f"it lacks {missing[0]}" if missing else f"the network has no {unused[0]}"
        raise ValueError(f"The weights file {path} does not fit {model}: {cause}.")


def _check_preprocessing(config: Any) -> dict[str, Any]:
    """Return the six settings of timm's evaluation transform as JSON values, and no others."""
    try:
        size = [as_count(side, "input_size") for side in config["input_size"]]
        mean = [float(value) for value in config["mean"]]
        std = [check_positive("std", value) for value in config["std"]]
        crop_pct = check_positive("crop_pct", config["crop_pct"])
        interpolation, crop_mode = config["interpolation"], config["crop_mode"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The network's preprocessing is invalid: {error!r}") from error
    if not (
        len(size) == len(mean) == len(std) == size[0] == 3
        and max(size) / min(crop_pct, 1) <= _MAX_RESIZED_SIDE
        and np.isfinite(mean).all()
        and interpolation in _INTERPOLATIONS
        and crop_mode in _CROP_MODES
    ):
        raise ValueError(f"The network's preprocessing is invalid: {config!r}")
    return {
        "input_size": size,
        "mean": mean,
        "std": std,
        "crop_pct": crop_pct,
        "interpolation": interpolation,
        "crop_mode": crop_mode,
    }
