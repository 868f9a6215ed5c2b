"""One accessibility curve: the share of targets reached against their length."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from seqreach.stats import dependence, fits, quantiles
from seqreach.stats.estimates import FAR, LEVELS, OPEN_BEYOND, Estimate
from seqreach.stats.fits import Sigmoid
from seqreach.stats.likelihood import Evidence

MOST_LENGTHS = 300  # at which a curve of reaches is fitted
STALLED = 0.5  # of the median reach


@dataclass(frozen=True)
class Curve:
    """With only its shares, n50 and the width are least squares. Subclasses add intervals."""

    lengths: np.ndarray
    rates: np.ndarray
    targets: int = 0
    by_target: pd.Series = field(default_factory=pd.Series)  # larger is further
    censored: int = 0  # targets whose reach is only a lower limit
    stalls: int = 0  # targets that ended under half the median reach

    @cached_property
    def fit(self) -> Sigmoid:
        """The paper's least-squares sigmoid."""
        return fits.fit_sigmoid(self.lengths, self.rates)

    @property
    def status(self) -> str:
        return self.fit.status

    @property
    def limit(self) -> float:
        """n50, or the end of the measured lengths that it lies beyond."""
        return float(np.clip(self.n50.value, self.lengths[0], self.lengths[-1]))

    @cached_property
    def n50(self) -> Estimate:
        """A curve above or below its range has a value of +inf or -inf."""
        if self.targets < 2:
            return Estimate(self.fit.n50)
        draws = self._n50_draws().round(5)
        value = float(np.clip(_middle(draws), self.lengths[0], self.lengths[-1]))
        value = {"above": math.inf, "below": -math.inf}.get(self.status, value)
        return Estimate(value, np.where(draws < self.lengths[0], 0, draws)[None])

    @cached_property
    def width(self) -> Estimate:
        """The sigmoid's fall from 90% to 10%, relative to n50."""
        if self.targets < 2:
            return Estimate(self.fit.width)
        draws = self._width_draws()
        is_known = self.status == "crossed" and _middle(draws) < OPEN_BEYOND
        return Estimate(_middle(draws) if is_known else math.nan, draws[None])

    def _n50_draws(self) -> np.ndarray:
        """The upper confidence limits at LEVELS."""
        raise NotImplementedError

    def _width_draws(self) -> np.ndarray:
        raise NotImplementedError

    def columns(self) -> dict[str, object]:
        n50 = self.n50.columns("n50")
        if n50["n50_low"] < self.lengths[0]:
            n50["n50_low"] = -math.inf
        if n50["n50_high"] < self.lengths[0]:
            n50["n50_high"] = self.lengths[0]
        return {
            "status": self.status,
            **n50,
            "n50_least_squares": self.fit.n50,
            "r2": self.fit.r2,
            **self.width.columns("width"),
            "shortest": int(self.lengths[0]),
            "longest": int(self.lengths[-1]),
            "censored": self.censored,
            "stalls": self.stalls,
        }


@dataclass(frozen=True)
class FixedLengths(Curve):
    """Between the lengths nothing was seen, so the intervals take reaches to be logistic."""

    evidence: Evidence = field(kw_only=True)

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "FixedLengths":
        """From the columns n, target and success, and document if there is one."""
        outcomes = rows["success"].astype(float)
        of_length, of_target = outcomes.groupby(rows["n"]), outcomes.groupby(rows["target"])
        hits, trials = of_length.sum().to_numpy(), of_length.count().to_numpy()
        lengths, rates, count = np.unique(rows["n"]), hits / trials, int(trials.min())
        documents = rows.groupby("target")["document"].first() if "document" in rows else None
        weight = dependence.weight_of_a_target(of_target.mean(), documents)
        if (
            len(rows) == of_target.ngroups > count
        ):  # each target was tried at one of several lengths
            evidence = Evidence.of_fresh_trials(lengths, hits, trials, weight)
            return cls(lengths, rates, len(rows), evidence=evidence)
        by_target = of_target.sum()[of_target.count() == len(lengths)]
        evidence = Evidence.of_shared_targets(lengths, rates, max(count * weight, 2))
        return cls(lengths, rates, count, by_target, evidence=evidence)

    def _n50_draws(self) -> np.ndarray:
        draws = self.evidence.n50_at(LEVELS)
        # Beyond the measured lengths only the sigmoid's shape would speak.
        return np.where(draws.round(5) > self.lengths[-1], FAR, draws)

    def _width_draws(self) -> np.ndarray:
        """A stall would pass for a wide fall, so the lower limits allow for some."""
        draws = self.evidence.width_at(LEVELS)
        if not self.by_target.empty and (sound := self.evidence.without_stalls()):
            draws = np.where(LEVELS < 0.4, np.minimum(draws, sound.width_at(LEVELS)), draws)
        return draws


@dataclass(frozen=True)
class Reaches(Curve):
    """n50 is the median reach. The width is that of the sigmoid through the quartiles."""

    quartiles: np.ndarray = field(kw_only=True)  # [3, draws]
    weight: float = field(kw_only=True)  # of a target, where targets share documents

    @classmethod
    def of(cls, rows: pd.DataFrame, given: int = 0) -> "Reaches":
        """From the columns target, reach and censored, and document if there is one.

        A `given` first token counts in the lengths, but is no length to reach.
        """
        rows = rows.sort_values("target").set_index("target")
        reaches, censored = rows["reach"].to_numpy(), rows["censored"].to_numpy(bool)
        longest = max(int((reaches + ~censored).max()), 1 + given)
        lengths = np.unique(np.linspace(1 + given, longest, MOST_LENGTHS).round().astype(int))
        rates, ended = quantiles.share_reached(reaches, censored, lengths), rows["reach"][~censored]
        stalls = int((ended < STALLED * np.median(reaches)).sum())
        weight = dependence.weight_of_a_target(rows["reach"], rows.get("document"))
        draws = (
            quantiles.quartile_draws(reaches, censored, weight) if len(rows) > 1 else np.empty(0)
        )
        counts = len(rows), ended, int(censored.sum()), stalls
        return cls(lengths, rates, *counts, quartiles=draws, weight=weight)

    @property
    def status(self) -> str:
        if self.rates[0] < 0.5:
            return "below"
        return "above" if self.rates[-1] > 0.5 else "crossed"

    def _n50_draws(self) -> np.ndarray:
        return np.sort(self.quartiles[1])

    def _width_draws(self) -> np.ndarray:
        lower, median, upper = self.quartiles
        # A sigmoid falls from 90% to 10% over twice the lengths between its quartiles.
        widths = 2 * (upper - lower) / np.maximum(median, 1e-9)
        # Where the upper quartile lies beyond the censored reaches, the width could be anything.
        unknown = np.resize([0, FAR], len(widths))
        return np.sort(np.where(upper < FAR, widths, unknown))


def _middle(draws: np.ndarray) -> float:
    """The centre of sorted draws, or of the flat stretch in which the evidence leaves it."""
    return float(draws[[len(draws) * 24 // 50, len(draws) * 26 // 50 - 1]].mean())
