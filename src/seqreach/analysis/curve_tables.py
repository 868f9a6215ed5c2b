"""The tables of cramming. Each function is named after its file."""

import math

import pandas as pd

from seqreach.analysis import curves, pairs, published
from seqreach.analysis.curves import heading
from seqreach.analysis.results import Results
from seqreach.render import labels
from seqreach.render.markup import MISSING, OPEN_ENDS, ColumnSpec, Table, n50_text, number, shown
from seqreach.stats.families import FAMILY, curve_rows, slope_rows

LEAST_UNBLOCKED = 4  # targets, for an interval that is worth showing
PUBLISHED_TEXT = " Published values are for the paper's search, and for natural text on PG19."


def n50(results: Results) -> Table:
    def theirs(model: str, source: str, search: str, m: int) -> float:
        known = curves.published_n50(results, model, source)
        return known.get(m, math.nan) if search == "paper" else math.nan

    rows = curve_rows(curves.families(results))
    rows["published"] = [theirs(r.model, r.source, r.search, r.m) for r in rows.itertuples()]
    caption = "The length at which half the targets are reached, with its 95% interval."
    columns: dict[str, ColumnSpec] = {
        "m": "m",
        "n50": n50_text,
        "R²": "r2",
        "published n50": "published",
    }
    columns["ours by least squares"] = _least_squares
    if any(row.censored for row in rows.itertuples()):
        caption += " A censored target ran out of text or window, so it reaches at least that far."
        columns["censored"] = "censored"
    if curves.reaches(results).reindex(columns=["token"])["token"].notna().any():
        unblocked = curve_rows(curves.without_blocked(results, LEAST_UNBLOCKED))
        keys, ends = (
            [*FAMILY, "m"],
            {f"n50{end}": f"unblocked{end}" for end in ("", "_low", "_high")},
        )
        rows = rows.merge(
            unblocked.reindex(columns=[*keys, *ends]).rename(columns=ends), "left", keys
        )
        caption += " A target is blocked if one token stopped it: the table of stops names them."
        columns["without blocked targets"] = "unblocked"
    if len(reaches := curves.reaches(results)):
        bits = reaches.groupby([*FAMILY, "m"], as_index=False)[["surprisal_bits", "gain_bits"]]
        rows = rows.merge(bits.median(), "left", [*FAMILY, "m"])
        caption += " Surprisal is what the median reach costs the unprompted model, in bits."
        columns["surprisal"] = "surprisal_bits"
    return Table(caption + _about_published(rows), rows, heading(results) | columns)


def _about_published(rows: pd.DataFrame) -> str:
    return PUBLISHED_TEXT if rows["published"].notna().any() else ""


def _least_squares(row: pd.Series) -> str:
    """The published values come from this fit, so it stands beside them."""
    is_compared = math.isfinite(row["published"] + row["n50_least_squares"])
    return number(row["n50_least_squares"]) if is_compared else MISSING


def n50_by_both_fits(row: pd.Series) -> str:
    theirs = _least_squares(row)
    return n50_text(row) + ("" if theirs == MISSING else f"; {theirs} by the paper's fit")


def slopes(results: Results) -> Table:
    def theirs(model: str, source: str, search: str) -> float:
        name = curves.published_source(results, source)
        return published.value(
            results, model, f"slope_{name}" if name and search == "paper" else None
        )

    rows = slope_rows(curves.families(results))
    rows["published"] = [theirs(*key) for key in curves.families(results)]
    caption = (
        "Tokens gained for each prompt vector, where n50 was found at two or more values of m. "
        "Curvature is the rise of the slope from the lower half of m to the upper, as a share of "
        "the mean slope. The exponent is that of a power of m, and 1 for n50 in step with m. A "
        f"curve beyond its range counts as a limit. {OPEN_ENDS}{_about_published(rows)}"
    )
    columns = {"slope": "slope", "R²": "r2", "curvature": "curvature", "exponent": "exponent"}
    columns |= {"curves": "curves", "published slope": "published"}
    return Table(caption, rows, heading(results) | columns, rows[rows["curves"] > 1])


