"""The choice of attention kernel for gradients.

Where attention scores are huge and their scale is no power of two, as in Pythia-14M, torch's fused
kernel gives right outputs but a wrong gradient. The plain kernel's is right, but it keeps every
attention score in memory.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.integrations import sdpa_attention

from seqreach.lm import probes, seeds

PROBED_LENGTH = 48  # the fault does not show on a few tokens


def kernel(plain: bool) -> AbstractContextManager[object]:
    return sdpa_kernel(SDPBackend.MATH) if plain else nullcontext()


@contextmanager
def fast_for(inputs: Tensor) -> Iterator[None]:
    """A CPU attends faster in fp32, even if it has bf16 products. The result is then rounded."""
    if inputs.device.type != "cpu" or inputs.dtype.itemsize > 2:
        yield
        return
    attend = nn.functional.scaled_dot_product_attention

    def in_fp32(query: Tensor, key: Tensor, value: Tensor, *others: Any, **options: Any) -> Tensor:
        if (mask := options.get("attn_mask")) is not None and mask.is_floating_point():
            options["attn_mask"] = mask.float()
        return attend(query.float(), key.float(), value.float(), *others, **options).to(query.dtype)

    nn.functional.scaled_dot_product_attention = in_fp32
    try:
        yield
    finally:
        nn.functional.scaled_dot_product_attention = attend


@contextmanager
def repeated_keys() -> Iterator[None]:
    """Give every query head its own keys and values, except on a CPU.

    On a GPU in fp32, only the plain kernel lets heads share them.
    """
    may_share = sdpa_attention.use_gqa_in_sdpa

    def only_on_a_cpu(attention_mask: Tensor | None, key: Tensor, value: Tensor) -> bool:
        return key.device.type == "cpu" and may_share(attention_mask, key, value)

    sdpa_attention.use_gqa_in_sdpa = only_on_a_cpu
    try:
        yield
    finally:
        sdpa_attention.use_gqa_in_sdpa = may_share


def needs_plain(forward: Callable[[Tensor], Tensor], embeddings: nn.Module, window: int) -> bool:
    """Whether the two kernels give `forward` different gradients for embedded random tokens."""
    shape, weight = (1, min(PROBED_LENGTH, window)), next(embeddings.parameters())
    tokens = torch.randint(len(weight), shape, generator=seeds.generator(0))
    inputs = embeddings(tokens.to(weight.device)).detach().requires_grad_()

    def gradient(plain: bool) -> Tensor:
        with torch.enable_grad(), kernel(plain):
            return torch.autograd.grad(forward(inputs.clone())[..., 0].sum(), inputs)[0]

    with suppress(Exception):  # a model that cannot run both keeps its own
        return not probes.agree(gradient(False), gradient(True), probes.GRADIENT_TOLERANCE)
    return False
