"""What a measurement or a command records about how it was made."""

import os
import platform
from importlib.metadata import version

import torch

from seqreach import __version__
from seqreach.lm import devices
from seqreach.lm.handle import ModelHandle
from seqreach.settings import Json

TF32_VARIABLES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")


def record(
    kind: str, settings: Json, handle: ModelHandle, device: torch.device, seconds: float
) -> Json:
    libraries = {name: version(name) for name in ("torch", "transformers", "numpy")}
    return {
        "kind": kind,
        "settings": settings,
        "model": handle.name,
        "revision": handle.revision,
        "seconds": seconds,
        "device": devices.describe(device),
        "threads": torch.get_num_threads(),
        "fp32_products": torch.backends.cuda.matmul.fp32_precision,
        "tf32_variables": {name: os.environ[name] for name in TF32_VARIABLES if name in os.environ},
        "versions": {"seqreach": __version__, "python": platform.python_version(), **libraries},
    }
