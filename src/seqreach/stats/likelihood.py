"""Profile-likelihood limits for a logistic distribution of reaches that are known only in part.

A sigmoid curve says that reaches are logistic. A fixed length tells on which side of it a reach
lies, so all evidence is a set of intervals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from seqreach.stats.estimates import FAR
from seqreach.stats.fits import NINETY_TO_TEN

RELEVANT_DEVIANCE = 16  # the second, finer grid covers this much of the profile
LOG_WIDTHS = np.linspace(-7, 7, 29)
MISFIT_LEVEL = 0.05


@dataclass(frozen=True)
class Evidence:
    """`weights[i]` targets have a reach from `low[i]` up to `high[i]`. An end may be infinite."""

    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray
    count: float  # the reaches that this is worth, which sets the correction for small samples
    misfit_freedom: float = 0  # the degrees of freedom of a significant lack of fit, or 0

    @classmethod
    def of_shared_targets(cls, lengths: np.ndarray, rates: np.ndarray, count: float) -> "Evidence":
        """The same targets at every length count once, not once a length."""
        falling = optimize.isotonic_regression(rates, increasing=False).x
        weights, edges = -np.diff([1, *falling, 0]) * count, np.r_[-np.inf, lengths, np.inf]
        used = weights > 1e-9
        return cls(edges[:-1][used], edges[1:][used], weights[used], count)

    @classmethod
    def of_fresh_trials(
        cls, lengths: np.ndarray, hits: np.ndarray, trials: np.ndarray, weight: float = 1
    ) -> "Evidence":
        """If the shares stray from the sigmoid by more than chance, more trials cannot pin it down.

        The trials then count for less than `weight`, by Finney's heterogeneity factor.
        """
        shares = _likeliest_shares(lengths, hits, trials)
        # The Fisher information on n50 is p (1 - p) for a trial, and 1/3 for a reach seen exactly.
        count = max(weight * trials.min(), weight * 3 * trials @ (shares * (1 - shares)), 2)
        deviance = _deviance(hits, trials, shares).sum()
        # A length adds 1 by chance only if it expects many hits and misses. The fit takes 2.
        freedom = max(sum(map(_mean_deviance, trials, shares)) - 2, 1)
        if special.chdtrc(freedom, max(deviance, 0)) < MISFIT_LEVEL:
            weight *= freedom / deviance
        else:
            freedom = 0
        far, weights = np.full(len(lengths), np.inf), weight * np.r_[hits, trials - hits]
        return cls(np.r_[lengths, -far], np.r_[far, lengths], weights, count, freedom)

    def without_stalls(self) -> "Evidence | None":
        """Without the targets that fail at every length, up to a quarter of all."""
        dropped = min(self.weights[0], self.count / 4)
        if math.isfinite(self.low[0]) or self.count - dropped < 2:
            return None
        weights = np.r_[self.weights[0] - dropped, self.weights[1:]]
        kept = weights > 1e-9
        return Evidence(self.low[kept], self.high[kept], weights[kept], self.count - dropped)

    def n50_at(self, levels: np.ndarray) -> np.ndarray:
        """The upper confidence limits of n50 at these levels; 0 or FAR where there is none."""
        edges = np.unique(np.r_[self.low, self.high])
        edges = edges[np.isfinite(edges)]
        tails = max(np.ptp(edges), 1) * np.geomspace(0.02, 1000, 12)
        corners = edges[:, None] + [-1e-6, 0, 1e-6] if len(edges) <= 12 else []
        inner = np.linspace(edges[0], edges[-1], 21)
        grid = np.r_[edges[0] - tails, inner, np.ravel(corners), edges[-1] + tails]
        grid, roots = _signed_roots(lambda n50: self._profile(0 * n50, n50), grid)
        # For few targets, the cut-off that is exact for normal data replaces the chi-squared one.
        t = special.stdtrit(self.count - 1, levels)
        cuts = np.sign(t) * np.sqrt(self.count * np.log1p(t**2 / (self.count - 1)))
        cuts = special.stdtrit(self.misfit_freedom, levels) if self.misfit_freedom else cuts
        return np.maximum(np.interp(cuts, roots, grid, left=0, right=FAR), 0)

    def width_at(self, levels: np.ndarray) -> np.ndarray:
        """The same for the fall from 90% to 10%, relative to n50."""
        grid, roots = _signed_roots(self._width_profile, LOG_WIDTHS)
        ratios = special.chdtri(self.count - 1, levels) / self.count
        cuts = np.sign(1 - ratios) * np.sqrt(self.count * (ratios - 1 - np.log(ratios)))
        cuts = special.stdtrit(self.misfit_freedom, levels) if self.misfit_freedom else cuts
        return np.exp(np.interp(cuts, roots, grid, left=-np.inf, right=np.log(FAR)))

    def _width_profile(self, log_width: np.ndarray) -> np.ndarray:
        return self._profile(NINETY_TO_TEN / np.exp(log_width), 0 * log_width)

    def _profile(self, offset: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        """The best log-likelihood of the curves expit(offset - k (n - pivot)), over k."""
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        ends = np.r_[self.low[has_low], self.high[has_high]] - pivot[:, None]
        signs = np.r_[np.ones(has_low.sum()), -np.ones(has_high.sum())]
        weights = np.r_[self.weights[has_low], self.weights[has_high]]
        gaps, gap_weights = (a[has_low & has_high] for a in (self.high - self.low, self.weights))
        offsets, ends = signs * offset[:, None], signs * ends
        # It is concave in k, so bisection on the derivative finds the top for all rows at once.
        log_k, step = np.full((len(offset), 1), -4.0), 12.0
        for _ in range(26):
            k = np.exp(log_k)
            rise = (gaps / np.expm1(np.minimum(k * gaps, 700))) @ gap_weights
            rise -= (ends * special.expit(k * ends - offsets)) @ weights
            log_k, step = log_k + np.where(rise >= 0, step, -step)[:, None], step / 2
        inside = np.log(-np.expm1(-k * gaps)) @ gap_weights
        return special.log_expit(offsets - k * ends) @ weights + inside


def _likeliest_shares(lengths: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The share at each length of the falling sigmoid that explains the hits best."""
    places = (lengths - lengths.mean()) / max(lengths.std(), 1)

    def loss(line: np.ndarray) -> float:
        odds = line[0] - line[1] * places
        return -hits @ special.log_expit(odds) - (trials - hits) @ special.log_expit(-odds)

    offset, steepness = optimize.minimize(loss, [0, 1], bounds=[(None, None), (0, None)]).x
    return special.expit(offset - steepness * places).clip(1e-15, 1 - 1e-15)


