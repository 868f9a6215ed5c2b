"""The tables that set the upper bounds beside what search reached."""

import math

import numpy as np
import pandas as pd

from seqreach.analysis import curves, published, support
from seqreach.analysis import gap as comparing
from seqreach.analysis.curves import Key, heading
from seqreach.analysis.results import Results
from seqreach.render.markup import (
    MISSING,
    OPEN_ENDS,
    ColumnSpec,
    Table,
    estimate_text,
    number,
    percent,
)
from seqreach.stats import bounds
from seqreach.stats.estimates import Estimate
from seqreach.stats.families import FAMILY
from seqreach.store.spaces import MAX_BITS

PAYING_BOUNDS = ("ball", "cone", "ellipsoid", "variable_epsilon", "bit_count")


def table1(results: Results) -> Table:
    rows, shown_rows = [], []
    for key, family in curves.families(results).items():
        slopes = comparing.slope_bounds(results, key[0], key)
        ours = {name: family.tokens_per_vector.under(bound) for name, bound in slopes.items()}
        theirs = published_ratios(results, key)
        like_for_like = theirs if key[2] == "paper" else {}
        whose = dict(zip(FAMILY, key, strict=True))
        for name, ratio in ours.items():
            row = whose | {"bound": name, "basis": family.basis} | ratio.columns("ratio")
            rows.append(row | {"published": like_for_like.get(name, math.nan)})
        if ours and curves.is_first(results, key[2]) and _is_shown(results, key[0], key[2]):
            shown_rows.append(whose | {"basis": family.basis} | _ratio_texts(ours))
        if ours and theirs and key == _nearest_to_the_paper(results, key[0]):
            texts = {name: number(ratio) for name, ratio in theirs.items()}
            shown_rows.append(whose | {"search": "published", "basis": family.basis} | texts)
    caption = (
        "Each bound over the measured slope, or over n50 / m where there is a single m. The ratios "
        "of a row share that divisor, so only the first shows its 95% interval. The file "
        "table1.csv has the others, and any further decoding. The bounds limit only uniformly "
        "random tokens. Published "
        f"ratios are for PG19 and the paper's search, rescaled to our kind of divisor. {OPEN_ENDS}"
    )
    columns = heading(results) | {"over": "basis"}
    columns |= {title: name for name, title in bounds.NAMES.items()}
    return Table(caption, rows, columns, pd.DataFrame(shown_rows))


def _is_shown(results: Results, model: str, search: str) -> bool:
    """To people. The CSV also has the searches of a sweep."""
    return search in curves.outside_sweeps(results, curves.searches(results, model))


def _nearest_to_the_paper(results: Results, model: str) -> Key | None:
    """The curves that the model's published row follows."""
    searches = ("paper", curves.our_search(results, model))
    return next(filter(None, (curves.first_key(results, model, s, "text") for s in searches)), None)


def published_ratios(results: Results, key: Key) -> dict[str, float]:
    """The paper's Table 1, over its own n50 / m wherever ours is over that."""
    (model, source, _), family = key, curves.families(results)[key]
    if curves.published_source(results, source) != "pg19":
        return {}
    scale, m = 1.0, int(family.m[0])
    if family.basis != "slope":
        n50 = curves.published_n50(results, model, source).get(m, math.nan)
        scale = published.value(results, model, "table1_slope") / (n50 / m)
    columns = published.RATIO_COLUMNS.items()
    found = {name: scale * published.value(results, model, column) for name, column in columns}
    return {name: ratio for name, ratio in found.items() if not math.isnan(ratio)}


def _ratio_texts(ratios: dict[str, Estimate]) -> dict[str, str]:
    """The first with its interval. A ratio that has no value shows what is known of it."""
    return {
        name: number(ratio.value)
        if index and math.isfinite(ratio.value)
        else estimate_text(ratio.value, *ratio.interval)
        for index, (name, ratio) in enumerate(ratios.items())
    }


