"""A timm network without its classifier, with its preprocessing: loading, running and saving."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..support.arrays import as_count
from ..support.extras import require
from ..support.job import blocks
from ._checks import check_positive
from ._devices import full_precision, memory_format
from ._inputs import Images, Rows
from ._levels import Picture
from ._networks import create_network, is_built_in, load_weights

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


class Backbone:
    """A network from images to pooled features, with no dropout and fixed batch statistics.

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
        self.network: Any = network.eval().requires_grad_(False)
        self._move_to(torch.device("cpu"))
        # A copy of a network that ran on a GPU would otherwise keep tensors there.
        self._clear_bias_caches()
        self.architecture = architecture
        self.preprocessing = preprocessing
        try:
            _, self.n_features = self._probe().shape
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ValueError(
                f"{architecture} does not turn an RGB image of input_size "
                f"{preprocessing['input_size']} into one vector: {error}"
            ) from error
        if self.n_features == 0:
            raise ValueError(f"{architecture} gives no features without its classifier.")

    @classmethod
    def load(cls, model: str, weights: str | os.PathLike[str] | None) -> Backbone:
        """Build timm's `model` with its published weights, or with those in the file `weights`."""
        timm = require("timm", "images")
        if not isinstance(model, str):
            raise ValueError(
                f"model must be the name of a timm model, got {model!r}. "
                "A local file goes in weights=, beside the name of its architecture."
            )
        network = create_network(model, pretrained=weights is None)
        if weights is not None:
            load_weights(network, weights, model)
        config = network.pretrained_cfg
        # The tag can change the network's input size, so it stays where timm knows it.
        architecture = f"{config['architecture']}.{config.get('tag')}"
        if not is_built_in(architecture):
            architecture = config["architecture"]
        preprocessing = _check_preprocessing(timm.data.resolve_model_data_config(network))
        return cls(network, architecture, preprocessing)

    def extract(self, images: Images, batch_size: int | None, device: Any, progress: bool) -> Rows:
        """Return the features of `images`, shaped (n_images, n_features)."""
        torch = require("torch", "images")
        if batch_size is None:
            batch_size = _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE
        batches = [range(len(images))[block] for block in blocks(len(images), batch_size)]
        rows = np.empty((len(images), self.n_features), dtype=np.float32)
        self._move_to(device)
        with (
            full_precision(device),
            torch.inference_mode(),
            tqdm(total=len(images), unit="image", leave=False, disable=not progress) as bar,
            closing(self.inputs(images, batches, device)) as inputs,
        ):
            for batch, pixels in zip(batches, inputs, strict=True):
                rows[batch.start : batch.stop] = self.network(pixels).cpu().numpy()
                bar.update(len(batch))
        images.warn_if_nearly_black()
        return rows

    @contextmanager
    def trainable(self, device: Any) -> Iterator[None]:
        """Let correct gradients reach every weight of the network, on `device`.

        The layers stay in evaluation mode: small batches would spoil their batch statistics.
        """
        torch = require("torch", "images")
        self._move_to(device)
        with ExitStack() as undo:
            self.network.requires_grad_(True)
            undo.callback(self.network.requires_grad_, False)
            undo.callback(self._clear_bias_caches)
            for layer in self._layers_with_bias_cache():
                # Only the layer's own flag is set, since `train` would reach its children.
                layer.training = True
                undo.callback(layer.eval)
            if memory_format(device) == torch.contiguous_format:
                # Networks that permute their activations bring channels-last back by themselves.
                for layer in self.network.modules():
                    if isinstance(layer, torch.nn.BatchNorm2d):
                        undo.enter_context(layer.register_forward_pre_hook(_contiguous_inputs))
            yield

    def inputs(
        self, images: Images, batches: Sequence[Sequence[int]], device: Any
    ) -> Generator[Tensor, None, None]:
        """Yield the network's input for each batch of indices, with at most two in memory."""
        torch = require("torch", "images")
        resize = _Resize(self.preprocessing)
        _, height, width = self.preprocessing["input_size"]
        # At full size, since broadcasting over three interleaved channels does not vectorise.
        mean, std = (
            torch.tensor(self.preprocessing[key], device=device).repeat(height, width, 1)
            for key in ("mean", "std")
        )

        def prepare(index: int) -> NDArray[Any]:
            return resize(images.decode(index))

        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            ahead = _map_ahead(pool, prepare, batches[0])
            for following in [*batches[1:], ()]:
                levels = torch.from_numpy(np.stack(list(ahead)))
                # The next batch is decoded while the network runs on this one.
                ahead = _map_ahead(pool, prepare, following)
                pixels = levels.to(device).float().div_(255).sub_(mean).div_(std)
                yield pixels.permute(0, 3, 1, 2).contiguous(memory_format=memory_format(device))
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
        if not is_built_in(architecture):
            raise ValueError(f"The saved architecture {architecture!r} is not built into timm.")
        preprocessing = _check_preprocessing(state["preprocessing"])
        network = create_network(architecture, pretrained=False)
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

    def _move_to(self, device: Any) -> None:
        self.network.to(device, memory_format=memory_format(device))

    def _layers_with_bias_cache(self) -> list[Any]:
        """Return the attention layers that read their biases from a cache, except in training.

        TinyViT, LeViT, EfficientFormer and EfficientViT have them.
        """
        return [layer for layer in self.network.modules() if hasattr(layer, "attention_bias_cache")]

    def _clear_bias_caches(self) -> None:
        for layer in self._layers_with_bias_cache():
            layer.attention_bias_cache.clear()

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


class _Resize:
    """timm's resizing and cropping, to levels from 0 to 255 of shape (height, width, 3).

    It runs in worker threads and does no torch arithmetic, which would start a team of threads
    in each.
    """

    def __init__(self, preprocessing: dict[str, Any]) -> None:
        create = require("timm.data", "images").create_transform
        self._rgb = create(**preprocessing, normalize=False)
        # Pillow resizes floats one channel at a time. A border takes that channel's mean.
        self._channels = [
            create(**preprocessing | {"mean": [mean]}, normalize=False)
            for mean in preprocessing["mean"]
        ]

    def __call__(self, picture: Picture) -> NDArray[Any]:
        if not isinstance(picture, np.ndarray):
            levels: NDArray[np.uint8] = self._rgb(picture).numpy()
            return levels.transpose(1, 2, 0)
        pillow = require("PIL.Image", "images")
        planes = [
            transform(pillow.fromarray(picture[:, :, channel])).numpy()[0]
            for channel, transform in enumerate(self._channels)
        ]
        # Bicubic resizing overshoots at edges, which 8-bit resizing clips too.
        return np.dstack(planes).clip(0, 255)


def _map_ahead(
    pool: ThreadPoolExecutor, function: Callable[[int], NDArray[Any]], indices: Sequence[int]
) -> Iterator[NDArray[Any]]:
    try:
        return pool.map(function, indices)
    # Pools take no work once the main thread has returned, though other threads may still run.
    except RuntimeError:
        return map(function, indices)


def _contiguous_inputs(layer: Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor.contiguous() for tensor in inputs)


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
