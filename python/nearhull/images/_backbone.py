"""A timm network without its classifier, with its preprocessing: loading, running and saving."""

from __future__ import annotations

import copy
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..support.extras import require
from ..support.job import blocks
from ._checks import check_size
from ._devices import full_precision, memory_format, mixed_precision
from ._inputs import Images, Rows
from ._networks import create_network, is_built_in, load_weights, set_input_size
from ._preprocessing import Resize, check_preprocessing, with_image_size

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# On a CPU, larger batches fall out of the cache and run slower.
_CPU_BATCH_SIZE = 8
_GPU_BATCH_SIZE = 64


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
            _, height, width = preprocessing["input_size"]
            raise ValueError(
                f"{architecture} does not turn an RGB image into one vector at an image_size of "
                f"{height} x {width}: {error}"
            ) from error
        if self.n_features == 0:
            raise ValueError(f"{architecture} gives no features without its classifier.")

    @classmethod
    def load(
        cls,
        model: str,
        weights: str | os.PathLike[str] | None,
        image_size: int | tuple[int, int] | None,
    ) -> Backbone:
        """Build timm's `model` with its published weights, or with those in the file `weights`."""
        timm = require("timm", "images")
        if not isinstance(model, str):
            raise ValueError(
                f"model must be the name of a timm model, got {model!r}. "
                "A local file goes in weights=, beside the name of its architecture."
            )
        size = None if image_size is None else check_size("image_size", image_size)
        network = create_network(model, pretrained=weights is None)
        if weights is not None:
            load_weights(network, weights, model)
        config = network.pretrained_cfg
        # The tag can change the network's input size, so it stays where timm knows it.
        architecture = f"{config['architecture']}.{config.get('tag')}"
        if not is_built_in(architecture):
            architecture = config["architecture"]
        preprocessing = check_preprocessing(timm.data.resolve_model_data_config(network))
        if size is not None:
            preprocessing = with_image_size(preprocessing, size)
            set_input_size(network, size)
        return cls(network, architecture, preprocessing)

    def extract(
        self,
        images: Images,
        batch_size: int | None,
        device: Any,
        progress: bool,
        *,
        allow_bfloat16: bool = False,
    ) -> Rows:
        """Return the features of `images`, shaped (n_images, n_features)."""
        torch = require("torch", "images")
        if batch_size is None:
            batch_size = _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE
        batches = [range(len(images))[block] for block in blocks(len(images), batch_size)]
        rows = np.empty((len(images), self.n_features), dtype=np.float32)
        self._move_to(device)
        with (
            full_precision(device),
            mixed_precision(device) if allow_bfloat16 else nullcontext(),
            torch.inference_mode(),
            tqdm(total=len(images), unit="image", leave=False, disable=not progress) as bar,
            closing(self.inputs(images, batches, device)) as inputs,
        ):
            for batch, pixels in zip(batches, inputs, strict=True):
                rows[batch.start : batch.stop] = self.network(pixels).float().cpu().numpy()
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
        resize = Resize(self.preprocessing)
        _, height, width = self.preprocessing["input_size"]
        # At full size, since broadcasting over three interleaved channels does not vectorise.
        mean, std = (
            torch.tensor(self.preprocessing[key], device=device).repeat(height, width, 1)
            for key in ("mean", "std")
        )

        def prepare(index: int) -> NDArray[Any]:
            return resize(images.decode(index))

        # Unlike an executor, this pool also serves a thread that outlives the main one.
        pool = ThreadPool(torch.get_num_threads())
        try:
            ahead = pool.imap(prepare, batches[0])
            for following in [*batches[1:], ()]:
                levels = torch.from_numpy(np.stack(list(ahead)))
                # The next batch is decoded while the network runs on this one.
                ahead = pool.imap(prepare, following)
                pixels = levels.to(device).float().div_(255).sub_(mean).div_(std)
                yield pixels.permute(0, 3, 1, 2).contiguous(memory_format=memory_format(device))
        finally:
            pool.terminate()
            pool.join()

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
        preprocessing = check_preprocessing(state["preprocessing"])
        network = create_network(architecture, pretrained=False)
        # The saved position embeddings have the shape that goes with the saved input size.
        _, height, width = preprocessing["input_size"]
        set_input_size(network, (height, width))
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


def _contiguous_inputs(layer: Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor.contiguous() for tensor in inputs)
