"""`tuned`'s loss and optimiser on a window of the target, which grows as fast as it is learnt."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from seqreach.search.base import SHARE_OF_STEPS_USED, State, torch
from seqreach.search.recipes.tuned import Tuned
from seqreach.settings import Count, NonNegative, Positive, Share

if TYPE_CHECKING:
    from torch import Tensor

    from seqreach.lm.head import Head, Score
    from seqreach.lm.model import LanguageModel

# A token is right if it wins by this share of the largest logit: more than decoding asks for, so
# that rounding does not cut a reach short.
MARGIN = 3e-5


class Grow(Tuned):
    released_as = ""
    engine = "seqreach.search.growing:GrowingEngine"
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
        """A prompt must hold its own against what the layers add to it, whatever the family."""
        return model.stream_scale

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return super().operations(body, head, m, n) / SHARE_OF_STEPS_USED

    def longest_first_window(self, dim: int, m: int) -> int:
        return max(1, math.ceil(self.first_bits * m * dim / 2))

    def first_window(self, model: LanguageModel, m: int, bits: np.ndarray) -> int:
        """From each token's surprisal. No token counts for more than a uniform one."""
        spent = np.minimum(bits, math.log2(model.vocab)).cumsum()
        return max(1, int((spent <= self.first_bits * m * model.dim).sum()))

    def resize(self, state: State, wrong: Tensor, step: int) -> Tensor:
        """Each window's next size, from the share of it that is wrong."""
        size, left = state["size"], min(1, (1 - step / self.steps) / max(self.closing, 1e-9))
        allowed = self.tolerance * max(0, (left - 0.15) / 0.85)
        growth = self.growth if left == 1 else self.closing_growth
        grown = size + (size * growth).clamp(min=0.5)
        # Before the closing steps, only a window that is far too long retreats.
        slack = 0.05 * left if left < 1 else 0.35 if step > self.steps / 5 else 1
        shrunk = size - self.retreat * (size - state["best"])
        return grown.where(wrong <= allowed, shrunk.where(wrong > allowed + slack, size))

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Rivals are found for new positions, now and then for all, and for any new best prefix."""
        head, (batch, n) = model.head, targets.shape
        count = min(self.rivals, head.vocab - 1)
        kept = {
            "rivals": _widened(state.get("rivals"), targets.new_zeros(batch, n, count)),
            "margins": _widened(state.get("margins"), states.new_zeros(batch, n)),
        }
        at = torch.arange(n, device=targets.device)
        inside = at < state["window"][:, None]
        known = state["known"] if step % self.refresh_every else 0 * state["window"]
        fresh = inside & (at >= known[:, None])
        score, kept = self._refreshed(head, states, targets, kept, fresh, step)
        prefix = (score.correct.view(batch, n) & inside).cumprod(1).sum(1)
        doubtful = (prefix > state["best"])[:, None] & (at < prefix[:, None]) & ~fresh
        if doubtful.any():
            score, kept = self._refreshed(head, states, targets, kept, doubtful, step)

        wrong = self.boost_decay * _widened(state.get("wrong"), states.new_zeros(batch, n))
        wrong = inside * (wrong + (1 - self.boost_decay) * ~score.correct.view(batch, n))
        gradient = score.gradient * (1 + self.boost * wrong.view(-1, 1))
        return score._replace(gradient=gradient), kept | {"wrong": wrong, "known": state["window"]}

    def _refreshed(
        self, head: Head, states: Tensor, targets: Tensor, kept: State, where: Tensor, step: int
    ) -> tuple[Score, State]:
        if where.any():
            rivals, peaks = head.contest(states[where], targets[where], self.rivals)
            found = {"rivals": rivals, "margins": MARGIN * peaks}
            kept = {name: kept[name].index_put((where,), found[name]) for name in kept}
        tokens = torch.cat([targets[:, :, None], kept["rivals"]], dim=2).flatten(0, 1)
        margins, fall = kept["margins"].flatten(), self.final_temperature / self.temperature
        temperature = self.temperature * fall ** (step / self.steps)
        return head.shortlist_entropy(states.flatten(0, 1), tokens, temperature, margins), kept


def _widened(values: Tensor | None, zeros: Tensor) -> Tensor:
    """`values`, cut or padded to the positions of `zeros`."""
    if values is not None:
        zeros[:, : values.shape[1]] = values[:, : zeros.shape[1]]
    return zeros
