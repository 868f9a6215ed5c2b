"""The output matrix, taken a tile of the vocabulary at a time.

No method holds the logits of every position and token at once, so memory does not grow with n·V,
and on a CPU a tile stays in the cache.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from seqreach.lm.kernels import FrozenLinear

TILE = 2048
# Odds of e^-60 add nothing to a sum even in fp64, and an `exp` that underflows is 7 times slower.
LEAST_LOG_ODDS = -60
SWITCHED_OFF = -1e9  # some models give rows that must never win a logit below this
GROUP = 8


class Score(NamedTuple):
    loss: Tensor  # [positions]
    gradient: Tensor  # [positions, d], of each loss with respect to its state
    correct: Tensor  # [positions], whether the target has the largest logit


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
        self.weight = weight if scale == 1 else weight * scale  # [V, d]
        self.bias = bias if bias is None else bias * scale
        self.cap, self.vocab = cap, len(weight)
        self.tiles = [
            FrozenLinear(
                self.weight[start : start + TILE],
                None if self.bias is None else self.bias[start : start + TILE],
                pack,
            )
            for start in range(0, len(weight), TILE)
        ]

    def capped(self, logits: Tensor) -> Tensor:
        return logits if self.cap is None else self.cap * torch.tanh(logits / self.cap)

    def _tile_logits(self, states: Tensor) -> Iterator[tuple[int, FrozenLinear, Tensor]]:
        for index, tile in enumerate(self.tiles):
            yield index * TILE, tile, tile.forward(states)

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
        for some in states.split(max(1, 2 ** (27 if states.is_cuda else 22) // self.vocab)):
            yield self._joined_tiles(some)

    def _joined_tiles(self, states: Tensor) -> Tensor:
        """Unlike `cat`, this holds one tile at a time, and copies it while it is in the cache."""
        logits = states.new_empty(len(states), self.vocab)
        for start, _, tile in self._tile_logits(states):
            logits[:, start : start + TILE] = tile
        return logits

    def contest(self, states: Tensor, targets: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """[positions, count] strongest tokens besides each target, and the largest logits."""
        found, peaks, done = [], [], 0
        for logits in self.logits(states):
            own, done = targets[done : done + len(logits), None], done + len(logits)
            peaks.append(self.capped(peak(logits)))
            found.append(strongest(logits.scatter_(1, own, -torch.inf), min(count, self.vocab - 1)))
            del logits  # the next states then get the same memory, and fault in no new pages
        return torch.cat(found), torch.cat(peaks)

    def shortlist_entropy(
        self, states: Tensor, tokens: Tensor, temperature: float, margin: Tensor | float = 0.0
    ) -> Score:
        """Cross-entropy of the first of each position's `tokens`, among those alone.

        The gradient is that of the loss times `temperature`. A soft cap changes no winner, so it
        is left out of the loss. A token is correct if it wins by `margin`.
        """
        logits = self.logits_of(states, tokens)
        log_shares = (logits / temperature).log_softmax(1)
        errors = log_shares.exp()
        errors[:, 0] -= 1
        lead = self.capped(logits[:, 0]) - self.capped(logits[:, 1:].amax(1))
        correct = (logits.argmax(1) == 0) & (lead >= margin)
        return Score(-log_shares[:, 0], self.mix_rows(tokens, errors), correct)

    def logits_of(self, states: Tensor, tokens: Tensor) -> Tensor:
        """[positions, k]: the uncapped logits of `tokens`, which is [positions, k]."""
        rows_at_once = max(1, 2 ** (26 if states.is_cuda else 20) // self.weight.shape[1])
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
