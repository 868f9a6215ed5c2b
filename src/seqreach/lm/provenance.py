"""What a measurement records about how it was made."""

import os
import platform
from importlib.metadata import version

import torch

from seqreach import __version__
from seqreach.lm import devices

TF32_VARIABLES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")


def environment(device: torch.device) -> dict[str, object]:
    libraries = {name: version(name) for name in ("torch", "transformers", "numpy")}
    return {
        "device": devices.describe(device),
        "threads": torch.get_num_threads(),
        "fp32_products": torch.backends.cuda.matmul.fp32_precision,
        "tf32_variables": {name: os.environ[name] for name in TF32_VARIABLES if name in os.environ},
        "versions": {"seqreach": __version__, "python": platform.python_version(), **libraries},
    }
