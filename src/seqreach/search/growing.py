"""The engine of the searches that find each target's reach."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqreach.lm import surprisal
from seqreach.search import witness
from seqreach.search.batches import Batch, Standing, Work
from seqreach.search.engine import Engine
from seqreach.search.recipes.grow import Grow


@dataclass(frozen=True)
class Growth(Standing):
    best_prompts: Tensor  # those of the `best` prefix
    room: Tensor  # the tokens that there are to score
    size: Tensor  # the window of scored tokens, before it is rounded down


class GrowingEngine(Engine[Growth]):
    standing = Growth
    search: Grow

    def start(self, work: Work, index: Tensor) -> Batch[Growth]:
        state, given = self.first_state(work, index), self.setup.given
        room = work.lengths[index] - given
        windows = []
        for tokens, most in zip(work.tokens[index], room.tolist(), strict=True):
            n = min(most, self.search.longest_first_window(self.model.dim, self.setup.m))
            bits = surprisal.unprompted(self.model, self.tokenizer, tokens[: given + n])[given:]
            windows.append(self.search.first_window(self.model, self.setup.m, bits))
        size = torch.tensor(windows, device=index.device, dtype=torch.float64)
        prompts = witness.round_to_fp16(state["prompts"])
        return Batch(Growth(index, torch.zeros_like(index), prompts, room, size), state)

    def widths(self, work: Work, batch: Batch[Growth]) -> Tensor:
        return self.setup.m + batch.own.size.long().cpu()

    def step(self, work: Work, batch: Batch[Growth]) -> list[Batch[Growth]]:
        model, search, own, step = self.model, self.search, batch.own, batch.step
        window, given = own.size.long(), self.setup.given
        tokens = work.tokens[own.index, : given + int(window.max())]
        targets = tokens[:, given:]
        inside = torch.arange(targets.shape[1], device=model.device) < window[:, None]
        # The rounded prompt is scored, since that is the one that must decode.
        prompts = witness.round_to_fp16(batch.state["prompts"]).requires_grad_()
        states = self.forced_states(prompts, tokens)
        lent = batch.state | {"window": window, "best": own.best}
        score, learned = search.score(model, states.detach(), targets, lent, step)
        pull = score.gradient.view_as(states).where(inside[:, :, None], 0)
        (gradient,) = torch.autograd.grad(states, prompts, pull)
        if not gradient.isfinite().all():
            raise self.not_finite(step)

        correct = score.correct.view_as(targets) & inside
        prefix = correct.cumprod(1).sum(1)
        best_prompts = prompts.detach().where((prefix > own.best)[:, None, None], own.best_prompts)
        best, state = own.best.maximum(prefix), batch.state | learned
        state |= search.update(model, state, gradient / window[:, None, None], step)
        size = search.resize(own.size, best, 1 - correct.sum(1) / window, step)
        size = size.maximum(best + 1).minimum(own.room)
        moved = Batch(Growth(own.index, best, best_prompts, own.room, size), state, step + 1)

        ended = (best == own.room) | (step >= search.steps)
        if not ended.any():
            return [moved]
        work.record(own.index[ended], steps=step)
        return [moved.select(~ended), Batch(moved.own.select(ended), {}, step, waiting=True)]

    def confirm(self, work: Work, waiting: list[Batch[Growth]]) -> list[Batch[Growth]]:
        index = torch.cat([batch.own.index for batch in waiting])
        record_reaches(self, work, index, torch.cat([batch.own.best_prompts for batch in waiting]))
        return []


def record_reaches(engine: Engine, work: Work, index: Tensor, prompts: Tensor) -> None:
    """A reach is what real decoding gets right, whatever the search believed."""
    claims = witness.Claims(prompts, work.tokens[index], work.lengths[index], engine.setup.given)
    reaches = witness.decode(engine.model, claims, witness.SAFE_MARGIN).lengths
    scored = (reaches - claims.given) / (claims.lengths - claims.given)
    success = reaches > claims.given
    work.record(index, prompts=prompts.float(), lengths=reaches, success=success, accuracy=scored)
