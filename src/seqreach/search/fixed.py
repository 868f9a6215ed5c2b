"""The engine of the searches that try each target at one length."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqreach.search import witness
from seqreach.search.batches import Batch, RowState, Work
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets


@dataclass(frozen=True)
class Attempt(RowState):
    best_step: Tensor
    spent: Tensor  # whether it has no step left


class FixedEngine(Engine[Attempt]):
    row_state = Attempt

    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        work = super().prepare(targets)
        work.results["lengths"], self._lengths = work.lengths, targets.lengths.tolist()
        self._shared_length = self._lengths[0] if len(set(self._lengths)) == 1 else None
        return work

    def start(self, work: Work, index: Tensor) -> Batch[Attempt]:
        index = index[(work.lengths[index] == work.lengths[index[0]]).cumprod(0).bool()]
        zeros = torch.zeros_like(index)
        return Batch(Attempt(index, zeros, zeros, zeros.bool()), self.first_state(work, index))

    def widths(self, work: Work, batch: Batch[Attempt]) -> Tensor:
        return torch.full((len(batch),), self.setup.m + self._length(batch))

    def step(self, work: Work, batch: Batch[Attempt]) -> list[Batch[Attempt]]:
        model, search, own, step = self.model, self.search, batch.own, batch.step
        search = search.on_grid(self.setup.bits) if self.setup.bits else search
        tokens = work.tokens[own.index, : self._length(batch)]  # [batch, n]
        targets = tokens[:, self.setup.given :]
        prompts, confinement = batch.state["prompts"], self.confinement  # [batch, m, d]
        prompts = (confinement.snapped(prompts) if confinement.space else prompts).detach()
        prompts.requires_grad_()
        states = self.forced_states(prompts, tokens)
        score, learned = search.score(model, states.detach(), targets, batch.state, step)
        # Summed first and averaged last, so that fp16 gradients do not underflow.
        gradient = self.gradient(states, prompts, score.gradient.view_as(states))
        gradient = confinement.held(gradient) / targets.shape[1]

        correct = score.correct.view_as(targets).sum(1)
        best_step = torch.where(correct > own.best, step, own.best_step)
        spent = search.stalled(step - best_step) | (step >= search.steps)
        own = Attempt(own.index, torch.maximum(correct, own.best), best_step, spent)
        nominated = correct == targets.shape[1]
        finite = score.loss.isfinite().all() & gradient.isfinite().all()

        state = batch.state | learned
        moved = Batch(own, state | search.update(model, state, gradient, step), step + 1)
        moved.state["prompts"] = confinement.clipped(moved.state["prompts"])
        if finite & ~(nominated | spent).any():  # the engine's one wait for the device
            return [moved]
        if not finite:
            raise self.not_finite(step)

        rounded, ending = confinement.snapped(state["prompts"]), nominated | spent
        if nominated.any():
            claims = rounded[nominated], tokens[nominated], self.setup.given
            nominated = nominated.masked_scatter(
                nominated, witness.forced_match(model, *claims, model)
            )
        # What is recorded here stands if the target ends; otherwise its end replaces it.
        work.record(
            own.index[ending],
            prompts=rounded[ending].float(),
            steps=step,
            accuracy=own.best[ending] / targets.shape[1],
        )
        return [moved.select(~nominated & ~spent), moved.select(nominated, waiting=True)]

    def confirm(self, work: Work, waiting: list[Batch[Attempt]]) -> list[Batch[Attempt]]:
        index = torch.cat([batch.own.index for batch in waiting])
        prompts, lengths = work.results["prompts"][index].to(self.model.dtype), work.lengths[index]
        claims = witness.Claims(prompts, work.tokens[index], lengths, self.setup.given)
        decoded = witness.judge(self.model, claims)
        solved, probability = decoded.lengths == lengths, decoded.log10_probabilities.float()
        work.record(index, success=solved, log10_probability=probability)
        success = work.results["success"]
        return [batch.select(~success[batch.own.index] & ~batch.own.spent) for batch in waiting]

    def _length(self, batch: Batch[Attempt]) -> int:
        return self._shared_length or self._lengths[int(batch.own.index[0])]
