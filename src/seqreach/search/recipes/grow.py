"""`tuned`'s loss and optimiser on a window of the target, which grows as fast as it is learnt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from seqreach.libraries import Tensor, torch
from seqreach.search.base import SHARE_OF_STEPS_USED, Setup, State
from seqreach.search.recipes.tuned import Tuned
from seqreach.search.shortlist import Shortlist
from seqreach.settings import Count, NonNegative, Positive, Share

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel

FIRST_BITS_A_GRID_BIT = 0.15  # tuned on Pythia-14M
# More vectors than this start from the same window, and take longer to grow it: their steps rise
# with the root of the further vectors. A window that is too long from the start is never learnt.
FEW_VECTORS = 5


class Grow(Tuned):
    version = 3
    grows = True

    steps: Count = 300
    step_size: Positive = 0.4
    momentum: Share = 0.8
    temperature: Positive = 1.5  # at the start; it falls by equal ratios
    final_temperature: Positive = 0.15  # or that of sampling, where the loss is then the true one
    boost: NonNegative = 15
    refresh_every: Count = 5
    history: Count = 200
    history_decay: Share = 0.99
    damping: Positive = 0.1
    first_bits: Positive = 0.5  # the first window's surprisal, for each coordinate of the prompt
    tolerance: Share = 0.33  # the window grows while at most this share of it is wrong
    growth: Positive = 0.05
    closing: Share = 0.5  # in this last share of the steps the tolerance falls to nothing
    closing_growth: Positive = 0.02
    retreat: Share = 0.02  # the share of its lead over the best prefix that a window gives up
    insistence: NonNegative = 0.1  # a step, of the log weight of the first wrong tokens
    restart: Positive = 2.2  # the log weight at which an early token forces a fresh start
    reheat: Share = 0.35  # the share of the step size with which a prompt goes on
    rough_gradients: bool = True  # backward products and rivals in bf16, if the processor has it

    def sized(self, m: int) -> Self:
        if "steps" in self.model_fields_set:
            return self
        return self.changed(steps=round(self.steps * max(1, 1 + m - FEW_VECTORS) ** 0.5))

    def for_attempt(self, steps: int, is_warm: bool) -> Self:
        if not is_warm:
            return self.changed(steps=steps)
        # Weight decay shrinks with the steps, so that the prompt keeps its size.
        step_size, decay = self.step_size * self.reheat, self.weight_decay * self.reheat**2
        return self.changed(steps=steps, step_size=step_size, weight_decay=decay)

    def unit(self, model: LanguageModel) -> float:
        """Scale steps by the residual stream, whose size differs between model families.

        At the first position some models add far more, and would drown a small prompt. The cube
        root is fitted to the best steps on Pythia and SmolLM2.
        """
        first, usual = model.stream_scales
        return usual * max(1, first / usual) ** (1 / 3)

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return super().operations(body, head, m, n) / SHARE_OF_STEPS_USED

    def first_budget(self, setup: Setup, dim: int, worth: float) -> float:
        """In coordinates, each of which pays for `worth` bits."""
        bits = self.first_bits
        if setup.bits:
            bits = min(bits, FIRST_BITS_A_GRID_BIT * setup.bits)
        return bits / worth * min(setup.free or setup.m * dim, FEW_VECTORS * dim)

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        """A vector with a small share of the gradient would hardly move, so it gets a lift."""
        squares = gradient.square().sum(2, keepdim=True)
        shares = squares / squares.sum(1, keepdim=True).clamp(min=1e-30)
        shares = state.get("shares", shares).lerp(shares, 0.1)
        balance = {"shares": shares, "scales": shares.clamp(min=1e-8) ** -0.25}
        return super().update(model, state | balance, gradient, step) | {"shares": shares}

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Rivals are found for new positions, now and then for all, and for any new best prefix."""
        shortlist = Shortlist(model, states, targets, state, self.rivals)
        fall = (model.temperature or self.final_temperature) / self.temperature
        softness = self.temperature * fall ** (step / self.steps)
        # The engine lends these two on the host, so that finding their places needs no wait.
        at = torch.arange(targets.shape[1])
        inside = fresh = at < state["window"][:, None]
        if step % self.refresh_every:
            fresh = inside & (at >= state["known"][:, None])
        if fresh.any():
            places = fresh.flatten().nonzero()[:, 0]
            shortlist.refresh(places.to(model.device, non_blocking=True), self.rough_gradients)
        inside, fresh = (each.to(model.device, non_blocking=True) for each in (inside, fresh))
        score = shortlist.score(softness, with_lead=True, inside=inside)
        in_prefix = (score.correct.view_as(targets) & inside).cumprod(1).bool()
        is_best = in_prefix.sum(1) > state["best"]
        doubtful = (is_best[:, None] & in_prefix & ~fresh).flatten().nonzero()[:, 0]
        if len(doubtful):
            shortlist.refresh(doubtful, self.rough_gradients)
            score = shortlist.score(softness, with_lead=True, inside=inside)
        score = shortlist.boosted(score, self.boost, self.boost_decay)
        shortlist.wrong = shortlist.wrong.where(inside, 0)
        return score, shortlist.kept()
