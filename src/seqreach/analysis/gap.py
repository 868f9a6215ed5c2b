"""The upper bounds beside what search reached."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from seqreach.analysis import cells, curves, support
from seqreach.analysis.curve_figures import source_look
from seqreach.analysis.curves import Key
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.style import Look
from seqreach.stats import bounds, cones
from seqreach.stats.estimates import Estimate

# The bounds that count prompts, with no assumption about the cells, and the set that each counts.
SET_OF_BOUND = {"ball": "ball", "cone": "cone", "ellipsoid": "box", "bit_count": "bit_count"}
LAW: Look = {"color": style.LAW["color"], "marker": "|", "markersize": 13, "markeredgewidth": 2}
BOUNDS: dict[str, tuple[str, Look]] = {
    "ball": ("the paper's ball bound", {"color": style.GREY, "marker": "<", "markersize": 5}),
    "bit_count": ("bound from the bit count", {"color": "black", "marker": "<", "markersize": 5}),
}


def packings(results: Results, key: Key) -> dict[str, float]:
    """ln P of each bound. That of typed prompts needs no support: P is the number of tokens."""
    if curves.is_typed(results, key[2]):
        return {"typed": math.log(curves.rows(results, key)["prompt_choices"].iloc[0])}
    return support.packings(results, key[0]) if key[0] in results.models("support") else {}


def slope_bounds(results: Results, model: str, key: Key | None = None) -> dict[str, float]:
    """For a family of uniform targets, the bounds count only the tokens that it draws from."""
    found = packings(results, key) if key else support.packings(results, model)
    if not found:
        return {}
    source = results.sources[key[1]] if key else None
    if key and source and source.kind == "random":
        choices = curves.choices(results, key)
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
    per_token = math.log2(curves.choices(results, key))
    reached = curves.families(results)[key].most_per_vector.map(lambda n: n * per_token)
    return name, counted[name] / math.log(2), reached


def uniform_keys(results: Results) -> list[Key]:
    """The families of uniform targets that have a bound."""
    keys = (key for key in curves.families(results) if results.sources[key[1]].kind == "random")
    return [key for key in keys if packings(results, key)]


def witnesses(results: Results, model: str, search: str) -> pd.DataFrame:
    keys = [key for key in curves.families(results) if (key[0], key[2]) == (model, search)]
    rows = pd.concat([curves.rows(results, key) for key in keys])
    return rows[rows["success"] if "success" in rows else rows["bits"].notna()]


def soft_searches(results: Results) -> list[tuple[str, str]]:
    """Each model and search whose witnesses are vectors, and can be held against a support."""
    models = results.models("cramming", "support")
    pairs = [(model, search) for model in models for search in curves.searches(results, model)]
    return [(model, search) for model, search in pairs if not curves.is_typed(results, search)]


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


def overview(results: Results) -> Figure:
    """A row a model, in tokens for each vector."""
    models = results.models("cramming", "support")
    figure, (ax,) = style.grid(1, height=0.75 + 0.3 * len(models))
    keys: dict[str, Look] = {}

    def mark(row: int, value: float, name: str, look: Look) -> None:
        keys[name] = look | {"linestyle": "none"}
        ax.plot(value, row, label=f"{models[row]}, {name}", **keys[name])

    for row, model in enumerate(models):
        families = {
            key: family
            for key, family in curves.families(results).items()
            if key[0] == model and key[2] in curves.soft_searches(results)
        }
        for source in dict.fromkeys(key[1] for key in families):
            own = (family for key, family in families.items() if key[1] == source)
            if (reached := max(max(family.seen_per_vector.values()) for family in own)) > 0:
                name = f"reached: {results.sources[source].title}"
                mark(row, reached, name, source_look(results, source) | {"markersize": 6})
        states, slopes = support.summary(results, model), slope_bounds(results, model)
        law = states["dim"] / cones.uniform_cost(int(states["vocab"]))
        mark(row, law, "dimension law, uniform tokens", LAW)
        for bound, (name, look) in BOUNDS.items():
            mark(row, slopes[bound], name, look)
    if models:
        style.log_axis(ax, "x")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.set_yticks(range(len(models)), [style.wrapped(model, 1.6) for model in models])
    ax.set(xlabel="tokens for each prompt vector", ylim=(len(models) - 0.4, -0.6))
    ax.grid(axis="y", color="0.9")
    style.legend(figure, list(keys.items()))
    return figure
