"""Which model and search decide each claim. README, PDF and terminal all count these."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from seqreach.report.claims import CLAIMS
from seqreach.report.verdicts import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE, Claim, Judgement
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.frame.results import Results, remembered

COUNTS = ["none", "one", "two", "three", "four", "five", "six"]
OUR_SEARCHES = ("grow", "tuned")  # the strongest first


@dataclass(frozen=True)
class Case:
    model: str
    search: str
    judgement: Judgement


def sentence(verdicts: Iterable[str]) -> str:
    found = list(verdicts)
    supported, refuted, unsettled = (
        COUNTS[found.count(each)] for each in (SUPPORTED, NOT_SUPPORTED, TOO_LITTLE)
    )
    return (
        f"Of the paper's {COUNTS[len(found)]} claims, this run supports {supported}, "
        f"contradicts {refuted} and leaves {unsettled} open."
    )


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
        search: _least_favourable(claim, [case for case in every if case.search == search])
        for search in dict.fromkeys(case.search for case in every if case.search)
    }


def our_search(results: Results) -> str:
    """It is chosen by its name or its place in the config, and never by its results."""
    ran = cramming.searches(results) if "cramming" in results.stages else []
    others = sorted(ran, key=lambda search: cramming.is_typed(results, search))
    named = [search for search in OUR_SEARCHES if search in ran]
    return next((search for search in named + others if search != "paper"), "")


def of_model(results: Results, claim: Claim, model: str) -> Case:
    """The paper's search decides where it settles the claim, and ours where only ours does."""
    every = [case for case in cases(results, claim) if case.model == model]
    own = [c for c in every if not (c.search and cramming.is_typed(results, c.search))]
    if "support" not in claim.stages:  # the bound on typed prompts is not the paper's
        own = own or every
    if not own:
        absent = [stage for stage in claim.stages if model not in results.models(stage)]
        reason, remedy = "only typed prompts", "a search of soft prompts"
        if absent:
            reason, remedy = f"{absent[0]} was not run", f"the {absent[0]} stage"
        return Case(model, "", Judgement(TOO_LITTLE, reason=reason, remedy=remedy))
    named = [c for search in ("paper", our_search(results)) for c in own if c.search == search]
    deciding = [case for case in own if case.judgement.verdict == NOT_SUPPORTED]
    deciding += [case for case in named if case.judgement.verdict == SUPPORTED]
    if claim.every_search and deciding:
        return _least_favourable(claim, deciding)
    return min(named or own[:1], key=lambda case: _ignorance(case.judgement))


def overall(results: Results, claim: Claim) -> Case:
    """A claim is made of all models, so the least favourable of those that were tested decides."""
    tested = list(dict.fromkeys(case.model for case in cases(results, claim)))
    judged = [of_model(results, claim, model) for model in tested or results.models()]
    return _least_favourable(claim, judged)


def having(results: Results, verdict: str) -> list[Claim]:
    return [claim for claim in CLAIMS if overall(results, claim).judgement.verdict == verdict]


def _ignorance(judgement: Judgement) -> tuple[bool, float]:
    if judgement.verdict != TOO_LITTLE:
        return False, 0
    width = judgement.high - judgement.low
    return bool(judgement.reason), math.inf if math.isnan(width) else width


def _least_favourable(claim: Claim, candidates: list[Case]) -> Case:
    order = [NOT_SUPPORTED, TOO_LITTLE, SUPPORTED]
    return min(
        candidates, key=lambda c: (order.index(c.judgement.verdict), claim.room(c.judgement.value))
    )
