"""The paper's claims, each judged by a stated rule on our measurements.

Each rule puts a threshold on one number. A claim is supported if the number's whole 95% interval
is on the claimed side, and not supported if it is all on the other. Otherwise there is too
little data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqreach.analysis import published
from seqreach.analysis.curves import Family
from seqreach.analysis.fits import Estimate
from seqreach.analysis.results import Results

SUPPORTED, NOT_SUPPORTED, TOO_LITTLE = "supported", "not supported", "too little data"
MIN_TARGETS = 4  # a bootstrap over fewer says nothing
MIN_LENGTHS = 3
COUNTING_BOUNDS = ("ball", "cone", "ellipsoid")


class NoEstimate(Exception):
    """Why a claim's number cannot be had, and the verdict that follows."""

    def __init__(self, reason: str, verdict: str = TOO_LITTLE) -> None:
        self.reason, self.verdict = reason, verdict


@dataclass(frozen=True)
class Judgement:
    verdict: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    reason: str = ""


@dataclass(frozen=True)
class Claim:
    statement: str
    quantity: str
    holds_above: bool
    threshold: float
    estimate: Callable[[Results, str], Estimate]
    published: Callable[[], pd.Series]  # by model
    published_as: str = ""

    @property
    def rule(self) -> str:
        return f"{self.quantity} is {'above' if self.holds_above else 'below'} {self.threshold:g}"

    def judge(self, results: Results, model: str) -> Judgement:
        try:
            estimate = self.estimate(results, model)
        except NoEstimate as missing:
            return Judgement(missing.verdict, reason=missing.reason)
        low, high = estimate.interval
        verdict = TOO_LITTLE
        if low > self.threshold or high < self.threshold:
            verdict = SUPPORTED if (low > self.threshold) == self.holds_above else NOT_SUPPORTED
        return Judgement(verdict, estimate.value, low, high)


def least_favourable(claim: Claim, judgements: dict[str, Judgement]) -> str:
    """The model that decides a claim, which is made of all models."""

    def rank(model: str) -> tuple[int, float]:
        judgement = judgements[model]
        value = judgement.value if claim.holds_above else -judgement.value
        order = [NOT_SUPPORTED, TOO_LITTLE, SUPPORTED].index(judgement.verdict)
        return order, math.inf if math.isnan(value) else value

    return min(judgements, key=rank)


def _require(results: Results, stage: str) -> None:
    if stage not in results.stages:
        raise NoEstimate(f"{stage} was not run")


def _key(results: Results, model: str, *kinds: str) -> tuple[str, str, str]:
    """The family that a claim is judged on: with the paper's search, if it was run."""
    _require(results, "cramming")
    source = results.first_source(*kinds)
    if source is None:
        raise NoEstimate(f"no {'natural' if kinds == ('text',) else 'random'} targets")
    if results.settings["cramming"]["targets"] < MIN_TARGETS:
        raise NoEstimate(f"fewer than {MIN_TARGETS} targets")
    return model, source, "paper" if "paper" in results.searches else results.searches[0]


def _crossing_family(results: Results, key: tuple[str, str, str]) -> Family:
    if not results.families[key].crossing:
        raise NoEstimate("no curve crosses one half")
    return results.families[key]


def _transition_width(results: Results, model: str) -> Estimate:
    family = _crossing_family(results, _key(results, model, "text"))
    widths = [c.width for c in family.crossing.values() if len(c.lengths) >= MIN_LENGTHS]
    if not widths:
        raise NoEstimate(f"fewer than {MIN_LENGTHS} lengths")
    # A resampled curve that does not cross has shown no transition: it counts as wide.
    resampled = np.nan_to_num([width.resampled for width in widths], nan=np.inf, posinf=np.inf)
    return Estimate(float(np.median([width.value for width in widths])), np.median(resampled, 0))


