"""A model's final norm and output matrix, which confine its logits whatever the prompt.

The last state is `gain * u + shift` with ‖u‖ ≤ √d, so token j has the logit `a[j] @ u + c[j]`.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from seqreach.errors import SeqreachError
from seqreach.lm import probes, seeds
from seqreach.lm.head import Head, OwnLogits
from seqreach.lm.model import LanguageModel

BLOCK = 4096  # rows at a time


@dataclass(frozen=True)
class Ending:
    head: Head
    gain: np.ndarray  # [d], in fp64 like all that follows
    shift: np.ndarray
    is_centred: bool  # whether the coordinates of u sum to zero, as after a LayerNorm
    norm: str = ""  # the module's name
    gain_offset: int = 0  # what the norm adds to its weight, as Gemma's and Nemotron's do
    state_scale: float = 1  # between the norm and the head; `gain` and `shift` include it

    @property
    def radius(self) -> float:
        return len(self.gain) ** 0.5

    def rows(self, tokens: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """`a` [tokens, d] and `c` [tokens]."""
        weight, bias, scale = self.head.stored
        rows = weight[tokens].double().cpu().numpy()
        a, c = rows * self.gain, (rows * self.shift).sum(1)
        if self.is_centred:
            a -= a.mean(1, keepdims=True)
        if bias is not None:
            c += bias[tokens].double().cpu().numpy()
        return scale * a, scale * c

    def blocks(self) -> Iterator[Tensor]:
        """All of `a`, roughly: in the head's own dtype, and on its device."""
        gain = torch.from_numpy(self.gain).to(self.head.weight)
        for rows in self.head.weight.split(BLOCK):
            a = rows * gain
            yield a - a.mean(1, keepdim=True) if self.is_centred else a

    def states(self, u: np.ndarray) -> Tensor:
        return torch.from_numpy(u * self.gain + self.shift).to(self.head.weight)

    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """The exact range of each coordinate of the last state."""
        half = abs(self.gain) * (len(self.gain) - self.is_centred) ** 0.5
        return self.shift - half, self.shift + half


@torch.no_grad()
def of(model: LanguageModel) -> Ending:
    """Found by running the model, so that nothing rests on a module's name."""
    model = model.exact
    refusal = f"nothing can be proved of {model.name}"
    if isinstance(model.head, OwnLogits) or model.head.stored[2] <= 0:
        raise SeqreachError(f"{refusal}: its logits are no linear map of a state")
    candidates = _modules_before_head(model)
    for name, module in candidates:
        for ending in _readings(model.head, name, module):
            if _computes(module, ending) and (scale := _state_scale(model, module)) > 0:
                gain, shift = scale * ending.gain, scale * ending.shift
                return replace(ending, gain=gain, shift=shift, state_scale=scale)
    last = f"it ends in {type(candidates[0][1]).__name__}" if candidates else "no module ends it"
    raise SeqreachError(f"{refusal}: {last}, and a proof needs a LayerNorm or RMSNorm there")


def _modules_before_head(model: LanguageModel) -> list[tuple[str, nn.Module]]:
    """Those without parts whose output is what the output matrix multiplies, up to a factor."""
    network, tokens = model.plain, probes.sample_tokens(model.vocab, model.device)
    leaves = {module: name for name, module in network.named_modules() if not module._modules}
    outputs: dict[nn.Module, Tensor] = {}
    states: list[Tensor] = []

    def keep(module: nn.Module, inputs: tuple, output: object) -> None:
        if module is network.get_output_embeddings():
            states.append(inputs[0])
        elif isinstance(output, Tensor):
            outputs[module] = output.clone()

    hooks = [module.register_forward_hook(keep) for module in leaves]
    try:
        probes.token_logits(network, tokens)
    finally:
        for hook in hooks:
            hook.remove()
    alike = (each for each, output in outputs.items() if _is_multiple(states[0], output))
    return [(leaves[each], each) for each in alike]


def _is_multiple(one: Tensor, other: Tensor) -> bool:
    if one.shape != other.shape or not other.is_floating_point():
        return False
    return torch.allclose(one / one.abs().max(), (other / other.abs().max()).to(one), 0, 1e-6)


def _state_scale(model: LanguageModel, norm: nn.Module) -> float:
    """What reaches the output matrix where the norm gives 1, or 0 if its coordinates differ."""
    network, states = model.plain, list[Tensor]()
    with (
        norm.register_forward_hook(lambda _, inputs, output: torch.ones_like(output)),
        network.get_output_embeddings().register_forward_pre_hook(lambda _, x: states.extend(x)),
    ):
        probes.token_logits(network, probes.sample_tokens(model.vocab, model.device))
    low, high = states[0].aminmax()
    return float(high) if low == high else 0


def _readings(head: Head, norm: str, module: nn.Module) -> Iterator[Ending]:
    """What its parameters may mean."""
    dim = head.weight.shape[1]

    def values(name: str, usual: float) -> np.ndarray:
        stored = getattr(module, name, None)
        is_vector = isinstance(stored, Tensor) and stored.shape == (dim,)
        return stored.double().cpu().numpy() if is_vector else np.full(dim, usual)  # type: ignore[union-attr]

    for offset, is_centred in product((0, 1), (True, False)):
        yield Ending(
            head, values("weight", 1) + offset, values("bias", 0), is_centred, norm, offset
        )


def _computes(module: nn.Module, ending: Ending) -> bool:
    """Exactly on inputs so large that its ε does not show. On smaller ones ε may shorten u."""
    dim, norm = len(ending.gain), copy.deepcopy(module).cpu().float()
    noise = torch.randn(1, 8, dim, generator=seeds.generator(0)) + torch.arange(8)[:, None]
    u = noise.double().numpy()[0]
    u = u - u.mean(1, keepdims=True) * ending.is_centred
    expected = ending.gain * u / np.sqrt((u**2).mean(1, keepdims=True))
    if not expected.any():  # a gain of zero, which no state could show
        return False
    tolerance = 1e-5 * (abs(expected).max() + abs(ending.shift).max())
    for size in (1e4, 30, 1, 0.03, 1e-3):
        try:
            found = norm(noise * size)[0].double().numpy() - ending.shift
            shares = (found * expected).sum(1, keepdims=True) / (expected**2).sum(1, keepdims=True)
        except (RuntimeError, TypeError, ValueError):  # it takes or gives something else
            return False
        if not np.allclose(found, expected * shares.clip(size == 1e4, 1), 0, tolerance):
            return False
    return True
