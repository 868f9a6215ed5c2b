"""The numbers round which paper/ has its sentences. One that a run lacks is left out."""

from collections.abc import Callable

import pandas as pd

from seqreach.analysis import curve_tables, curves, gap_tables, headline, law, proofs, published
from seqreach.analysis.results import Results
from seqreach.render.markup import (
    MISSING,
    MOST_NAMED,
    Table,
    joined,
    listed,
    n50_text,
    number,
    span,
)
from seqreach.report import verdicts
from seqreach.report.claims import CLAIMS
from seqreach.stats import bounds
from seqreach.stats.prediction import Error

Facts = dict[str, str]
PERCENT = "{:.0%}".format


def numbers(results: Results) -> dict[str, Facts]:
    needs: dict[Callable[[Results], Facts], set[str]] = {
        stronger: {"cramming"},
        repeated: {"cramming"},
        beside_published: {"cramming"},
        effort: {"cramming"},
        decoding: {"cramming"},
        gap: {"cramming", "support"},
        one_gap: {"cramming", "support"},
        predicted: {"law", "cramming"},
        knobs: {"law"},
        norms: {"law"},
        blocked: {"proofs"},
        stopped: {"proofs", "cramming"},
        census: {"census"},
    }
    found = {
        each.__name__: each(results) for each, on in needs.items() if on <= set(results.stages)
    }
    return {name: facts for name, facts in found.items() if facts}


def stronger(results: Results) -> Facts:
    """`grow` over the paper's search, on the curves that both measured."""
    rows = curve_tables.n50(results).numbers
    if not {"paper", "grow"} <= set(rows.get("search", [])):
        return {}
    rows = rows[rows["status"] == "crossed"]
    n50 = rows.pivot(index=["model", "source", "m"], columns="search", values="n50")
    both = n50.reindex(columns=["paper", "grow"]).dropna()
    return _spanning(both["grow"] / both["paper"], both.reset_index())


def repeated(results: Results) -> Facts:
    """The n50 of the paper's search whose intervals hold the published ones, and the others."""
    if "paper" not in curves.searches(results) or curves.is_cut_short(results, "paper"):
        return {}
    rows = curve_tables.n50(results).numbers.dropna(subset="published")
    rows = rows[rows["status"] == "crossed"]
    agrees = rows["published"].between(rows["n50_low"], rows["n50_high"])
    facts = {}
    for name, some in [("agreeing", rows[agrees]), ("differing", rows[~agrees])]:
        cases = [
            f"{results.sources[row['source']].title} ({row['model']}, m = {row['m']}: "
            f"{n50_text(row)} against {number(row['published'])})"
            for _, row in some.iterrows()
        ]
        if cases:
            facts[name] = joined(cases) if len(cases) <= MOST_NAMED else f"{len(cases)} curves"
    return facts


def beside_published(results: Results) -> Facts:
    """`grow`'s n50 of natural text from one vector, on the models for which the paper has one."""
    ours, theirs = {}, {}
    for model, curve in headline.one_vector_on_text(results).items():
        n50 = published.n50_by_m(published.counterpart(results, model), "pg19")
        if len(n50) and curve.status == "crossed":
            ours[model], theirs[model] = curve.n50.value, n50[1]
    found = _spanning(pd.Series(ours), pd.DataFrame({"model": list(ours)}))
    if not found:
        return {}
    first = next(iter(ours))
    key = curves.first_key(results, first, curves.our_search(results, first), "text")
    assert key
    found["dtype"] = curves.rows(results, key)["dtype"].iloc[0]
    return found | {"published": span(pd.Series(theirs))}


def effort(results: Results) -> Facts:
    """How many growing searches were ended by their steps, of those that name a cause."""
    causes = curves.reaches(results).reindex(columns=["stopped_by"])["stopped_by"].dropna()
    counts = {"searches": len(causes), "ended": (causes == "effort").sum()}
    return {name: f"{count:,}" for name, count in counts.items()} if len(causes) else {}


