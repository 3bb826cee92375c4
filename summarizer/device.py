"""Where the networks run, and in what precision."""

import torch


class DeviceError(ValueError):
    pass


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise DeviceError(f"device is {name}, but no CUDA GPU was found: use auto or cpu")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Sixteen bits where the hardware has them; emulated, they are slower than float32."""
    if device.type == "cuda":
        return torch.float16
    native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native and device.type == "cpu" else torch.float32


def training_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) != torch.float32)
