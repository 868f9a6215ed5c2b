"""The engine of the searches that grow: each target's window follows what is learnt."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from seqreach.lm.head import Score
from seqreach.search import blocking, budget, windows
from seqreach.search.base import State
from seqreach.search.batches import Batch, RowState, Work
from seqreach.search.objective import Objective
from seqreach.search.rounds import Rounds
from seqreach.search.shortlist import widened
from seqreach.stats.prediction import reach_within
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

NOT_STUCK = -1
KEPT_BESTS = 4
ROUGH_SHARE = 0.75  # of an attempt's steps, where forward products can be rough
NEAR_THE_LIMIT = 0.5  # of the longest vector that is allowed
FAR_SHORT = 0.5  # of the predicted reach


class HostValues(NamedTuple):
    size: Tensor
    known: Tensor
    ended: Tensor
    is_finite: Tensor
    length: Tensor
    is_warm: Tensor
    is_rough: Tensor


@dataclass(frozen=True)
class Growth(RowState):
    """One attempt: a run of the search's schedule, from large steps to small ones."""

    # The last few best prefixes, newest first. The judge may cut the very best short.
    best_prompts: Tensor  # [targets, KEPT_BESTS, m, d]
    best_lengths: Tensor  # [targets, KEPT_BESTS]
    room: Tensor  # the tokens that there are to score
    size: Tensor  # the window, before it is rounded down
    first_size: Tensor
    log_weights: Tensor  # [targets, window]: the log of each token's extra weight
    known: Tensor  # the last step's window, whose rivals are known
    ended: Tensor
    is_finite: Tensor  # the last step's gradient
    # These are the same for a whole batch.
    begun: Tensor  # the target's steps before this attempt
    length: Tensor  # the attempt's steps
    is_warm: Tensor  # whether it goes on from the best prompt, and not from noise
    is_rough: Tensor  # whether its forward products still are

    def with_prefix(self, prefix: Tensor, prompts: Tensor) -> Self:
        is_best = prefix > self.best

        def pushed(newest: Tensor, kept: Tensor) -> Tensor:
            shifted = torch.cat([newest[:, None], kept[:, :-1]], dim=1)
            return shifted.where(is_best.view(-1, *[1] * newest.ndim), kept)

        return replace(
            self,
            best=self.best.maximum(prefix),
            best_prompts=pushed(prompts, self.best_prompts),
            best_lengths=pushed(prefix, self.best_lengths),
        )

    @cached_property
    def on_host(self) -> HostValues:
        """All that the next step is planned from, in one wait for the device."""
        values = (getattr(self, name).long() for name in HostValues._fields)
        return HostValues(*torch.stack(list(values)).cpu())