def decoding(results: Results) -> Facts:
    """Mean reaches in half precision over those in float32, and when sampled over when greedy."""
    rows, conditions = curves.reaches(results), results.description.cramming.conditions
    rows = rows[rows["search"].isin([n for n, c in conditions.items() if c.variant.name == "grow"])]
    if rows.empty:
        return {}
    rows = rows.assign(is_half=rows["dtype"].isin(["float16", "bfloat16"]))
    keys = ["model", "source", "m", "target"]
    greedy, sampled = (rows[(rows["temperature"] > 0) == is_so] for is_so in (False, True))
    pairs = {
        "half": greedy[~greedy["is_half"]].merge(greedy[greedy["is_half"]], on=keys),
        "sampled": greedy.merge(sampled, on=[*keys, "dtype"]),
    }
    facts: Facts = {}
    for name, both in pairs.items():
        curve = ["model", "source", "m", "search_y"]
        sums = both.groupby(curve, sort=False)[["reach_x", "reach_y"]].sum().query("reach_x > 0")
        found = _spanning(sums["reach_y"] / sums["reach_x"], sums.reset_index(), PERCENT)
        facts |= {f"{name}_{key}": text for key, text in found.items()}
    if "sampled_span" in facts:
        facts["temperature"] = span(pairs["sampled"]["temperature_y"], "{:g}".format)
    return facts


def gap(results: Results) -> Facts:
    """For each model, the narrowest gap of any search of vectors."""
    rows = gap_tables.gap(results).numbers.reindex(columns=["model", "bound", "gap"]).dropna()
    best = rows[rows["bound"] != "typed"].groupby("model", as_index=False, sort=False)["gap"].min()
    return _spanning(best["gap"], best)


def one_gap(results: Results) -> Facts:
    """The first model whose bound is the plain count of a vector's bits."""
    rows = gap_tables.gap(results).numbers
    rows = rows.reindex(columns=["model", "bound", "bound_bits", "reached_bits"]).dropna()
    if (rows := rows[rows["bound"] == "bit_count"]).empty:
        return {}
    own = rows[rows["model"] == rows["model"].iloc[0]]
    stored, reached = (f"{own[name].max():,.0f}" for name in ("bound_bits", "reached_bits"))
    return {"model": own["model"].iloc[0], "stored": stored, "reached": reached}


def predicted(results: Results) -> Facts:
    """By model: pooled, the error would be that of the model with the most targets."""
    rows = law.predictions(results)
    by_model = (own[["predicted", "reach"]].to_numpy().T for _, own in rows.groupby("model"))
    return _spanning(pd.Series([Error.of(*both).median for both in by_model]), rows, PERCENT)


def knobs(results: Results) -> Facts:
    """What half the coordinates leave of the reach, and what each grid leaves."""
    rows = law.knob_rows(results).reindex(columns=["model", "m", "knob", "bits", "free", "ratio"])
    whole = rows.groupby(["model", "m"])["free"].transform("max")
    fewer = rows[(rows["knob"] == "free") & (2 * rows["free"] == whole)]
    found = _spanning(fewer["ratio"].dropna(), fewer, PERCENT)
    grids = rows[(rows["knob"] == "bits") & rows["model"].isin(fewer["model"])].dropna()
    by_bits = grids.groupby("bits")["ratio"]
    shared = [(bits, own) for bits, own in by_bits if len(own) == len(fewer)]
    shares = [f"{span(own, PERCENT)} with {bits:g}" for bits, own in reversed(shared)]
    return found | {"bits": joined(shares)} if found and shares else {}


def norms(results: Results) -> Facts:
    """What is left of the reach with vectors as long as a token's."""
    rows = law.knob_rows(results).reindex(columns=["model", "max_norm", "ratio"])
    rows = rows[rows["max_norm"] == 1].dropna()
    return _spanning(rows["ratio"], rows, PERCENT)