def _linearity(results: Results, model: str) -> Estimate:
    family = _crossing_family(results, _key(results, model, "text"))
    if len(family.crossing) < 3:
        raise NoEstimate("fewer than 3 values of m")
    # Two points always lie on a line, so a resample needs three as well.
    crossed = np.isfinite([curve.n50.resampled for curve in family.curves.values()]).sum(0)
    return Estimate(family.r2.value, np.where(crossed >= 3, family.r2.resampled, np.nan))


def _natural_over_random(results: Results, model: str) -> Estimate:
    random = _key(results, model, "words", "random")
    natural = _crossing_family(results, _key(results, model, "text")).tokens_per_vector
    _crossing_family(results, random)
    inverse = results.ratio(1, *random)
    # The sources' targets are unrelated, so their resamples must not be paired.
    unpaired = np.roll(inverse.resampled, 1)
    with np.errstate(invalid="ignore"):
        return Estimate(natural.value * inverse.value, natural.resampled * unpaired)


def _bound_over_random(results: Results, model: str) -> Estimate:
    """The hardest test that the run allows: the tightest bound against the strongest search."""
    _, source, _ = _key(results, model, "random")
    _require(results, "support")
    bound = min(results.slope_bounds(model, source)[name] for name in COUNTING_BOUNDS)
    for search in results.searches:
        _crossing_family(results, (model, source, search))
    ratios = [results.ratio(bound, model, source, search) for search in results.searches]
    return min(ratios, key=lambda ratio: ratio.value)


def _ball_over_natural(results: Results, model: str) -> Estimate:
    key = _key(results, model, "text")
    _require(results, "support")
    _crossing_family(results, key)
    return results.ratio(results.slope_bounds(model)["ball"], *key)


def _copying_width(results: Results, model: str) -> Estimate:
    _require(results, "copying")
    copying = results.copying(model)
    if copying.status != "fails":
        refuted = copying.learned and copying.reached_window and copying.curve.fit.status == "above"
        raise NoEstimate(copying.status, NOT_SUPPORTED if refuted else TOO_LITTLE)
    if len(copying.curve.lengths) < MIN_LENGTHS:
        raise NoEstimate(f"fewer than {MIN_LENGTHS} lengths")
    return copying.curve.width


def _published_width() -> pd.Series:
    family = published.pythia_curves()["pythia-160m", "pg19", ""]
    return pd.Series({"pythia-160m": np.median([c.fit.width for c in family.curves.values()])})


def _published_linearity() -> pd.Series:
    return published.lines().query("source == 'pg19'").set_index("model")["r2"]


CLAIMS = [
    Claim(
        "The transition is sharp",
        "the fall from 90% to 10% over n50, as a median over m,",
        holds_above=False,
        threshold=1,
        estimate=_transition_width,
        published=_published_width,
    ),
    Claim(
        "n50 is linear in m",
        "the line's R²",
        holds_above=True,
        threshold=0.95,
        estimate=_linearity,
        published=_published_linearity,
    ),
    Claim(
        "Natural text reaches further than random",
        "the natural slope over the random slope",
        holds_above=True,
        threshold=1,
        estimate=_natural_over_random,
        published=lambda: published.models().eval("slope_pg19 / slope_words"),
        published_as="words",
    ),
    Claim(
        "The bound is above the slope for random targets",
        "the least of the ball, cone and ellipsoid bounds over the best slope on uniform tokens",
        holds_above=True,
        threshold=1,
        estimate=_bound_over_random,
        published=lambda: published.models().eval("ellipsoid * table1_slope / slope_words"),
        published_as="words",
    ),
    Claim(
        "The bound is within a factor of 10",
        "the ball bound over the natural slope",
        holds_above=False,
        threshold=10,
        estimate=_ball_over_natural,
        published=lambda: published.models()["ball"],
    ),
    Claim(
        "Copying fails abruptly",
        "the fall from 90% to 10% over the length at 50%",
        holds_above=False,
        threshold=1,
        estimate=_copying_width,
        published=lambda: published.models()["copy_r2"],
        published_as="sigmoid R², not a width",
    ),
]
