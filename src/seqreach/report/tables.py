"""The tables of claims: one verdict for the run, one for each search, and one for each model."""

from seqreach.render.markup import MISSING, OPEN_ENDS, Table, estimate_text, number
from seqreach.report.claims import CLAIMS, Case, by_search, of_model, overall
from seqreach.report.verdicts import Claim, Judgement
from seqreach.settings import Json
from seqreach.stages import published
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.results import Results


def claims(results: Results) -> Table:
    data, shown = [], []
    for claim in CLAIMS:
        case = overall(results, claim)
        theirs = _published(results, claim, case.model)
        row = {"claim": claim.statement, "rule": claim.rule, "published": theirs}
        data.append(row | {"model": case.model} | _outcome(case))
        shown.append(
            {"claim": claim.statement, "holds if": claim.rule, "published": theirs}
            | {
                "ours": ours(case.judgement) + whose(results, case),
                "verdict": case.judgement.verdict,
            }
        )
    caption = (
        "A claim is supported if our whole 95% interval satisfies its rule, and not supported if "
        "none of it does. It is judged with the paper's search where that gives its number, and on "
        "the least favourable model. Published values are the paper's, or computed from its "
        "numbers; a range spans its models."
    )
    if any(end in row["ours"] for row in shown for end in ("[0,", "∞")):
        caption += f" {OPEN_ENDS}"
    if "cramming" in results.stages and any(
        family.basis == "n50 / m" for family in cramming.families(results).values()
    ):
        caption += " With a single m, n50 / m stands in for the slope."
    return Table(caption, data, shown)


def claims_by_search(results: Results) -> Table:
    data, shown = [], []
    for claim in CLAIMS:
        for search, case in by_search(results, claim).items():
            data.append({"claim": claim.statement, "model": case.model} | _outcome(case))
            model = {"deciding model": case.model} if len(results.models()) > 1 else {}
            shown.append({"claim": claim.statement, "search": search} | model | _shown(case))
    caption = (
        "The claims about cramming, judged for each search. For typed prompts the bound is their "
        "own exact one."
    )
    return Table(caption, data, shown)


def claims_by_model(results: Results) -> Table:
    data, shown = [], []
    for claim in CLAIMS:
        for model in results.models():
            case, theirs = of_model(results, claim, model), _published(results, claim, model)
            row = {"claim": claim.statement, "model": model, "published": theirs}
            data.append(row | _outcome(case))
            verdict = {"ours": ours(case.judgement), "verdict": case.judgement.verdict}
            shown.append(row | {"search": case.search or MISSING} | verdict)
    return Table("The same claims, judged for each model.", data, shown)


def ours(judgement: Judgement) -> str:
    row = {"x": judgement.value, "x_low": judgement.low, "x_high": judgement.high}
    return judgement.reason or estimate_text(row, "x").replace(MISSING, "no limit on either side")


def whose(results: Results, case: Case) -> str:
    """The model and search that decided, where there was a choice."""
    names = [case.model] * (len(results.models()) > 1)
    if case.search and len(cramming.searches(results)) > 1:
        names.append(f"{case.search} search")
    return f" ({', '.join(names)})" if names else ""


def _outcome(case: Case) -> Json:
    return vars(case.judgement) | {"search": case.search}


def _shown(case: Case) -> dict[str, str]:
    judgement = case.judgement
    remedy = judgement.remedy or MISSING
    return {"ours": ours(judgement), "verdict": judgement.verdict, "would be settled by": remedy}


def _published(results: Results, claim: Claim, model: str) -> str:
    values, notes = claim.published(), [claim.published_as] * bool(claim.published_as)
    if (name := published.counterpart(results, model)) in values:
        text = number(values[name])
    elif len(values) == 1:
        text, notes = number(values.iloc[0]), [*notes, f"their {values.index[0]}"]
    else:
        text = f"{number(values.min())} to {number(values.max())}"
    return f"{text} ({', '.join(notes)})" if notes else text