def stops(results: Results) -> Table:
    causes = ("effort", "levelled", "text", "window", "token", "lead", "proof", "unknown")
    rows, shown_rows = [], []
    reaches = curves.reaches(results).reindex(columns=[*FAMILY, "stopped_by", "token", "twin"])
    reaches = reaches.astype({"stopped_by": object})
    for key, some in reaches.fillna({"stopped_by": "unknown"}).groupby(FAMILY, sort=False):
        row, blamed = dict(zip(FAMILY, key, strict=True)), _blamed(some)
        row |= {cause: (some["stopped_by"] == cause).sum() for cause in causes}
        rows.append(row | {"tokens": "; ".join(blamed)})
        rest = f"; and {len(blamed) - 1} more" if len(blamed) > 1 else ""
        shown_rows.append(row | {"tokens": "".join(blamed[:1]) + rest})
    caption = (
        "What stopped the reaches, over all m: the search's effort, a search that levelled off, "
        "the end of the text, the model's window, one token, a lead that no prompt gives, or a "
        "proof that it is never emitted. A twin is that token's heaviest rival. "
        "The file stops.csv names every token."
    )
    columns = heading(results) | {name: name for name in (*causes, "tokens")}
    if reaches["stopped_by"].isna().any():
        caption += " Reaches that were stored before format 3 name no cause."
    else:
        del columns["unknown"]
    return Table(caption, rows, columns, pd.DataFrame(shown_rows))


def _blamed(reaches: pd.DataFrame) -> list[str]:
    named = reaches[["token", "twin"]].dropna(subset="token").drop_duplicates().itertuples()
    return [t.token if pd.isna(t.twin) else f"{t.token}, a twin of {t.twin}" for t in named]


def typed_prompts(results: Results) -> Table:
    typed = curves.reaches(results).query("prompt.notna() and reach > 0")
    longest_first = typed.sort_values("reach", ascending=False, kind="stable")
    best = longest_first.drop_duplicates([*FAMILY, "m"]).sort_index()
    rows = best[[*FAMILY, "m", "target", "reach", "censored", "prompt"]]
    columns: dict[str, ColumnSpec] = {
        "m": "m",
        "target": "target",
        "reach": lambda row: f"at least {row['reach']}" if row["censored"] else str(row["reach"]),
        "prompt": lambda row: labels.spelt_out(row["prompt"]),
    }
    caption = "The typed prompt with the longest reach for each m, as a JSON string."
    return Table(caption, rows.reset_index(drop=True), heading(results) | columns)


def paired(results: Results) -> Table:
    def side(model: str, search: str) -> str:
        return f"{model}, {curves.search_title(results, model, search)}"

    rows = []
    for a, b, both, unit in pairs.of_run(results):
        for (source, m), some in both.groupby(["source", "m"], sort=False):
            row = {"model": a[0], "search": a[1], "model_b": b[0], "search_b": b[1]}
            work = ("steps_a", "steps_b", "tokens_passed_a", "tokens_passed_b")
            cost = {name: some[name].mean() for name in work}
            rows.append(row | {"source": source, "m": m} | pairs.summary(some, unit) | cost)
    columns: dict[str, ColumnSpec] = {
        "A": lambda row: side(row["model"], row["search"]),
        "B": lambda row: side(row["model_b"], row["search_b"]),
        "targets": heading(results)["targets"],
        "m": "m",
        "pairs": "pairs",
        "B - A": lambda row: f"{shown(row, 'difference')} {row['unit']}",
        "B / A": "ratio",
        "steps of A, B": lambda row: f"{row['steps_a']:.0f}, {row['steps_b']:.0f}",
        "tokens passed": lambda row: ", ".join(number(row[f"tokens_passed_{s}"]) for s in "ab"),
    }
    caption = (
        "Mean reaches of the same targets, B against A, with 95% intervals. They are in characters "
        "where the tokenizers differ. Steps, and the tokens that A and B passed through the "
        "model, are means over the targets."
    )
    return Table(caption, rows, columns)
