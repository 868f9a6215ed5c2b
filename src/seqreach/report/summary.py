"""The abstract and the conclusion, which speak only of the stages that ran."""

from seqreach.render.markup import MOST_NAMED, joined, listed, n50_text, number
from seqreach.report import limits, tally
from seqreach.report.claims import CLAIMS
from seqreach.report.tally import COUNTS, having, overall
from seqreach.report.verdicts import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE
from seqreach.stages.copying import tables as copying
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming import tables as curves
from seqreach.stages.frame.results import Results

METHODS = {
    "cramming": "searching for prompts",
    "support": "counting how many prompts there can be",
    "copying": "fine-tuning on copying",
}


def abstract(results: Results, gap: list[str]) -> list[str]:
    methods = joined([words for stage, words in METHODS.items() if stage in results.stages])
    opening = (
        "A transformer of finite precision can emit only so many sequences, whatever its prompt. "
        f"We test the paper that proves this on {listed(results.models())}"
        + (f", by {methods}." if methods else ".")
    )
    return [
        opening,
        tally.sentence(overall(results, claim).judgement.verdict for claim in CLAIMS),
        *(f"{claim.finding.capitalize()}." for claim in having(results, SUPPORTED)),
        *(f"It does not hold here that {c.finding}." for c in having(results, NOT_SUPPORTED)),
        *_by_our_search(results),
        *(_reach(results) if "cramming" in results.stages else _copied(results)),
        *(cramming.caveats(results) or _reproduced(results)),
        *gap,
        *limits.predicted(results),
        *limits.in_brief(results),
    ]


def conclusion(results: Results, has_gap: bool) -> list[str]:
    bound = next(claim for claim in CLAIMS if claim.every_search)
    of_the_bound = {
        SUPPORTED: "Every search stayed below the counting bound, as the theorem requires.",
        NOT_SUPPORTED: "A search passed a counting bound, so the sampled support or the assumed "
        "precision does not describe the prompts that it found.",
        TOO_LITTLE: "This run does not show whether search stays below the counting bound.",
    }[overall(results, bound).judgement.verdict]
    sentences = [of_the_bound] if tally.cases(results, bound) else []
    if has_gap:
        sentences.append(
            "Between what search reached and what counting allows, this run cannot place the true "
            "limit: a failed search does not show that no prompt exists."
        )
    sentences += limits.in_brief(results) + _copied(results)
    if refuted := len(having(results, NOT_SUPPORTED)):
        verb = "does" if refuted == 1 else "do"
        sentences.append(
            f"{COUNTS[refuted].capitalize()} of the paper's claims {verb} not hold here, under our "
            "thresholds and for these models and searches."
        )
    if unsettled := len(having(results, TOO_LITTLE)):
        verb = "claim stays" if unsettled == 1 else "claims stay"
        sentences.append(
            f"{COUNTS[unsettled].capitalize()} {verb} open, and section 2 says what would decide."
        )
    if not refuted and not unsettled:
        sentences.append("All of the paper's claims hold for these models.")
    return sentences


def _by_our_search(results: Results) -> list[str]:
    """A stronger search can settle a claim that the paper's own would not."""
    ours = tally.our_search(results)
    settled = having(results, SUPPORTED) + having(results, NOT_SUPPORTED)
    count = sum(overall(results, claim).search == ours for claim in settled) if ours else 0
    if not count:
        return []
    return [f"Our {ours} search, and not the paper's, decides {COUNTS[count]} of the claims."]


def _reproduced(results: Results) -> list[str]:
    """The paper's own points for one vector, on the first model that has any."""
    if "cramming" not in results.stages:
        return []
    rows = curves.n50(results).frame.query("m == 1 and status == 'crossed'")
    if (rows := rows.dropna(subset="published")).empty:
        return []
    model = rows["model"].iloc[0]
    points = [
        f"{n50_text(row)} tokens of {results.sources[row['source']].title} (published: "
        f"{number(row['published'])})"
        for row in rows[rows["model"] == model].to_dict("records")
    ]
    return [f"On {model}, the paper's own search reaches {joined(points)} with one vector."]


def _reach(results: Results) -> list[str]:
    """The longest n50 that one vector gave on natural text. It may lie above the lengths tested."""
    rows = curves.n50(results).frame.query("m == 1 and status != 'below'")
    rows = rows.loc[[results.sources[source].kind == "text" for source in rows["source"]]]
    rows = rows.loc[[not cramming.is_typed(results, search) for search in rows["search"]]]
    rows = rows[rows["search"].isin(["paper", tally.our_search(results)])]
    if rows.empty:
        return []
    row = rows.loc[rows["n50"].clip(upper=rows["longest"]).idxmax()].to_dict()
    tokens = f"at least {row['longest']}" if row["status"] == "above" else n50_text(row)
    brackets = "; brackets are 95% intervals" if "[" in tokens else ""
    return [
        f"One vector makes {row['model']} emit {tokens} tokens of natural text for half the "
        f"targets ({row['search']} search{brackets})."
    ]


def _copied(results: Results) -> list[str]:
    if "copying" not in results.stages:
        return []
    rows = copying.copying(results).frame.query("outcome == 'fails'").to_dict("records")
    ends = [f"{n50_text(row)} letters on {row['model']}" for row in rows]
    if not 0 < len(ends) <= MOST_NAMED:
        return []
    return [f"After fine-tuning, half the strings are copied at a length of {joined(ends)}."]