class GrowingEngine(Rounds[Growth]):
    row_state = Growth

    @cached_property
    def window(self) -> windows.Window:
        return self.search if isinstance(self.search, windows.Window) else windows.Window()

    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        work = super().prepare(targets, start)
        work.results["stuck_at"] = torch.full_like(work.lengths, NOT_STUCK)
        return work

    def start(self, work: Work, index: Tensor) -> Batch[Growth]:
        return self._attempt(work, index, work.results["_end"][index])

    def widths(self, work: Work, batch: Batch[Growth]) -> Tensor:
        return self.setup.m + batch.own.on_host.size

    def step(self, work: Work, batch: Batch[Growth]) -> list[Batch[Growth]]:
        model, own, step, policy = self.model, batch.own, batch.step, self.window
        host, window = own.on_host, own.size.long()
        search = self.stepper.for_attempt(int(host.length[0]), bool(host.is_warm[0]))
        at = torch.arange(int(host.size.max()), device=model.device)
        tokens, inside = work.tokens[own.index, : self.setup.given + len(at)], at < window[:, None]
        log_weights = widened(own.log_weights, own.log_weights.new_zeros(inside.shape))

        def score(states: Tensor, targets: Tensor) -> tuple[Score, State]:
            lent = batch.state | {"window": host.size, "known": host.known, "best": own.best}
            return search.score(model, states, targets, lent, step)

        def weigh(correct: Tensor) -> Tensor:
            nonlocal log_weights
            raised = policy.reweighed(log_weights, ~correct & inside, window, step / search.steps)
            log_weights = raised.where(inside, 0)
            was_stuck = at == work.results["stuck_at"][own.index, None]
            return (log_weights + windows.HEAD_START * was_stuck).exp().where(inside, 0)

        # The rounded prompt is scored, since that is the one that must decode.
        objective = Objective(
            model,
            self.setup,
            tokens,
            score,
            weigh,
            window,
            self.confinement,
            self.rough if host.is_rough[0] else self.rough._replace(forward=None),
        )
        state, seen = self.advance(search, objective, batch.state, step)

        # A start that the judge has refused would otherwise end its attempt at once, for ever.
        prefix = (seen.correct & inside).cumprod(1).sum(1) * (step > 0)
        own, wrong = own.with_prefix(prefix, seen.prompts), (~seen.correct & inside).sum(1) / window
        size = policy.resized(own.size, own.first_size, own.best, wrong, step, search.steps)
        if radius := self.confinement.radius:
            is_held = seen.prompts.norm(dim=2).amax(1) > NEAR_THE_LIMIT * radius
            size = policy.eased(size, wrong * is_held, step, search.steps)
            own = replace(own, first_size=own.first_size.minimum(size))
        size = size.maximum(own.best + 1).minimum(own.room)
        has_time = search.steps - step > windows.WORTH_A_START * self.search.steps
        # An attempt that ended before its first step would use up no steps, and so never end.
        is_stuck = policy.is_stuck(log_weights, own.best, size) & (has_time and step > 0)
        ended = is_stuck | ((own.best == own.room) & ~own.is_rough) | (step >= search.steps)
        own = replace(own, size=size, log_weights=log_weights)
        if objective.rough.forward:
            own = self._made_exact(work, own, ~ended, step + 1 >= ROUGH_SHARE * search.steps)
        own = replace(own, known=window, ended=ended, is_finite=seen.is_finite)
        if not own.on_host.is_finite.all():
            raise self.not_finite(step)
        moved, passed = Batch(own, state, step + 1), objective.calls * self.tokens_a_pass(window)
        self.note(work, own.index, own.best, passed, own.begun + step)
        if not own.on_host.ended.any() and len(own.on_host.is_rough.unique()) == 1:
            return [moved]
        work.record(own.index[is_stuck], stuck_at=own.best[is_stuck])
        going = (moved.select(~ended & alike) for alike in (~own.is_rough, own.is_rough))
        return [*going, Batch(own.select(ended), {}, step, waiting=True)]

    def _made_exact(self, work: Work, own: Growth, going: Tensor, is_late: bool) -> Growth:
        """Late in an attempt, or where the whole target seems right, the steps become exact.

        A rough best prefix is only a guess, so the exact steps count from what has been judged.
        """
        changes = going & ((own.best == own.room) | is_late)
        judged = (work.results["lengths"][own.index] - self.setup.given).clamp(min=0)
        return replace(own, best=judged.where(changes, own.best), is_rough=own.is_rough & ~changes)

    def confirm(self, work: Work, waiting: list[Batch[Growth]]) -> list[Batch[Growth]]:
        index, given = torch.cat([batch.own.index for batch in waiting]), self.setup.given
        prompts = torch.cat([batch.own.best_prompts for batch in waiting])
        lengths = torch.cat([batch.own.best_lengths for batch in waiting]) + given
        self.keep_better(work, index, prompts[:, 0])
        for older in range(1, KEPT_BESTS):
            may_gain = lengths[:, older] > work.results["lengths"][index].clamp(min=given)
            if may_gain.any():
                self.keep_better(work, index[may_gain], prompts[may_gain, older])
        self._retry_far_short(work, index)
        ends, attempts = self.next_ends(work, index), []
        going = (ends > work.results["steps"][index]).nonzero()[:, 0]
        while len(going):
            attempts.append(self._attempt(work, index[going], ends[going]))
            going = going[len(attempts[-1]) :]
        self.commit(work, index, ends)
        return attempts

    def _retry_far_short(self, work: Work, index: Tensor) -> None:
        """A first round that ends far below its target's prediction is made once more."""
        steps, given, results = self.search.steps, self.setup.given, work.results
        if steps < self.usual_steps or not self.setup.is_predicted:
            return
        has_ended = (results["steps"][index] == steps) & (results["emitted"][index] >= 0)
        for row in index[has_ended].tolist():
            reach, most = int(results["lengths"][row]), self.coordinates
            costs = budget.costs(
                self.model, self.tokenizer, self._tokens_of(work, row), most, given
            )
            predicted = reach_within(costs, most)
            has_twin = blocking.twin_of(self.model, int(work.tokens[row, reach])) is not None
            if reach < FAR_SHORT * predicted and not has_twin:
                work.record(index.new_tensor(row), _end=2 * steps, stuck_at=reach - given)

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
            best_prompts=best_prompts[:, None].repeat(1, KEPT_BESTS, 1, 1),
            best_lengths=best.new_zeros(count, KEPT_BESTS),
            room=room,
            size=size,
            first_size=size,
            log_weights=known.new_zeros(count, 0),
            known=torch.zeros_like(best),
            ended=torch.zeros_like(is_warm),
            is_finite=torch.ones_like(is_warm),
            begun=begun,
            length=ends[:count] - begun,
            is_warm=is_warm,
            is_rough=torch.full_like(is_warm, bool(self.rough.forward)),
        )
        return Batch(own, state)

    def _first_windows(self, work: Work, index: Tensor) -> Tensor:
        model, given, sizes = self.model, self.setup.given, []
        most = self.window.first_budget(self.setup, model.dim, budget.worth(model))
        # A token that is unlikelier than a uniform one is no harder to reach.
        dearest = budget.cost_of(model, math.log2(model.vocab))
        for row in index.tolist():
            tokens = self._tokens_of(work, row)
            costs = budget.costs(model, self.tokenizer, tokens, most, given, dearest)
            sizes.append(max(1, reach_within(costs[given:], most)))
        return torch.tensor(sizes, device=index.device, dtype=torch.float64)

    def _tokens_of(self, work: Work, row: int) -> np.ndarray:
        return work.tokens[row, : int(work.lengths[row])].cpu().numpy()
