"""The tables of claims: one verdict for the run, one for each search, and one for each model."""

import pandas as pd

from seqreach.render.markup import OPEN_ENDS, Cell, Table, number
from seqreach.report import tally
from seqreach.report.beside import beside_published
from seqreach.report.claims import CLAIMS
from seqreach.report.tally import Case, by_search, cases, of_model, overall
from seqreach.report.verdicts import Claim, Judgement
from seqreach.stages import published
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.frame.results import Results

__all__ = ["beside_published", "claims", "claims_by_model", "claims_by_search", "whose"]

JUDGED: dict[str, Cell] = {
    "ours": lambda row: Judgement(*row[["verdict", "value", "low", "high", "reason"]]).text,
    "verdict": "verdict",
}


def claims(results: Results) -> Table:
    rows, texts, ours = [], [], tally.our_search(results)
    for claim in CLAIMS:
        case, searches = overall(results, claim), by_search(results, claim)
        theirs = _published(results, claim, case.model)
        row = {"claim": claim.statement, "rule": claim.rule, "published": theirs}
        sides = {"paper_search": searches.get("paper"), "our_search": searches.get(ours)}
        verdicts = {name: side and side.judgement.verdict for name, side in sides.items()}
        rows.append(row | {"model": case.model} | _outcome(case) | verdicts)
        texts.append(rows[-1] | {"ours": case.judgement.text + whose(results, case)})
    caption = (
        f"{tally.sentence(str(row['verdict']) for row in rows)} A claim is supported if our whole "
        "95% interval satisfies its rule, and not supported if none of it does. The paper's search "
        "decides where it settles the claim, and otherwise ours does, on the least favourable "
        "model. Published values are the paper's, or computed from its numbers; a range spans its "
        "models."
    )
    caption = " ".join([caption, *cramming.caveats(results)])
    if any(end in str(row["ours"]) for row in texts for end in ("[0,", "∞")):
        caption += f" {OPEN_ENDS}"
    if "cramming" in results.stages and any(
        family.basis == "n50 / m" for family in cramming.families(results).values()
    ):
        caption += " With a single m, n50 / m stands in for the slope."
    columns = {"claim": "claim", "holds if": "rule", "published": "published", "ours": "ours"}
    if ours and any(row["paper_search"] for row in rows):  # one search would repeat the verdict
        columns |= {"with the paper's search": "paper_search", f"with {ours}": "our_search"}
    return Table(caption, rows, columns | {"verdict": "verdict"}, pd.DataFrame(texts))


def claims_by_search(results: Results) -> Table:
    rows = [
        {"claim": claim.statement, "model": case.model} | _outcome(case)
        for claim in CLAIMS
        for case in by_search(results, claim).values()
    ]
    caption = (
        "The claims about cramming, judged for each search. For typed prompts the bound is their "
        "own exact one."
    )
    columns: dict[str, Cell] = {"claim": "claim", "search": "search"}
    if len(results.models()) > 1:
        columns["deciding model"] = "model"
    return Table(caption, rows, columns | JUDGED | {"would be settled by": "remedy"})


def claims_by_model(results: Results) -> Table:
    rows = [
        {"claim": claim.statement, "model": model, "published": _published(results, claim, model)}
        | _outcome(of_model(results, claim, model))
        for claim in CLAIMS
        for model in results.models()
    ]
    tested = {(claim.statement, case.model) for claim in CLAIMS for case in cases(results, claim)}
    shown_rows = pd.DataFrame(row for row in rows if (row["claim"], row["model"]) in tested)
    caption = "The same claims, judged for each model that ran their stages."
    columns = {name: name for name in ("claim", "published", "model", "search")}
    return Table(caption, rows, columns | JUDGED, shown_rows)


def whose(results: Results, case: Case) -> str:
    """The model and search that decided, where there was a choice."""
    names = [case.model] if len(results.models()) > 1 else []
    if case.search and len(cramming.searches(results)) > 1:
        names.append(f"{case.search} search")
    return f" ({', '.join(names)})" if names else ""


def _outcome(case: Case) -> dict[str, object]:
    return vars(case.judgement) | {"search": case.search}


def _published(results: Results, claim: Claim, model: str) -> str:
    values, notes = claim.published(), [claim.published_as] if claim.published_as else []
    if (name := published.counterpart(results, model)) in values:
        text = number(values[name])
    elif len(values) == 1:
        text, notes = number(values.iloc[0]), [*notes, f"their {values.index[0]}"]
    else:
        text = f"{number(values.min())} to {number(values.max())}"
    return f"{text} ({', '.join(notes)})" if notes else text
