"""Least-squares fits: a sigmoid to each curve, and a line and a parabola across m."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

NINETY_TO_TEN = 2 * math.log(9)  # a sigmoid falls from 90% to 10% over this much of k·n


def sigmoid(n: np.ndarray, n50: float | np.ndarray, steepness: float) -> np.ndarray:
    return special.expit(-steepness * (n - n50))


@dataclass(frozen=True)
class Sigmoid:
    """A curve that stays above or below one half has an n50 of +inf or -inf."""

    n50: float
    steepness: float = math.nan
    r2: float = math.nan

    @property
    def status(self) -> str:
        return {math.inf: "above", -math.inf: "below"}.get(self.n50, "crossed")

    @property
    def width(self) -> float:
        """The fall from 90% to 10%, relative to n50."""
        return NINETY_TO_TEN / self.steepness / self.n50


def fit_sigmoid(lengths: np.ndarray, rates: np.ndarray) -> Sigmoid:
    """Least squares, for distinct increasing lengths."""
    n = np.asarray(lengths, float)
    best_before = np.maximum.accumulate(rates)
    if not np.any((best_before >= 0.5) & (rates <= 0.5) & (rates < best_before)):
        return Sigmoid(math.inf if rates[-1] >= 0.5 else -math.inf)

    gaps = np.diff(n)
    if np.isin(rates, (0, 1)).all() and (np.diff(rates) <= 0).all():
        last = int(rates.sum()) - 1
        steepness = 2 * NINETY_TO_TEN / gaps[last]
        return Sigmoid(n[last] + gaps[last] / 2, steepness, 1.0)

    # The error has local minima, so a coarse grid picks the start.
    steepest, flattest = 2 * NINETY_TO_TEN / gaps.min(), 0.01 / np.ptp(n)
    centres = np.interp(np.linspace(0, len(n) - 1, 41), np.arange(len(n)), n)
    slopes = np.geomspace(flattest, steepest, 24)
    errors = np.array([((sigmoid(n, centres[:, None], k) - rates) ** 2).sum(1) for k in slopes])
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
    return Sigmoid(n50, steepness, _r2(rates, sigmoid(n, n50, steepness)))


@dataclass(frozen=True)
class Line:
    slope: float = math.nan
    intercept: float = math.nan
    r2: float = math.nan


def fit_line(m: np.ndarray, n50: np.ndarray, limits: np.ndarray | None = None) -> Line:
    """It takes two curves that cross one half.

    An n50 of ±inf lies beyond its limit, and pulls the line only while that passes short of it.
    """
    crossed = np.isfinite(n50)
    if crossed.sum() < 2:
        return Line()
    known, used = np.where(crossed, n50, n50 if limits is None else limits), crossed
    for _ in m:
        slope = float(slopes(m[used], known[used]))
        intercept = float(known[used].mean() - slope * m[used].mean())
        line = Line(slope, intercept, _r2(known[used], slope * m[used] + intercept))
        short = np.isfinite(known) & (np.sign(n50) * (known - slope * m - intercept) > 0)
        if np.array_equal(used, crossed | short):
            break
        used = crossed | short
    return line


def slopes(m: np.ndarray, n50: np.ndarray) -> np.ndarray:
    """The least-squares slope along the last axis. Equal values give exactly 0."""
    leverage = m - m.mean()
    return (n50 - n50[..., :1]) @ leverage / (leverage @ leverage)


def bends(m: np.ndarray, n50: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope's rise from the lower half of m to the upper, and the mean slope, in one unit.

    They are read off a parabola, weighted by 1 / m since the scatter of n50 grows with m.
    """
    x = (m - (m.min() + m.max()) / 2) / (np.ptp(m) / 2)
    solve = np.linalg.pinv(np.vander(x, 3) / m[:, None]) / m
    rises = n50 - n50[..., :1]
    return 2 * (rises @ solve[0]), rises @ solve[1]


def curvatures(m: np.ndarray, n50: np.ndarray) -> np.ndarray:
    """By what share of the mean slope the slope rises from the lower half of m to the upper."""
    rise, slope = bends(m, n50)
    with np.errstate(all="ignore"):
        return np.round(rise / np.abs(slope), 12)


def _r2(observed: np.ndarray, fitted: np.ndarray) -> float:
    spread = ((observed - observed.mean()) ** 2).sum()
    return float(1 - ((observed - fitted) ** 2).sum() / spread) if spread else math.nan
