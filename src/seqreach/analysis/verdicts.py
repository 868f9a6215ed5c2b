"""The tables of claims: one verdict for the run, and one for each model."""

from seqreach.analysis.claims import CLAIMS, Claim, Judgement, least_favourable
from seqreach.analysis.markup import OPEN_ENDS, Table, number, with_interval
from seqreach.analysis.results import Results


def claims(results: Results) -> Table:
    data, shown = [], []
    for claim in CLAIMS:
        judgements = {model: claim.judge(results, model) for model in results.models}
        model = least_favourable(claim, judgements)
        judgement, theirs = judgements[model], _published(claim, model)
        row = {"claim": claim.statement, "rule": claim.rule, "published": theirs}
        data.append(row | {"model": model} | vars(judgement))
        ours = _ours(judgement) + f" ({model})" * (len(results.models) > 1)
        shown.append(
            {"claim": claim.statement, "holds if": claim.rule, "published": theirs}
            | {"ours": ours, "verdict": judgement.verdict}
        )
    caption = (
        "The paper's claims. A claim is supported if our whole 95% interval satisfies its rule, "
        "and not supported if none of it does; otherwise there is too little data. With several "
        "models the least favourable one decides. Published values are the paper's, or computed "
        "from its numbers; a range spans its models."
    )
    if any(cell in row["ours"] for row in shown for cell in ("[0,", "∞")):
        caption += f" {OPEN_ENDS}"
    if "cramming" in results.stages and any(
        f.basis == "n50 / m" for f in results.families.values()
    ):
        caption += " Where only one m has an n50, n50 / m stands in for the slope."
    return Table(caption, data, shown)


def claims_by_model(results: Results) -> Table:
    data, shown = [], []
    for claim in CLAIMS:
        for model in results.models:
            judgement = claim.judge(results, model)
            row = {"claim": claim.statement, "model": model, "published": _published(claim, model)}
            data.append(row | vars(judgement))
            shown.append(row | {"ours": _ours(judgement), "verdict": judgement.verdict})
    return Table("The same claims, judged for each model.", data, shown)


def _ours(judgement: Judgement) -> str:
    return judgement.reason or with_interval(judgement.value, judgement.low, judgement.high)


def _published(claim: Claim, model: str) -> str:
    values, notes = claim.published(), [claim.published_as] * bool(claim.published_as)
    if model in values:
        text = number(values[model])
    elif len(values) == 1:
        text, notes = number(values.iloc[0]), [*notes, values.index[0]]
    else:
        text = f"{number(values.min())} to {number(values.max())}"
    return f"{text} ({', '.join(notes)})" if notes else text
