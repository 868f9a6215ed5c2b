"""The set that a prompt must lie in: a fixed grid, some free coordinates, or both."""

from typing import Annotated

import numpy as np
from pydantic import Field

from seqreach.settings import Count, Positive, Settings

MAX_BITS = 16
Bits = Annotated[Count, Field(le=MAX_BITS)]


class Space(Settings):
    """It is the same for all targets: a scale chosen for each prompt would carry bits itself."""

    bits: Bits | None = None  # each coordinate takes one of 2^bits levels
    width: Positive = 1  # the outermost level
    free: Count | None = None  # the other coordinates stay at zero, or at the level next above it

    def __bool__(self) -> bool:
        return bool(self.bits or self.free)

    def levels(self) -> np.ndarray:
        """Evenly spaced, and then rounded to fp16, as every witness is."""
        assert self.bits
        return np.linspace(-self.width, self.width, 2**self.bits).astype(np.float16)

    def is_free(self, m: int, dim: int) -> np.ndarray:
        """[m, d]. The free coordinates are spread evenly over the prompt."""
        count, mask = self.free or m * dim, np.zeros(m * dim, dtype=bool)
        mask[np.arange(count) * m * dim // count] = True
        return mask.reshape(m, dim)

    @property
    def rest(self) -> float:
        return float(self.levels()[2 ** (self.bits - 1)]) if self.bits else 0.0

    def holds(self, prompts: np.ndarray) -> np.ndarray:
        """[prompts]: whether each of [prompts, m, d] lies in this space."""
        if (self.free or 0) > prompts[0].size:
            return np.zeros(len(prompts), dtype=bool)
        on_grid = np.isin(prompts, self.levels()) if self.bits else np.isfinite(prompts)
        is_allowed = np.where(self.is_free(*prompts.shape[1:]), on_grid, prompts == self.rest)
        return np.asarray(is_allowed.all((1, 2)))
