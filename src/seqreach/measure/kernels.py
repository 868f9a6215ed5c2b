"""Products with frozen weights.

On x86 CPUs oneDNN, with the weights packed once, can be more than twice as fast as the BLAS
behind `torch.mm`, at the same fp32 precision. Everywhere else this is plain torch.
"""

import platform
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

# Packing keeps two more copies of the weights, so only smaller models get it.
MAX_PACKED_PARAMETERS = 600_000_000


def can_pack(weight: Tensor) -> bool:
    return (
        weight.device.type == "cpu"
        and weight.dtype == torch.float32
        and platform.machine() in ("x86_64", "AMD64")
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    )


class FrozenLinear:
    """`x @ weight.T + bias`, and its gradient with respect to `x`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, pack: bool) -> None:
        self.weight, self.bias = weight, bias
        self.pack = pack and can_pack(weight)

    def forward(self, x: Tensor) -> Tensor:
        if self._uses_packed():
            return _packed_product(x, self._packed, self.bias)
        return nn.functional.linear(x, self.weight, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        if self._uses_packed():
            return _packed_product(gradient, self._packed_transposed, None)
        return gradient @ self.weight

    def __call__(self, x: Tensor) -> Tensor:
        return _WithGradient.apply(x, self) if self._uses_packed() else self.forward(x)

    def _uses_packed(self) -> bool:
        return self.pack and not torch.is_autocast_enabled("cpu")

    @cached_property
    def _packed(self) -> Tensor:
        return _pack(self.weight)

    @cached_property
    def _packed_transposed(self) -> Tensor:
        return _pack(self.weight.T)


def replace_linears(module: nn.Module) -> None:
    for layer in module.modules():
        if type(layer) is nn.Linear:
            layer.forward = FrozenLinear(layer.weight, layer.bias, pack=True)  # type: ignore


def _pack(weight: Tensor) -> Tensor:
    typical_rows = 256  # only a hint for the layout
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), typical_rows)


def _packed_product(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], "")


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FrozenLinear) -> Tensor:
        ctx.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None
