"""Bounds that are fit to be compared with one family of curves."""

import math

import pandas as pd

from seqreach.stages.cells import analysis as cells
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.analysis import Key
from seqreach.stages.frame.results import Results
from seqreach.stages.support import analysis as support
from seqreach.stats import bounds
from seqreach.stats.estimates import Estimate

# The bounds that count prompts, with no assumption about the cells, and the set that each counts.
SET_OF_BOUND = {"ball": "ball", "cone": "cone", "ellipsoid": "box", "bit_count": "bit_count"}


def packings(results: Results, key: Key) -> dict[str, float]:
    """ln P of each bound. That of typed prompts needs no support: P is the number of tokens."""
    if cramming.is_typed(results, key[2]):
        return {"typed": math.log(cramming.rows(results, key)["prompt_choices"].iloc[0])}
    return support.packings(results, key[0]) if key[0] in results.models("support") else {}


def slope_bounds(results: Results, model: str, key: Key | None = None) -> dict[str, float]:
    """For a family of uniform targets, the bounds count only the tokens that it draws from."""
    found = packings(results, key) if key else support.packings(results, model)
    if not found:
        return {}
    source = results.sources[key[1]] if key else None
    if key and source and source.kind == "random":
        choices = cramming.choices(results, key)
    else:
        typed = "typed" in found
        choices = (
            round(math.exp(found["typed"])) if typed else support.summary(results, model)["vocab"]
        )
    slopes = {name: bounds.slope(value, choices) for name, value in found.items()}
    # The cell volumes are those of the whole vocabulary, which says nothing of a subset.
    if "ellipsoid" in found and model in results.models("cells") and not (source and source.subset):
        slopes["ellipsoid_cells"] = cells.mean_log_share(results, model).slopes(found["ellipsoid"])[
            0
        ]
    return {name: slopes[name] for name in bounds.NAMES if name in slopes}


def gap(results: Results, key: Key) -> tuple[str, float, Estimate]:
    """The tightest bound whose set holds every witness, its bits, and the bits reached."""
    counted = packings(results, key)
    if "typed" not in counted:
        held = inside(results, key[0], key[2])
        names = (name for name, own in SET_OF_BOUND.items() if held[own] == held["witnesses"])
        counted = {name: counted[name] for name in names}
    name = min(counted, key=lambda name: counted[name])
    per_token = math.log2(cramming.choices(results, key))
    reached = cramming.families(results)[key].most_per_vector.map(lambda n: n * per_token)
    return name, counted[name] / math.log(2), reached


def uniform_keys(results: Results) -> list[Key]:
    """The families of uniform targets that have a bound."""
    keys = (key for key in cramming.families(results) if results.sources[key[1]].kind == "random")
    return [key for key in keys if packings(results, key)]


def witnesses(results: Results, model: str, search: str) -> pd.DataFrame:
    keys = [key for key in cramming.families(results) if (key[0], key[2]) == (model, search)]
    rows = pd.concat([cramming.rows(results, key) for key in keys])
    return rows[rows["success"] if "success" in rows else rows["bits"].notna()]


def soft_searches(results: Results) -> list[tuple[str, str]]:
    """Each model and search whose witnesses are vectors, and can be held against a support."""
    models = results.models("cramming", "support")
    pairs = [(model, search) for model in models for search in cramming.searches(results, model)]
    return [(model, search) for model, search in pairs if not cramming.is_typed(results, search)]


def inside(results: Results, model: str, search: str) -> dict[str, float]:
    """How many witnesses there are, and how many each bound's set holds; NaN if not stored."""
    found, states = witnesses(results, model, search), support.summary(results, model)
    in_ball = found["norm"] <= states["radius"]
    counts = {"witnesses": len(found), "ball": in_ball.sum()}
    counts |= dict.fromkeys(["cone", "enclosing_cone", "box", "coordinates_outside"], math.nan)
    places = results.table("containment.csv", model)
    if not places.empty:
        # Merged runs may hold a target at two reaches, of which only the first run's counts.
        own = found.rename(columns={"reach": "n"}).assign(in_ball=in_ball)
        places = own.merge(places, on=["source", "search", "m", "n", "target"])
    if len(places) == len(found) > 0:
        counts["box"] = (places["outside_box"] == 0).sum()
        counts["coordinates_outside"] = places["outside_box"].mean()
        for name, opening in [("cone", "angle"), ("enclosing_cone", "enclosing_angle")]:
            if places["angle_to_axis"].notna().all():
                within = places["angle_to_axis"] <= states[opening] / 2
                counts[name] = (within & places["in_ball"]).sum()
    return counts | {"bit_count": len(found)}  # a witness is rounded to fp16 before it is judged
