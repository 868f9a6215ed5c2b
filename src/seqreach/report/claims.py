"""The claims that we drew from the paper, each with its own criterion and a stricter test."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqreach.analysis import copying, curves, gap, gap_tables, published
from seqreach.analysis.curves import Key
from seqreach.analysis.results import Results
from seqreach.render.markup import span
from seqreach.stats import fits
from seqreach.stats.curves import Curve
from seqreach.stats.estimates import Estimate
from seqreach.stats.families import Family

MIN_TARGETS = 4
MIN_LENGTHS = 3
# With fewer targets at a length, the scatter of their shares decides R². The paper has 20.
TARGETS_FOR_R2 = 10
# The largest bend that still counts as linear. Over m = 1 to 3, m² has 0.5 and √m has -0.26.
MOST_CURVATURE = 0.25
UNKNOWN = Estimate(math.nan)


class Case(NamedTuple):
    """A test's number for one model and search, `on` one source or set."""

    model: str
    search: str
    on: str
    estimate: Estimate
    published: float = math.nan
    lack: str = ""  # why it cannot be judged
    doubt: str = ""  # what weakens its verdict


Cases = Callable[[Results], Iterator[Case]]


@dataclass(frozen=True)
class Test:
    quantity: str
    holds_within: tuple[float, float] | None  # without a range it is only shown
    cases: Cases
    has_interval: bool = False  # all of which must then lie on one side


class Claim(NamedTuple):
    statement: str
    where: str  # in the paper
    paper: Test
    stricter: tuple[Test, ...]
    in_words: str
    measure: str  # the paper's statistic, in a few words
    reported: Callable[[], str]  # its value in the paper
    needs_a_search: bool = True


def _families(results: Results, *kinds: str) -> Iterator[tuple[Key, Family]]:
    """For each model and search, its first source of each kind."""
    for model in results.models("cramming"):
        for search in curves.soft_searches(results, model):
            for key in filter(None, (curves.first_key(results, model, search, k) for k in kinds)):
                yield key, curves.families(results)[key]


def _case(results: Results, key: Key, estimate: Estimate, theirs: float, lack: str = "") -> Case:
    if curves.families(results)[key].targets < MIN_TARGETS:
        lack = f"fewer than {MIN_TARGETS} targets"
    return Case(key[0], key[2], results.sources[key[1]].title, estimate, theirs, lack)


def _of_falls(measure: Callable[[Family], Estimate], least_at_a_length: int = 0) -> Cases:
    def cases(results: Results) -> Iterator[Case]:
        for key, family in _families(results, "text", "words", "random"):
            name = published.counterpart(results, key[0])
            source = curves.published_source(results, key[1])
            theirs = published.pythia_curves().get((name, str(source), "paper"))
            known = measure(theirs).value if theirs else math.nan
            is_thin = all(len(curve.lengths) < MIN_LENGTHS for curve in family.curves.values())
            lack = f"fewer than {MIN_LENGTHS} lengths" if is_thin else ""
            rows = curves.rows(results, key)
            if rows.groupby(list(rows.filter(["m", "n"]))).size().median() < least_at_a_length:
                lack = f"fewer than {least_at_a_length} targets at a length"
            yield _case(results, key, measure(family), known, lack)

    return cases


def _median_r2(some: Iterable[Curve]) -> Estimate:
    fitted = [curve.fit.r2 for curve in some if math.isfinite(curve.fit.r2)]
    return Estimate(float(np.median(fitted))) if fitted else UNKNOWN


def _of_lines(ours: Callable[[Family], Estimate], theirs: Callable[..., Any]) -> Cases:
    """A family with fewer than three values of m has no say on its shape."""

    def cases(results: Results) -> Iterator[Case]:
        for key, family in _families(results, "text", "words", "random"):
            if len(family.curves) >= 3:
                n50 = curves.published_n50(results, *key[:2]).reindex(family.m)
                known = theirs(family.m, n50.to_numpy()) if n50.notna().all() else math.nan
                lack = "an n50's interval is open on both sides" if _has_open_n50(family) else ""
                yield _case(results, key, ours(family), float(known), lack)

    return cases


