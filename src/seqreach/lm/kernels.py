"""Products with frozen weights.

On x86 CPUs the weights are packed once, which speeds up every product at the same fp32 precision.
MKL is the faster library on Intel's processors, and oneDNN, by up to a factor of two, on AMD's.
Half precision that the processor has no products for is multiplied in fp32 and then rounded, which
is also how real half-precision kernels sum. Everywhere else this is plain torch.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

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


def processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def has_fast_products(dtype: torch.dtype, device: torch.device) -> bool:
    if device.type != "cpu" or dtype not in (torch.float16, torch.bfloat16):
        return True
    if dtype == torch.bfloat16:
        return torch.cpu._is_avx512_bf16_supported()
    return torch.cpu._is_amx_fp16_supported()


@cache
def packer() -> Callable[[Tensor, Tensor | None], Product] | None:
    """Chosen by the processor's name, not by timing, so that a machine repeats its results."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return None
    if "Intel" in processor_name() and hasattr(torch.ops.mkl, "_mkl_linear"):
        return pack_for_mkl
    return pack_for_onednn if hasattr(torch.ops.mkldnn, "_reorder_linear_weight") else None


class FrozenLinear:
    """`x @ weight.T + bias`, and its gradient with respect to `x`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, pack: bool) -> None:
        self.weight, self.bias = weight, bias
        is_fast = has_fast_products(weight.dtype, weight.device)
        self._dtype = weight.dtype if is_fast else torch.float32  # of the products
        self._pack = None
        if pack and weight.device.type == "cpu" and weight.dtype != torch.float64 and packer():
            self._pack = packer() if self._dtype == torch.float32 else pack_for_onednn

    def forward(self, x: Tensor) -> Tensor:
        if self._uses_packed():
            return self._packed_forward(x.to(self._dtype)).to(x.dtype)
        if self._dtype == self.weight.dtype:
            return nn.functional.linear(x, self.weight, self.bias)
        return nn.functional.linear(x.float(), *self._converted()).to(x.dtype)

    def backward(self, gradient: Tensor) -> Tensor:
        if not self._uses_packed():
            return (gradient.to(self._dtype) @ self._converted()[0]).to(gradient.dtype)
        if _ROUGH.get():
            return self._rough_backward(gradient.bfloat16()).to(gradient.dtype)
        return self._packed_backward(gradient.to(self._dtype)).to(gradient.dtype)

    def __call__(self, x: Tensor) -> Tensor:
        is_stock = not self._uses_packed() and self._dtype == self.weight.dtype
        return self.forward(x) if is_stock else _WithGradient.apply(x, self)

    def _converted(self) -> tuple[Tensor, Tensor | None]:
        return self.weight.to(self._dtype), None if self.bias is None else self.bias.to(self._dtype)

    def _uses_packed(self) -> bool:
        return self._pack is not None and not torch.is_autocast_enabled("cpu")

    @cached_property
    def _packed_forward(self) -> Product:
        assert self._pack
        return self._pack(*self._converted())

    @cached_property
    def _packed_backward(self) -> Product:
        assert self._pack
        return self._pack(self.weight.T.to(self._dtype), None)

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


def replace_linears(module: nn.Module, pack: bool) -> None:
    for layer in (layer for layer in module.modules() if "forward" not in vars(layer)):
        if type(layer) is nn.Linear:
            layer.forward = FrozenLinear(layer.weight, layer.bias, pack)  # type: ignore
        elif type(layer) is Conv1D:  # GPT-2's linear layer, stored transposed
            layer.forward = FrozenLinear(layer.weight.T, layer.bias, pack)  # type: ignore


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FrozenLinear) -> Tensor:
        ctx.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None
