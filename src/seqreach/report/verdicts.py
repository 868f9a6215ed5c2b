"""How a claim is judged.

Each claim names a range for one number. It is supported if the number's whole 95% interval lies
inside that range, and not supported if all of it lies outside. Otherwise there is too little data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from seqreach.render.markup import MISSING, estimate_text
from seqreach.stages.frame.results import Results
from seqreach.stats.estimates import Estimate

SUPPORTED, NOT_SUPPORTED, TOO_LITTLE = "supported", "not supported", "too little data"
MOST_ADVISED_TARGETS = 1000


class NoEstimate(Exception):
    """Why a claim's number cannot be had, what would give it, and the verdict that follows."""

    def __init__(self, reason: str, remedy: str, verdict: str = TOO_LITTLE) -> None:
        self.reason, self.remedy, self.verdict = reason, remedy, verdict


@dataclass(frozen=True)
class Measured:
    estimate: Estimate
    count: int  # of the targets or strings behind it
    unit: str = "targets"
    lengths_limit: bool = False  # whether it was measured at fixed lengths
    remedy: str = ""  # where a larger count would not help
    cause: str = ""  # what else widens the interval


@dataclass(frozen=True)
class Judgement:
    verdict: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    reason: str = ""
    remedy: str = ""

    @property
    def text(self) -> str:
        found = estimate_text(self.value, self.low, self.high)
        return self.reason or found.replace(MISSING, "no limit on either side")


@dataclass(frozen=True)
class Claim:
    statement: str
    finding: str  # the same for a reader who knows none of our terms
    quantity: str
    reading: str  # what the number means, with {} in its place
    holds_within: tuple[float, float]
    stages: tuple[str, ...]
    measure: Callable[[Results, str, str], Measured]  # for a model and a search
    published: Callable[[], pd.Series]  # by model
    published_as: str = ""
    every_search: bool = False  # it must hold for each search, not just the paper's

    @property
    def rule(self) -> str:
        low, high = self.holds_within
        if math.isinf(low) or math.isinf(high):
            return f"{self.quantity} is " + (
                f"below {high:g}" if math.isinf(low) else f"above {low:g}"
            )
        return f"{self.quantity} is between {low:g} and {high:g}"

    def judge(self, results: Results, model: str, search: str) -> Judgement:
        try:
            measured = self.measure(results, model, search)
        except NoEstimate as missing:
            remedy = missing.remedy if missing.verdict == TOO_LITTLE else ""
            return Judgement(missing.verdict, reason=missing.reason, remedy=remedy)
        verdict = self.verdict(measured.estimate)
        advice = filter(None, [measured.cause, measured.remedy or self._remedy(measured)])
        remedy = ", or ".join(advice) if verdict == TOO_LITTLE else ""
        return Judgement(
            verdict, measured.estimate.value, *measured.estimate.interval, remedy=remedy
        )

    def verdict(self, estimate: Estimate) -> str:
        (low, high), (least, most) = estimate.interval, self.holds_within
        if high < least or low > most:
            return NOT_SUPPORTED
        inside = (low > least or math.isinf(least)) and (high < most or math.isinf(most))
        return SUPPORTED if inside and not math.isnan(low) else TOO_LITTLE

    def room(self, value: float) -> float:
        """How far inside the claimed range a value lies; negative outside."""
        least, most = self.holds_within
        return min(value - least, most - value) if math.isfinite(value) else math.inf

    def _remedy(self, measured: Measured) -> str:
        """An interval narrows with the root of the count, if its centre stays where it is."""
        value, (low, high) = measured.estimate.value, measured.estimate.interval
        low = low or -math.inf  # a ratio's open end, which says nothing of the count needed
        crossed = [end for end in self.holds_within if math.isfinite(end) and low <= end <= high]
        growth = [
            ((high if end > value else low) - value) / (end - value or 1e-12) for end in crossed
        ]
        needed = measured.count * max(growth, default=math.inf) ** 2
        if not math.isfinite(needed):
            wider = "lengths on both sides of each transition" if measured.lengths_limit else ""
            return f"more {measured.unit}, and {wider or 'texts long enough that none is censored'}"
        if needed > MOST_ADVISED_TARGETS:
            return f"over {MOST_ADVISED_TARGETS} {measured.unit}: the value lies near the threshold"
        closer = ", or lengths that lie closer together" if measured.lengths_limit else ""
        advised = 10 * math.ceil(needed / 10)
        return f"about {advised} {measured.unit} in place of {measured.count}{closer}"
