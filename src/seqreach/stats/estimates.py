"""A value with its uncertainty, in a form that arithmetic can carry along."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

FAR = 1e15  # stands for "no upper limit" in draws, where infinities would give NaN
OPEN_BEYOND = 1e8
DRAWS = 2000
LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS


@dataclass(frozen=True)
class Estimate:
    """Each row of `draws` follows the value's confidence distribution under one assumption.

    The 95% interval holds that of every row. Without draws there is none.
    """

    value: float
    draws: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def interval(self) -> tuple[float, float]:
        if not self.draws.size:
            return math.nan, math.nan
        lowest, highest = (np.nan_to_num(self.draws, nan=end) for end in (-FAR, FAR))
        low = np.quantile(lowest, 0.025, axis=1, method="lower").min()
        high = np.quantile(highest, 0.975, axis=1, method="higher").max()
        return _opened(low), _opened(high)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Estimate":
        with np.errstate(all="ignore"):
            return Estimate(float(function(np.array(self.value))), function(self.draws))

    def under(self, numerator: "float | Estimate") -> "Estimate":
        """A ratio to this estimate, which has no value unless this one is above zero."""
        value = 1 / self.value if 0 < self.value < math.inf else math.nan
        inverse = 1 / np.maximum(self.draws, 1 / FAR)
        if not isinstance(numerator, Estimate):
            return Estimate(numerator * value, numerator * inverse)
        value *= numerator.value if math.isfinite(numerator.value) else math.nan
        if not (inverse.size and numerator.draws.size):
            return Estimate(value)
        # An unlimited numerator over an unlimited denominator could be anything.
        unknown = (numerator.draws[:, None] > OPEN_BEYOND) & (self.draws > OPEN_BEYOND)
        ratios = np.where(unknown, np.nan, numerator.draws[:, None] * inverse)
        return Estimate(value, ratios.reshape(-1, inverse.shape[1]))

    def columns(self, name: str) -> dict[str, float]:
        low, high = self.interval
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


def _opened(end: float) -> float:
    if abs(end) > OPEN_BEYOND:
        return math.copysign(math.inf, end)
    return float(end) if abs(end) > 1 / OPEN_BEYOND else 0.0


def binomial_interval(hits: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval."""
    from scipy import stats  # slow to import

    low, high = stats.binomtest(int(hits), int(trials)).proportion_ci(method="exact")
    return float(low), float(high)
