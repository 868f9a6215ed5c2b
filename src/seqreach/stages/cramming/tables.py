"""The tables of cramming. Each function is named after its file."""

import math

import pandas as pd

from seqreach.render import labels
from seqreach.render.markup import OPEN_ENDS, Table, estimate_text, n50_text, number
from seqreach.settings import Json
from seqreach.stages import published
from seqreach.stages.cramming import analysis
from seqreach.stages.results import Results
from seqreach.stats import curves

PUBLISHED_TEXT = "Published values are for the paper's search, and for natural text on PG19."


def heading(results: Results, row: Json) -> dict[str, str]:
    label = results.sources[row["source"]].title
    return {"model": row["model"], "targets": label, "search": row["search"]}


def n50(results: Results) -> Table:
    data = curves.curve_rows(analysis.families(results))
    for row in data:
        theirs = analysis.published_n50(results, row["model"], row["source"])
        row["published"] = theirs.get(row["m"], math.nan) if row["search"] == "paper" else math.nan
    shown = [
        heading(results, row)
        | {"m": str(row["m"]), "n50": n50_text(row), "R²": number(row["r2"])}
        | {"published n50": number(row["published"])}
        | ({"censored": str(row["censored"])} if row["censored"] else {})
        for row in data
    ]
    caption = "The length at which half the targets are reached, with its 95% interval."
    if any(row["censored"] for row in data):
        caption += " A censored target ran out of text or window, so it reaches at least that far."
    return Table(f"{caption} {PUBLISHED_TEXT}", data, shown)


def slopes(results: Results) -> Table:
    data = curves.slope_rows(analysis.families(results))
    for row in data:
        source = row["search"] == "paper" and analysis.published_source(results, row["source"])
        row["published"] = published.value(
            results, row["model"], (source and f"slope_{source}") or None
        )
    shown = [
        heading(results, row)
        | {"slope": estimate_text(row, "slope"), "R²": number(row["r2"])}
        | {"curvature": estimate_text(row, "curvature"), "curves": str(row["curves"])}
        | {"published slope": number(row["published"])}
        for row in data
    ]
    caption = (
        "Tokens gained for each prompt vector. Curvature is the rise of the slope from the lower "
        "half of m to the upper, as a share of the mean slope. A curve beyond its range counts as "
        "a limit."
    )
    return Table(f"{caption} {OPEN_ENDS} {PUBLISHED_TEXT}", data, shown)


def reach_bits(results: Results) -> Table:
    reaches, data, shown = analysis.reaches(results), [], []
    for key, rows in [] if reaches.empty else reaches.groupby([*curves.FAMILY, "m"], sort=False):
        row = dict(zip([*curves.FAMILY, "m"], key, strict=True))
        row |= {"targets": len(rows), "censored": int(rows["censored"].sum())}
        text = heading(results, row) | {"m": str(row["m"])}
        for name, title in [
            ("reach", "tokens"),
            ("surprisal_bits", "surprisal"),
            ("gain_bits", "gain"),
        ]:
            row[name], limited = median(rows[name], rows["censored"])
            spread = f" ({rows[name].min():.0f} to {rows[name].max():.0f})"
            text[title] = (
                "at least " * limited + f"{round(row[name], int(name == 'reach')):g}" + spread
            )
        data.append(row)
        shown.append(text | {"censored": f"{row['censored']} of {len(rows)}"})
    caption = (
        "Median reach, with its range over the targets. Surprisal is what the reached prefix costs "
        "the unprompted model, in bits; gain is how much of that the prompt removes."
    )
    return Table(caption, data, shown)


def median(values: pd.Series, censored: pd.Series) -> tuple[float, bool]:
    """And whether it is only a lower limit, because a censored value could raise it."""
    return float(values.median()), bool((values[censored] <= values.quantile(0.5, "higher")).any())


def typed_prompts(results: Results) -> Table:
    reaches = analysis.reaches(results)
    data: list[Json] = []
    if not reaches.empty:
        typed = reaches[reaches["prompt"].notna() & (reaches["reach"] > 0)].sort_values(
            "reach", ascending=False, kind="stable"
        )
        best = typed.drop_duplicates([*curves.FAMILY, "m"]).sort_index()
        data = best[[*curves.FAMILY, "m", "target", "reach", "censored", "prompt"]].to_dict(
            "records"
        )
    shown = [
        heading(results, row)
        | {"m": str(row["m"]), "target": str(row["target"])}
        | {"reach": "at least " * row["censored"] + str(row["reach"])}
        | {"prompt": labels.readable(row["prompt"])}
        for row in data
    ]
    caption = "The typed prompt with the longest reach for each m, as a JSON string."
    return Table(caption, data, shown)
