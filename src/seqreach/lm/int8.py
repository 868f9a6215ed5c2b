"""Products in 8-bit integers. They err by a few percent, so only gradients use them."""

import math
from functools import cache

import torch
from torch import Tensor

# Without VNNI, oneDNN adds two products in 16 bits, which 2 · 255 · 63 just fits. With these levels
# the sums are exact on every x86 processor.
WEIGHT_LEVELS, INPUT_LEVELS, INPUT_ZERO = 63, 127, 128
MIXED = 64  # coordinates that are rotated together
TINY = 1e-30


def is_available() -> bool:
    return hasattr(torch.ops.onednn, "qlinear_pointwise")


class Int8Product:
    """`x @ weight.T`, with one scale for each row of `x`.

    Gradients have a few huge coordinates, which would leave no levels for the others. So each
    coordinate is scaled by the size of its weights, and both sides are rotated, which spreads what
    still stands out. Neither changes the exact product.
    """

    def __init__(self, weight: Tensor) -> None:
        weight = weight.float().contiguous()
        self._rotation = _hadamard(math.gcd(MIXED, weight.shape[1]))
        self._sizes = weight.square().mean(0).sqrt().clamp(min=TINY)
        codes, scales = _scaled(self._rotated(weight / self._sizes), WEIGHT_LEVELS)
        packed = torch.ops.onednn.qlinear_prepack(codes.round_().to(torch.int8), None)
        self._weight = packed, scales[:, 0], torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        codes, scales = _scaled(self._rotated(x * self._sizes), INPUT_LEVELS)
        codes = codes.add_(INPUT_ZERO + 0.5).to(torch.uint8)  # the cast rounds down
        sums = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, INPUT_ZERO, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(scales).view(*x.shape[:-1], -1)

    def _rotated(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self._rotation)) @ self._rotation).view(-1, x.shape[-1])


def _scaled(rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """The rows, scaled in place to end at ±`levels`, and what undoes that."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp(min=TINY) / levels
    return rows.div_(scales), scales


@cache
def _hadamard(size: int) -> Tensor:
    from scipy.linalg import hadamard

    return torch.from_numpy(hadamard(size)).float() / size**0.5
