"""What a run found, in sentences that its results choose and numbers that they supply."""

import math

import pandas as pd

from seqreach.render.markup import estimate_text, joined, listed, number, shown, span
from seqreach.report import limits, summary, tables, tally
from seqreach.report.claims import CLAIMS, MOST_CURVATURE
from seqreach.report.tally import by_search, of_model, overall
from seqreach.report.verdicts import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE, Claim
from seqreach.stages.comparison import tables as comparison
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming import tables as curves
from seqreach.stages.frame.results import Results


def findings(results: Results) -> dict[str, list[str]]:
    def judged(verdict: str) -> list[str]:
        claims = tally.having(results, verdict)
        return [_claim(results, claim) for claim in claims if tally.cases(results, claim)]

    matching, differing, loose = _against_published(results)
    gap = _gap(results)
    return {
        "abstract": summary.abstract(results, gap[:1]),
        "predicted": limits.predicted(results),
        "limits": limits.binding(results),
        "reproduces": judged(SUPPORTED) + matching,
        "differs": judged(NOT_SUPPORTED) + differing + _natural_only(results),
        "unsettled": judged(TOO_LITTLE) + _untested(results) + loose + _stalls(results),
        "new": [*gap, *_stronger_searches(results), *_containment(results), *_census(results)],
        "conclusion": summary.conclusion(results, bool(gap)),
    }


def _untested(results: Results) -> list[str]:
    """One sentence for each missing stage, however many claims need it."""
    needing: dict[str, list[str]] = {}
    for claim in CLAIMS:
        if not tally.cases(results, claim):
            remedy = overall(results, claim).judgement.remedy
            needing.setdefault(remedy, []).append(f"“{claim.statement}”")
    return [f"Testing {joined(claims)} needs {stage}." for stage, claims in needing.items()]


def _natural_only(results: Results) -> list[str]:
    """Linearity is judged on natural text, so a bend on other targets would go unsaid."""
    families = cramming.families(results) if "cramming" in results.stages else {}
    return [
        f"n50 is not linear in m for {results.sources[source].title} on {model}, with the {search} "
        f"search: the curvature is {estimate_text(bend.value, *bend.interval)}."
        for (model, source, search), family in families.items()
        if results.sources[source].kind != "text" and not cramming.is_typed(results, search)
        if abs((bend := family.curvature).value) > MOST_CURVATURE and math.prod(bend.interval) > 0
    ]


def _stalls(results: Results) -> list[str]:
    rows = _curves(results)
    rows = rows.loc[[not cramming.is_typed(results, search) for search in rows["search"]]]
    stalls = rows.groupby("model", sort=False)["stalls"].sum()
    counts = [f"{count} on {model}" for model, count in stalls.items() if count]
    if not counts:
        return []
    return [
        f"Some reaches end under half the median of their curve: {joined(counts)}. Either the "
        "search stalled, or the target has a token that the model can hardly emit. Such reaches "
        "widen the intervals."
    ]


def _claim(results: Results, claim: Claim) -> str:
    case = overall(results, claim)
    found = case.judgement.reason or claim.reading.format(case.judgement.text)
    sentence = f"“{claim.statement}”: {found}{tables.whose(results, case)}."
    verdicts = {
        model: of_model(results, claim, model).judgement.verdict
        for model in dict.fromkeys(each.model for each in tally.cases(results, claim))
        if model != case.model
    }
    if case.judgement.remedy:
        there = "it on that model" if verdicts else "it"
        sentence += f" Settling {there} would take {case.judgement.remedy}."
    named = ("paper", tally.our_search(results))
    searches = {name: own for name, own in by_search(results, claim).items() if name in named}
    for verdict in (SUPPORTED, NOT_SUPPORTED):
        others = [name for name, own in searches.items() if own.judgement.verdict == verdict]
        if others and verdict != case.judgement.verdict:
            sentence += f" With {joined(others)} it is {verdict}."
    if case.judgement.verdict == SUPPORTED:
        return sentence
    for verdict, words in [(SUPPORTED, "supported"), (TOO_LITTLE, "open")]:
        if models := [model for model, own in verdicts.items() if own == verdict]:
            also = "also " if verdict == case.judgement.verdict else ""
            sentence += f" It is {also}{words} on {listed(models)}."
    return sentence


def _curves(results: Results) -> pd.DataFrame:
    if "cramming" not in results.stages:
        return pd.DataFrame(
            columns=["model", "source", "search", "m", "status", "published", "stalls"]
        )
    return curves.n50(results).frame


