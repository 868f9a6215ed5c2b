import math

import numpy as np
import pandas as pd

from seqreach.render.markup import MISSING, OPEN_ENDS, Table, estimate_text, number
from seqreach.settings import Json
from seqreach.stages import published
from seqreach.stages.comparison import analysis
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.tables import heading
from seqreach.stages.results import Results
from seqreach.stages.support import analysis as support
from seqreach.stats import bounds
from seqreach.stats.curves import FAMILY
from seqreach.store.witnesses import MAX_BITS

PAYING_BOUNDS = ("ball", "cone", "ellipsoid", "variable_epsilon", "bit_count")


def table1(results: Results) -> Table:
    data: list[Json] = []
    shown: dict[tuple[str, str, str], dict[str, str]] = {}
    for key, family in cramming.families(results).items():
        model, source, search = key
        natural = search == "paper" and cramming.published_source(results, source) == "pg19"
        for name, bound in analysis.slope_bounds(results, model, key).items():
            column = published.RATIO_COLUMNS.get(name) if natural else None
            theirs = published.value(results, model, column)
            ratio = family.tokens_per_vector.under(bound).columns("ratio")
            row = dict(zip(FAMILY, key, strict=True)) | {"bound": name, "basis": family.basis}
            data.append(row | ratio | {"published": theirs})
            first = {"model": model, "targets": results.sources[source].title}
            text = shown.setdefault((model, source, name), first | {"bound": bounds.NAMES[name]})
            text[f"{search} search"] = estimate_text(ratio, "ratio") + _basis(family.basis)
            if not np.isnan(theirs):
                text["published"] = number(theirs)
    caption = (
        "Each bound over the measured slope, with the slope's 95% interval. With a single m, "
        "n50 / m stands in for the slope. The bounds limit only uniformly random tokens. "
        f"Published ratios are for PG19 and the paper's search. {OPEN_ENDS}"
    )
    return Table(caption, data, list(shown.values()))


def _basis(basis: str) -> str:
    return "" if basis == "slope" else f" ({basis})"


def gap(results: Results) -> Table:
    data, shown = [], []
    for key in analysis.uniform_keys(results):
        name, bits, reached = analysis.gap(results, key)
        row: Json = dict(zip(FAMILY, key, strict=True)) | {"bound": name, "bound_bits": bits}
        row |= reached.columns("reached_bits") | reached.under(bits).columns("gap")
        row |= {"prose_ratio": math.nan, "prose_ratio_low": math.nan, "prose_ratio_high": math.nan}
        prose = cramming.first_key(results, key[0], key[2], "text")
        if prose and (ball := analysis.slope_bounds(results, key[0], prose).get("ball")):
            slope = cramming.families(results)[prose].tokens_per_vector
            row |= slope.under(ball).columns("prose_ratio")
        data.append(row)
        basis = _basis(cramming.families(results)[key].basis)
        shown.append(
            heading(results, row)
            | {"bound, bits": f"{number(bits)} ({bounds.NAMES[name].lower()})"}
            | {"reached, bits": estimate_text(row, "reached_bits") + basis}
            | {"gap": estimate_text(row, "gap")}
            | {"the paper's ratio": estimate_text(row, "prose_ratio")}
        )
    caption = (
        "Like for like: the bits that one prompt vector or token can hold, over the bits of "
        "uniform tokens that search puts in it. A vector's bound is the tightest of ball, cone, "
        "ellipsoid and bit count. The paper's ratio divides the ball bound by the slope on natural "
        "text, which carries fewer bits a token and so flatters the bound."
    )
    return Table(caption, data, shown)


def upper_bounds(results: Results) -> Table:
    data, shown = [], []
    for model in results.models("support"):
        row, found = support.summary(results, model), analysis.slope_bounds(results, model)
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


def precision(results: Results) -> Table:
    data: list[Json] = []
    for model, search in analysis.soft_searches(results):
        found, states = analysis.witnesses(results, model, search), support.summary(results, model)
        paid = support.packings(results, model)
        data.append(
            {"model": model, "search": search, "witnesses": len(found)}
            | {f"bits_{how}": found["bits"].agg(how) for how in ("median", "min", "max")}
            | {"largest_norm": found["norm"].max()}
            | {"beyond_radius": int((found["norm"] > states["radius"]).sum())}
            | {f"paid_{name}": value / states["dim"] / np.log(2) for name, value in paid.items()}
        )
    shown = [
        {name: str(row[name]) for name in ("model", "search", "witnesses")}
        | {"bits needed": _bits(row)}
        | {bounds.NAMES[name]: number(row[f"paid_{name}"]) for name in PAYING_BOUNDS}
        for row in data
    ]
    caption = (
        "The bits a coordinate that witnesses need, as a median and a range, beside the bits that "
        f"each bound pays for. {MAX_BITS + 1} means more than {MAX_BITS}."
    )
    return Table(caption, data, shown)


def _bits(row: Json) -> str:
    text = f"{row['bits_median']:g} ({row['bits_min']:g} to {row['bits_max']:g})"
    return text if row["witnesses"] else MISSING


def containment(results: Results) -> Table:
    data = [_inside(results, *pair) for pair in analysis.soft_searches(results)]
    sets = {"ball": "ball", "cone": "cone", "enclosing_cone": "enclosing cone"}
    sets |= {"box": "box (ellipsoid, variable ε)", "bit_count": "fp16 (bit count)"}
    shown = [
        {name: str(row[name]) for name in ("model", "search", "witnesses")}
        | {title: "not stored" if pd.isna(row[n]) else f"{row[n]:.0f}" for n, title in sets.items()}
        | {"coordinates outside the box": _share(row["coordinates_outside"])}
        for row in data
    ]
    caption = (
        "How many witnesses lie inside the set that each bound counts. A bound says nothing of "
        "prompts outside its set. The cones are taken round the axis of the enclosing one."
    )
    return Table(caption, data, shown)


def _share(share: float) -> str:
    return MISSING if pd.isna(share) else f"{share:.1%}"


def _inside(results: Results, model: str, search: str) -> Json:
    found, states = analysis.witnesses(results, model, search), support.summary(results, model)
    in_ball = found["norm"] <= states["radius"]
    row: Json = {"model": model, "search": search, "witnesses": len(found), "ball": in_ball.sum()}
    row |= dict.fromkeys(["cone", "enclosing_cone", "box", "coordinates_outside"], math.nan)
    places = results.table("containment.csv", model)
    if not places.empty:
        # Merged runs may hold a target at two reaches, of which only the first run's counts.
        own = found.rename(columns={"reach": "n"}).assign(in_ball=in_ball)
        places = own.merge(places, on=["source", "search", "m", "n", "target"])
    if len(places) == len(found) > 0:
        row |= {"box": (places["outside_box"] == 0).sum()}
        row |= {"coordinates_outside": places["outside_box"].mean()}
        for name, opening in [("cone", "angle"), ("enclosing_cone", "enclosing_angle")]:
            if places["angle_to_axis"].notna().all():
                within = places["angle_to_axis"] <= states[opening] / 2
                row[name] = (within & places["in_ball"]).sum()
    return row | {"bit_count": len(found)}  # a witness is rounded to fp16 before it is judged