def gap(results: Results) -> Table:
    rows, families = [], curves.families(results)
    for key in comparing.uniform_keys(results):
        name, bits, reached = comparing.gap(results, key)
        ratio, prose = Estimate(math.nan), curves.first_key(results, key[0], key[2], "text")
        if prose and (ball := comparing.slope_bounds(results, key[0], prose).get("ball")):
            ratio = families[prose].tokens_per_vector.under(ball)
        row = dict(zip(FAMILY, key, strict=True)) | {"bound": name, "bound_bits": bits}
        if reached.value == -math.inf:  # most targets reached nothing, at every m
            reached = Estimate(0.0, reached.draws)
        row["m"] = families[key].fullest_m
        row |= reached.columns("reached_bits") | reached.under(bits).columns("gap")
        rows.append(row | ratio.columns("prose_ratio"))
    caption = (
        "The bits that one prompt vector or token can hold, over the most bits of uniform tokens "
        "that search put in one, at any m. A vector's bound is the tightest of ball, cone, "
        "ellipsoid and bit count whose set holds every witness. The last column is the ball's "
        "bound over the slope on natural text."
    )
    columns: dict[str, ColumnSpec] = {
        "bound, bits": lambda r: f"{number(r['bound_bits'])} ({bounds.NAMES[r['bound']].lower()})",
        "reached, bits": "reached_bits",
        "at m": "m",
    }
    return Table(
        caption,
        rows,
        heading(results) | columns | {"gap": "gap", "ball / natural text": "prose_ratio"},
    )


def upper_bounds(results: Results) -> Table:
    rows, epsilon = [], results.description.epsilon
    for model in results.models("support"):
        row, found = support.summary(results, model), comparing.slope_bounds(results, model)
        forever = bounds.log10_any_length(row["dim"], row["vocab"], row["radius"], epsilon)
        decay = np.log10(row["vocab"])
        rows.append({"model": model, **found, "log10_decay": decay, "log10_any_length": forever})
    caption = (
        f"Upper bounds on the slope, in tokens for each prompt vector, at ε = {epsilon:g}. "
        "The last column is the threshold for prompts of any length, with q = 1."
    )
    columns = {"model": "model"} | {title: name for name, title in bounds.NAMES.items()}
    return Table(caption, rows, columns | {"log10 length, any prompt": "log10_any_length"})


def precision(results: Results) -> Table:
    rows = []
    for model, search in comparing.soft_searches(results):
        found, states = comparing.witnesses(results, model, search), support.summary(results, model)
        paid = support.packings(results, model)
        rows.append(
            {"model": model, "search": search, "witnesses": len(found)}
            | {f"bits_{how}": found["bits"].agg(how) for how in ("median", "min", "max")}
            | {"largest_norm": found["norm"].max()}
            | {"beyond_radius": int((found["norm"] > states["radius"]).sum())}
            | {f"paid_{name}": value / states["dim"] / np.log(2) for name, value in paid.items()}
        )
    caption = (
        "The bits per coordinate that witnesses need, as a median and a range, beside those that "
        f"each bound pays for. {MAX_BITS + 1} means more than {MAX_BITS}."
    )
    paying = {bounds.NAMES[name]: f"paid_{name}" for name in PAYING_BOUNDS}
    return Table(caption, rows, _whose(results) | {"bits needed": _bits} | paying)


def _whose(results: Results) -> dict[str, ColumnSpec]:
    return {"model": "model", "search": heading(results)["search"], "witnesses": "witnesses"}


def _bits(row: pd.Series) -> str:
    text = f"{row['bits_median']:g} ({row['bits_min']:g} to {row['bits_max']:g})"
    return text if row["witnesses"] else MISSING


def containment(results: Results) -> Table:
    def count(name: str) -> ColumnSpec:
        return lambda row: "not stored" if pd.isna(row[name]) else f"{row[name]:.0f}"

    rows: list[dict] = [
        {"model": model, "search": search} | comparing.inside(results, model, search)
        for model, search in comparing.soft_searches(results)
    ]
    sets = {"ball": "ball", "cone": "cone", "enclosing_cone": "enclosing cone"}
    sets |= {"box": "box (ellipsoid, variable ε)", "bit_count": "fp16 (bit count)"}
    columns = _whose(results) | {title: count(name) for name, title in sets.items()}
    columns["coordinates outside the box"] = percent("coordinates_outside")
    caption = (
        "How many witnesses lie inside the set that each bound counts. A bound says nothing of "
        "prompts outside its set. The cones are taken round the axis of the enclosing one."
    )
    shown_rows = [row for row in rows if _is_shown(results, row["model"], row["search"])]
    return Table(caption, rows, columns, pd.DataFrame(shown_rows))
