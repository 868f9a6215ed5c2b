"""Two measurements of the same targets: their mean difference, and the ratio of their means."""

import math

import numpy as np
import pandas as pd
from scipy import special

from seqreach.stats import dependence


def compare(a: np.ndarray, b: np.ndarray, documents: pd.Series | None = None) -> dict[str, float]:
    """B against A, with 95% intervals. The targets of a document count as one observation."""
    groups = np.arange(len(a)) if documents is None else dependence.grouped(documents).to_numpy()
    if len(set(groups)) == 1:  # the intervals then speak of that one document
        groups = np.arange(len(a))
    sums = pd.DataFrame({"a": a, "b": b, "one": 1}).groupby(groups).sum().to_numpy(float).T
    difference = _fieller(sums[1] - sums[0], sums[2])
    ratio = np.maximum(_fieller(sums[1], sums[0]), 0).tolist()  # no reach is negative
    names = [f"{name}{end}" for name in ("difference", "ratio") for end in ("", "_low", "_high")]
    return {"pairs": len(a)} | dict(zip(names, [*difference, *ratio], strict=True))


def _fieller(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float, float]:
    """The ratio of the means, and the ends of the r for which top - r·bottom passes a t-test."""
    x, y, count = bottom.mean(), top.mean(), len(top)
    value = y / x if x else math.nan
    if count < 2:
        return value, math.nan, math.nan
    (xx, xy), (_, yy) = np.cov(bottom, top) * special.stdtrit(count - 1, 0.975) ** 2 / count
    square, linear, constant = x * x - xx, x * y - xy, y * y - yy
    if square <= 0:  # the bottom's mean could be 0
        return value, -math.inf, math.inf
    root = math.sqrt(max(linear**2 - square * constant, 0))
    return value, (linear - root) / square, (linear + root) / square
