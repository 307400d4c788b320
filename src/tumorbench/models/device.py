"""Choosing a device, and getting the most out of it."""

import ctypes
import platform
from contextlib import AbstractContextManager

import torch

from tumorbench.errors import UserError
from tumorbench.models.base import Classifier

OTHER_BUILD = "UV_TORCH_BACKEND=auto lets ./run or uv install the build that suits the driver."


def pick_device(name: str = "auto", threads: int | str = "auto") -> torch.device:
    if isinstance(threads, int):
        torch.set_num_threads(threads)
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available = [kind for kind, found in present.items() if found]
    if name != "auto" and name.partition(":")[0] not in available:
        raise UserError(f"The device {name} is not available. This machine has: {', '.join(available)}.")
    name = available[0] if name == "auto" else name
    try:  # a GPU that this build of PyTorch has no code for still counts as available
        torch.ones(2, device=name).add(1).cpu()
    except RuntimeError as error:
        raise UserError(
            f"PyTorch {torch.__version__} cannot compute on {name} ({str(error).splitlines()[0]}).\n"
            f"{OTHER_BUILD} To go on with the CPU (for a command, --device cpu):\n"
            "  dvc exp run -S compute.device=cpu"
        ) from error
    return torch.device(name)


def describe(device: torch.device) -> str:
    if device.type != "cpu":
        return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)
    text = f"the CPU (threads: {torch.get_num_threads()})"
    # The count comes from the driver, so it includes a GPU whose driver is too old for this build.
    if torch.cuda.device_count() and not torch.cuda.is_available():
        text += f". There is an NVIDIA GPU, but PyTorch {torch.__version__} cannot use it. {OTHER_BUILD}"
    return text


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes natively. Emulating one is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()):
        return torch.bfloat16
    return None


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[object]:
    dtype = half_precision(device) if enabled else None
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def fuse_attention(model: Classifier, fused: bool) -> None:
    for module in model.modules():
        if hasattr(module, "fused_attn"):
            module.fused_attn = fused  # type: ignore[assignment]


def place(model: Classifier, device: torch.device) -> Classifier:
    """Move a model to `device`, in the form that runs fastest there."""
    # On a CPU the fused attention kernel's backward pass halves a small transformer's speed.
    fuse_attention(model, device.type != "cpu")
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        # By default glibc returns each large activation to the kernel, and the next step faults it back in.
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
    torch.backends.cudnn.benchmark = True
    layout = torch.contiguous_format if device.type == "mps" else model.memory_format
    return model.to(device, memory_format=layout)  # type: ignore[call-overload]
