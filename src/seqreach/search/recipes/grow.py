"""`tuned`'s loss and optimiser on a window of the target, which grows as fast as it is learnt."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Self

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
FIRST_BITS_A_GRID_BIT = 0.15  # tuned on Pythia-14M


class Grow(Tuned):
    version = 2
    released_as = ""
    grows = True

    steps: Count = 300
    step_size: Positive = 0.4
    momentum: Share = 0.8
    temperature: Positive = 1.5  # at the start; it falls by equal ratios
    final_temperature: Positive = 0.25
    boost: NonNegative = 15
    refresh_every: Count = 5
    history: Count = 200
    history_decay: Share = 0.99
    damping: Positive = 0.1
    first_bits: Positive = 0.5  # the first window's surprisal, for each coordinate of the prompt
    tolerance: Share = 0.25  # the window grows while at most this share of it is wrong
    growth: Positive = 0.05
    closing: Share = 0.5  # in this last share of the steps the tolerance falls to nothing
    closing_growth: Positive = 0.02
    retreat: Share = 0.02  # the share of its lead over the best prefix that a window gives up
    insistence: NonNegative = 0.1  # a step, of the log weight of the first wrong tokens
    restart: Positive = 2.2  # the log weight at which an early token forces a fresh start
    reheat: Share = 0.35  # the share of the step size with which a prompt goes on
    rough_gradients: bool = True  # the backward products in bf16, where the processor has it

    def for_attempt(self, steps: int, is_warm: bool) -> Self:
        if not is_warm:
            return self.changed(steps=steps)
        # Weight decay shrinks with the steps, so that the prompt keeps its size.
        step_size, decay = self.step_size * self.reheat, self.weight_decay * self.reheat**2
        return self.changed(steps=steps, step_size=step_size, weight_decay=decay)

    def on_grid(self, bits: int) -> Self:
        first_bits = min(self.first_bits, FIRST_BITS_A_GRID_BIT * bits)
        return super().on_grid(bits).changed(first_bits=first_bits)

    def unit(self, model: LanguageModel) -> float:
        """Scale steps by the residual stream, whose size differs between model families.

        At the first position some models add far more, and would drown a small prompt. The cube
        root is fitted to the best steps on Pythia and SmolLM2.
        """
        first, usual = model.stream_scales
        return usual * max(1, first / usual) ** (1 / 3)

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return super().operations(body, head, m, n) / SHARE_OF_STEPS_USED

    def longest_first_window(self, dim: int, m: int) -> int:
        return max(1, math.ceil(self.first_bits * m * dim / 2))

    def first_window(self, model: LanguageModel, m: int, bits: np.ndarray) -> int:
        """From each token's surprisal. No token counts for more than a uniform one."""
        spent = np.minimum(bits, math.log2(model.vocab)).cumsum()
        return max(1, int((spent <= self.first_bits * m * model.dim).sum()))

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Rivals are found for new positions, now and then for all, and for any new best prefix."""
        shortlist = Shortlist(model.head, states, targets, state, self.rivals)
        fall = self.final_temperature / self.temperature
        temperature = self.temperature * fall ** (step / self.steps)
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
