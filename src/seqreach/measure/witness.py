"""What makes a prompt a witness: real greedy decoding, by the unpatched model."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.formats import MAX_BITS, Witnesses
from seqreach.measure.model import LanguageModel

# A search accepts a token only if it wins by this share of the largest logit. A closer win is
# within fp32 rounding, and could be lost on another machine.
SAFE_MARGIN = 1e-5


def round_to_fp16(prompts: Tensor) -> Tensor:
    return prompts.half().to(prompts.dtype)


def decodes(
    model: LanguageModel, prompt: Tensor, tokens: Tensor, given: int, margin: float = 0.0
) -> bool:
    """Whether `prompt` [m, d], followed by the `given` first tokens, emits all the others."""
    inputs = torch.cat([prompt, model.embed(tokens[None])[0, :given]])
    for token, logits in zip(tokens[given:], model.greedy(inputs), strict=False):
        first, second = logits.topk(2).values
        if not (logits.argmax() == token) & (first - second >= margin * logits.abs().max()):
            return False
    return True


@torch.no_grad()
def forced_match(model: LanguageModel, prompt: Tensor, tokens: Tensor, given: int) -> bool:
    """Whether teacher forcing gets every token right: one pass, where decoding takes n."""
    states = model.forced_states(prompt[None], tokens[None])[0, given:]
    return bool((model.head.winners(states) == tokens[given:]).all())


def quantize(prompt: Tensor, bits: int) -> Tensor:
    """Round to 2^bits evenly spaced levels from -‖prompt‖∞ to ‖prompt‖∞."""
    radius = prompt.abs().max()
    spacing = 2 * radius / (2**bits - 1)
    return ((prompt + radius) / spacing).round() * spacing - radius


def precision(model: LanguageModel, prompt: Tensor, tokens: Tensor, given: int) -> int:
    """The fewest bits from which on the quantized prompt decodes; MAX_BITS + 1 if none does."""
    bits = MAX_BITS + 1
    while bits > 1 and forced_match(model, quantize(prompt, bits - 1), tokens, given):
        bits -= 1
    while bits <= MAX_BITS and not decodes(model, quantize(prompt, bits), tokens, given):
        bits += 1
    return bits


def failed_claims(model: LanguageModel, witnesses: Witnesses) -> list[int]:
    """The targets that are marked as solved and do not decode."""
    (_, m, dim), n = witnesses.prompts.shape, witnesses.tokens.shape[1]
    if dim != model.dim or m + n > model.window:
        raise SeqreachError(f"prompts of m = {m}, d = {dim} and n = {n} do not fit {model.name}")
    if witnesses.tokens.min() < 0 or witnesses.tokens.max() >= model.vocab:
        raise SeqreachError(f"the witness holds tokens outside the vocabulary of {model.name}")
    return [index for index, claim in _claims(model, witnesses) if not decodes(model, *claim)]


def precisions(model: LanguageModel, witnesses: Witnesses) -> np.ndarray:
    """Each target's precision in bits, or 0 where it has no witness."""
    bits = np.zeros(len(witnesses.success), dtype=np.int64)
    for index, claim in _claims(model, witnesses):
        bits[index] = precision(model, *claim)
    return bits


def _claims(
    model: LanguageModel, witnesses: Witnesses
) -> Iterator[tuple[int, tuple[Tensor, Tensor, int]]]:
    prompts = torch.tensor(witnesses.prompts, device=model.device, dtype=model.dtype)
    tokens = torch.tensor(witnesses.tokens, device=model.device)
    for index in witnesses.success.nonzero()[0].tolist():
        yield index, (prompts[index], tokens[index], int(witnesses.first_token == "given"))
