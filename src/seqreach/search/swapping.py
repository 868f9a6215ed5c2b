"""The engine of the searches whose prompts are tokens."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from seqreach.lm import devices, kernels, seeds
from seqreach.lm import head as heads
from seqreach.lm.head import Score
from seqreach.search import witness
from seqreach.search.base import State
from seqreach.search.batches import Batch, RowState, Work
from seqreach.search.objective import Objective, forced_states
from seqreach.search.recipes.typed import Typed
from seqreach.search.rounds import Rounds
from seqreach.search.shortlist import Shortlist
from seqreach.search.typable import Typable
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

TOKENS_AT_ONCE, CANDIDATES_AT_ONCE = 2048, 256
PROPOSED_PER_SWAP = 2  # some proposals do not tokenize back


@dataclass(frozen=True)
class Spelling(RowState):
    ids: Tensor  # [targets, m]
    best_ids: Tensor  # those of the `best` prefix
    room: Tensor  # the tokens that there are to score


class SwappingEngine(Rounds[Spelling]):
    """Every prompt that it ever holds is one whose text tokenizes back to its ids, in context."""

    row_state = Spelling
    search: Typed

    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        work = super().prepare(targets, start)
        ids = work.lengths.new_zeros(len(targets), self.setup.m)
        if start is not None:
            ids = ids.new_tensor(start.statistics["prompt_tokens"])
        work.results["prompt_tokens"] = ids
        return work

    def start(self, work: Work, index: Tensor) -> Batch[Spelling]:
        """For as many of the first targets as have made the same steps."""
        results, given = work.results, self.setup.given
        steps = results["steps"][index]
        index = index[(steps == steps[0]).cumprod(0).bool()]
        ids, best = (
            results["prompt_tokens"][index],
            (results["lengths"][index] - given).clamp(min=0),
        )
        for row in ((best == 0) | (self.setup.m == 1)).nonzero()[:, 0].tolist():
            ids[row], prefix = self._first_prompt(work, int(index[row]))
            best[row] = (prefix - 1).clamp(min=0)
        return Batch(
            Spelling(index, best, ids, ids, work.lengths[index] - given), {}, int(steps[0])
        )

    def widths(self, work: Work, batch: Batch[Spelling]) -> Tensor:
        return self.search.swaps * (self.setup.m + self._windows(batch.own).cpu())

    def step(self, work: Work, batch: Batch[Spelling]) -> list[Batch[Spelling]]:
        own, step, given = batch.own, batch.step, self.setup.given
        window = self._windows(own)
        tokens = work.tokens[own.index, : given + int(window.max())]
        at = torch.arange(tokens.shape[1] - given, device=self.model.device)
        inside = at < window[:, None]

        shortlist: Shortlist | None = None  # the swaps are held against the same rivals

        def score(states: Tensor, targets: Tensor) -> tuple[Score, State]:
            nonlocal shortlist
            shortlist = Shortlist(self.model, states, targets, {}, self.search.rivals)
            shortlist.refresh()
            return shortlist.score(self.search.temperature, with_lead=True, inside=inside), {}

        def weigh(correct: Tensor) -> Tensor:
            nonlocal own
            prefix = (correct & inside).cumprod(1).sum(1)
            best_ids = own.ids.where((prefix > own.best)[:, None], own.best_ids)
            own = replace(own, best=own.best.maximum(prefix), best_ids=best_ids)
            return inside * torch.where(at > own.best[:, None], self.search.lookahead_weight, 1)

        objective = Objective(self.model, self.setup, tokens, score, weigh)
        _, gradient = objective(self.model.embed(own.ids))
        seen = objective.first
        assert shortlist and seen and seen.weights is not None
        if not seen.is_finite.all():
            raise self.not_finite(step)

        numbers = (work.first + own.index).tolist()
        swaps = [self._swaps(*each, step) for each in zip(own.ids, gradient, numbers, strict=True)]
        ids = self._choose(torch.stack(swaps), tokens, shortlist, seen.weights, inside, own.best)

        passed = (self.search.swaps + 1) * self.tokens_a_pass(window)
        self.note(work, own.index, own.best, passed, torch.full_like(own.index, step))
        ended = (own.best == own.room) | (step >= work.results["_end"][own.index])
        ended |= self.setup.m == 1  # its start was the best of all tokens
        moved = Batch(replace(own, ids=ids), {}, step + 1)
        return [moved.select(~ended), moved.select(ended, waiting=True)]

    def confirm(self, work: Work, waiting: list[Batch[Spelling]]) -> list[Batch[Spelling]]:
        index = torch.cat([batch.own.index for batch in waiting])
        ids = torch.cat([batch.own.best_ids for batch in waiting])
        better = self.keep_better(work, index, self.model.exact.embed(ids), ids)
        work.record(index[better], prompt_tokens=ids[better])
        if self.setup.m == 1:
            return []
        ends = self.next_ends(work, index)
        self.commit(work, index, ends)
        goes_on = ends > work.results["steps"][index]
        return [
            b.select(rows)
            for b, rows in zip(waiting, goes_on.split(list(map(len, waiting))), strict=True)
        ]

    @property
    def tries_every_prompt(self) -> bool:
        """Its first pass takes the raw logits, and a penalty could let other tokens win."""
        return self.setup.m == 1 and not self.model.generation.settings

    def _states(self, ids: Tensor, tokens: Tensor) -> Tensor:
        return forced_states(self.model, self.setup, self.model.embed(ids), tokens)

    def _windows(self, own: Spelling) -> Tensor:
        return (own.best + 1 + self.search.lookahead).minimum(own.room)

    @torch.no_grad()
    def _choose(
        self,
        swaps: Tensor,
        tokens: Tensor,
        shortlist: Shortlist,
        weights: Tensor,
        inside: Tensor,
        best: Tensor,
    ) -> Tensor:
        """[batch, m]: of each target's `swaps`, one that reaches further, or the least loss."""
        batch, count, _ = swaps.shape
        with kernels.rough_forward(self.rough):  # the next step scores the choice exactly
            states = self._states(swaps.flatten(0, 1), tokens.repeat_interleave(count, dim=0))
        by_position = states.unflatten(0, (batch, count)).transpose(1, 2).flatten(0, 1)
        logits = self.model.head.shared_logits(by_position, shortlist.tokens)
        logits[..., 0] -= shortlist.lead[:, None]
        logits = logits.unflatten(0, (batch, -1))
        losses = -(logits / self.search.temperature).log_softmax(3)[..., 0]  # [batch, n, count]
        right = (logits[..., 0] > logits[..., 1:].amax(3)) & inside[:, :, None]
        prefix = right.cumprod(1).sum(1).maximum(best[:, None])
        loss = (losses * weights[:, :, None]).sum(1)
        chosen = loss.where(prefix == prefix.amax(1, keepdim=True), torch.inf).argmin(1)
        return swaps[torch.arange(batch), chosen]

    def _swaps(self, ids: Tensor, gradient: Tensor, number: int, step: int) -> Tensor:
        """[swaps, m]: prompts that differ from `ids` in one token, and mostly `ids` itself."""
        search, generator = self.search, seeds.generator(self.setup.seed, number, step)
        pool, typable = self.typable.pool, self.typable.among
        gains = -gradient @ self._pool_vectors.T
        shortlists = heads.strongest(gains, min(search.shortlist, len(pool))).cpu()
        count = PROPOSED_PER_SWAP * search.swaps
        places = torch.randint(len(ids), (count,), generator=generator)
        ranks = torch.randint(shortlists.shape[1], (count,), generator=generator)
        anywhere = torch.randint(len(pool), (count,), generator=generator)
        uniform = torch.rand(count, generator=generator) < search.uniform_share
        proposals = ids.cpu().repeat(count, 1)
        proposals[range(count), places] = pool[anywhere.where(uniform, shortlists[places, ranks])]
        distinct = list(map(list, dict.fromkeys(map(tuple, proposals.tolist()))))
        sound = typable(distinct[: search.swaps])
        sound += typable(distinct[search.swaps :][: 2 * (search.swaps - len(sound))])
        if not sound or (step + 1) % search.move_every:
            sound.insert(0, ids.tolist())
        return ids.new_tensor((sound * search.swaps)[: search.swaps])

    def _first_prompt(self, work: Work, index: int) -> tuple[Tensor, Tensor]:
        """The best of the search's starts, and how many tokens it gets right."""
        m, given, typable = self.setup.m, self.setup.given, self.typable
        if m == 1:
            return self._best_token(work.tokens[index, : int(work.lengths[index])])
        generator = seeds.generator(self.setup.seed, work.first + index)
        tokens = work.tokens[index, : min(given + m, int(work.lengths[index]))]
        wishes = self.search.openings(
            tokens.tolist(), typable.draw(self.search.starts, generator), m
        )
        starts, right = tokens.new_tensor(typable.near(wishes, generator)), []
        for some in starts.split(self.search.swaps):
            states = self._states(some, tokens.expand(len(some), -1))
            winners = self.model.head.winners(states.flatten(0, 1))
            right.append(winners.view(len(some), -1) == tokens[given:])
        correct = torch.cat(right)
        prefix = correct.cumprod(1).sum(1)
        best = (prefix + correct.float().mean(1)).argmax()
        return starts[best], prefix[best]

    def _best_token(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Try every token. Only those that could reach further than the best so far are judged."""
        given, best, furthest = self.setup.given, self._single_tokens[0], self.setup.given
        is_right = self._first_tokens(tokens[: given + 1]) == tokens[given]
        # Thousands may lead to one common output, and the first group then ends the search.
        for group in self._single_tokens[is_right].split(CANDIDATES_AT_ONCE):
            limits, order = self._winning_lengths(group, tokens).sort(descending=True, stable=True)
            for limit, ids in zip(limits.tolist(), group[order, None], strict=True):
                if limit <= furthest:
                    break
                prompt, length = self.model.exact.embed(ids), tokens.new_tensor([limit])
                claim = witness.Claims(prompt, tokens[None], length, given, ids)
                if (reach := int(witness.judge(self.model, claim).lengths)) > furthest:
                    best, furthest = ids[0], reach
            if furthest == len(tokens):
                break
        return best, tokens.new_tensor(furthest - given)

    def _winning_lengths(self, prompts: Tensor, tokens: Tensor) -> Tensor:
        """How far each prompt makes `tokens` win by any lead. It gets the first one right."""
        lengths = tokens.new_full((len(prompts),), self.setup.given + 1)
        left = torch.arange(len(prompts), device=prompts.device)
        for n in range(self.setup.given + 1, len(tokens)):
            if not len(left):
                break
            left = left[self._next_tokens(prompts[left], tokens[: n + 1]) == tokens[n]]
            lengths[left] += 1
        return lengths

    def _first_tokens(self, tokens: Tensor) -> Tensor:
        """Targets share this pass over all tokens, which is most of the work."""
        cue = tuple(tokens[:-1].tolist())
        if cue not in self._first_winners:
            self._first_winners[cue] = self._next_tokens(self._single_tokens, tokens)
        return self._first_winners[cue]

    @torch.no_grad()
    def _next_tokens(self, prompts: Tensor, tokens: Tensor) -> Tensor:
        """What each prompt makes the model say in place of the last of `tokens`."""

        def winners(rows: slice) -> Tensor:
            some = prompts[rows]
            states = self._states(some, tokens.expand(len(some), -1))
            return self.model.head.winners(states[:, -1])

        size = max(1, TOKENS_AT_ONCE // (len(self.model.frame) + len(tokens)))
        return torch.cat(list(devices.in_batches(winners, len(prompts), size, "prompt")))

    @cached_property
    def _single_tokens(self) -> Tensor:
        """[prompts, 1]"""
        sound = self.typable.among(self.typable.pool[:, None].tolist())
        return torch.tensor(sound or self.typable.refuse(1), device=self.model.device)

    @cached_property
    def _first_winners(self) -> dict[tuple[int, ...], Tensor]:
        return {}

    @cached_property
    def typable(self) -> Typable:
        return Typable(self.tokenizer, self.model.vocab, self.setup.context, self.model.frame)

    @cached_property
    def _pool_vectors(self) -> Tensor:
        return self.model.embed(self.typable.pool.to(self.model.device))
