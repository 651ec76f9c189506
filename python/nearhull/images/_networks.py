"""Building a timm network without its classifier, from a name and perhaps a weights file."""

from __future__ import annotations

import os
import re
import warnings
from pathlib import Path
from typing import Any

from ..support.extras import require

_MAX_SUGGESTIONS = 3

# Limits what a saved file can make a transformer allocate. Swin's attention tables grow with the
# fourth power of the side.
_MAX_TRANSFORMER_SIDE = 1024


def is_built_in(name: Any) -> bool:
    """Tell whether timm can build `name` without reading a file or a URL."""
    # Whole names only: timm's own `is_model` ignores what follows the first dot.
    timm = require("timm", "images")
    return isinstance(name, str) and (name in timm.list_pretrained() or name in timm.list_models())


def create_network(model: str, pretrained: bool) -> Any:
    """Return timm's `model`, ending at its pooled features."""
    torch = require("torch", "images")
    timm = require("timm", "images")
    try:
        # Initialising the layers would otherwise advance the caller's random numbers.
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            # This warning is about the empty classifier that is removed below.
            warnings.filterwarnings("ignore", "Initializing zero-element tensors")
            network = timm.create_model(model, pretrained=pretrained, num_classes=0)
    except (AssertionError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(_explain_failure(model, error)) from error
    _remove_empty_classifier(network)
    return network


def set_input_size(network: Any, size: tuple[int, int]) -> None:
    """Adapt a transformer that was built for one input size to this height and width.

    timm resamples the position embeddings. Other networks are left as they are.
    """
    if not hasattr(network, "set_input_size") or getattr(network, "dynamic_img_size", False):
        return
    # Swin would choose new attention windows even for the size that it has already.
    if size == tuple(network.pretrained_cfg["input_size"][1:]):
        return
    refusal = f"{network.pretrained_cfg['architecture']} cannot take image_size={size}"
    if max(size) > _MAX_TRANSFORMER_SIDE:
        raise ValueError(f"{refusal}: a side may have at most {_MAX_TRANSFORMER_SIDE} pixels.")
    try:
        with warnings.catch_warnings():
            # This warning is about one small copy inside timm, which a user cannot avoid.
            warnings.filterwarnings("ignore", r"torch\.searchsorted\(\): input value tensor")
            network.set_input_size(img_size=size)
    except (AssertionError, RuntimeError, ValueError, ZeroDivisionError) as error:
        raise ValueError(f"{refusal}: {error}") from error


def _remove_empty_classifier(network: Any) -> None:
    """Remove the layer of no outputs that some models, such as InceptionNeXt, keep for 0 classes.

    timm's `reset_classifier` would remove it too, but it resets the pooling of other models.
    """
    torch = require("torch", "images")
    for name, layer in list(network.named_modules()):
        if isinstance(layer, torch.nn.Linear) and layer.out_features == 0:
            network.set_submodule(name, torch.nn.Identity())


def _explain_failure(model: str, error: Exception) -> str:
    cause = str(error).rstrip(".")
    if isinstance(error, KeyError) and error.args == ("architecture",):
        cause = "its config.json is written for another library, such as Transformers"
    advice = "timm.list_pretrained() lists its models."
    similar = _similar_names(model)
    if similar:
        advice = f"timm's closest names are: {', '.join(similar)}. {advice}"
    return (
        f"timm cannot build model={model!r}: {cause}. {advice} "
        "A local file goes in weights=, beside the name of its architecture."
    )


def _similar_names(model: str) -> list[str]:
    """Return timm's pretrained models that have every word of `model`, the plainest first.

    timm has no table of other libraries' names, but it uses the same words in another order.
    """
    repository = re.split(r"[:/\\]", model.rstrip("/\\"))[-1]
    name_without_revision = repository.partition("@")[0]
    wanted = _words(name_without_revision)
    if not wanted:
        return []
    names = require("timm", "images").list_pretrained()
    matches = [name for name in names if wanted <= _words(name) and name != model]
    matches.sort(key=lambda name: len(_words(name.partition(".")[0]) - wanted))
    return matches[:_MAX_SUGGESTIONS]


def _words(name: str) -> set[str]:
    # Digits stand apart, so that "resnet-50" meets "resnet50".
    return set(re.findall(r"[a-z]+|[0-9]+", name.lower()))


def load_weights(network: Any, weights: str | os.PathLike[str], model: str) -> None:
    """Load the state dict in the file `weights` into `network`, ignoring its classifier."""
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
