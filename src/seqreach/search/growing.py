"""The engine of `grow`: each target has a window of scored tokens, which follows what is learnt."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from seqreach.lm import kernels, surprisal
from seqreach.search import windows
from seqreach.search.batches import Batch, Standing, Work
from seqreach.search.recipes.grow import Grow
from seqreach.search.rounds import Rounds
from seqreach.search.shortlist import widened
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

NOT_STUCK = -1


@dataclass(frozen=True)
class Growth(Standing):
    """One attempt: a run of the search's schedule, from large steps to small ones."""

    best_prompts: Tensor  # those of the `best` prefix
    room: Tensor  # the tokens that there are to score
    size: Tensor  # the window, before it is rounded down
    first_size: Tensor
    insistence: Tensor  # [targets, window]: the log of each token's extra weight
    # These are the same for a whole batch.
    begun: Tensor  # the target's steps before this attempt
    length: Tensor  # the attempt's steps
    is_warm: Tensor  # whether it goes on from the best prompt, and not from noise


class GrowingEngine(Rounds[Growth]):
    standing = Growth
    search: Grow

    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        work = super().prepare(targets, start)
        work.results["stuck_at"] = torch.full_like(work.lengths, NOT_STUCK)
        return work

    def start(self, work: Work, index: Tensor) -> Batch[Growth]:
        return self._attempt(work, index, work.results["_end"][index])

    def widths(self, work: Work, batch: Batch[Growth]) -> Tensor:
        return self.setup.m + batch.own.size.long().cpu()

    def step(self, work: Work, batch: Batch[Growth]) -> list[Batch[Growth]]:
        model, own, step, given = self.model, batch.own, batch.step, self.setup.given
        search = self._search_in_space.for_attempt(int(own.length[0]), bool(own.is_warm[0]))
        window = own.size.long()
        tokens = work.tokens[own.index, : given + int(window.max())]
        targets = tokens[:, given:]
        at = torch.arange(targets.shape[1], device=model.device)
        inside = at < window[:, None]
        # The rounded prompt is scored, since that is the one that must decode.
        prompts = self.confinement.snapped(batch.state["prompts"]).requires_grad_()
        states = self.forced_states(prompts, tokens)
        lent = batch.state | {"window": window, "best": own.best}
        score, learned = search.score(model, states.detach(), targets, lent, step)

        wrong, progress = ~score.correct.view_as(targets) & inside, step / search.steps
        insistence = widened(own.insistence, states.new_zeros(targets.shape))
        insistence = windows.insisted(search, insistence, wrong, window, progress).where(inside, 0)
        was_stuck = at == work.results["stuck_at"][own.index, None]
        weights = (insistence + windows.HEAD_START * was_stuck).exp()
        pull = (score.gradient.view_as(states) * weights[:, :, None]).where(inside[:, :, None], 0)
        with kernels.rough_gradients(search.rough_gradients):
            (gradient,) = torch.autograd.grad(states, prompts, pull)
        if not gradient.isfinite().all():
            raise self.not_finite(step)
        state = batch.state | learned
        gradient = self.confinement.held(gradient) / window[:, None, None]
        state |= search.update(model, state, gradient, step)
        state["prompts"] = self.confinement.clipped(state["prompts"])

        prefix = (~wrong & inside).cumprod(1).sum(1)
        best_prompts = prompts.detach().where((prefix > own.best)[:, None, None], own.best_prompts)
        best = own.best.maximum(prefix)
        size = windows.resized(
            search, own.size, own.first_size, best, wrong.sum(1) / window, progress
        )
        size = size.maximum(best + 1).minimum(own.room)
        own = replace(own, best=best, best_prompts=best_prompts, size=size, insistence=insistence)
        moved = Batch(own, state, step + 1)

        is_stuck = windows.is_stuck(self.search, insistence, best, size, search.steps - step)
        self.note(
            work, own.index, best, len(model.frame.after) + self.setup.m + window, own.begun + step
        )
        ended = is_stuck | (best == own.room) | (step >= search.steps)
        if not ended.any():
            return [moved]
        work.record(own.index[is_stuck], stuck_at=best[is_stuck])
        return [moved.select(~ended), Batch(own.select(ended), {}, step, waiting=True)]

    def confirm(self, work: Work, waiting: list[Batch[Growth]]) -> list[Batch[Growth]]:
        index = torch.cat([batch.own.index for batch in waiting])
        self.keep_better(work, index, torch.cat([batch.own.best_prompts for batch in waiting]))
        ends, attempts = self.next_ends(work, index), []
        going = (ends > work.results["steps"][index]).nonzero()[:, 0]
        while len(going):
            attempts.append(self._attempt(work, index[going], ends[going]))
            going = going[len(attempts[-1]) :]
        self.commit(work, index, ends)
        return attempts

    @cached_property
    def _search_in_space(self) -> Grow:
        """A coarse grid, or few free coordinates, holds fewer tokens."""
        search = self.search.on_grid(self.setup.bits) if self.setup.bits else self.search
        free_share = self.coordinates / (self.setup.m * self.model.dim)
        return search.changed(first_bits=search.first_bits * free_share)

    def _attempt(self, work: Work, index: Tensor, ends: Tensor) -> Batch[Growth]:
        """For as many of the first targets as have the same steps to go, from the same start."""
        given, results = self.setup.given, work.results
        begun, best = results["steps"][index], (results["lengths"][index] - given).clamp(min=0)
        is_warm = (best > 0) & (best != results["stuck_at"][index])
        kinds = torch.stack([begun, ends, is_warm], dim=1)
        count = int((kinds == kinds[0]).all(1).cumprod(0).sum())
        index, begun, best, is_warm = (each[:count] for each in (index, begun, best, is_warm))

        state, room = self.first_state(work, index, int(begun[0])), work.lengths[index] - given
        known = results["prompts"][index].to(self.model.dtype)
        if is_warm[0]:
            state["prompts"] = known
        best_prompts = known.where(
            (best > 0)[:, None, None], self.confinement.snapped(state["prompts"])
        )
        size = self._first_windows(work, index).maximum(best * windows.WARM_LEAD + 1).minimum(room)
        own = Growth(
            index=index,
            best=best,
            best_prompts=best_prompts,
            room=room,
            size=size,
            first_size=size,
            insistence=known.new_zeros(count, 0),
            begun=begun,
            length=ends[:count] - begun,
            is_warm=is_warm,
        )
        return Batch(own, state)

    def _first_windows(self, work: Work, index: Tensor) -> Tensor:
        model, m, given, sizes = self.model, self.setup.m, self.setup.given, []
        search = self._search_in_space
        for tokens, length in zip(work.tokens[index], work.lengths[index].tolist(), strict=True):
            n = min(length, given + search.longest_first_window(model.dim, m))
            bits = surprisal.unprompted(model, self.tokenizer, tokens[:n])[given:]
            sizes.append(search.first_window(model, m, bits))
        return torch.tensor(sizes, device=index.device, dtype=torch.float64)
