"""What makes a prompt a witness: real greedy decoding, by the unpatched model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqreach.lm import attention, devices, head
from seqreach.lm.model import LanguageModel
from seqreach.store.spaces import MAX_BITS
from seqreach.store.witnesses import Witnesses

# A search accepts a token only if it wins by this share of the largest logit. A closer win is
# within fp32 rounding, and could be lost on another machine.
SAFE_MARGIN = 1e-5
DECODED_AT_ONCE = 32


@dataclass(frozen=True)
class Claims:
    """Each prompt, followed by the `given` first tokens, is to emit the rest of its `lengths`."""

    prompts: Tensor  # [claims, m, d]
    tokens: Tensor  # [claims, n]
    lengths: Tensor  # [claims]
    given: int = 0

    @classmethod
    def of(cls, model: LanguageModel, witnesses: Witnesses) -> "Claims":
        arrays = witnesses.prompts, witnesses.tokens, witnesses.claimed_lengths
        prompts, tokens, lengths = (torch.tensor(array, device=model.device) for array in arrays)
        return cls(prompts.to(model.dtype), tokens, lengths, witnesses.given)

    def select(self, rows: Tensor | slice, prompts: Tensor | None = None) -> "Claims":
        prompts = self.prompts[rows] if prompts is None else prompts
        return Claims(prompts, self.tokens[rows], self.lengths[rows], self.given)


class Decoded(NamedTuple):
    lengths: Tensor  # [claims]: the tokens before the first wrong one, with any given
    emitted: Tensor  # [claims]: the token that came in its place, or -1
    margins: Tensor  # [claims]: the smallest lead of a right token, in logits
    shares: Tensor  # [claims]: the smallest lead as a share of its largest logit


def round_to_fp16(prompts: Tensor) -> Tensor:
    return prompts.half().to(prompts.dtype)


def decode(model: LanguageModel, claims: Claims, margin: float = 0.0) -> Decoded:
    """Decode greedily until each prompt is wrong or done. A win by less than `margin` is wrong."""
    parts = devices.in_batches(
        lambda rows: _decode(model, claims.select(rows), margin),
        len(claims.prompts),
        DECODED_AT_ONCE,
        "prompt",
    )
    return Decoded(*map(torch.cat, zip(*parts, strict=True)))


def _decode(model: LanguageModel, claims: Claims, margin: float) -> Decoded:
    right, emitted = (
        torch.full_like(claims.lengths, claims.given),
        torch.full_like(claims.lengths, -1),
    )
    margins = claims.prompts.new_full((len(right),), torch.inf)
    shares, going = margins, right < claims.lengths
    steps = model.greedy(model.framed(claims.prompts, claims.tokens[:, : claims.given]))
    for tokens in claims.tokens.T[claims.given :]:
        if not going.any():
            break
        logits = next(steps)
        (first, second), winners = head.top_two(logits)
        share = (first - second) / head.peak(logits).clamp(min=1e-30)
        won = going & (winners == tokens) & (share >= margin)
        emitted = torch.where(going & ~won, winners, emitted)
        margins = torch.where(won, margins.minimum(first - second), margins)
        shares = torch.where(won, shares.minimum(share), shares)
        right = right + won
        going = won & (right < claims.lengths)
    return Decoded(right, emitted, margins, shares)


@torch.no_grad()
def forced_match(model: LanguageModel, prompts: Tensor, tokens: Tensor, given: int) -> Tensor:
    """[claims]: whether teacher forcing gets every token right: one pass, where decoding takes n.

    It takes the plainest attention kernel, so that a witness has held under two.
    """
    with attention.kernel(plain=True):
        states = model.forced_states(prompts, tokens)[:, given:]
    winners = model.head.winners(states.flatten(0, 1))
    return (winners.view(len(prompts), -1) == tokens[:, given:]).all(1)


def quantize(prompts: Tensor, bits: Tensor) -> Tensor:
    """Round each prompt to 2^bits evenly spaced levels from -‖prompt‖∞ to ‖prompt‖∞."""
    radius = prompts.abs().amax((1, 2), keepdim=True)
    spacing = 2 * radius / (2 ** bits.view(-1, 1, 1) - 1)
    return ((prompts + radius) / spacing).round() * spacing - radius


def precisions(model: LanguageModel, witnesses: Witnesses) -> np.ndarray:
    """The fewest bits from which on each quantized prompt decodes.

    MAX_BITS + 1 where no grid does, and 0 where there is no witness.
    """
    claims = Claims.of(model, witnesses)
    bits = torch.tensor(witnesses.success * (MAX_BITS + 1), device=model.device)
    for row in witnesses.success.nonzero()[0].tolist():
        prompt, tokens = claims.prompts[row, None], claims.tokens[row, None, : claims.lengths[row]]
        while bits[row] > 1 and forced_match(
            model, quantize(prompt, bits[row] - 1), tokens, claims.given
        ):
            bits[row] -= 1
    unsure = ((bits > 0) & (bits <= MAX_BITS)).nonzero()[:, 0]
    while len(unsure):
        coarse = claims.select(unsure, quantize(claims.prompts[unsure], bits[unsure]))
        unsure = unsure[decode(model, coarse).lengths < coarse.lengths]
        bits[unsure] += 1
        unsure = unsure[bits[unsure] <= MAX_BITS]
    return bits.cpu().numpy()
