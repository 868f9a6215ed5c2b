"""The published recipe: AdamW on the mean cross-entropy over the full vocabulary."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seqreach.libraries import Tensor, torch
from seqreach.search.base import Search, State
from seqreach.settings import Count, NonNegative, Share

if TYPE_CHECKING:
    from seqreach.lm.model import LanguageModel


class Paper(Search):
    steps: Count = 3000
    patience: Count = 500  # steps without a new best token accuracy
    learning_rate: NonNegative = 0.01
    betas: tuple[Share, Share] = (0.9, 0.9)
    weight_decay: NonNegative = 0.01

    def stalled(self, steps_since_best: Tensor) -> Tensor:
        return steps_since_best >= self.patience

    def expected_reach(self, bits: float) -> float:
        return super().expected_reach(bits) / 2

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        zeros = torch.zeros_like(noise)
        return {"prompts": noise * model.weight_std, "mean": zeros, "square": zeros}

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        mean = state["mean"].lerp(gradient, 1 - self.betas[0])
        square = state["square"].lerp(gradient.square(), 1 - self.betas[1])
        first, second = (1 - beta ** (step + 1) for beta in self.betas)
        direction = (mean / first) / ((square / second).sqrt() + 1e-8)
        decayed = state["prompts"] * (1 - self.learning_rate * self.weight_decay)
        return {"prompts": decayed - self.learning_rate * direction, "mean": mean, "square": square}