def _has_open_n50(family: Family) -> bool:
    rows = (curve.columns() for curve in family.crossing.values())
    return any((row["n50_low"], row["n50_high"]) == (-math.inf, math.inf) for row in rows)


def _line_r2(family: Family) -> Estimate:
    return Estimate(family.line.r2) if len(family.crossing) >= 3 else UNKNOWN


def _ratio(top: float | Estimate, slope: Estimate) -> Estimate:
    """Anything positive is infinitely more than a slope of 0 or less."""
    ratio, value = slope.under(top), top.value if isinstance(top, Estimate) else top
    return replace(ratio, value=math.inf) if -math.inf < slope.value <= 0 < value else ratio


def _natural_over_random(results: Results) -> Iterator[Case]:
    """Slopes, or else n50, over the values of m that both sources have. So is the published one."""
    for key, random in _families(results, "words", "random"):
        if not (text := curves.first_key(results, key[0], key[2], "text")):
            continue
        natural = curves.families(results)[text]
        if not (shared := sorted(natural.curves.keys() & random.curves.keys())):
            continue
        natural, random = natural.at(shared), random.at(shared)
        ratio = _ratio(natural.tokens_per_vector, random.tokens_per_vector)
        prose, words = (curves.published_n50(results, *k[:2]).reindex(shared) for k in (text, key))
        theirs = prose.iloc[0] / words.iloc[0]
        if natural.basis == "slope":
            theirs = np.divide(*fits.slopes(natural.m, np.array([prose, words])))
        lack = "" if natural.basis == random.basis else "only one source has a slope"
        if natural.targets < MIN_TARGETS:
            lack = f"fewer than {MIN_TARGETS} targets"
        yield _case(results, key, ratio, theirs, lack)


def _ball_ratio(by_the_paper: bool) -> Cases:
    def cases(results: Results) -> Iterator[Case]:
        for key, family in _families(results, "text"):
            ball = gap.slope_bounds(results, key[0], key).get("ball")
            if ball and (key[2] == "paper") == by_the_paper:
                theirs = gap_tables.published_ratios(results, key).get("ball", math.nan)
                case = _case(results, key, _ratio(ball, family.tokens_per_vector), theirs)
                held = gap.inside(results, key[0], key[2])
                outside = held["witnesses"] - held["ball"]
                doubt = f"{outside} of {held['witnesses']} witnesses lie outside the ball"
                yield case._replace(doubt=doubt if outside else "")

    return cases


def _tighter_over_ball(results: Results) -> Iterator[Case]:
    for model in results.models("support"):
        ours = gap.slope_bounds(results, model)
        rows = [name for name in ("cone", "ellipsoid", "ellipsoid_cells") if name in ours]
        ball, *theirs = (published.value(results, model, name) for name in ("ball", *rows))
        ratio = Estimate(max(ours[name] for name in rows) / ours["ball"])
        yield Case(model, "", f"rows 2 to {1 + len(rows)}", ratio, max(theirs) / ball)


def _witnesses_inside(results: Results) -> Iterator[Case]:
    for model in results.models("cramming", "support"):
        for search in curves.soft_searches(results, model):
            held = gap.inside(results, model, search)
            for name in ("cone", "box") if held["witnesses"] else ():
                lack = "their places were not stored" if math.isnan(held[name]) else ""
                yield Case(model, search, name, Estimate(held[name] / held["witnesses"]), lack=lack)


def _copying_r2(results: Results) -> Iterator[Case]:
    if models := results.models("copying"):
        outcomes = (copying.outcome_of(results, model) for model in models)
        failing = [outcome.curve for outcome in outcomes if outcome.status == "fails"]
        lack = "" if failing else "no model learned to copy and then failed"
        theirs = published.COPYING_R2
        yield Case("all", "", f"{len(failing)} that fail", _median_r2(failing), theirs, lack)


