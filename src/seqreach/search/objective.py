"""Prompts in; loss, gradient and right tokens out. Precision and kernels live behind this."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from seqreach.lm import devices, kernels
from seqreach.lm.head import Score
from seqreach.lm.model import LanguageModel
from seqreach.search.base import Evaluation, Setup, State
from seqreach.search.confinement import Confinement

PULL_IN_FP16 = 1  # the largest gradient of a state, so that fp16 has room above and below it


@dataclass
class Objective:
    """One step's problem. It may be called again, as a line search needs.

    The first call decides which tokens count as right in this step, and how much each weighs.
    """

    model: LanguageModel
    setup: Setup
    tokens: Tensor  # [batch, n], with any given first token
    score: Callable[[Tensor, Tensor], tuple[Score, State]]  # from the states and the targets
    weigh: Callable[[Tensor], Tensor | None] = lambda correct: None
    counts: Tensor | int = 1  # the scored tokens, over which the loss is a mean
    confinement: Confinement | None = None  # prompts are scored where it puts them
    rough: kernels.Rough = kernels.EXACT  # after a rough forward pass, right tokens are a guess
    first: Evaluation | None = field(default=None, init=False)
    calls: int = field(default=0, init=False)

    def __call__(self, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """Each target's loss [batch], and its gradient [batch, m, d]."""
        confinement, targets = self.confinement, self.tokens[:, self.setup.given :]
        prompts = (confinement.snapped(prompts) if confinement else prompts).detach()
        with kernels.rough_forward(self.rough):
            states = forced_states(self.model, self.setup, prompts.requires_grad_(), self.tokens)
        score, learned = self.score(states.detach(), targets)
        correct, losses = score.correct.view_as(targets), score.loss.view_as(targets)
        pull, weights = score.gradient.view_as(states), self._weights(correct)
        if weights is not None:
            losses = (losses * weights).where(weights > 0, 0)
            pull = (pull * weights[:, :, None]).where(weights[:, :, None] > 0, 0)
        # Summed first and averaged last, so that fp16 gradients do not underflow.
        with kernels.rough_gradients(self.rough):
            gradient = self._gradient(states, prompts, pull)
        if self.first is None:
            is_finite = losses.isfinite().all(1) & gradient.isfinite().flatten(1).all(1)
            self.first = Evaluation(prompts.detach(), correct, weights, learned, is_finite)
        self.calls += 1
        gradient = confinement.held(gradient) if confinement else gradient
        counts = self.counts if isinstance(self.counts, int) else self.counts[:, None, None]
        return losses.sum(1) / self.counts, gradient / counts

    def _weights(self, correct: Tensor) -> Tensor | None:
        return self.weigh(correct) if self.first is None else self.first.weights

    def _gradient(self, states: Tensor, prompts: Tensor, pull: Tensor) -> Tensor:
        """Of the prompts, where `pull` is that of the states."""
        if self.model.precision != torch.float16:
            return torch.autograd.grad(states, prompts, pull)[0]
        scale = pull.abs().amax((1, 2), keepdim=True).clamp(min=1e-20) / PULL_IN_FP16
        return torch.autograd.grad(states, prompts, pull / scale)[0] * scale


def forced_states(model: LanguageModel, setup: Setup, prompts: Tensor, tokens: Tensor) -> Tensor:
    """[batch, n, d], for the scored tokens."""
    with (
        torch.set_grad_enabled(prompts.requires_grad),
        devices.autocast(model.device, setup.autocast),
    ):
        return model.forced_states(prompts, tokens)[:, setup.given :]
