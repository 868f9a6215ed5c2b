"""From cell volumes to a bound: products of n draws from their distribution, in logs."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

GRID = 2**16


@dataclass(frozen=True)
class MeanLogShare:
    mean: float
    standard_error: float
    censored: float  # the share of cells counted at the floor
    low: float  # the 95% interval of the true mean
    high: float

    @classmethod
    def of(cls, log_shares: np.ndarray, errors: np.ndarray, floor: float) -> "MeanLogShare":
        """The interval also covers two biases.

        The floor raises the mean, without limit if a cell was never hit. The log of an unbiased
        estimate is too low, by about half its squared relative error.
        """
        floored, hit = np.maximum(log_shares, floor), np.isfinite(log_shares)
        t = stdtrit(len(floored) - 1, 0.975)
        low = log_shares.mean() - t * _standard_error(log_shares) if hit.all() else -math.inf
        unbiased = np.maximum(log_shares + np.where(hit, errors**2 / 2, 0), floor)
        high = min(unbiased.mean() + t * _standard_error(unbiased), 0)
        censored = np.mean(log_shares < floor)
        return cls(*map(float, (floored.mean(), _standard_error(floored), censored, low, high)))

    def slopes(self, log_packing: float) -> tuple[float, float, float]:
        """The limit of threshold / m, and its 95% interval."""
        rates = (-self.mean, -self.low, -self.high)
        value, low, high = (log_packing / rate if rate > 0 else math.inf for rate in rates)
        return value, low, high


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values)))


def product_distribution(log_shares: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid of values for the log of a product of n draws, and the probability of each."""
    mean, extent = log_shares.mean(), np.ptp(log_shares)
    # The convolution is circular, on a window that leaves out a negligible mass.
    step = max(2 * extent + 24 * log_shares.std() * math.sqrt(n), 1e-9) / GRID
    below, fraction = np.divmod((log_shares - mean) / step, 1)
    mass = np.zeros(GRID)
    np.add.at(mass, below.astype(int), 1 - fraction)  # splitting each draw keeps the mean exact
    np.add.at(mass, below.astype(int) + 1, fraction)
    convolved = np.fft.irfft(np.fft.rfft(mass / len(log_shares)) ** n)
    values = n * mean + step * (np.arange(GRID) - GRID // 2)
    return values, np.maximum(np.fft.fftshift(convolved), 0)


def product_quantile(log_shares: np.ndarray, n: int, level: float = 0.5) -> float:
    values, mass = product_distribution(log_shares, n)
    return float(values[np.searchsorted(mass.cumsum(), level * mass.sum())])


def threshold(log_shares: np.ndarray, log_packing: float, m: int = 1) -> int | None:
    """The smallest n at which the median product falls below 1 / P^m."""
    if log_shares.mean() > -1e-6:
        return None  # one cell fills the box, and the product never falls

    def below(n: int) -> bool:
        return product_quantile(log_shares, n) < -m * log_packing

    beyond = 1
    while not below(beyond):
        beyond *= 2
    return bisect.bisect_left(range(beyond), True, lo=1, key=below)