def _copying_width(results: Results) -> Iterator[Case]:
    for model in results.models("copying"):
        outcome = copying.outcome_of(results, model)
        width, lack = outcome.curve.width, "" if outcome.status == "fails" else outcome.status
        if outcome.learned and outcome.reached_window and outcome.curve.status == "above":
            width, lack = Estimate(math.inf, np.full((1, 1), math.inf)), ""  # it never falls
        elif len(outcome.curve.lengths) < MIN_LENGTHS:
            lack = lack or f"fewer than {MIN_LENGTHS} lengths"
        yield Case(model, "", "", width, lack=lack)


WIDTH = "the fall's width, from 90% to 10%, divided by its midpoint"
CLAIMS = [
    Claim(
        "The fall is sharp",
        "Section 5, Figure 2a and b",
        Test(
            "the median sigmoid's R²",
            (0.88, math.inf),
            _of_falls(lambda f: _median_r2(f.curves.values()), TARGETS_FOR_R2),
        ),
        (Test(WIDTH, (-math.inf, 1), _of_falls(lambda family: family.width), True),),
        "Past some length, the share of texts that can be reached falls sharply",
        "fit of a sigmoid, R²",
        lambda: f"{published.LEAST_SIGMOID_R2} or more",
    ),
    Claim(
        "n50 is linear in m",
        "Section 5, Figure 2c",
        Test(
            "the line's R²",
            (0.99, math.inf),
            _of_lines(_line_r2, lambda *line: fits.fit_line(*line).r2),
        ),
        (
            Test(
                "the slope's relative rise from the lower half of m to the upper",
                (-MOST_CURVATURE, MOST_CURVATURE),
                _of_lines(lambda family: family.curvature, fits.curvatures),
                True,
            ),
            Test(
                "the exponent of m",
                None,
                _of_lines(lambda f: f.exponent, lambda m, n50: fits.slopes(np.log(m), np.log(n50))),
                True,
            ),
        ),
        "That length grows linearly with the number of prompt vectors",
        "fit of a line, R²",
        lambda: span(pd.Series(published.LINE_R2)),
    ),
    Claim(
        "Natural text reaches further",
        "Section 5, Figure 2c",
        Test("its slope divided by that of random targets", (1, math.inf), _natural_over_random),
        (Test("the same ratio", (1, math.inf), _natural_over_random, True),),
        "Natural text is reached further than random text",
        "ratio of their reaches",
        lambda: span(published.models().eval("slope_pg19 / slope_words")),
    ),
    Claim(
        "The bound is within a factor of 10",
        "Section 5, Table 1",
        Test(
            "the ball's bound divided by the slope of the paper's search",
            (-math.inf, 10),
            _ball_ratio(True),
            True,
        ),
        (Test("the same with the slope of our search", (-math.inf, 10), _ball_ratio(False), True),),
        "On natural text, its upper bound is at most 10 times what search reaches",
        "bound over reach",
        lambda: span(published.models()["ball"]),
    ),
    Claim(
        "Tighter supports shrink the gap",
        "Sections 5.2 and 5.3, Table 1",
        Test(
            "each other bound divided by the ball's",
            (-math.inf, 1),
            _tighter_over_ball,
        ),
        # No search was kept inside these sets, so this tests no claim.
        (Test("the share of witnesses in the cone and in the box", None, _witnesses_inside),),
        "That bound falls if it uses the real shape of the model's hidden states",
        "new bound over old",
        lambda: span(published.models().eval("cone / ball")),
        needs_a_search=False,
    ),
    Claim(
        "Copying fails abruptly",
        "Section 5, Figure 4",
        Test("the sigmoids' median R² over models", (0.9, math.inf), _copying_r2),
        (Test(WIDTH, (-math.inf, 1), _copying_width, True),),
        "A model that is trained to copy fails abruptly at some length",
        "fit of a sigmoid, R²",
        lambda: str(published.COPYING_R2),
        needs_a_search=False,
    ),
]
