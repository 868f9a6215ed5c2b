"""Predicted beside measured reaches, and what each knob costs."""

import math

import pandas as pd
from matplotlib.figure import Figure

from seqreach.analysis import curves
from seqreach.analysis.curves import heading
from seqreach.analysis.results import Results, remembered
from seqreach.render import style
from seqreach.render.markup import ColumnSpec, Table, percent
from seqreach.render.style import Look
from seqreach.stats import bounds, cones, paired
from seqreach.stats.families import FAMILY
from seqreach.stats.prediction import Error

KNOBS = {"bits": "bits per coordinate", "free": "free coordinates"}
KNOBS["max_norm"] = "largest norm (token embeddings)"
BALL: Look = {"color": "black", "linestyle": "--"}
UNLIMITED: Look = {"color": "0.6", "linewidth": 0.8}


@remembered
def predictions(results: Results) -> pd.DataFrame:
    """One row a reach that ended before its text did, by each model's first search of vectors."""
    reaches, predicted = curves.reaches(results), results.table("predictions.csv")
    if reaches.empty or predicted.empty:
        return pd.DataFrame(columns=["model", "source", "search", "reach", "predicted"])
    soft = reaches[~reaches["search"].isin(results.description.typed) & ~reaches["censored"]]
    soft = soft[soft["search"] == soft.groupby("model")["search"].transform("first")]
    return soft.merge(predicted, on=["model", "source", "m", "target"])


@remembered
def knob_rows(results: Results) -> pd.DataFrame:
    """One row for each value of a knob. `ratio` is its reach over that under no knob."""
    rows, table = [], results.table("knobs.csv")
    for (model, m), own in table.groupby(["model", "m"], sort=False) if len(table) else []:
        choices, order = int(own["choices"].iloc[0]), ["none", *KNOBS]
        by_knob = own.pivot(index="target", columns=["knob", *KNOBS], values="reach")
        radii = dict(zip(own["max_norm"], own["radius"], strict=True))
        columns = sorted(by_knob, key=lambda each: (order.index(each[0]), *(-x for x in each[1:])))
        for column in columns:
            knob, bits, free, norm = column
            both = by_knob[[columns[0], column]].dropna().to_numpy().T
            count, reach = (bits * free + 1) / math.log2(choices), both[1].mean()
            row = {"model": model, "m": m, "knob": knob, "bits": bits, "free": free, "reach": reach}
            row |= {"count": count, "law": free / cones.uniform_cost(choices)}
            if knob == "max_norm":
                packing = bounds.ball_packing(free, radii[norm], results.description.epsilon)
                row |= {"max_norm": norm, "ball": packing / math.log(choices)}
            rows.append(row | {"gap": count / reach if reach else math.nan} | paired.compare(*both))
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["model", "m", "knob"])


def prediction_errors(results: Results) -> Table:
    rows = []
    for key, some in predictions(results).groupby(FAMILY, sort=False):
        error = Error.of(some["predicted"].to_numpy(), some["reach"].to_numpy())
        ratio = (some["predicted"] / some["reach"].clip(lower=1)).median()
        row = dict(zip(FAMILY, key, strict=True)) | {"reaches": len(some), "ratio": ratio}
        rows.append(row | {"median_error": error.median, "worst_error": error.worst})
    columns: dict[str, ColumnSpec] = {"reaches": "reaches", "predicted / measured": "ratio"}
    columns |= {"median error": percent("median_error"), "worst": percent("worst_error")}
    caption = "Predicted against measured reaches, over all m. The ratio is a median."
    return Table(caption, rows, heading(results) | columns)


def limits(results: Results) -> Table:
    rows, columns = knob_rows(results), {name: name for name in ("model", "m", "bits", "free")}
    columns |= {"max norm": "max_norm", "ball": "ball"} if "ball" in rows else {}
    columns |= {"mean reach": "reach", "over no knob": "ratio", "law": "law"}
    columns |= {"count": "count", "count / reach": "gap"}
    caption = (
        "Uniform targets under each knob. The ratio pairs the targets, and has a 95% interval. "
        "The count is the longest length at which that many prompts can reach half the targets."
    )
    return Table(caption, rows, columns)


def predicted(results: Results) -> Figure:
    rows = predictions(results)
    if rows.empty:
        return style.panels(["No growing search of vectors to compare with."])[0]
    models = results.models("cramming")
    is_text = rows["source"].map(lambda name: results.sources[name].kind == "text")
    kinds = is_text.map({True: "natural text", False: "random words and tokens"})
    figure, axes = style.grid(kinds.nunique(), columns=2, height=2.8)
    dot: Look = {"linestyle": "none", "markersize": 2.5, "alpha": 0.7}
    looks = {model: style.look(models.index(model)) | dot for model in rows["model"].unique()}
    # The axes are logarithmic, so that a small model's errors show beside a large one's.
    tokens = rows[["predicted", "reach"]].clip(lower=1)
    ends = tokens.min(axis=None) / 1.2, tokens.max(axis=None) * 1.2
    for (kind, own), ax in zip(tokens.groupby(kinds), axes, strict=True):
        for model, some in own.groupby(rows["model"], sort=False):
            ax.plot(some["predicted"], some["reach"], label=model, **looks[model])
        ax.plot(ends, ends, color="0.7", linewidth=0.8, zorder=0, label="equal")
        style.log_axis(ax, "x")
        style.log_axis(ax, "y")
        style.title(ax, kind)
        ax.set(xlabel="predicted (tokens)", ylabel="measured (tokens)")
    style.share(axes)
    style.legend(figure, list(looks.items()))
    return figure


def knobs(results: Results) -> Figure:
    rows = knob_rows(results)
    if rows.empty:
        return style.panels(["No knob was measured."])[0]
    groups = rows.groupby(["model", "m"], sort=False)
    panels = [(key, own, knob) for key, own in groups for knob in KNOBS if knob in {*own["knob"]}]
    figure, axes = style.grid(len(panels), columns=2 if len(panels) in (2, 4) else 3)
    for ((model, m), own, knob), ax in zip(panels, axes, strict=True):
        if knob == "max_norm":
            some = own[own["knob"] == knob].sort_values(knob)
            ax.plot(some[knob], some["ball"], label="the paper's ball", **BALL)
            ax.axhline(own["reach"].iloc[0], label="measured with no limit", **UNLIMITED)
        else:
            some = own[own["knob"].isin([knob, "none"])].sort_values(knob)
            ax.plot(some[knob], some["count"], label="the count, an exact bound", **style.BOUND)
        ax.plot(some[knob], some["law"], label="the dimension law", **style.LAW)
        reaches = some["reach"].where(some["reach"] > 0)
        ax.plot(some[knob], reaches, label="measured", **style.look(1))
        style.log_axis(ax, "x", base=2)
        style.log_axis(ax, "y")
        style.title(ax, model, f"m = {m}")
        ax.set(xlabel=KNOBS[knob], ylabel="reach (tokens)")
    style.share(axes)
    style.legend_of(*axes)
    return figure
