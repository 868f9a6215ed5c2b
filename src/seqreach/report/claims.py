"""The paper's claims, and the number that decides each."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqreach.report.verdicts import (
    NOT_SUPPORTED,
    SUPPORTED,
    TOO_LITTLE,
    Claim,
    Judgement,
    Measured,
    NoEstimate,
)
from seqreach.stages import published
from seqreach.stages.comparison import analysis as comparison
from seqreach.stages.copying import analysis as copying
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.analysis import Key
from seqreach.stages.frame.results import Results, remembered
from seqreach.stats import fits
from seqreach.stats.curves import Family
from seqreach.stats.estimates import Estimate

MIN_TARGETS = 4
MIN_LENGTHS = 3
# The largest bend that still counts as linear. Over m = 1 to 3, m² has 0.5 and √m has -0.26.
MOST_CURVATURE = 0.25


def _family(results: Results, model: str, search: str, *kinds: str) -> tuple[Key, Family]:
    key = cramming.first_key(results, model, search, *kinds)
    if key is None:
        missing = "natural" if kinds == ("text",) else "random"
        raise NoEstimate(f"no {missing} targets", f"a source of {missing} targets")
    family = cramming.families(results)[key]
    if family.targets < MIN_TARGETS:
        raise NoEstimate(f"fewer than {MIN_TARGETS} targets", "20 targets")
    return key, family


def _measured(results: Results, key: Key, estimate: Estimate) -> Measured:
    fixed = key[2] not in results.description.growing
    return Measured(estimate, cramming.families(results)[key].targets, lengths_limit=fixed)


def _transition_width(results: Results, model: str, search: str) -> Measured:
    key, family = _family(results, model, search, "text")
    if all(len(curve.lengths) < MIN_LENGTHS for curve in family.curves.values()):
        raise NoEstimate(f"fewer than {MIN_LENGTHS} lengths", "five lengths round each n50")
    return _measured(results, key, family.width)


def _curvature(results: Results, model: str, search: str) -> Measured:
    key, family = _family(results, model, search, "text")
    if len(family.curves) < 3:
        raise NoEstimate("fewer than 3 values of m", "curves for m = 1 to 5")
    return _measured(results, key, family.curvature)


def _natural_over_random(results: Results, model: str, search: str) -> Measured:
    key, natural = _family(results, model, search, "text")
    _, random = _family(results, model, search, "words", "random")
    return _measured(results, key, random.tokens_per_vector.under(natural.tokens_per_vector))


def _bound_over_random(results: Results, model: str, search: str) -> Measured:
    key, family = _family(results, model, search, "random")
    slopes = comparison.slope_bounds(results, model, key)
    bound = min(slopes[name] for name in comparison.COUNTING_BOUNDS if name in slopes)
    return _measured(results, key, family.most_per_vector.under(bound))


def _ball_over_natural(results: Results, model: str, search: str) -> Measured:
    key, family = _family(results, model, search, "text")
    slopes = comparison.slope_bounds(results, model, key)
    bound = slopes["typed"] if "typed" in slopes else slopes["ball"]
    return _measured(results, key, family.tokens_per_vector.under(bound))


def _copying_width(results: Results, model: str, search: str) -> Measured:
    outcome = copying.outcome(results, model)
    if outcome.status != "fails":
        refuted = outcome.learned and outcome.reached_window and outcome.curve.fit.status == "above"
        remedy = "strings on both sides of its limit" if outcome.learned else "longer training"
        raise NoEstimate(outcome.status, remedy, NOT_SUPPORTED if refuted else TOO_LITTLE)
    if len(outcome.curve.lengths) < MIN_LENGTHS:
        raise NoEstimate(f"fewer than {MIN_LENGTHS} lengths", "five lengths round its limit")
    curve, remedy = outcome.curve, ""
    if curve.evidence and curve.evidence.misfit_freedom:
        remedy = "more lengths within the fall, which is too uneven for more strings to help"
    return Measured(
        curve.width, curve.targets, "strings a length", lengths_limit=True, remedy=remedy
    )


def _published_width() -> pd.Series:
    family = published.pythia_curves()["pythia-160m", "pg19", "paper"]
    return pd.Series({"pythia-160m": family.width.value})


def _published_curvature() -> pd.Series:
    models = published.n50().query("source == 'pg19'").groupby("model")[["m", "n50"]]
    return models.apply(lambda rows: float(fits.curvatures(*np.transpose(rows.to_numpy()))))


CLAIMS = [
    Claim(
        "The transition is sharp",
        "the fall from 90% to 10% over n50, as a median over m,",
        (-math.inf, 1),
        ("cramming",),
        _transition_width,
        _published_width,
    ),
    Claim(
        "n50 is linear in m",
        "the slope's relative rise from the lower half of m to the upper",
        (-MOST_CURVATURE, MOST_CURVATURE),
        ("cramming",),
        _curvature,
        _published_curvature,
    ),
    Claim(
        "Natural text reaches further than random",
        "the natural slope over the random slope",
        (1, math.inf),
        ("cramming",),
        _natural_over_random,
        lambda: published.models().eval("slope_pg19 / slope_words"),
        published_as="words",
    ),
    Claim(
        "The bound is above the slope for random targets",
        "the tightest counting bound over the best slope on uniform tokens",
        (1, math.inf),
        ("cramming", "support"),
        _bound_over_random,
        lambda: published.models().eval("ellipsoid * table1_slope / slope_words"),
        published_as="words",
        every_search=True,
    ),
    Claim(
        "The bound is within a factor of 10",
        "the ball bound over the natural slope",
        (-math.inf, 10),
        ("cramming", "support"),
        _ball_over_natural,
        lambda: published.models()["ball"],
    ),
    Claim(
        "Copying fails abruptly",
        "the fall from 90% to 10% over the length at 50%",
        (-math.inf, 1),
        ("copying",),
        _copying_width,
        lambda: published.models()["copy_r2"],
        published_as="sigmoid R², not a width",
    ),
]


@dataclass(frozen=True)
class Case:
    model: str
    search: str
    judgement: Judgement


@remembered
def cases(results: Results, claim: Claim) -> list[Case]:
    """The claim for each model and search that ran its stages. A typed bound needs no support."""
    found = []
    for model in results.models(claim.stages[0]):
        complete = model in results.models(*claim.stages)
        for search in cramming.searches(results, model) if "cramming" in claim.stages else [""]:
            if complete or cramming.is_typed(results, search):
                found.append(Case(model, search, claim.judge(results, model, search)))
    return found


def by_search(results: Results, claim: Claim) -> dict[str, Case]:
    """The least favourable model of each search. A claim that is not about cramming has none."""
    every = cases(results, claim)
    return {
        search: least_favourable(claim, [case for case in every if case.search == search])
        for search in dict.fromkeys(case.search for case in every if case.search)
    }


def of_model(results: Results, claim: Claim, model: str) -> Case:
    """On soft prompts, as the paper's claims are, and with the paper's search if it can tell."""
    every = [case for case in cases(results, claim) if case.model == model]
    own = [case for case in every if not (case.search and cramming.is_typed(results, case.search))]
    if "support" not in claim.stages:  # the bound on typed prompts is not the paper's
        own = own or every
    if not own:
        absent = (stage for stage in claim.stages if model not in results.models(stage))
        reason, remedy = next(
            ((f"{stage} was not run", f"the {stage} stage") for stage in absent),
            ("only typed prompts", "a search of soft prompts"),
        )
        return Case(model, "", Judgement(TOO_LITTLE, reason=reason, remedy=remedy))
    own = [case for case in own if not case.judgement.reason] or own
    if claim.every_search:
        return least_favourable(claim, own)
    return next((case for case in own if case.search == "paper"), own[0])


def overall(results: Results, claim: Claim) -> Case:
    """A claim is made of all models, so the least favourable of those that were tested decides."""
    tested = list(dict.fromkeys(case.model for case in cases(results, claim)))
    return least_favourable(
        claim, [of_model(results, claim, m) for m in tested or results.models()]
    )


def least_favourable(claim: Claim, candidates: list[Case]) -> Case:
    order = [NOT_SUPPORTED, TOO_LITTLE, SUPPORTED]
    return min(
        candidates, key=lambda c: (order.index(c.judgement.verdict), claim.room(c.judgement.value))
    )
