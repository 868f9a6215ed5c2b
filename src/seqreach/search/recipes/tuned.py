"""Large, damped steps on a sharpened loss. docs/search.md has the ablation of each part."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from seqreach.libraries import Tensor, torch
from seqreach.search.base import Search, State
from seqreach.search.shortlist import Shortlist
from seqreach.settings import Count, NonNegative, Positive, Share

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel


ROUNDING_DAMPING = 128  # tuned on Pythia-14M; it falls with the variance of the rounding error
STEP_IN_RADII = 0.1  # tuned on Pythia-14M and 70M


class Tuned(Search):
    step_size: Positive = 10  # for each coordinate, as a multiple of `unit`
    weight_decay: Share = 0.01  # a step; it keeps the prompt's norm from drifting up
    final_step_share: Share = 0.05
    momentum: Share = 0.9
    temperature: Positive = 0.25
    boost: NonNegative = 10
    boost_decay: Share = 0.97
    rivals: Count = 64
    refresh_every: Count = 20
    history: Count = 100
    history_decay: Share = 0.99
    damping: Positive = 0.5

    def unit(self, model: LanguageModel) -> float:
        return model.embedding_std

    def on_grid(self, bits: int) -> Self:
        """Rounding stirs up the stiff directions at every step, so they must not be held still."""
        return self.changed(damping=self.damping + ROUNDING_DAMPING / 4**bits)

    def in_ball(self, model: LanguageModel, radius: float) -> Self:
        """Where its own steps are too long for the ball, the ball does the work of weight decay."""
        longest = STEP_IN_RADII * radius / (self.unit(model) * model.dim**0.5)
        return (
            self if self.step_size <= longest else self.changed(step_size=longest, weight_decay=0)
        )

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return super().operations(body, head / self.refresh_every, m, n)

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        return {
            "prompts": noise * model.embedding_std,
            "mean": torch.zeros_like(noise).flatten(1),  # [batch, m·d]
            "history": noise.flatten(1)[:, None][:, :0],  # [batch, steps kept, m·d]
        }

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        shortlist = Shortlist(model, states, targets, state, self.rivals)
        has_all = "rivals" in state and state["rivals"].shape[1] >= targets.shape[1]
        is_fresh = not has_all or step % self.refresh_every == 0
        if is_fresh:
            shortlist.refresh()
        with_lead = model.is_half or bool(model.temperature)
        score = shortlist.score(self.temperature, with_lead)
        # A target that beats its shortlist may still lose to a token outside it.
        ahead = score.correct.view_as(targets).all(1)
        if not is_fresh and ahead.any():
            shortlist.refresh(ahead.repeat_interleave(targets.shape[1]))
            score = shortlist.score(self.temperature, with_lead)
        return shortlist.boosted(score, self.boost, self.boost_decay), shortlist.kept()

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        scales = state.get("scales", 1)  # for each vector, of its gradient and then of its move
        unit = torch.nn.functional.normalize((scales * gradient).flatten(1), eps=1e-30)
        mean = state["mean"].lerp(unit, 1 - self.momentum)
        history = torch.cat([state["history"] * self.history_decay**0.5, unit[:, None]], dim=1)
        history = history[:, -self.history :]
        # Damp the directions that recent gradients share, which are the stiff ones. This is
        # (HᵀH + damping)⁻¹ · mean up to a factor, by Woodbury's identity: no m·d square matrix.
        gram = history @ history.mT
        gram.diagonal(dim1=1, dim2=2).add_(self.damping)
        shares = torch.linalg.solve_ex(gram, history @ mean[:, :, None]).result
        direction = mean - (history.mT @ shares)[:, :, 0]
        direction = (scales * direction.view_as(gradient)).flatten(1)

        remaining = 1 - (1 - self.final_step_share) * step / self.steps
        length = self.step_size * remaining * self.unit(model) * direction.shape[1] ** 0.5
        move = length * torch.nn.functional.normalize(direction, eps=1e-30).view_as(gradient)
        decayed = state["prompts"] * (1 - self.weight_decay * remaining)
        return {"prompts": decayed - move, "mean": mean, "history": history}
