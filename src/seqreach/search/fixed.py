"""The engine of the searches that try each target at one length."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqreach.lm.head import Score
from seqreach.search import witness
from seqreach.search.base import State
from seqreach.search.batches import Batch, RowState, Work
from seqreach.search.engine import Engine
from seqreach.search.objective import Objective
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets


@dataclass(frozen=True)
class Attempt(RowState):
    best_step: Tensor
    spent: Tensor  # whether it has no step left
    passed: Tensor  # tokens, through the model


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
        own = Attempt(index, zeros, zeros, zeros.bool(), zeros)
        return Batch(own, self.first_state(work, index))

    def widths(self, work: Work, batch: Batch[Attempt]) -> Tensor:
        return torch.full((len(batch),), self.setup.m + self._length(batch))

    def step(self, work: Work, batch: Batch[Attempt]) -> list[Batch[Attempt]]:
        model, search, own, step = self.model, self.stepper, batch.own, batch.step
        tokens = work.tokens[own.index, : self._length(batch)]  # [batch, n]
        n, confinement = tokens.shape[1] - self.setup.given, self.confinement

        def score(states: Tensor, targets: Tensor) -> tuple[Score, State]:
            return search.score(model, states, targets, batch.state, step)

        # With no space the exact prompt is scored, as in the paper. It is rounded to be judged.
        within = confinement if confinement.space else None
        objective = Objective(
            model,
            self.setup,
            tokens,
            score,
            counts=n,
            confinement=within,
            rough=self.rough,
        )
        state, seen = self.advance(search, objective, batch.state, step)

        correct = seen.correct.sum(1)
        best_step = torch.where(correct > own.best, step, own.best_step)
        spent = search.stalled(step - best_step) | (step >= search.steps)
        passed = own.passed + objective.calls * self.tokens_a_pass(n)
        own = Attempt(own.index, torch.maximum(correct, own.best), best_step, spent, passed)
        moved, nominated, finite = Batch(own, state, step + 1), correct == n, seen.is_finite.all()
        if finite & ~(nominated | spent).any():  # the engine's one wait for the device
            return [moved]

        if not finite:
            raise self.not_finite(step)
        rounded, ending = confinement.snapped(seen.prompts), nominated | spent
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
            passed=passed[ending],
            accuracy=own.best[ending] / n,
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
