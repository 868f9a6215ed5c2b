"""What makes a prompt a witness: real decoding, by the unpatched model, as its user runs it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqreach.lm import attention, devices, head
from seqreach.lm.model import LanguageModel
from seqreach.search import leads
from seqreach.store.spaces import MAX_BITS
from seqreach.store.witnesses import Witnesses

DECODED_AT_ONCE = 32
FIRST_FORCED = 256  # tokens


@dataclass(frozen=True)
class Claims:
    """Each prompt, followed by the `given` first tokens, is to emit the rest of its `lengths`."""

    prompts: Tensor  # [claims, m, d]
    tokens: Tensor  # [claims, n]
    lengths: Tensor  # [claims]
    given: int = 0
    typed: Tensor | None = None  # [claims, m]: the ids of prompts that are tokens

    @classmethod
    def of(cls, model: LanguageModel, witnesses: Witnesses) -> "Claims":
        arrays = witnesses.prompts, witnesses.tokens, witnesses.claimed_lengths
        prompts, tokens, lengths = (torch.tensor(array, device=model.device) for array in arrays)
        ids = witnesses.statistics.get("prompt_tokens")
        typed = None if ids is None else tokens.new_tensor(ids).clamp(0, model.vocab - 1)
        return cls(prompts.to(model.dtype), tokens, lengths, witnesses.given, typed)

    def inputs(self, model: LanguageModel) -> Tensor:
        """Ids are embedded anew, since half precision rounds a scaled embedding its own way."""
        return self.prompts if self.typed is None else model.embed(self.typed)

    def select(self, rows: Tensor | slice) -> "Claims":
        typed = None if self.typed is None else self.typed[rows]
        return Claims(self.prompts[rows], self.tokens[rows], self.lengths[rows], self.given, typed)


class Decoded(NamedTuple):
    """Each field has one value a claim."""

    lengths: Tensor  # the tokens before the first that does not count, with any given
    emitted: Tensor  # the likeliest token in its place, or -1 if the text or the model had ended
    margins: Tensor  # the smallest lead of a right token, in logits
    shares: Tensor  # the smallest lead as a share of its largest logit
    log10_probabilities: Tensor  # of the right tokens, at the model's temperature or at 1


class _Steps(NamedTuple):
    """Each field is [claims, positions]."""

    winners: Tensor
    leads: Tensor  # of the target's token; negative where it loses
    peaks: Tensor
    log_shares: Tensor


def round_to_fp16(prompts: Tensor) -> Tensor:
    return prompts.half().to(prompts.dtype)


def judge(model: LanguageModel, claims: Claims) -> Decoded:
    """How far each prompt counts: with leads that outlast rounding, and in fp32 too."""
    if model.is_half:
        in_fp32 = forced(model.exact, claims, bar=model)
        decoded = decode(model, replace(claims, lengths=in_fp32.lengths), bar=model)
        is_cut = decoded.lengths == in_fp32.lengths
        return decoded._replace(emitted=in_fp32.emitted.where(is_cut, decoded.emitted))
    return decode(model, claims, bar=model)


def decode(model: LanguageModel, claims: Claims, bar: LanguageModel | None = None) -> Decoded:
    """Decode until each prompt is wrong or done. With `bar`, a win needs that model's leads.

    In half precision each prompt goes alone, as its user's does: a batch rounds otherwise.
    """
    size = 1 if model.is_half else DECODED_AT_ONCE
    order = claims.lengths.argsort(descending=True, stable=True)

    def some(rows: slice) -> Decoded:
        own = claims.select(order[rows])
        inputs = model.framed(own.inputs(model), own.tokens[:, : own.given])
        steps = model.greedy(inputs, instead=own.tokens[:, own.given :])
        return _followed(model, own, (logits[:, None] for logits in steps), bar)

    parts = devices.in_batches(some, len(order), size, "prompt")
    return Decoded(*(torch.cat(each)[order.argsort()] for each in zip(*parts, strict=True)))


def following(model: LanguageModel, claim: Claims, count: int) -> list[int]:
    """The likeliest tokens after one claim, until the model stops or its window ends."""
    n, given = int(claim.lengths[0]), claim.given
    stop = min(n + count, model.room(claim.prompts.shape[1]))
    tokens = torch.nn.functional.pad(claim.tokens[:, :n], (0, stop - n))  # filled as they come
    scorer = _Scorer(model, replace(claim, tokens=tokens))
    del scorer.readings[1:]  # with no target, neither is the worse one
    steps = model.greedy(model.framed(claim.inputs(model), tokens[:, :given]), tokens[:, given:])
    for at, logits in zip(range(given, stop), steps, strict=False):
        if at >= n:
            if int(tokens[0, at - 1]) in model.generation.ends:
                return tokens[0, n:at].tolist()
            tokens[0, at] = scorer.steps(logits[:, None], at).winners[0, 0]
    return tokens[0, n:].tolist()


@torch.no_grad()
def forced(model: LanguageModel, claims: Claims, bar: LanguageModel | None = None) -> Decoded:
    """The same by teacher forcing, which takes one pass where decoding takes n."""

    def logits(own: Claims) -> Iterator[Tensor]:
        """In doubling lengths, since a target may be far longer than its prompt reaches."""
        done, n = own.given, int(own.lengths[0])
        while done < n:
            stop = min(n, max(2 * done, FIRST_FORCED))
            states = model.forced_states(own.inputs(model), own.tokens[:, :stop])[0, done:]
            yield from (model.head.capped(some)[None] for some in model.head.logits(states))
            done = stop

    rows = (claims.select(slice(row, row + 1)) for row in range(len(claims.prompts)))
    parts = [_followed(model, own, logits(own), bar) for own in rows]
    return Decoded(*map(torch.cat, zip(*parts, strict=True)))


def _followed(
    model: LanguageModel, claims: Claims, chunks: Iterable[Tensor], bar: LanguageModel | None
) -> Decoded:
    """Take logits [claims, positions, V] for as long as any claim holds."""
    right = torch.full_like(claims.lengths, claims.given)
    emitted, going = torch.full_like(right, -1), right < claims.lengths
    margins = claims.prompts.new_full((len(right),), torch.inf)
    shares, surprise = margins, torch.zeros_like(margins)
    allowed = leads.allowed_surprise(bar) if bar else -math.log(leads.PROBABILITY)
    ends, at, chunks = right.new_tensor(model.generation.ends), claims.given, iter(chunks)
    scorer = _Scorer(model, claims)
    while going.any():
        steps = scorer.steps(next(chunks), at)
        places = at + torch.arange(steps.leads.shape[1], device=model.device)
        tokens = claims.tokens[:, at : at + len(places)]
        due = going[:, None] & (places < claims.lengths[:, None])
        is_end = torch.isin(tokens, ends).long()
        due &= is_end.cumsum(1) == is_end  # `generate` stops after such a token
        counts = due & (steps.winners == tokens)
        if bar:
            counts &= steps.leads >= leads.needed(bar, steps.peaks)
        if model.temperature:
            counts &= surprise[:, None] - steps.log_shares.cumsum(1) <= allowed
        won = counts.cumprod(1).bool()
        is_first_wrong = due & ~won & ((~won).cumsum(1) == 1)
        if (is_first_wrong & ~steps.peaks.isfinite()).any():
            raise model.not_finite("a logit")
        emitted = emitted.maximum(steps.winners.where(is_first_wrong, -1).amax(1))
        won_by = steps.leads.where(won, torch.inf)
        margins = margins.minimum(won_by.amin(1))
        shares = shares.minimum((won_by / steps.peaks.where(won, 1).clamp(min=1e-30)).amin(1))
        surprise = surprise - steps.log_shares.where(won, 0).sum(1)
        right, at = right + won.sum(1), at + len(places)
        going = won.all(1) & ~is_end.any(1) & (right < claims.lengths)
    return Decoded(right, emitted, margins, shares, -surprise / math.log(10))


class _Scorer:
    """How each target token fares under the model's processors, such as a repetition penalty.

    They see only tokens that were given as ids. A prompt of vectors may come with its context
    as vectors, or in PEFT with what follows it as ids, so there the worse of the two counts.
    """

    def __init__(self, model: LanguageModel, claims: Claims) -> None:
        self.model, self.tokens, self.given = model, claims.tokens, claims.given
        before, after = (
            claims.tokens.new_tensor(side).expand(len(claims.tokens), -1)
            for side in (model.frame.before, model.frame.after)
        )
        cue = torch.cat([after, claims.tokens[:, : claims.given]], dim=1)
        histories = [cue[:, :0]]
        if claims.typed is not None:
            histories = [torch.cat([before, claims.typed, cue], dim=1)]
        elif cue.numel() and not model.frame.before and model.generation.settings:
            histories.append(cue)
        sizes = before.shape[1] + claims.prompts.shape[1] + cue.shape[1], claims.tokens.shape[1]
        self.readings = [
            (history, model.generation.after(history, *sizes)) for history in histories
        ]

    def steps(self, logits: Tensor, at: int) -> _Steps:
        first, *others = (self._under(*each, logits, at) for each in self.readings)
        for other in others:
            first = _Steps(
                other.winners.where(other.leads < first.leads, first.winners),
                first.leads.minimum(other.leads),
                first.peaks,
                first.log_shares.minimum(other.log_shares),
            )
        return first

    def _under(self, history: Tensor, processors: list, logits: Tensor, at: int) -> _Steps:
        shape, peaks = logits.shape[:2], head.peak(logits.flatten(0, 1))
        if processors:
            logits = logits.clone()
            for offset in range(shape[1]):
                ids = torch.cat([history, self.tokens[:, self.given : at + offset]], dim=1)
                for processor in processors:
                    logits[:, offset] = processor(ids, logits[:, offset])
        logits, own = logits.flatten(0, 1), self.tokens[:, at : at + shape[1]].reshape(-1, 1)
        (first, second), winners = head.top_two(logits)
        mine = logits.gather(1, own)[:, 0]
        temperature = self.model.temperature or 1
        odds = ((logits - first[:, None]) / temperature).clamp_(min=head.LEAST_LOG_ODDS).exp_()
        log_shares = (mine - first) / temperature - odds.sum(1).log()
        lead = mine - second.where(winners == own[:, 0], first)
        return _Steps(*(each.view(shape) for each in (winners, lead, peaks, log_shares)))


@torch.no_grad()
def forced_match(
    model: LanguageModel,
    prompts: Tensor,
    tokens: Tensor,
    given: int,
    bar: LanguageModel | None = None,
) -> Tensor:
    """[claims]: whether teacher forcing with the plain attention kernel gets all tokens right."""
    lengths = tokens.new_full((len(tokens),), tokens.shape[1])
    with attention.kernel(plain=True):
        return forced(model, Claims(prompts, tokens, lengths, given), bar).lengths == lengths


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
        coarse = claims.select(unsure)
        coarse = replace(coarse, prompts=quantize(coarse.prompts, bits[unsure]))
        unsure = unsure[decode(model, coarse).lengths < coarse.lengths]
        bits[unsure] += 1
        unsure = unsure[bits[unsure] <= MAX_BITS]
    return bits.cpu().numpy()
