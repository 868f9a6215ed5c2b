"""Whether each of the paper's claims held, in a word, with its own search and with ours."""

import pandas as pd

from seqreach.analysis import curves, gap
from seqreach.analysis.results import Results, remembered
from seqreach.render.markup import MISSING, Table, estimate_text, joined, listed, span
from seqreach.report import verdicts
from seqreach.report.claims import CLAIMS, Claim
from seqreach.settings import Json

YES, NO, IN_PART, OPEN, NOT_TRIED = "yes", "no", "in part", "open", "not tried"
METHODS = {"": "held, by its method?", "paper": "held, by its method?", "grow": "with our search?"}


@remembered
def outcomes(results: Results) -> pd.DataFrame:
    """One row a claim and search. A claim about no search has one row."""
    rows = []
    for claim in CLAIMS:
        cases = _cases(results, claim)
        for search in ("paper", "grow") if claim.needs_a_search else ("",):
            own = cases[cases["search"] == search]
            row = {"claim": claim.statement, "search": search, "held": _held(own["verdict"])}
            rows.append(row | {"ours": _value(own), "cases": len(own)})
    return pd.DataFrame(rows)


def held(results: Results) -> Table:
    every = outcomes(results)
    cells = every["held"] + (": " + every["ours"]).where(every["ours"] != MISSING, "")
    shown_rows = [
        {"claim": claim.in_words, "measure": claim.measure, "published": claim.reported()}
        | dict.fromkeys(METHODS.values(), MISSING)
        | dict(zip(own["search"].map(METHODS), cells[own.index], strict=True))
        for claim, (_, own) in zip(CLAIMS, every.groupby("claim", sort=False), strict=True)
    ]
    caption = (
        "Whether each of the paper's claims held, with our number. A range runs over models and "
        "kinds of text, and brackets are a 95% interval. The paper sets no pass marks, so they are "
        "ours. Open means that our data cannot decide."
    )
    columns = {"the paper's claim": "claim", "measured by": "measure", "published": "published"}
    columns |= {title: title for title in METHODS.values()}
    caption = " ".join([caption, *curves.caveats(results)])
    return Table(caption, every, columns, pd.DataFrame(shown_rows))


def conclusion(results: Results) -> Json:
    """For each search, the claims under each outcome; and what weakens the verdicts."""
    groups = outcomes(results).groupby(["search", "held"], sort=False)["claim"]
    found: Json = {search or "none": {} for search in METHODS}
    for (search, word), claims in groups:
        found[search or "none"][word] = joined([f"“{claim}”" for claim in claims])
    return found | {"outside_the_ball": listed(_outside_the_ball(results))}


def _outside_the_ball(results: Results) -> list[str]:
    """The models on which our search has a witness that the ball's bound does not cover."""
    models = [model for model, search in gap.soft_searches(results) if search == "grow"]
    counts = {model: gap.inside(results, model, "grow") for model in models}
    return [model for model, own in counts.items() if own["ball"] < own["witnesses"]]


def _cases(results: Results, claim: Claim) -> pd.DataFrame:
    """By the paper's statistic. Where that is for its own search alone, by our like test."""
    cases = verdicts.judged(results).query("claim == @claim.statement and verdict != ''")
    theirs = cases[cases["test"] == "paper"]
    return pd.concat([theirs, cases[~cases["search"].isin(theirs["search"])]])


def _held(found: pd.Series) -> str:
    has_for, has_against = (found.eq(v).any() for v in (verdicts.SUPPORTED, verdicts.NOT_SUPPORTED))
    if has_for or has_against:
        return IN_PART if has_for and has_against else YES if has_for else NO
    return OPEN if found.eq(verdicts.TOO_LITTLE).any() else NOT_TRIED


def _value(cases: pd.DataFrame) -> str:
    """Of the cases that decide, if any do."""
    cases = cases[cases["verdict"] != verdicts.NOT_JUDGED].dropna(subset="value")
    decided = cases[cases["verdict"] != verdicts.TOO_LITTLE]
    cases = decided if len(decided) else cases
    if len(cases) == 1:
        return estimate_text(*cases[["value", "low", "high"]].iloc[0])
    return span(cases["value"]) if len(cases) else MISSING
