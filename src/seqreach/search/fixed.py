"""The engine of the searches that try each target at one length."""

import torch
from torch import Tensor

from seqreach.search import witness
from seqreach.search.base import State
from seqreach.search.engine import Batch, Engine, Work
from seqreach.texts.targets import Targets


class FixedEngine(Engine):
    _lengths: list[int]
    _shared_length: int | None

    def prepare(self, targets: Targets) -> Work:
        work = super().prepare(targets)
        work.results["lengths"], self._lengths = work.lengths, targets.lengths.tolist()
        self._shared_length = self._lengths[0] if len(set(self._lengths)) == 1 else None
        return work

    def start(self, work: Work, index: Tensor) -> State:
        alike = (work.lengths[index] == work.lengths[index[0]]).cumprod(0).bool()
        state = self.first_state(work, index[alike])
        return state | {"best_step": state["best"]}

    def widths(self, work: Work, batch: Batch) -> Tensor:
        return torch.full((len(batch),), self.setup.m + self._length(batch))

    def step(self, work: Work, batch: Batch) -> list[Batch]:
        model, search, state, step = self.model, self.search, batch.state, batch.step
        tokens = work.tokens[state["index"], : self._length(batch)]  # [batch, n]
        targets = tokens[:, self.setup.given :]
        prompts = state["prompts"].detach().requires_grad_()  # [batch, m, d]
        states = self.forced_states(prompts, tokens)
        score, learned = search.score(model, states.detach(), targets, state, step)
        # Summed first and averaged last, so that fp16 gradients do not underflow.
        (gradient,) = torch.autograd.grad(states, prompts, score.gradient.view_as(states))
        gradient = gradient / targets.shape[1]

        correct = score.correct.view_as(targets).sum(1)
        best_step = torch.where(correct > state["best"], step, state["best_step"])
        best = torch.maximum(correct, state["best"])
        nominated = correct == targets.shape[1]
        spent = search.stalled(step - best_step) | (step >= search.steps)
        finite = score.loss.isfinite().all() & gradient.isfinite().all()

        state = state | learned | {"best": best, "best_step": best_step}
        moved = Batch(state | search.update(model, state, gradient, step), step + 1)
        if finite & ~(nominated | spent).any():  # the engine's one wait for the device
            return [moved]
        if not finite:
            raise self.not_finite(step)

        rounded, ending = witness.round_to_fp16(state["prompts"]), nominated | spent
        if nominated.any():
            claims = rounded[nominated], tokens[nominated], self.setup.given
            nominated = nominated.masked_scatter(nominated, witness.forced_match(model, *claims))
        # What is recorded here stands if the target ends; otherwise its end replaces it.
        work.record(
            state["index"][ending],
            prompts=rounded[ending].float(),
            steps=step,
            accuracy=best[ending] / targets.shape[1],
        )
        nominees = moved.select(nominated, waiting=True)
        nominees.state["spent"] = spent[nominated]
        return [moved.select(~nominated & ~spent), nominees]

    def confirm(self, work: Work, waiting: list[Batch]) -> list[Batch]:
        index = torch.cat([batch.state["index"] for batch in waiting])
        prompts, lengths = work.results["prompts"][index].to(self.model.dtype), work.lengths[index]
        claims = witness.Claims(prompts, work.tokens[index], lengths, self.setup.given)
        solved = witness.decode(self.model, claims, witness.SAFE_MARGIN).lengths == lengths
        work.record(index, success=solved)
        return [
            batch.select(~work.results["success"][batch.state["index"]] & ~batch.state["spent"])
            for batch in waiting
        ]

    def _length(self, batch: Batch) -> int:
        return self._shared_length or self._lengths[int(batch.state["index"][0])]