def _against_published(results: Results) -> list[list[str]]:
    """What agrees, what differs, and what only an open interval holds, which shows nothing."""
    rows = _curves(results).dropna(subset="published")
    if rows.empty or cramming.caveats(results):  # another search neither agrees nor differs
        return [[], [], []]
    rows = rows[rows["n50_low"].notna()]
    inside = rows["published"].between(rows["n50_low"], rows["n50_high"])
    closed = rows["n50_high"] - rows["n50_low"] < math.inf
    groups = {
        "inside our interval": rows[inside & closed],
        "outside our interval": rows[~inside],
        "inside an interval that is open at an end": rows[inside & ~closed],
    }

    def share(some: pd.DataFrame) -> str:
        return f" on {len(some)} of {len(rows)} curves" if len(rows) > 1 else ""

    return [
        [
            f"The published n50 lies {where}{share(some)}. For "
            f"{results.sources[row['source']].title} on {row['model']} at m = {row['m']} it is "
            f"{number(row['published'])}, and ours is {curves.n50_by_both_fits(row)}."
            for row in some.head(1).to_dict("records")
        ]
        for where, some in groups.items()
    ]


def _stronger_searches(results: Results) -> list[str]:
    """A curve above its range counts with its longest length, unless it is the paper's."""
    rows = _curves(results).query(
        "status == 'crossed' or (status == 'above' and search != 'paper')"
    )
    if "paper" not in set(rows["search"]):
        return []
    lengths = rows["n50"].where(rows["status"] == "crossed", rows["longest"])
    rows = rows.assign(n50=lengths - cramming.given_tokens(results, rows))
    n50 = rows.pivot(index=["model", "source", "m"], columns="search", values="n50")
    limited = set(rows.query("status == 'above'")["search"])
    sentences = []
    for search in n50.columns.drop("paper"):
        ratios = (n50[search] / n50["paper"]).dropna()
        if len(ratios) and not cramming.is_typed(results, search):
            times = f"at least {span(ratios)}" if search in limited else span(ratios)
            curve = f"{len(ratios)} curves" if len(ratios) > 1 else "one curve"
            sentences.append(
                f"The {search} search reaches {times} times as far as the paper's, on the {curve} "
                "that both measured."
            )
    return sentences


def _gap(results: Results) -> list[str]:
    rows = comparison.gap(results).frame if "cramming" in results.stages else None
    if rows is None or rows.empty or (rows := rows.dropna(subset="gap")).empty:
        return []
    sentences, typed = [], rows["bound"] == "typed"
    for some, unit in [(rows[~typed], "vector"), (rows[typed], "typed token")]:
        if some.empty:
            continue
        best = some.loc[some.groupby("model")["gap"].idxmin()]
        row = best.loc[best["gap"].idxmin()].to_dict()
        sentence = (
            f"On {row['model']}, counting allows a {unit} {number(row['bound_bits'])} bits, and "
            f"the strongest search put {number(row['reached_bits'])} bits of uniform tokens "
            f"in one, at m = {row['m']}. That is a gap of {shown(row, 'gap')} times"
        )
        if not math.isnan(row["prose_ratio"]):
            sentence += f", or {number(row['prose_ratio'])} by the paper's formula, on prose"
        over_models = f" Over the models the gap is {span(best['gap'])}." if len(best) > 1 else ""
        sentences.append(f"{sentence}.{over_models}")
    return sentences


def _containment(results: Results) -> list[str]:
    if "comparison" not in results.stages:
        return []
    rows = comparison.containment(results).frame
    if rows.empty or not (total := rows["witnesses"].sum()):
        return []
    sentence = f"Of our {total:,} soft witnesses, {rows['ball'].sum():,} lie in the ball"
    if len(placed := rows.dropna(subset=["box", "cone"])):
        count, box, cone = (placed[name].sum() for name in ("witnesses", "box", "cone"))
        whose = "them" if count == total else f"the {count:,} whose place is stored"
        sentence += (
            f". The appendix also counts two smaller sets: the box holds {box:,.0f} of {whose}, "
            f"and the cone {cone:,.0f}"
        )
    return [
        f"{sentence}. A bound says nothing of prompts outside its set; the bit count covers all."
    ]


def _census(results: Results) -> list[str]:
    if "census" not in results.stages:
        return []
    rows = results.table("census.csv", results.models("census")[0])
    first, last = rows.iloc[0], rows.iloc[-1]
    return [
        f"Counted exactly, the {first['prompts']:,} one-token prompts of {first['model']} give "
        f"{first['outputs']:,} different first tokens and {last['outputs']:,} different outputs of "
        f"length {last['length']}."
    ]
