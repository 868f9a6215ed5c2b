"""Upper bounds on what a model can emit. Each `*_packing` is ln P for one prompt vector."""

import math

import numpy as np
from scipy import integrate, special

from seqreach.errors import SeqreachError, require_whole
from seqreach.settings import Json

FP16_BITS = 16
NAMES = {
    "ball": "Ball",
    "cone": "Cone",
    "enclosing_cone": "Enclosing cone",
    "ellipsoid": "Ellipsoid",
    "ellipsoid_cells": "Ellipsoid + cells",
    "variable_epsilon": "Variable ε",
    "bit_count": "Bit count",
    "typed": "Typed prompts",
}


def ball_packing(dim: int, radius: float, epsilon: float) -> float:
    return dim * math.log1p(2 * radius / epsilon)


def log_cone_share(dim: int, angle: float) -> float:
    """ln of the share of a ball that lies in a cone of full opening `angle`."""
    if dim == 1:
        return 0.0 if angle >= 2 * math.pi else math.log(0.5)
    if angle >= 2 * math.pi:
        return 0.0
    if angle > math.pi:
        return math.log1p(-math.exp(log_cone_share(dim, 2 * math.pi - angle)))
    a, sine = (dim - 1) / 2, math.sin(angle / 2)
    share = special.betainc(a, 0.5, sine**2) / 2
    if share > 1e-280:
        return math.log(share)
    # It underflows. With t = x·exp(-s/a), I(x; a, ½) is x^a / (a·B) times a tame integral.
    rest, _ = integrate.quad(
        lambda s: math.exp(-s) / math.sqrt(1 - sine**2 * math.exp(-s / a)), 0, math.inf
    )
    return 2 * a * math.log(sine) - math.log(2 * a) - special.betaln(a, 0.5) + math.log(rest)


def cone_packing(dim: int, radius: float, angle: float, epsilon: float) -> float:
    """Never below ln 1, since even the narrowest cone holds a point."""
    return max(0.0, ball_packing(dim, radius, epsilon) + log_cone_share(dim, angle))


def ellipsoid_packing(low: np.ndarray, high: np.ndarray, epsilon: float) -> float:
    return float(np.log1p((np.asarray(high, float) - low) / epsilon).sum())


def variable_epsilon_packing(low: np.ndarray, high: np.ndarray) -> float:
    """The fp16 numbers in each coordinate's range; a range between two of them counts as one."""
    every = np.arange(2**FP16_BITS, dtype=np.uint16).view(np.float16)
    values = np.unique(every[np.isfinite(every)]).astype(float)
    counts = np.searchsorted(values, high, "right") - np.searchsorted(values, low, "left")
    return float(np.log(np.maximum(counts, 1)).sum())


def n50_ceiling(blocked: float) -> float:
    """The length at which half of all uniform sequences hold one of this share of the tokens."""
    return math.log(0.5) / math.log1p(-blocked) if 0 < blocked < 1 else math.nan


def bit_count_packing(dim: int) -> float:
    return dim * FP16_BITS * math.log(2)


def packings(
    dim: int,
    radius: float,
    epsilon: float,
    angle: float | None = None,
    enclosing_angle: float | None = None,
    box: tuple[np.ndarray, np.ndarray] | None = None,
) -> dict[str, float]:
    """ln P for every bound that the arguments allow."""
    found = {"ball": ball_packing(dim, radius, epsilon)}
    if angle is not None:
        found["cone"] = cone_packing(dim, radius, angle, epsilon)
    if enclosing_angle is not None:
        found["enclosing_cone"] = cone_packing(dim, radius, enclosing_angle, epsilon)
    if box is not None:
        found["ellipsoid"] = ellipsoid_packing(*box, epsilon)
        found["variable_epsilon"] = variable_epsilon_packing(*box)
    return found | {"bit_count": bit_count_packing(dim)}


def slope(log_packing: float, vocab: int) -> float:
    """The most uniformly random tokens that each prompt vector can add."""
    return log_packing / math.log(vocab)


def log10_any_length(dim: int, vocab: int, radius: float, epsilon: float, q: float = 1) -> float:
    """log10 of the length beyond which no prompt, however long, reaches most sequences."""
    log_base = 1 + np.logaddexp(0, q * math.log(2 * radius / epsilon))  # ln(e + e·(2r/ε)^q)
    log_length = ball_packing(dim, radius, epsilon) + math.log(log_base / math.log(vocab))
    return log_length / math.log(10)


def check_positive(name: str, value: float) -> None:
    if not 1e-30 <= value <= 1e30:
        raise SeqreachError(f"{name} must be positive, from 1e-30 to 1e30, not {value}")


def summary(
    dim: int,
    vocab: int,
    radius: float,
    epsilon: float,
    angle: float | None,
    enclosing_angle: float | None = None,
    box: tuple[np.ndarray, np.ndarray] | None = None,
) -> Json:
    """The constants, checked, and every bound that follows from them."""
    require_whole("dim", dim, 1, 2**24)
    require_whole("vocab", vocab, 2, 2**40)
    check_positive("radius", radius)
    if angle is not None and not 1e-300 <= angle <= 2 * math.pi:
        raise SeqreachError(f"angle is the full opening in radians, above 0 and to 2π, not {angle}")
    found = packings(dim, radius, epsilon, angle, enclosing_angle, box)
    return {"dim": dim, "vocab": vocab, "radius": radius, "angle": angle, "epsilon": epsilon} | {
        "slopes": {name: slope(value, vocab) for name, value in found.items()},
        "log10_any_length": log10_any_length(dim, vocab, radius, epsilon),
    }
