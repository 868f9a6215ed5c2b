"""The set that a prompt must lie in: a fixed grid or a ball, and perhaps only some coordinates."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from seqreach.settings import OR_NULL, Count, Json, Positive, Settings

MAX_BITS = 16
Bits = Annotated[Count, Field(le=MAX_BITS)]
Norm = Annotated[Positive, Field(le=1e9)]


class SpaceOptions(Settings):
    """What a user can ask of a prompt. A field here is a part of the question, and a config key."""

    bits: Annotated[Bits | None, OR_NULL] = Field(
        None, description="Keep each coordinate of a prompt on a grid of 2^bits levels"
    )
    free: Annotated[Count | None, OR_NULL] = Field(
        None, description="Move only this many of a prompt's `m·d` coordinates"
    )
    max_norm: Annotated[Norm | None, OR_NULL] = Field(
        None,
        description="The largest norm of a prompt's vectors, where the median token's is 1",
        exclude_if=lambda limit: limit is None,
    )

    @model_validator(mode="after")
    def _check_one_size(self) -> Self:
        if self.bits and self.max_norm:
            raise ValueError("takes bits or max_norm, not both: a grid has a size of its own")
        return self

    @property
    def space_options(self) -> Json:
        """Those that are set."""
        return self.model_dump(include=set(SpaceOptions.model_fields), exclude_none=True)


class Space(SpaceOptions):
    """It is the same for all targets: a scale chosen for each prompt would carry bits itself."""

    width: Positive = 1  # the outermost level

    def __bool__(self) -> bool:
        return bool(self.space_options)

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
        """The value of a coordinate that is not free: zero, or the level next above it."""
        return float(self.levels()[2 ** (self.bits - 1)]) if self.bits else 0.0

    def holds(self, prompts: np.ndarray) -> np.ndarray:
        """[prompts]: whether each of [prompts, m, d] has the right coordinates, at any norm."""
        if (self.free or 0) > prompts[0].size:
            return np.zeros(len(prompts), dtype=bool)
        on_grid = np.isin(prompts, self.levels()) if self.bits else np.isfinite(prompts)
        is_allowed = np.where(self.is_free(*prompts.shape[1:]), on_grid, prompts == self.rest)
        return np.asarray(is_allowed.all((1, 2)))
