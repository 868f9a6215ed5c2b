"""How much less targets tell when they share a document, or stand in several curves."""

import numpy as np
import pandas as pd
from scipy import special

DOCUMENT_LEVEL = 0.85  # of the upper limit on how alike a document's targets are


def weight_of_a_target(outcomes: pd.Series, documents: pd.Series | None) -> float:
    """One over the design effect. With a single document, the intervals speak of that one."""
    if documents is None:
        return 1.0
    groups = outcomes.rank().groupby(grouped(documents).to_numpy())
    sizes, count = groups.size().to_numpy(), len(outcomes)
    if len(sizes) in (1, count):
        return 1.0
    between = sizes @ (groups.mean() - (count + 1) / 2) ** 2 / (len(sizes) - 1)
    within = (sizes - 1) @ groups.var().fillna(0) / (count - len(sizes))
    cut = special.fdtri(len(sizes) - 1, count - len(sizes), 1 - DOCUMENT_LEVEL)
    mates = (sizes @ sizes) / count  # the size of the typical target's document
    usual = (count - mates) / (len(sizes) - 1)
    return 1 / (1 + (mates - 1) * _correlation(between / max(within, 1e-9) / cut, usual))


def grouped(documents: pd.Series) -> pd.Series:
    """A number for each document. A target that names none is a document of its own."""
    numbers = pd.Series(documents.factorize()[0], documents.index)
    return numbers.where(numbers >= 0, -1 - np.arange(len(numbers)))


def least_correlation(by_target: pd.DataFrame, generator: np.random.Generator) -> float:
    """A 95% lower limit on how far targets (rows) keep their rank across curves (columns)."""
    count, k = by_target.shape
    if count < 4 or k < 2:
        return 0.0
    # A value is known only to its step, and that error is not shared.
    scores = (by_target + generator.random(by_target.shape)).rank().to_numpy() - (count + 1) / 2
    between = k * scores.mean(1).var(ddof=1)
    within = scores.var(1, ddof=1).sum() / (count - 1)
    cut = special.fdtri(count - 1, (count - 1) * (k - 1), 0.95)
    return _correlation(between / max(within, 1e-9) / cut, k)


def _correlation(variance_ratio: float, group_size: float) -> float:
    return max(0.0, (variance_ratio - 1) / (variance_ratio + group_size - 1))
