"""Find out what a model does by running it, so that nothing depends on its name."""

import bisect
import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch
from torch import Tensor
from transformers import Cache
from transformers.utils import ModelOutput

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import Network

CACHE_NAMES = ("past_key_values", "cache_params", "cache")
PROBED_WINDOW = 600  # a longer one costs too much to try
TOLERANCE = 1e-3
# Gradients magnify rounding: two fp32 kernels differ by 1e-3 in those of Pythia-160M.
GRADIENT_TOLERANCE = 2e-2


def sample_tokens(vocab: int, device: torch.device) -> Tensor:
    """Two rows that differ in their last token alone."""
    return torch.tensor([[3, 7, 4, 9, 5], [3, 7, 4, 9, 6]], device=device) % vocab


def token_logits(network: Network, tokens: Tensor) -> Tensor:
    return network(input_ids=tokens, use_cache=False).logits


def agree(ours: Tensor, expected: Tensor, tolerance: float = TOLERANCE) -> bool:
    """Rows that a model has switched off, with a huge negative logit, do not set the scale."""
    scale = expected.where(expected.abs() < 1e9, 0).abs().max()
    return ours.shape == expected.shape and torch.allclose(
        ours, expected, 0, tolerance * float(scale)
    )


@contextmanager
def refusing(name: str, reason: str) -> Iterator[None]:
    """Whatever a model raises in a probe becomes a refusal."""
    try:
        yield
    except (SeqreachError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise SeqreachError(
            f"{name} is not supported: {reason} ({first_line(error):.160})"
        ) from error


def reference_logits(network: Network, tokens: Tensor, name: str) -> Tensor:
    """The logits of `sample_tokens`, from a model that is causal and takes soft prompts."""
    with refusing(name, "it does not run on tokens alone"):
        expected = token_logits(network, tokens)
    if expected.shape[:-1] != tokens.shape:
        raise SeqreachError(f"{name} is not supported: it has not one row of logits a token")
    if expected.isnan().any() or not expected.amax(-1).isfinite().all():
        raise SeqreachError(f"{name} gives non-finite logits: its weights are damaged")
    if not agree(expected[0, :-1], expected[1, :-1], TOLERANCE / 10):
        raise SeqreachError(f"{name} is not a causal language model: it looks ahead")
    with refusing(name, "it needs token ids, and takes no soft prompts"):
        inputs = network.get_input_embeddings()(tokens)
        network(inputs_embeds=inputs + 0.1, use_cache=False)  # some look each vector up
        from_vectors = network(inputs_embeds=inputs, use_cache=False).logits
    if not agree(from_vectors, expected):
        raise SeqreachError(
            f"{name} is not supported: vectors do not stand in for its tokens, since it gives "
            "other logits for a token's embedding than for its id"
        )
    return expected


def scale_and_cap(network: Network, tokens: Tensor) -> tuple[float, float | None]:
    """What the model does to its output matrix's product, read off a tiny and a huge one."""

    def logit_for(product: float) -> float:
        def replace(module: object, inputs: object, output: Tensor) -> Tensor:
            return torch.full_like(output, product)

        with network.get_output_embeddings().register_forward_hook(replace):
            return float(token_logits(network, tokens[:1, :2])[0, 0].max())

    scale, huge = logit_for(2.0**-30) * 2**30, logit_for(2.0**30)
    scale = 1.0 if math.isclose(scale, 1, rel_tol=1e-6) else scale
    return scale, None if math.isclose(huge, scale * 2**30, rel_tol=1e-3) else huge


def window(forward: Callable[[int], object], stated: int) -> int:
    """Some models keep their first positions for padding, and take less than they state."""
    if stated > PROBED_WINDOW:
        return stated
    for length in range(stated, max(stated - 4, 0), -1):
        with suppress(IndexError, RuntimeError):
            forward(length)
            return length
    return stated


def steady_window(network: Network, tokens: Tensor, window: int) -> int:
    """The longest input whose first logits do not depend on its length.

    Past some length LongRoPE turns every position otherwise. Teacher forcing, a cache and
    `generate` then each give other logits, so no claim would hold.
    """

    def first_logits(length: int) -> Tensor:
        places = torch.arange(tokens.shape[1], device=tokens.device)
        places[-1] = length - 1  # so a few tokens stand in for a long input
        options = {"position_ids": places[None], "attention_mask": torch.ones_like(tokens[:1])}
        return network(input_ids=tokens[:1], use_cache=False, **options).logits[0, :-1]

    def has_changed(length: int) -> bool:
        return not agree(first_logits(length), expected, TOLERANCE / 10)

    lengths = range(tokens.shape[1], window + 1)
    with suppress(Exception):  # it takes no positions
        expected = first_logits(lengths[0])
        if has_changed(window):
            return lengths[bisect.bisect(lengths, False, key=has_changed) - 1]
    return window


def cache_keyword(network: Network, inputs: Tensor, expected: Tensor) -> str | None:
    """The argument that takes the cache, if decoding with one gives the `expected` logits."""
    accepted = inspect.signature(network.forward).parameters
    keyword = next((name for name in CACHE_NAMES if name in accepted), CACHE_NAMES[0])
    try:
        output = network(inputs_embeds=inputs[:, :1].clone(), use_cache=True)
        for at in range(1, inputs.shape[1]):
            cache = {keyword: cache_in(output)}
            output = network(inputs_embeds=inputs[:, at, None].clone(), use_cache=True, **cache)
    except Exception:  # decoding then goes without a cache
        return None
    return keyword if agree(output.logits[:, -1], expected[:, -1], TOLERANCE / 10) else None


def cache_in(output: ModelOutput) -> Cache | None:
    return next((output[name] for name in CACHE_NAMES if name in output), None)
