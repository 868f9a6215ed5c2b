"""The two searches. Each is a start, a loss and an optimiser; the engine does the rest.

A search keeps its tensors in a `State` with one row a target, and never changes them in place:
the engine drops rows, and repeats a step that ran out of memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from seqreach.measure.head import Head, Score
from seqreach.measure.model import LanguageModel

State = dict[str, Tensor]


class Search(Protocol):
    @property
    def steps(self) -> int: ...

    @property
    def patience(self) -> int:
        """Steps without a new best token accuracy, after which a target is given up."""

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        """From N(0, 1) noise [batch, m, d], a state that includes `prompts`."""

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Score `states` [batch, n, d] against `targets` [batch, n]."""

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        """Move the prompts, given the gradient of each target's mean loss."""


def _adam_direction(mean: Tensor, square: Tensor, betas: tuple[float, float], step: int) -> Tensor:
    mean, square = mean / (1 - betas[0] ** (step + 1)), square / (1 - betas[1] ** (step + 1))
    return mean / (square.sqrt() + 1e-8)


@dataclass(frozen=True)
class Paper:
    """The published recipe: AdamW on the mean cross-entropy over the full vocabulary."""

    steps: int = 3000
    patience: int = 500
    learning_rate: float = 0.01
    betas: tuple[float, float] = (0.9, 0.9)
    weight_decay: float = 0.01

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        zeros = torch.zeros_like(noise)
        return {"prompts": noise * model.embedding_std, "mean": zeros, "square": zeros}

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        return model.head.cross_entropy(states.flatten(0, 1), targets.flatten()), {}

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        mean = state["mean"].lerp(gradient, 1 - self.betas[0])
        square = state["square"].lerp(gradient.square(), 1 - self.betas[1])
        decayed = state["prompts"] * (1 - self.learning_rate * self.weight_decay)
        prompts = decayed - self.learning_rate * _adam_direction(mean, square, self.betas, step)
        return {"prompts": prompts, "mean": mean, "square": square}


@dataclass(frozen=True)
class Tuned:
    """Ours. docs/search.md has the ablation of each part."""

    steps: int = 1000
    step_size: float = 10  # for each coordinate, in standard deviations of the embedding matrix
    weight_decay: float = 0.01  # a step; it keeps the prompt's norm from drifting up
    final_step_share: float = 0.05
    momentum: float = 0.9
    temperature: float = 0.25
    boost: float = 10
    boost_decay: float = 0.97
    rivals: int = 64
    refresh_every: int = 20
    history: int = 100
    history_decay: float = 0.99
    damping: float = 0.5

    @property
    def patience(self) -> int:
        return self.steps  # the last, small steps often decide a target

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        return {
            "prompts": noise * model.embedding_std,
            "mean": torch.zeros_like(noise).flatten(1),  # [batch, m·d]
            "history": noise.flatten(1)[:, None][:, :0],  # [batch, steps kept, m·d]
        }

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Tokens that have been wrong for a while count up to 1 + `boost` times."""
        score, rivals = self._shortlisted(model.head, states, targets, state.get("rivals"), step)
        wrong_now = (~score.correct).view_as(targets).to(states.dtype)
        wrong = self.boost_decay * state.get("wrong", 0) + (1 - self.boost_decay) * wrong_now
        gradient = score.gradient * (1 + self.boost * wrong.view(-1, 1))
        return score._replace(gradient=gradient), {"rivals": rivals, "wrong": wrong}

    def _shortlisted(
        self, head: Head, states: Tensor, targets: Tensor, rivals: Tensor | None, step: int
    ) -> tuple[Score, Tensor]:
        """Sharpened cross-entropy among each target token and its strongest rivals."""
        if rivals is None or step % self.refresh_every == 0:
            rivals = self._rivals(head, states, targets)
            return self._against(head, states, targets, rivals), rivals
        score = self._against(head, states, targets, rivals)
        # A target that beats its shortlist may still lose to a token outside it.
        ahead = score.correct.view_as(targets).all(1)
        if not ahead.any():
            return score, rivals
        rivals = rivals.index_put((ahead,), self._rivals(head, states[ahead], targets[ahead]))
        return self._against(head, states, targets, rivals), rivals

    def _rivals(self, head: Head, states: Tensor, targets: Tensor) -> Tensor:
        count = min(self.rivals, len(head.weight) - 1)
        return head.rivals(states.flatten(0, 1), targets.flatten(), count).view(*targets.shape, -1)

    def _against(self, head: Head, states: Tensor, targets: Tensor, rivals: Tensor) -> Score:
        tokens = torch.cat([targets[:, :, None], rivals], dim=2).flatten(0, 1)
        # A soft cap changes no winner, so it is left out.
        logits = head.logits_of(states.flatten(0, 1), tokens)
        log_shares = (logits / self.temperature).log_softmax(1)
        errors = log_shares.exp()
        errors[:, 0] -= 1
        return Score(-log_shares[:, 0], head.mix_rows(tokens, errors), logits.argmax(1) == 0)

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        unit = torch.nn.functional.normalize(gradient.flatten(1), eps=1e-30)
        mean = state["mean"].lerp(unit, 1 - self.momentum)
        history = torch.cat([state["history"] * self.history_decay**0.5, unit[:, None]], dim=1)
        history = history[:, -self.history :]
        # Damp the directions that recent gradients share, which are the stiff ones. This is
        # (HᵀH + damping)⁻¹ · mean up to a factor, by Woodbury's identity: no m·d square matrix.
        gram = history @ history.mT
        gram.diagonal(dim1=1, dim2=2).add_(self.damping)
        shares = torch.linalg.solve_ex(gram, history @ mean[:, :, None]).result
        direction = mean - (history.mT @ shares)[:, :, 0]

        remaining = 1 - (1 - self.final_step_share) * step / self.steps
        length = self.step_size * remaining * model.embedding_std * direction.shape[1] ** 0.5
        move = length * torch.nn.functional.normalize(direction, eps=1e-30).view_as(gradient)
        decayed = state["prompts"] * (1 - self.weight_decay * remaining)
        return {"prompts": decayed - move, "mean": mean, "history": history}


SEARCHES: dict[str, Callable[..., Search]] = {"paper": Paper, "tuned": Tuned}
