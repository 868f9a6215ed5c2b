"""Sigmoid and line fits, and their bootstrap intervals."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, special

RESAMPLES = 400
NINETY_TO_TEN = 2 * math.log(9)  # a sigmoid falls from 90% to 10% over this much of k·n


def sigmoid(n: np.ndarray, n50: float, steepness: float) -> np.ndarray:
    return special.expit(-steepness * (n - n50))


@dataclass(frozen=True)
class Sigmoid:
    """A curve that stays above or below one half has an n50 of +inf or -inf."""

    n50: float
    steepness: float = math.nan
    r2: float = math.nan
    between: tuple[float, float] = (math.nan, math.nan)  # the measured lengths around n50

    @property
    def status(self) -> str:
        return {math.inf: "above", -math.inf: "below"}.get(self.n50, "crossed")

    @property
    def gap(self) -> float:
        return self.between[1] - self.between[0]

    @property
    def is_step(self) -> bool:
        """Whether it falls faster than the lengths resolve, leaving n50 open within its gap."""
        return NINETY_TO_TEN / self.steepness < self.gap

    @property
    def width(self) -> float:
        """The fall from 90% to 10%, relative to n50."""
        return NINETY_TO_TEN / self.steepness / self.n50


def fit_sigmoid(lengths: np.ndarray, rates: np.ndarray) -> Sigmoid:
    """Least squares, for distinct increasing lengths."""
    return _fit_sigmoid(tuple(map(float, lengths)), tuple(map(float, rates)))


@lru_cache(maxsize=4096)  # resamples of a few targets repeat
def _fit_sigmoid(lengths: tuple[float, ...], values: tuple[float, ...]) -> Sigmoid:
    n, rates = np.array(lengths), np.array(values)
    best_before = np.maximum.accumulate(rates)
    if not np.any((best_before >= 0.5) & (rates <= 0.5) & (rates < best_before)):
        return Sigmoid(math.inf if rates[-1] >= 0.5 else -math.inf)

    gaps = np.diff(n)
    if np.isin(rates, (0, 1)).all() and (np.diff(rates) <= 0).all():
        last = int(rates.sum()) - 1
        steepness = 2 * NINETY_TO_TEN / gaps[last]
        return Sigmoid(n[last] + gaps[last] / 2, steepness, 1.0, (n[last], n[last + 1]))

    # The error has local minima, so a coarse grid picks the start.
    steepest, flattest = 2 * NINETY_TO_TEN / gaps.min(), 0.01 / np.ptp(n)
    centres = np.interp(np.linspace(0, len(n) - 1, 41), np.arange(len(n)), n)
    slopes = np.geomspace(flattest, steepest, 24)
    errors = ((special.expit(slopes[:, None, None] * (centres[:, None] - n)) - rates) ** 2).sum(2)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    result = optimize.least_squares(
        lambda p: sigmoid(n, *p) - rates,
        [centres[column], slopes[row]],
        bounds=([n[0], flattest], [n[-1], steepest]),
        x_scale=[np.ptp(n), slopes[row]],
    )
    n50, steepness = map(float, result.x)
    # A fit that presses against an end of the range has found no crossing inside it.
    if np.isclose(n50, n[-1], rtol=1e-4) and rates[-1] > 0.5:
        return Sigmoid(math.inf)
    if np.isclose(n50, n[0], rtol=1e-4) and rates[0] < 0.5:
        return Sigmoid(-math.inf)
    last = int(np.clip(np.searchsorted(n, n50) - 1, 0, len(gaps) - 1))
    return Sigmoid(n50, steepness, _r2(rates, sigmoid(n, n50, steepness)), (n[last], n[last + 1]))


@dataclass(frozen=True)
class Line:
    slope: float = math.nan
    intercept: float = math.nan
    r2: float = math.nan


def fit_line(m: np.ndarray, n50: np.ndarray) -> Line:
    """Through the curves that cross one half. Fewer than two give no line."""
    m, n50 = m[np.isfinite(n50)], n50[np.isfinite(n50)]
    if len(m) < 2:
        return Line()
    slope, intercept = map(float, np.polyfit(m, n50, 1))
    return Line(slope, intercept, _r2(n50, slope * m + intercept))


def _r2(observed: np.ndarray, fitted: np.ndarray) -> float:
    spread = ((observed - observed.mean()) ** 2).sum()
    return float(1 - ((observed - fitted) ** 2).sum() / spread) if spread else math.nan


def resampled_n50(fits: list[Sigmoid], generator: np.random.Generator) -> np.ndarray:
    """A step could lie anywhere in its gap, and its interval must say so."""
    return np.array([generator.uniform(*fit.between) if fit.is_step else fit.n50 for fit in fits])


def resampled_width(fits: list[Sigmoid], generator: np.random.Generator) -> np.ndarray:
    """A step could have any width up to its gap."""
    pairs = zip(fits, generator.random(len(fits)), strict=True)
    return np.array([part * fit.gap / fit.n50 if fit.is_step else fit.width for fit, part in pairs])


def resampled_slope(m: np.ndarray, n50: np.ndarray) -> np.ndarray:
    """For `n50` [resamples, m]. An n50 beyond its range makes the slope infinite, not absent."""
    if len(m) < 2:
        return np.full(len(n50), math.nan)
    leverage = m - m.mean()
    with np.errstate(invalid="ignore"):  # infinities of both signs give NaN
        return (n50[:, leverage != 0] * leverage[leverage != 0]).sum(1) / (leverage**2).sum()


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The central 95%. An end beyond the measured range is infinite.

    If more than a tenth of the resamples gave no value, there is no interval.
    """
    values = resampled[~np.isnan(resampled)]
    if len(values) < 0.9 * len(resampled) or not len(values):
        return math.nan, math.nan
    low, high = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A value with the resamples behind its interval."""

    value: float
    resampled: np.ndarray

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.resampled)

    def columns(self, name: str) -> dict[str, float]:
        low, high = self.interval
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}
