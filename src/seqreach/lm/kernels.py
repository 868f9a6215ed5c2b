"""Products with frozen weights.

On x86 CPUs the weights are packed once, which speeds up every product at the same fp32 precision.
MKL is the faster library on Intel's processors, and oneDNN, by up to a factor of two, on AMD's.
Everywhere else this is plain torch.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from seqreach.lm import devices

# Packing keeps two more copies of the weights, so only smaller models get it.
MAX_PACKED_PARAMETERS = 600_000_000
TYPICAL_ROWS = 512  # only a hint for the packed layout

_ROUGH = ContextVar("rough", default=False)

Product = Callable[[Tensor], Tensor]


def pack_for_mkl(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    # torch uses the packed copy only if the last argument is the number of rows of `x`.
    return lambda x: torch.ops.mkl._mkl_linear(x, packed, weight, bias, x.shape[:-1].numel())


def pack_for_onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(
        x.contiguous(), packed, bias, "none", [], ""
    )


@cache
def packer() -> Callable[[Tensor, Tensor | None], Product] | None:
    """Chosen by the processor's name, not by timing, so that a machine repeats its results."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return None
    if "Intel" in devices.describe(torch.device("cpu")) and hasattr(torch.ops.mkl, "_mkl_linear"):
        return pack_for_mkl
    return pack_for_onednn if hasattr(torch.ops.mkldnn, "_reorder_linear_weight") else None


class FrozenLinear:
    """`x @ weight.T + bias`, and its gradient with respect to `x`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, pack: bool) -> None:
        self.weight, self.bias = weight, bias
        fit = weight.device.type == "cpu" and weight.dtype == torch.float32
        self._pack = packer() if pack and fit else None

    def forward(self, x: Tensor) -> Tensor:
        if self._uses_packed():
            return self._packed_forward(x)
        return nn.functional.linear(x, self.weight, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        if self._uses_packed() and _ROUGH.get():
            return self._rough_backward(gradient.bfloat16()).float()
        if self._uses_packed():
            return self._packed_backward(gradient)
        return gradient @ self.weight

    def __call__(self, x: Tensor) -> Tensor:
        return _WithGradient.apply(x, self) if self._uses_packed() else self.forward(x)

    def _uses_packed(self) -> bool:
        return self._pack is not None and not torch.is_autocast_enabled("cpu")

    @cached_property
    def _packed_forward(self) -> Product:
        assert self._pack
        return self._pack(self.weight, self.bias)

    @cached_property
    def _packed_backward(self) -> Product:
        assert self._pack
        return self._pack(self.weight.T, None)

    @cached_property
    def _rough_backward(self) -> Product:
        return pack_for_onednn(self.weight.T.bfloat16(), None)


@contextmanager
def rough_gradients(wanted: bool) -> Iterator[None]:
    """Backward products in bf16, where the processor has it. A search needs only a direction."""
    before = _ROUGH.set(wanted and torch.cpu._is_avx512_bf16_supported())
    try:
        yield
    finally:
        _ROUGH.reset(before)


def replace_linears(module: nn.Module) -> None:
    for layer in (layer for layer in module.modules() if "forward" not in vars(layer)):
        if type(layer) is nn.Linear:
            layer.forward = FrozenLinear(layer.weight, layer.bias, pack=True)  # type: ignore
        elif type(layer) is Conv1D:  # GPT-2's linear layer, stored transposed
            layer.forward = FrozenLinear(layer.weight.T, layer.bias, pack=True)  # type: ignore


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FrozenLinear) -> Tensor:
        ctx.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None
