"""Keeping a search inside its space. It scores the snapped prompt, and steps an exact copy."""

import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.lm.model import LanguageModel
from seqreach.search.base import Setup
from seqreach.search.witness import round_to_fp16
from seqreach.store.spaces import Space

# The outermost level by the grid's bits, as a multiple of the residual stream's size. The first
# four were tuned on Pythia-14M. Half of each further bit buys range, which DistilGPT-2 needs.
# Finer grids keep the last.
WIDTHS = {1: 4, 2: 7, 3: 10, 4: 12, 5: 17, 6: 24, 7: 34, 8: 48, 9: 68, 10: 96}
WIDEST = 65_000  # fp16 ends at 65,504
LEAST_FP16 = 2**-24


def check(setup: Setup, dim: int, types: bool) -> None:
    if types and (names := " and ".join(setup.space_options)):
        raise SeqreachError(f"only prompts of vectors can have {names}, and typed has tokens")
    if (setup.free or 0) > setup.m * dim:
        raise SeqreachError(f"free must be at most m·d = {setup.m * dim}, not {setup.free}")


class Confinement:
    def __init__(self, model: LanguageModel, setup: Setup) -> None:
        self.space, self._precision = Space(**setup.space_options), model.precision
        if setup.bits:
            width = min(WIDTHS[min(setup.bits, max(WIDTHS))] * model.stream_scale, WIDEST)
            # Two digits, so that every machine gets the same grid.
            self.space = self.space.changed(width=float(f"{width:.2g}"))
            self._levels = torch.tensor(self.space.levels(), device=model.device).to(model.dtype)
        self.radius = setup.max_norm and setup.max_norm * model.token_norm
        self._is_free = torch.tensor(self.space.is_free(setup.m, model.dim), device=model.device)

    def snapped(self, prompts: Tensor) -> Tensor:
        """The nearest prompts in the space. They hold fp16 values, which off a grid the
        model's own dtype holds too."""
        if self.space.bits:
            shares = (prompts / self.space.width + 1) / 2
            prompts = self._levels[(shares.clamp(0, 1) * (len(self._levels) - 1)).round().long()]
        else:
            prompts = self.clipped(prompts).clamp(-WIDEST, WIDEST)
            prompts = prompts.to(self._precision).to(prompts.dtype)
        return self.held(round_to_fp16(prompts), self.space.rest)

    def held(self, values: Tensor, rest: float = 0) -> Tensor:
        """With `rest` in the coordinates that are not free."""
        return values.where(self._is_free, rest) if self.space.free else values

    def clipped(self, prompts: Tensor) -> Tensor:
        """A copy that strayed past the outermost level would take many steps to come back."""
        if self.radius:
            return self._in_ball(self.held(prompts), self.radius)
        return prompts.clamp(-self.space.width, self.space.width) if self.space.bits else prompts

    def _in_ball(self, prompts: Tensor, radius: float) -> Tensor:
        """So far inside that rounding cannot lift a vector out."""
        rounding = max(torch.finfo(each).eps for each in (self._precision, torch.float16))
        inner = max(0, radius * (1 - rounding) - LEAST_FP16 * prompts.shape[2] ** 0.5)
        return prompts * (inner / prompts.norm(dim=2, keepdim=True).clamp(min=1e-30)).clamp(max=1)
