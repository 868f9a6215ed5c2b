"""Products with frozen weights.

On x86 CPUs they go through the faster library: MKL on Intel's processors, and oneDNN, by up to a
factor of two, on AMD's. Where memory allows, the weights are also packed once, at the same fp32
precision. Half precision that the processor has no products for is multiplied in fp32 and then
rounded, which is also how real half-precision kernels sum. Everywhere else this is plain torch.

A search may ask for rough products: in bf16 or int8 on a CPU, and in TF32 on a GPU.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from seqreach import machine
from seqreach.lm import int8

# The weights in fp32, packed for each direction, and packed in bf16 for rough gradients.
COPIES_IF_PACKED, SHARE_OF_MEMORY = 3.5, 0.55
TYPICAL_ROWS = 512  # only a hint for the packed layout

# In a narrower model, converting the numbers takes as long as a rough product saves.
WIDE, WIDE_FOR_INT8_OVER_BF16 = 512, 1024

Product = Callable[[Tensor], Tensor]


class Rough(NamedTuple):
    """The format of each direction's products: bf16, int8 or tf32. None is the model's own."""

    forward: str | None = None
    backward: str | None = None


EXACT = Rough()
_FORWARD: ContextVar[str | None] = ContextVar("forward", default=None)
_BACKWARD: ContextVar[str | None] = ContextVar("backward", default=None)


def fastest(device: torch.device, precision: torch.dtype, width: int) -> Rough:
    """By what the device has, not by timing, so that a machine repeats its results."""
    if precision == torch.float32 and has_tf32(device):
        return Rough("tf32", "tf32")
    if device.type != "cpu" or precision == torch.float64 or not packer():
        return EXACT
    if not has_fast_products(torch.bfloat16, device):
        return Rough(backward="int8") if width >= WIDE and int8.is_available() else EXACT
    gains = width >= WIDE and (
        precision == torch.float32 or not has_fast_products(precision, device)
    )
    is_int8 = width >= WIDE_FOR_INT8_OVER_BF16 and int8.is_available()
    return Rough("bf16" if gains else None, "int8" if is_int8 else "bf16")


def pack_for_mkl(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    # torch uses the packed copy only if the last argument is the number of rows of `x`.
    return lambda x: torch.ops.mkl._mkl_linear(x, packed, weight, bias, x.shape[:-1].numel())


def pack_for_onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    return partial(_by_onednn, weight=packed, bias=bias)


def _by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


def has_room_to_pack(parameters: int) -> bool:
    return COPIES_IF_PACKED * 4 * parameters <= SHARE_OF_MEMORY * machine.memory_mb() * 1e6


def has_tf32(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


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
        self.weight, self.bias, self._is_packed = weight, bias, pack
        is_fast = has_fast_products(weight.dtype, weight.device)
        self._dtype = weight.dtype if is_fast else torch.float32  # of the products
        self._source = weight  # of the weights in that dtype
        self._packer = None
        if weight.device.type == "cpu" and weight.dtype != torch.float64 and packer():
            self._packer = packer() if self._dtype == torch.float32 else pack_for_onednn

    def forward(self, x: Tensor) -> Tensor:
        if self._uses_library():
            if _FORWARD.get() == "bf16":
                product = self._bf16_forward(x.bfloat16())
                # Pythia's biases are too large for bf16 to hold a product beside them.
                return (product if self.bias is None else product + self.bias).to(x.dtype)
            return self._forward(x.to(self._dtype)).to(x.dtype)
        if self._dtype != self.weight.dtype:
            bias = None if self.bias is None else self.bias.float()
            return nn.functional.linear(x.float(), self.weight.float(), bias).to(x.dtype)
        with _tf32(x.is_cuda and _FORWARD.get() == "tf32"):
            return nn.functional.linear(x, self.weight, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        if not self._uses_library():
            return (gradient.to(self._dtype) @ self.weight.to(self._dtype)).to(gradient.dtype)
        if _BACKWARD.get() == "int8":
            return self._int8_backward(gradient).to(gradient.dtype)
        if _BACKWARD.get() == "bf16":
            return self._bf16_backward(gradient.bfloat16()).to(gradient.dtype)
        return self._backward(gradient.to(self._dtype)).to(gradient.dtype)

    def __call__(self, x: Tensor) -> Tensor:
        is_stock = not self._uses_library() and self._dtype == self.weight.dtype
        return self.forward(x) if is_stock else _WithGradient.apply(x, self)

    def borrow(self, exact: "FrozenLinear") -> None:
        """Its fp32 weights, if they are the same numbers. That saves converting at each call."""
        if self._packer and self._dtype == exact.weight.dtype and not self._is_packed:
            is_same = self.weight.shape == exact.weight.shape
            rows = zip(self.weight.split(256), exact.weight.split(256), strict=False)
            if is_same and all(torch.equal(ours.to(theirs), theirs) for ours, theirs in rows):
                self._source = exact.weight

    def _uses_library(self) -> bool:
        return self._packer is not None and not torch.is_autocast_enabled("cpu")

    @cached_property
    def _forward(self) -> Product:
        return self._product(self._source, self.bias)

    @cached_property
    def _backward(self) -> Product:
        return self._product(self._source.T, None)

    # The rough copies are made whatever the memory, since results would otherwise depend on it.
    @cached_property
    def _bf16_forward(self) -> Product:
        return pack_for_onednn(self.weight.bfloat16(), None)

    @cached_property
    def _bf16_backward(self) -> Product:
        return pack_for_onednn(self.weight.T.bfloat16(), None)

    @cached_property
    def _int8_backward(self) -> Product:
        return int8.Int8Product(self.weight.T)

    def _product(self, weight: Tensor, bias: Tensor | None) -> Product:
        """One that is not packed keeps no copy, so it converts half precision at each call."""
        assert self._packer
        dtype = self._dtype
        bias = None if bias is None else bias.to(dtype)
        if self._is_packed:
            return self._packer(weight.to(dtype), bias)
        multiply = _by_onednn if self._packer is pack_for_onednn else nn.functional.linear
        return lambda x: multiply(x, weight.to(dtype), bias)


@contextmanager
def rough_gradients(rough: Rough) -> Iterator[None]:
    """A search needs only a direction."""
    before = _BACKWARD.set(rough.backward)
    try:
        with _tf32(rough.backward == "tf32"):
            yield
    finally:
        _BACKWARD.reset(before)


@contextmanager
def rough_forward(rough: Rough) -> Iterator[None]:
    """In the linear layers alone. In rotary angles and attention scores it would do harm."""
    before = _FORWARD.set(rough.forward)
    try:
        yield
    finally:
        _FORWARD.reset(before)


@contextmanager
def _tf32(wanted: bool) -> Iterator[None]:
    """Of torch's two switches for this, only `allow_tf32` sets both. It fails if they disagree."""
    if not wanted:
        yield
        return
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def use_own_kernels(module: nn.Module, pack: bool) -> None:
    for layer in module.modules():
        if "forward" in vars(layer) and not isinstance(layer.forward, FrozenLinear):
            continue
        if type(layer) is nn.Linear:
            layer.forward = FrozenLinear(layer.weight, layer.bias, pack)  # type: ignore
        elif type(layer) is Conv1D:  # GPT-2's linear layer, stored transposed
            layer.forward = FrozenLinear(layer.weight.T, layer.bias, pack)  # type: ignore
        elif type(layer) is NewGELUActivation:  # GPT-2's, which passes over memory eight times
            layer.forward = partial(nn.functional.gelu, approximate="tanh")  # type: ignore


def borrow_weights(half: nn.Module, exact: nn.Module) -> None:
    theirs = {name: layer.forward for name, layer in exact.named_modules()}
    for name, layer in half.named_modules():
        if isinstance(layer.forward, FrozenLinear) and isinstance(
            twin := theirs.get(name), FrozenLinear
        ):
            layer.forward.borrow(twin)


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FrozenLinear) -> Tensor:
        ctx.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None
