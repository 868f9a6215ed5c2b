"""Independent random streams, so that no result depends on how work is batched."""

import numpy as np
import torch


def derive(*key: int) -> int:
    return int(np.random.SeedSequence([len(key), *key]).generate_state(1, np.uint64)[0])


def generator(*key: int, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(*key))
