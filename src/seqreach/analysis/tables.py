"""The tables of a run. Each function is named after its file."""

from itertools import product

import numpy as np

from seqreach.analysis import bounds, curves, published, volumes
from seqreach.analysis.markup import MISSING, OPEN_ENDS, Table, n50_text, number, with_interval
from seqreach.analysis.results import Results
from seqreach.formats import MAX_BITS, Json

LARGEST_CELLS = 5
PUBLISHED_TEXT = "Published values for natural text are for PG19."
PAYING_BOUNDS = ("ball", "cone", "ellipsoid", "variable_epsilon", "bit_count")


def _interval(row: Json, name: str) -> str:
    return with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"])


def _family(results: Results, row: Json) -> dict[str, str]:
    label = results.sources[row["source"]]["label"]
    return {"model": row["model"], "targets": label, "search": row["search"]}


def _published_kind(results: Results, row: Json) -> str:
    """The kind of source under which the paper has a counterpart to this row, if any."""
    return results.sources[row["source"]]["kind"] if row["search"] == "paper" else ""


def n50(results: Results) -> Table:
    data = [
        row | {"published": published.n50_of(row["model"], _published_kind(results, row), row["m"])}
        for row in curves.curve_rows(results.families)
    ]
    shown = [
        _family(results, row)
        | {"m": str(row["m"]), "n50": n50_text(row), "R²": number(row["r2"])}
        | {"published n50": number(row["published"])}
        for row in data
    ]
    caption = "The length at which half the targets are reached, with its 95% interval."
    return Table(f"{caption} {PUBLISHED_TEXT}", data, shown)


def slopes(results: Results) -> Table:
    data = curves.slope_rows(results.families)
    for row in data:
        source = published.SOURCE_OF_KIND.get(_published_kind(results, row))
        row["published"] = published.value(row["model"], source and f"slope_{source}")
    shown = [
        _family(results, row)
        | {"slope": _interval(row, "slope"), "R²": number(row["r2"]), "curves": str(row["curves"])}
        | {"published slope": number(row["published"])}
        for row in data
    ]
    caption = "Tokens gained for each prompt vector. A slope needs two curves that cross one half."
    return Table(f"{caption} {OPEN_ENDS} {PUBLISHED_TEXT}", data, shown)


def table1(results: Results) -> Table:
    data: list[Json] = []
    shown: dict[tuple[str, str, str], dict[str, str]] = {}
    for model, source, search in product(results.models, results.sources, results.searches):
        basis = results.families[model, source, search].basis
        family = {"model": model, "source": source, "search": search}
        for name, bound in results.slope_bounds(model, source).items():
            natural = _published_kind(results, family) == "text"
            theirs = published.value(model, published.RATIO_COLUMNS.get(name) if natural else None)
            ratio = results.ratio(bound, model, source, search).columns("ratio")
            data.append(family | {"bound": name, "basis": basis, **ratio, "published": theirs})
            targets = results.sources[source]["label"]
            heading = {"model": model, "targets": targets, "bound": bounds.NAMES[name]}
            row = shown.setdefault((model, source, name), heading)
            row[f"{search} search"] = _interval(ratio, "ratio") + " (n50 / m)" * (
                basis == "n50 / m"
            )
            if not np.isnan(theirs):
                row["published"] = number(theirs)
    caption = (
        "Each bound over the measured slope, with the slope's 95% interval. Where only one m has "
        "an n50, n50 / m stands in for the slope. The bounds limit only uniformly random tokens. "
        f"Published ratios are for PG19 and the paper's search. {OPEN_ENDS}"
    )
    return Table(caption, data, list(shown.values()))


def table2(results: Results) -> Table:
    data = [
        dict(results.support(model))
        | {f"published_{name}": published.value(model, name) for name in ("radius", "angle")}
        for model in results.models
    ]
    counts = {"model": "model", "dim": "d", "vocab": "V", "states": "states"}
    measures = {"radius": "r", "published_radius": "published r", "angle": "θ"}
    measures |= {"published_angle": "published θ", "enclosing_angle": "enclosing θ"}
    shown = [
        {title: str(row[name]) for name, title in counts.items()}
        | {title: number(row[name]) for name, title in measures.items()}
        for row in data
    ]
    caption = (
        "The sampled support: its radius r, the largest angle θ between two states, and the "
        "opening of a cone that holds them all. Angles are in radians."
    )
    return Table(caption, data, shown)


