"""A baseline for `grow`: its loss, window and schedule, with Adam in place of its damped step."""

import torch

import seqreach
from seqreach.lm.model import LanguageModel
from seqreach.search.base import State


class Adam(seqreach.Grow):
    learning_rate: float = 0.01
    betas: tuple[float, float] = (0.9, 0.9)  # the paper's

    def for_attempt(self, steps: int, is_warm: bool) -> "Adam":
        attempt = super().for_attempt(steps, is_warm)
        return attempt.changed(
            learning_rate=self.learning_rate * attempt.step_size / self.step_size
        )

    def start(self, model: LanguageModel, noise: torch.Tensor) -> State:
        zeros = torch.zeros_like(noise)
        return {"prompts": noise * model.embedding_std, "mean": zeros, "square": zeros}

    def update(
        self, model: LanguageModel, state: State, gradient: torch.Tensor, step: int
    ) -> State:
        mean = state["mean"].lerp(gradient, 1 - self.betas[0])
        square = state["square"].lerp(gradient.square(), 1 - self.betas[1])
        first, second = (1 - beta ** (step + 1) for beta in self.betas)
        direction = (mean / first) / ((square / second).sqrt() + 1e-8)

        remaining = 1 - (1 - self.final_step_share) * step / self.steps
        decayed = state["prompts"] * (1 - self.weight_decay * remaining)
        prompts = decayed - self.learning_rate * remaining * direction
        return {"prompts": prompts, "mean": mean, "square": square}