def blocked(results: Results) -> Facts:
    """Of the model whose proofs give the lowest ceiling."""
    rows = proofs.blocked(results).numbers.sort_values("n50_fp32")
    if not (row := rows.iloc[0])["n50_fp32"] < float("inf"):
        return {}
    counts = {name: f"{row[name]:,}" for name in ("never_wins", "blocked_fp32")}
    counts["ordinary"] = f"{proofs.blocked_ordinary(results, row['model']):,}"
    losers = proofs.blocked_share(results, row["model"], lead=0)
    counts |= {"ceiling_of_losers": number(bounds.n50_ceiling(losers))} if losers else {}
    return counts | {"model": row["model"], "ceiling": number(row["n50_fp32"])}


def stopped(results: Results) -> Facts:
    """How often the longest prompts of the model in `blocked` ran into a blocked token."""
    model = blocked(results).get("model")
    key = next((key for key in proofs.under_a_ceiling(results) if key[0] == model), None)
    if key is None:
        return {}
    family = curves.families(results)[key]
    m, curve = max(family.curves.items())
    ended = (proofs.ended_by_proof(results, key)["m"] == m).sum()
    counts = {"m": str(m), "ended": str(ended), "targets": str(curve.targets)}
    line = {"r2": number(family.line.r2)} if len(family.crossing) > 2 else {}
    return counts | line | {"n50": n50_text(pd.Series(curve.columns()))}


def census(results: Results) -> Facts:
    first, last = (
        results.table("census.csv", results.models("census")[0]).iloc[i] for i in (0, -1)
    )
    counts = {"prompts": first["prompts"], "first": first["outputs"], "last": last["outputs"]}
    facts = {name: f"{count:,}" for name, count in counts.items()}
    return facts | {"model": first["model"], "length": str(last["length"])}


def criteria(results: Results) -> Table:
    rows = (
        {"claim": claim.statement, "where": claim.where, "paper": verdicts.rule(claim.paper)}
        | {"stricter": verdicts.rule(claim.stricter[0])}
        for claim in CLAIMS
    )
    columns = {"claim": "claim", "in the paper": "where"}
    columns |= {title: kind for kind, title in verdicts.TESTS.items()}
    return Table(
        "The claims that we drew from the paper, and when each counts as held.", rows, columns
    )


def related(results: Results) -> Table:
    """The published reaches of one vector on PG19, for the models of this run that have any."""
    rows = []
    for model, curve in headline.one_vector_on_text(results).items():
        theirs = published.related()
        theirs = theirs[theirs["model"] == published.listed_as(results, model)]
        row = {"model": model} | dict(
            zip(theirs["authors"], theirs["tokens"].astype(str), strict=True)
        )
        if len(n50 := published.n50_by_m(published.counterpart(results, model), "pg19")):
            row["Meyer et al."] = number(n50[1])
        if len(row) > 1:
            ours, search = n50_text(pd.Series(curve.columns())), curves.our_search(results, model)
            steps = results.description.cramming.steps[search]
            rows.append(row | {"our grow": ours + f", in {steps} steps" * (search != "grow")})
    names = ["model", "Kuratov et al.", "Meyer et al.", "Tarasov et al.", "our grow"]
    caption = (
        "Tokens of natural text from one vector. The first three columns are published, for PG19. "
        "Kuratov et al. ask for 99% of the tokens under teacher forcing, and Tarasov et al. "
        "search in bf16; their variant with a low-rank projection goes well beyond the baseline "
        "shown here. Texts and criteria differ, so these are not paired comparisons."
    )
    frame = pd.DataFrame(rows, columns=names).fillna(MISSING)
    return Table(caption, frame, {name: name for name in names})


def _spanning(
    values: pd.Series, rows: pd.DataFrame, text: Callable[[float], str] = number
) -> Facts:
    if values.empty:
        return {}
    return {"span": span(values, text), "models": listed(list(rows["model"].unique()))}
