"""The paper's claims, and the number that decides each."""

import math

import numpy as np
import pandas as pd

from seqreach.report.verdicts import (
    NOT_SUPPORTED,
    TOO_LITTLE,
    Claim,
    Measured,
    NoEstimate,
)
from seqreach.stages import published
from seqreach.stages.comparison import analysis as comparison
from seqreach.stages.copying import analysis as copying
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.analysis import Key
from seqreach.stages.frame.results import Results
from seqreach.stats import fits
from seqreach.stats.estimates import Estimate
from seqreach.stats.families import Family

MIN_TARGETS = 4
MIN_LENGTHS = 3
# The largest bend that still counts as linear. Over m = 1 to 3, m² has 0.5 and √m has -0.26.
MOST_CURVATURE = 0.25


def _family(results: Results, model: str, search: str, *kinds: str) -> tuple[Key, Family]:
    key = cramming.first_key(results, model, search, *kinds)
    if key is None:
        missing = {"text": "natural", "words": "random", "random": "uniformly random"}[kinds[0]]
        raise NoEstimate(f"no {missing} targets", f"a source of {missing} targets")
    family = cramming.families(results)[key]
    if family.targets < MIN_TARGETS:
        raise NoEstimate(f"fewer than {MIN_TARGETS} targets", "20 targets")
    return key, family


def _measured(results: Results, key: Key, estimate: Estimate) -> Measured:
    family, remedy = cramming.families(results)[key], ""
    if stalls := sum(curve.stalls for curve in family.curves.values()):
        reaches = sum(curve.targets for curve in family.curves.values())
        remedy = (
            f"a search without stalls ({stalls} of {reaches} reaches are under half the median)"
        )
    fixed = key[2] not in results.description.growing
    return Measured(estimate, family.targets, lengths_limit=fixed, cause=remedy)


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
    key, _ = _family(results, model, search, "random")
    _, bound, reached = comparison.gap(results, key)
    return _measured(results, key, reached.under(bound))


def _ball_over_natural(results: Results, model: str, search: str) -> Measured:
    key, family = _family(results, model, search, "text")
    slopes = comparison.slope_bounds(results, model, key)
    bound = slopes["typed"] if "typed" in slopes else slopes["ball"]
    return _measured(results, key, family.tokens_per_vector.under(bound))


def _copying_width(results: Results, model: str, search: str) -> Measured:
    outcome = copying.outcome(results, model)
    if outcome.status != "fails":
        refuted = outcome.learned and outcome.reached_window and outcome.curve.status == "above"
        remedy = "strings on both sides of its limit" if outcome.learned else "longer training"
        raise NoEstimate(outcome.status, remedy, NOT_SUPPORTED if refuted else TOO_LITTLE)
    if len(outcome.curve.lengths) < MIN_LENGTHS:
        raise NoEstimate(f"fewer than {MIN_LENGTHS} lengths", "five lengths round its limit")
    curve, remedy = outcome.curve, ""
    if outcome.recovers:
        remedy = "another seed, since this model recovers after a fall, which no sigmoid fits"
    elif curve.evidence.misfit_freedom:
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
        "the share of natural texts that prompts can produce falls sharply with their length",
        "on natural text, the fitted fall from 90% to 10% over n50, as a median over m,",
        "the share of texts reached falls from 90% to 10% within a span that is {} times n50",
        (-math.inf, 1),
        ("cramming",),
        _transition_width,
        _published_width,
    ),
    Claim(
        "n50 is linear in m",
        "each position of a prompt adds about as much natural text as the one before",
        "on natural text, the slope's relative rise from the lower half of m to the upper",
        "the slope at the larger m, less that at the smaller, is {} times the mean slope",
        (-MOST_CURVATURE, MOST_CURVATURE),
        ("cramming",),
        _curvature,
        _published_curvature,
    ),
    Claim(
        "Natural text reaches further than random",
        "a prompt holds more tokens of natural text than of random text",
        "the natural slope over the random slope",
        "a prompt holds {} times as many tokens of natural text as of random words or tokens",
        (1, math.inf),
        ("cramming",),
        _natural_over_random,
        lambda: published.models().eval("slope_pg19 / slope_words"),
        published_as="words",
    ),
    Claim(
        "The bound is above the slope for random targets",
        "search stays below the counting bound",
        "a bound that holds the witnesses, over the most bits of uniform tokens reached,",
        "counting allows {} times what search reached on uniform tokens",
        (1, math.inf),
        ("cramming", "support"),
        _bound_over_random,
        lambda: published.models().eval("ellipsoid * table1_slope / slope_words"),
        published_as="words, over the slope",
        every_search=True,
    ),
    Claim(
        "The bound is within a factor of 10",
        "the paper's bound is within a factor of 10 of the reach on natural text",
        "the ball bound over the natural slope",
        "the bound is {} times the reach on natural text",
        (-math.inf, 10),
        ("cramming", "support"),
        _ball_over_natural,
        lambda: published.models()["ball"],
    ),
    Claim(
        "Copying fails abruptly",
        "a model that is trained to copy fails abruptly beyond some length",
        "the fall from 90% to 10% over the length at 50%",
        "the share copied falls from 90% to 10% within a span that is {} times the length at 50%",
        (-math.inf, 1),
        ("copying",),
        _copying_width,
        lambda: published.models()["copy_r2"],
        published_as="sigmoid R², not a width",
    ),
]
