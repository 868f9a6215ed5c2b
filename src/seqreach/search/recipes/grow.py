"""`tuned`'s loss and optimiser on a window of the target, which grows as fast as it is learnt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from seqreach.libraries import Tensor, torch
from seqreach.search.base import SHARE_OF_STEPS_USED, State
from seqreach.search.recipes.tuned import Tuned
from seqreach.search.shortlist import Shortlist
from seqreach.search.windows import FEW_VECTORS, Window
from seqreach.settings import Count, NonNegative, Positive, Share

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel


class Grow(Tuned, Window):
    version = 4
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
    reheat: Share = 0.35  # the share of the step size with which a prompt goes on
    rough_gradients: bool = True  # products in bf16, int8 or TF32, where they are faster

    def is_rough(self, on_tensor_cores: bool) -> bool:
        return self.rough_gradients

    def sized(self, m: int) -> Self:
        """Its steps rise with the root of the vectors beyond the first few."""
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
