"""Choosing a torch device, and the settings under which it computes correctly."""

from __future__ import annotations

import platform
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from ..support.extras import require

# Channels-last is Pillow's layout, and the faster one for convolutions. It is kept off Apple's
# MPS, which computes wrong gradients in it (https://github.com/pytorch/pytorch/issues/175189).
_CHANNELS_LAST_DEVICES = ("cpu", "cuda")

# On these, cuDNN by default rounds its inputs to TF32, which has three decimal digits.
_TF32_DEVICES = ("cuda",)


def choose_device(name: str | None) -> Any:
    """Return the torch device called `name`, or by default a GPU where there is one."""
    torch = require("torch", "images")
    if name is None:
        name = _default_device()
    try:
        return torch.empty(0, device=name).device
    # A build of torch without a backend reports it in any of these ways.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(f"device={name!r} cannot be used: {error}") from error


def _default_device() -> str:
    torch = require("torch", "images")
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def memory_format(device: Any) -> Any:
    """Return the layout for weights and images on `device`."""
    torch = require("torch", "images")
    return torch.channels_last if device.type in _CHANNELS_LAST_DEVICES else torch.contiguous_format


def has_bfloat16(device: Any) -> bool:
    """Tell whether `device` has bfloat16 instructions. Emulating them is slower than float32."""
    torch = require("torch", "images")
    if device.type == "cuda":
        with torch.cuda.device(device):
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # On a CPU, torch's fast bfloat16 kernels all come from oneDNN, which it calls mkldnn.
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return False
    # On x86, oneDNN also says yes for older AVX-512 processors, on which it emulates bfloat16.
    return platform.machine() == "aarch64" or bool(torch.cpu._is_avx512_bf16_supported())


def mixed_precision(device: Any) -> AbstractContextManager[object]:
    """Return a context in which this thread's networks use bfloat16, if `device` has it.

    Autocast rounds a copy of the weights for each operation, so the network keeps its exact ones.
    """
    if not has_bfloat16(device):
        return nullcontext()
    torch = require("torch", "images")
    autocast: AbstractContextManager[object] = torch.autocast(device.type, dtype=torch.bfloat16)
    return autocast


class _FullPrecision:
    """Keeps cuDNN from using TF32 while any network runs on CUDA.

    torch's setting holds for the whole process, so the first of several overlapping calls
    changes it and the last one puts it back.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_calls = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self, device: Any) -> Iterator[None]:
        if device.type not in _TF32_DEVICES:
            yield
            return
        with self._lock:
            if self._n_calls == 0:
                self._turn_off_tf32()
            self._n_calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_calls -= 1
                if self._n_calls == 0:
                    self._undo.close()

    def _turn_off_tf32(self) -> None:
        cudnn = require("torch", "images").backends.cudnn
        # Since torch 2.9 each operator has a setting, and reading the old flag can be an error.
        if hasattr(cudnn, "conv"):
            self._override(cudnn.conv, "fp32_precision", "ieee")
            self._override(cudnn.rnn, "fp32_precision", "ieee")
        else:
            self._override(cudnn, "allow_tf32", False)

    def _override(self, settings: Any, name: str, value: str | bool) -> None:
        self._undo.callback(setattr, settings, name, getattr(settings, name))
        setattr(settings, name, value)


full_precision = _FullPrecision()
