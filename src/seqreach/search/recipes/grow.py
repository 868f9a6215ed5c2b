"""`tuned`'s loss and optimiser on a window of the target, which grows as fast as it is learnt."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from seqreach.libraries import Tensor, torch
from seqreach.search.base import SHARE_OF_STEPS_USED, State
from seqreach.search.recipes.tuned import Tuned
from seqreach.search.shortlist import Shortlist
from seqreach.settings import Count, NonNegative, Positive, Share

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel

# A token is right if it wins by this share of the largest logit: more than decoding asks for, so
# that rounding does not cut a reach short.
MARGIN = 3e-5


class Grow(Tuned):
    released_as = ""
    grows = True

    steps: Count = 300
    step_size: Positive = 0.5
    momentum: Share = 0.85
    temperature: Positive = 0.8  # at the start; it falls by equal ratios
    final_temperature: Positive = 0.35
    boost: NonNegative = 15
    history: Count = 300
    history_decay: Share = 0.995
    damping: Positive = 0.1
    first_bits: Positive = 0.55  # the first window's surprisal, for each coordinate of the prompt
    tolerance: Share = 0.25  # the window grows while at most this share of it is wrong
    growth: Positive = 0.05
    closing: Share = 0.6  # in this last share of the steps the tolerance falls to nothing
    closing_growth: Positive = 0.02
    retreat: Share = 0.02  # the share of its lead over the best prefix that a window gives up

    def unit(self, model: LanguageModel) -> float:
        """Scale steps by the residual stream, whose size differs between model families."""
        return model.stream_scale

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return super().operations(body, head, m, n) / SHARE_OF_STEPS_USED

    def longest_first_window(self, dim: int, m: int) -> int:
        return max(1, math.ceil(self.first_bits * m * dim / 2))

    def first_window(self, model: LanguageModel, m: int, bits: np.ndarray) -> int:
        """From each token's surprisal. No token counts for more than a uniform one."""
        spent = np.minimum(bits, math.log2(model.vocab)).cumsum()
        return max(1, int((spent <= self.first_bits * m * model.dim).sum()))

    def resize(self, size: Tensor, best: Tensor, wrong: Tensor, step: int) -> Tensor:
        """Each window's next size, from the share of it that is wrong."""
        left = min(1, (1 - step / self.steps) / max(self.closing, 1e-9))
        allowed = self.tolerance * max(0, (left - 0.15) / 0.85)
        growth = self.growth if left == 1 else self.closing_growth
        grown = size + (size * growth).clamp(min=0.5)
        # Before the closing steps, only a window that is far too long retreats.
        slack = 0.05 * left if left < 1 else 0.35 if step > self.steps / 5 else 1
        shrunk = size - self.retreat * (size - best)
        return grown.where(wrong <= allowed, shrunk.where(wrong > allowed + slack, size))

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Rivals are found for new positions, now and then for all, and for any new best prefix."""
        shortlist = Shortlist(model.head, states, targets, state, self.rivals)
        temperature = self.temperature * (self.final_temperature / self.temperature) ** (
            step / self.steps
        )
        at = torch.arange(targets.shape[1], device=targets.device)
        inside = fresh = at < state["window"][:, None]
        if step % self.refresh_every:
            fresh = inside & (at >= state["known"][:, None])
        if fresh.any():
            shortlist.refresh(fresh)
        score = shortlist.score(temperature, MARGIN)
        prefix = (score.correct.view_as(targets) & inside).cumprod(1).sum(1)
        doubtful = (prefix > state["best"])[:, None] & (at < prefix[:, None]) & ~fresh
        if doubtful.any():
            shortlist.refresh(doubtful)
            score = shortlist.score(temperature, MARGIN)
        score = shortlist.boosted(score, self.boost, self.boost_decay)
        shortlist.wrong = shortlist.wrong.where(inside, 0)
        return score, shortlist.kept() | {"known": state["window"]}
