import pytest
import torch

from tumorbench.errors import UserError
from tumorbench.models.device import describe, pick_device


def test_a_gpu_that_cannot_run_a_kernel_is_refused_with_the_way_on(monkeypatch):
    def no_kernel(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(UserError, match=r"(?s)no kernel image.*UV_TORCH_BACKEND.*-S compute\.device=cpu"):
        pick_device()


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_gpu_with_too_old_a_driver_is_mentioned(gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    text = describe(pick_device("cpu"))
    assert text.startswith("the CPU") and ("cannot use it" in text) == bool(gpus)
