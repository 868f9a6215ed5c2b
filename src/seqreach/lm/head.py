"""The output matrix, taken a tile of the vocabulary at a time.

No method holds the logits of every position and token at once, so memory does not grow with n·V,
and on a CPU a tile stays in the cache.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from seqreach.lm.kernels import FrozenLinear, Product, has_fast_products, pack_for_onednn

TILE, TILE_ON_A_GPU = 2048, 16_384  # rows; a GPU needs few, large products to be busy
# Odds of e^-60 add nothing to a sum even in fp64, and an `exp` that underflows is 7 times slower.
LEAST_LOG_ODDS = -60
SWITCHED_OFF = -1e9  # some models give rows that must never win a logit below this
GROUP = 8


class Score(NamedTuple):
    loss: Tensor  # [positions]
    gradient: Tensor  # [positions, d], of each loss with respect to its state
    correct: Tensor  # [positions], whether the target has the largest logit


class Contest(NamedTuple):
    rivals: Tensor  # [positions, count], the strongest tokens besides the target
    peaks: Tensor  # [positions], the largest absolute logit
    unlisted: Tensor  # [positions], at a temperature: ln of all rivals' odds over those of these


def peak(logits: Tensor) -> Tensor:
    """[positions]: the largest absolute logit, which sets the size of rounding errors."""
    lowest, highest = logits.amin(1), logits.amax(1)
    return torch.maximum(highest.abs(), lowest.abs().where(lowest > SWITCHED_OFF, 0))


def top_two(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The two largest logits [2, positions], and the argmax, which is the first of equals."""
    best = strongest(logits, 2)
    values = logits.gather(1, best).T
    tied = values[0] == values[1]
    return values, logits.argmax(1) if tied.any() else best[:, 0]


def strongest(logits: Tensor, count: int, in_order: bool = True) -> Tensor:
    """`topk`'s indices. On a CPU, looking only in the groups with the best maxima is faster."""
    rows, vocab = logits.shape
    if logits.is_cuda or vocab < 2 * GROUP * count:
        return logits.topk(count, sorted=in_order).indices
    groups = vocab // GROUP
    maxima = logits[:, : groups * GROUP].view(rows, GROUP, groups).amax(1)
    best = strongest(maxima, count, in_order=False)
    members = (best[:, :, None] + groups * torch.arange(GROUP)).flatten(1)
    members = torch.cat([members, torch.arange(groups * GROUP, vocab).expand(rows, -1)], dim=1)
    return members.gather(1, logits.gather(1, members).topk(count, sorted=in_order).indices)


