"""What a measurement records about how it was made."""

import platform
from importlib.metadata import version

import torch

from seqreach import __version__
from seqreach.formats import Json
from seqreach.measure import devices


def environment(device: torch.device) -> Json:
    libraries = {name: version(name) for name in ("torch", "transformers", "numpy")}
    return {
        "device": devices.describe(device),
        "threads": torch.get_num_threads(),
        "versions": {"seqreach": __version__, "python": platform.python_version(), **libraries},
    }