def _deviance(hits: np.ndarray, trials: np.ndarray | int, shares: np.ndarray | float) -> np.ndarray:
    of_hits = special.rel_entr(hits, trials * shares)
    of_misses = special.rel_entr(trials - hits, trials * (1 - shares))
    return 2 * (of_hits + of_misses)


def _mean_deviance(trials: int, share: float) -> float:
    hits = np.arange(trials + 1)
    chances = np.diff(special.bdtr(hits, trials, share), prepend=0)
    return chances @ _deviance(hits, trials, share)


def _signed_roots(
    profile: Callable[[np.ndarray], np.ndarray], grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A refined grid, and on it the root of the deviance, negative below the best value."""
    grid = np.unique(grid)
    values = profile(grid)
    relevant = np.flatnonzero(2 * (values.max() - values) < RELEVANT_DEVIANCE)
    first, last = max(relevant[0] - 1, 0), min(relevant[-1] + 1, len(grid) - 1)
    finer = np.interp(np.linspace(first, last, 41), np.arange(len(grid)), grid)
    grid, order = np.unique(np.r_[grid, finer], return_index=True)
    values = np.r_[values, profile(finer)][order]
    roots, best = np.sqrt(2 * (values.max() - values)), values.argmax()
    below = -np.minimum.accumulate(roots[:best])
    return grid, np.r_[below, np.minimum.accumulate(roots[best:][::-1])[::-1]]