class Head:
    """Logits are `cap * tanh(scale * (state @ weight.T + bias) / cap)`, or the same uncapped."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        scale: float = 1.0,
        cap: float | None = None,
        pack: bool = True,
    ) -> None:
        self.stored, self._pack = (weight, bias, scale), pack
        self.weight = weight if scale == 1 else weight * scale  # [V, d]
        self.bias = bias if bias is None else bias * scale
        self.cap, self.vocab = cap, len(weight)
        self._tile = TILE_ON_A_GPU if weight.is_cuda else TILE
        rows = (slice(start, start + self._tile) for start in range(0, len(weight), self._tile))
        self.tiles = [
            FrozenLinear(self.weight[some], None if self.bias is None else self.bias[some], pack)
            for some in rows
        ]

    def rounded_to(self, precision: torch.dtype) -> "Head":
        """With the weights that a model in half precision has. Its products stay in fp32, since
        Pythia's logits are too large for half precision to rank."""
        weight, bias, scale = self.stored
        rounded = weight.to(precision).to(weight.dtype)
        if bias is None and torch.equal(rounded, weight):
            return self
        bias = None if bias is None else bias.to(precision).to(bias.dtype)
        return Head(rounded, bias, scale, self.cap, self._pack)

    def capped(self, logits: Tensor) -> Tensor:
        return logits if self.cap is None else self.cap * torch.tanh(logits / self.cap)

    def _tile_logits(self, states: Tensor) -> Iterator[tuple[int, FrozenLinear, Tensor]]:
        for index, tile in enumerate(self.tiles):
            yield index * self._tile, tile, tile.forward(states)

    def cross_entropy(self, states: Tensor, targets: Tensor) -> Score:
        """Exact, over the full vocabulary, by a running softmax. `states` is [positions, d]."""
        top = states.new_full((len(states), 1), -torch.inf)
        total, own = torch.zeros_like(top), torch.zeros_like(top)
        expected_row = torch.zeros_like(states)
        for start, tile, logits in self._tile_logits(states):
            logits = self.capped(logits)
            column = (targets[:, None] - start).clamp(0, logits.shape[1] - 1)
            own = torch.where(column + start == targets[:, None], logits.gather(1, column), own)
            slope = None if self.cap is None else 1 - (logits / self.cap) ** 2
            new_top = torch.maximum(top, logits.amax(1, keepdim=True))
            shrink, top = (top - new_top).exp(), new_top
            odds = logits.sub_(top).clamp_(min=LEAST_LOG_ODDS).exp_()
            total = total * shrink + odds.sum(1, keepdim=True)
            expected_row.mul_(shrink).add_(tile.backward(odds if slope is None else odds * slope))
        own_row = self.weight[targets]
        if self.cap is not None:
            own_row = own_row * (1 - (own / self.cap) ** 2)
        loss = top + total.log() - own
        return Score(loss[:, 0], expected_row / total - own_row, (own >= top)[:, 0])

    def winners(self, states: Tensor, excluded: Tensor | None = None) -> Tensor:
        """The argmax token of each state, leaving out its `excluded` token if there is one."""
        top = states.new_full((len(states),), -torch.inf)
        winner = torch.zeros(len(states), dtype=torch.long, device=states.device)
        for start, _, logits in self._tile_logits(states):
            if excluded is not None:
                column = (excluded[:, None] - start).clamp(0, logits.shape[1] - 1)
                penalty = torch.where(column + start == excluded[:, None], -torch.inf, 0.0)
                logits.scatter_add_(1, column, penalty.to(logits))
            if states.is_cuda:
                value, column = logits.max(1)
                winner = torch.where(value > top, column + start, winner)
            else:  # argmax is slow on a CPU, and few rows improve in any one tile
                value = logits.amax(1)
                rows = (value > top).nonzero()[:, 0]
                winner[rows] = logits[rows].argmax(1) + start
            top = torch.maximum(top, value)
        return winner

    def logits(self, states: Tensor) -> Iterator[Tensor]:
        """The uncapped logits, for as many of the states at a time as memory allows."""
        for some in self._in_chunks(states):
            yield self._joined_tiles(some)

    def _in_chunks(self, states: Tensor) -> tuple[Tensor, ...]:
        return states.split(max(1, 2 ** (27 if states.is_cuda else 22) // self.vocab))

    def _joined_tiles(self, states: Tensor) -> Tensor:
        """Unlike `cat`, this holds one tile at a time, and copies it while it is in the cache."""
        logits = states.new_empty(len(states), self.vocab)
        for start, _, tile in self._tile_logits(states):
            logits[:, start : start + self._tile] = tile
        return logits

    def contest(
        self,
        states: Tensor,
        targets: Tensor,
        count: int,
        temperature: float | None = None,
        rough: bool = False,
    ) -> Contest:
        """A `rough` one ranks in bf16 where the processor has it, and may miss a weak rival."""
        rough = (
            rough and not states.is_cuda and states.dtype == torch.float32 and self._can_be_rough
        )
        found, done = [], 0
        for logits, offsets in self._rough_logits(states) if rough else self._offset(states):
            own, done = targets[done : done + len(logits), None], done + len(logits)
            ends = torch.stack([logits.amin(1), logits.amax(1)], dim=1)
            peaks = self.capped(peak(ends + offsets))
            rivals = strongest(logits.scatter_(1, own, -torch.inf), min(count, self.vocab - 1))
            unlisted = torch.zeros_like(peaks)
            if temperature:
                logits = self.capped(logits + offsets)
                odds = logits.sub_(logits.gather(1, rivals[:, :1])).div_(temperature)
                odds = odds.clamp_(min=LEAST_LOG_ODDS).exp_()
                unlisted = (odds.sum(1) / odds.gather(1, rivals).sum(1)).log()
            found.append((rivals, peaks, unlisted))
            del logits  # the next states then get the same memory, and fault in no new pages
        return Contest(*map(torch.cat, zip(*found, strict=True)))

    def _offset(self, states: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        return ((logits, logits.new_zeros(len(logits), 1)) for logits in self.logits(states))

    def _rough_logits(self, states: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """In bf16, and what to add to them. Pythia's share an offset that would drown them."""
        centre, product = self._centred
        for some in self._in_chunks(states):
            yield product(some.bfloat16()), some @ centre[:, None]

    @property
    def _can_be_rough(self) -> bool:
        return has_fast_products(torch.bfloat16, self.weight.device)

    @cached_property
    def _centred(self) -> tuple[Tensor, Product]:
        centre = self.weight.mean(0)
        bias = None if self.bias is None else self.bias.bfloat16()
        return centre, pack_for_onednn((self.weight - centre).bfloat16(), bias)

    def logits_of(self, states: Tensor, tokens: Tensor) -> Tensor:
        """[positions, k]: the uncapped logits of `tokens`, which is [positions, k]."""
        rows_at_once = max(1, 2 ** (26 if states.is_cuda else 18) // self.weight.shape[1])
        chunk = max(1, rows_at_once // tokens.shape[1])
        logits = torch.cat(
            [
                torch.nn.functional.embedding(some_tokens, self.weight).mul_(some[:, None]).sum(2)
                for some, some_tokens in zip(states.split(chunk), tokens.split(chunk), strict=True)
            ]
        )
        return logits if self.bias is None else logits + self.bias[tokens]

    def shared_logits(self, states: Tensor, tokens: Tensor) -> Tensor:
        """[positions, count, k]: the same for `count` states a position, which share its tokens."""
        logits = states @ self.weight[tokens].mT
        return logits if self.bias is None else logits + self.bias[tokens][:, None]

    def mix_rows(self, tokens: Tensor, shares: Tensor) -> Tensor:
        """[positions, d]: the sum of the rows of `tokens`, weighted by `shares`."""
        return torch.nn.functional.embedding_bag(
            tokens, self.weight, per_sample_weights=shares, mode="sum"
        )


class OwnLogits(Head):
    """Stands in for a head that is no linear map: its states are the model's own logits."""

    _can_be_rough = False

    def __init__(self, vocab: int) -> None:
        self.cap, self.vocab = None, vocab

    def cross_entropy(self, states: Tensor, targets: Tensor) -> Score:
        log_shares, own = states.log_softmax(1), targets[:, None]
        gradient = log_shares.exp().scatter_add_(1, own, -torch.ones_like(own, dtype=states.dtype))
        return Score(-log_shares.gather(1, own)[:, 0], gradient, states.argmax(1) == targets)

    def winners(self, states: Tensor, excluded: Tensor | None = None) -> Tensor:
        return states.argmax(1) if excluded is None else self.contest(states, excluded, 1)[0][:, 0]

    def logits(self, states: Tensor) -> Iterator[Tensor]:
        yield states.clone()

    def logits_of(self, states: Tensor, tokens: Tensor) -> Tensor:
        return states.gather(1, tokens)

    def shared_logits(self, states: Tensor, tokens: Tensor) -> Tensor:
        return states.gather(2, tokens[:, None].expand(-1, states.shape[1], -1))

    def mix_rows(self, tokens: Tensor, shares: Tensor) -> Tensor:
        return shares.new_zeros(len(tokens), self.vocab).scatter_add_(1, tokens, shares)
