"""The settings for MPS and CUDA, tried on a CPU that is made to stand in for them."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from nearhull.images import CNNFeatures, FineTunedCNN, _devices

timm = pytest.importorskip("timm", reason="needs the images extra")
torch = pytest.importorskip("torch", reason="needs the images extra")

MODEL = "resnet18.a1_in1k"


def fine_tune(images, model=MODEL, **params):
    params |= {"layers": "all", "n_hidden": 8, "epochs": 2, "random_state": 0, "device": "cpu"}
    return FineTunedCNN(model, **params).fit(images, [0, 1])


def uses_tf32():
    cudnn = torch.backends.cudnn
    return cudnn.conv.fp32_precision == "tf32" if hasattr(cudnn, "conv") else cudnn.allow_tf32


def test_only_mps_gets_the_contiguous_layout():
    assert _devices.memory_format(torch.device("mps")) == torch.contiguous_format
    assert _devices.memory_format(torch.device("cuda")) == torch.channels_last
    assert _devices.memory_format(torch.device("cpu")) == torch.channels_last


def test_the_contiguous_layout_reaches_weights_images_and_batch_norms(
    stripes, tmp_path, monkeypatch
):
    # TinyViT permutes its activations, so a contiguous input is not enough.
    torch.save(timm.create_model("tiny_vit_5m_224").state_dict(), tmp_path / "w.pt")
    params = {"model": "tiny_vit_5m_224", "weights": tmp_path / "w.pt"}
    images = stripes[0][0]
    expected = fine_tune(images, **params).loss_curve_
    image_layouts = []
    norm_layouts = []

    def record(layer, inputs, output):
        if torch.is_grad_enabled() and hasattr(layer, "pretrained_cfg"):
            image_layouts.append(inputs[0].is_contiguous())
        if torch.is_grad_enabled() and isinstance(layer, torch.nn.BatchNorm2d):
            norm_layouts.append(inputs[0].is_contiguous())

    monkeypatch.setattr(_devices, "_CHANNELS_LAST_DEVICES", ())
    with torch.nn.modules.module.register_module_forward_hook(record):
        model = fine_tune(images, **params)
    assert set(image_layouts) == {True}
    assert set(norm_layouts) == {True}
    assert all(weight.is_contiguous() for weight in model.backbone_.network.parameters())
    np.testing.assert_allclose(model.loss_curve_, expected, rtol=1e-2)


def test_tf32_is_off_in_forward_and_backward_passes(stripes, monkeypatch):
    images = stripes[0][0]
    forward = []
    backward = []

    def record(layer, inputs, output):
        # Building a network probes it with one image, and always on the CPU.
        if isinstance(layer, torch.nn.Conv2d) and len(output) == len(images):
            forward.append(uses_tf32())
            if output.requires_grad:
                output.register_hook(lambda _: backward.append(uses_tf32()))

    monkeypatch.setattr(_devices, "_TF32_DEVICES", ("cpu",))
    with torch.nn.modules.module.register_module_forward_hook(record):
        CNNFeatures(MODEL, device="cpu").fit_transform(images)
        fine_tune(images)
    assert set(forward) == {False}
    assert set(backward) == {False}
    assert uses_tf32()


def test_the_last_of_two_overlapping_calls_restores_tf32():
    first = _devices.full_precision(torch.device("cuda"))
    first.__enter__()
    with pytest.raises(KeyboardInterrupt), _devices.full_precision(torch.device("cuda:1")):
        first.__exit__(None, None, None)
        assert not uses_tf32()
        raise KeyboardInterrupt
    assert uses_tf32()


def test_tf32_is_turned_off_by_the_old_flag_before_torch_2_9(monkeypatch):
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(allow_tf32=True))
    with _devices.full_precision(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


def test_extraction_goes_on_after_the_main_thread_has_returned():
    script = f"""
import threading
import numpy as np
from nearhull.images import CNNFeatures

images = np.zeros((2, 8, 8))
model = CNNFeatures("{MODEL}", device="cpu", progress=False).fit(images)

def extract():
    threading.main_thread().join()
    print(model.transform(images).shape)

threading.Thread(target=extract).start()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "(2, 512)", result.stderr