def table3(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models:
        counts = results.table("counts.parquet", model)
        points = counts["count"].sum()
        for rank, cell in enumerate(counts.head(LARGEST_CELLS).to_dict("records"), start=1):
            low, high = volumes.binomial_interval(cell["count"], points)
            share = {"share": cell["count"] / points, "share_low": low, "share_high": high}
            label = cell["label"] or f"token {cell['token']}"
            data.append(
                {"model": model, "rank": rank, "token": cell["token"], "label": label} | share
            )
    shown = [
        {"model": row["model"], "rank": str(row["rank"]), "token": row["label"]}
        | {"share of the box": _interval(row, "share"), "published": _published_top_cell(row)}
        for row in data
    ]
    rule = results.settings["cells"]["rule"]
    return Table(f"The largest cells under the {rule} rule, with 95% intervals.", data, shown)


def _published_top_cell(row: Json) -> str:
    if row["rank"] > 1 or row["model"] not in published.models().index:
        return MISSING
    theirs = published.models().loc[row["model"]]
    return f"{theirs['top_cell_token']}: {theirs['top_cell_share']:g}"


def upper_bounds(results: Results) -> Table:
    data, shown = [], []
    for model in results.models:
        row, found = results.support(model), results.slope_bounds(model)
        forever = bounds.log10_any_length(row["dim"], row["vocab"], row["radius"], results.epsilon)
        decay = np.log10(row["vocab"])
        data.append({"model": model, **found, "log10_decay": decay, "log10_any_length": forever})
        shown.append(
            {"model": model}
            | {bounds.NAMES[name]: number(value) for name, value in found.items()}
            | {"log10 length, any prompt": number(forever)}
        )
    caption = (
        f"Upper bounds on the slope, in tokens for each prompt vector, at ε = {results.epsilon:g}. "
        "The last column is the threshold for prompts of any length, with q = 1."
    )
    return Table(caption, data, shown)


def cell_volumes(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models:
        counts, mean = (
            results.table("counts.parquet", model)["count"],
            results.mean_log_share(model),
        )
        log_packing = results.packings(model)["ellipsoid"]
        slope, low, high = mean.slopes(log_packing)
        data.append(
            {
                "model": model,
                "points": counts.sum(),
                "unseen": 1 - len(counts) / results.support(model)["vocab"],
                "counted_mean": np.log(counts / counts.sum()).mean(),
                "sampled_tokens": len(results.log_shares(model)),
                **vars(mean),
                "slope": slope,
                "slope_low": low,
                "slope_high": high,
                "threshold": volumes.threshold(results.log_shares(model), log_packing),
                "published_mean": published.value(model, "log_cell_rate"),
            }
        )
    shown = [
        {
            "model": row["model"],
            "unseen by counting": f"{row['unseen']:.1%}",
            "mean ln p, seen cells": f"{row['counted_mean']:.2f}",
            "mean ln p, sampled": f"{row['mean']:.2f} ± {row['standard_error']:.2f}",
            "censored": f"{row['censored']:.1%}",
            "published": number(row["published_mean"]),
            "slope bound": _interval(row, "slope"),
        }
        for row in data
    ]
    caption = (
        "Cell volumes by counting, which misses small cells, and by importance sampling, with its "
        f"standard error. Censored cells count at ln p = {results.settings['cells']['floor']:g}."
    )
    return Table(caption, data, shown)


def precision(results: Results) -> Table:
    data: list[Json] = []
    for model, search in product(results.models, results.searches):
        found = results.table("cramming.csv", model).query("success and search == @search")
        support, packings = results.support(model), results.packings(model)
        data.append(
            {"model": model, "search": search, "witnesses": len(found)}
            | {f"bits_{how}": found["bits"].agg(how) for how in ("median", "min", "max")}
            | {"largest_norm": found["norm"].max()}
            | {"beyond_radius": int((found["norm"] > support["radius"]).sum())}
            | {
                f"paid_{name}": value / support["dim"] / np.log(2)
                for name, value in packings.items()
            }
        )
    shown = [
        {name: str(row[name]) for name in ("model", "search", "witnesses")}
        | {"bits needed": _bits(row), "norm beyond r": str(row["beyond_radius"])}
        | {bounds.NAMES[name]: number(row[f"paid_{name}"]) for name in PAYING_BOUNDS}
        for row in data
    ]
    caption = (
        "The bits a coordinate that witnesses need, as a median and a range, beside the bits that "
        f"each bound pays for. {MAX_BITS + 1} means more than {MAX_BITS}. A witness with a norm "
        "beyond r lies outside the ball that the bound counts."
    )
    return Table(caption, data, shown)


def _bits(row: Json) -> str:
    text = f"{row['bits_median']:g} ({row['bits_min']:g} to {row['bits_max']:g})"
    return text if row["witnesses"] else MISSING


def copying(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models:
        outcome = results.copying(model)
        data.append(
            {"model": model, **outcome.curve.columns()}
            | {"outcome": outcome.status, "steps": outcome.steps}
            | {"published_r2": published.value(model, "copy_r2")}
        )
    shown = [
        {"model": row["model"], "training steps": str(row["steps"]), "outcome": row["outcome"]}
        | {"length at 50%": n50_text(row), "R²": number(row["r2"])}
        | {"published R²": number(row["published_r2"])}
        for row in data
    ]
    return Table("Copying after fine-tuning, with 95% intervals.", data, shown)
