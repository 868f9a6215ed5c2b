"""A model's sampled support, and the bounds that follow from it."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from seqreach.analysis import published
from seqreach.analysis.results import Results, remembered
from seqreach.render import style
from seqreach.render.markup import Table
from seqreach.stats import bounds

LENGTH_LABEL = "longest prompt"


def summary(results: Results, model: str, length: int | None = None) -> pd.Series:
    """Over prompts up to `length`; by default over all."""
    rows = results.table("support.csv", model).set_index("length", drop=False)
    return rows.loc[length or rows.index.max()]


@remembered
def packings(results: Results, model: str, length: int | None = None) -> dict[str, float]:
    row, ranges = summary(results, model, length), results.table("ranges.parquet", model)
    ranges = ranges[ranges["length"] == row["length"]]
    box = ranges["low"].to_numpy(), ranges["high"].to_numpy()
    angles = row["angle"], row["enclosing_angle"]
    return bounds.packings(row["dim"], row["radius"], results.description.epsilon, *angles, box)


def table2(results: Results) -> Table:
    rows = [
        dict(summary(results, model))
        | {f"published_{key}": published.value(results, model, key) for key in ("radius", "angle")}
        for model in results.models("support")
    ]
    columns = {"model": "model", "d": "dim", "V": "vocab", "states": "states", "r": "radius"}
    columns |= {"published r": "published_radius", "θ": "angle", "published θ": "published_angle"}
    caption = (
        "The sampled support: its radius r, the largest angle θ between two states, and the "
        "opening of a cone that holds them all. Angles are in radians."
    )
    return Table(caption, rows, columns | {"enclosing θ": "enclosing_angle"})


def figure5(results: Results) -> Figure:
    figure, axes = style.panels(results.models("support"))
    depth = ScalarMappable(Normalize(0, 1), colormaps["viridis"])
    for model, ax in axes.items():
        *inner, (_, final) = results.table("layers.csv", model).groupby("layer")
        for layer, rows in inner:
            ax.plot(rows["length"], rows["radius"], color=depth.cmap(layer / len(inner)), lw=0.9)
        ax.plot(final["length"], final["radius"], "o-", color="black", label="final states: r")
        style.log_axis(ax, "x", base=2)
        style.log_axis(ax, "y")
        ax.set(xlabel=LENGTH_LABEL, ylabel="largest coordinate")
    style.share(axes.values())
    style.legend_of(ax)
    figure.colorbar(depth, ax=list(axes.values()), label="relative depth of inner layer", aspect=30)
    return figure


def figure9(results: Results) -> Figure:
    figure, axes = style.panels(results.models("support"))
    for model, ax in axes.items():
        support = results.table("support.csv", model)
        counts = [packings(results, model, length) for length in support["length"]]
        for index, name in enumerate(("ball", "cone", "ellipsoid")):
            slopes = [bounds.slope(each[name], support["vocab"].iloc[0]) for each in counts]
            ax.plot(support["length"], slopes, label=bounds.NAMES[name], **style.look(index))
        style.log_axis(ax, "x", base=2)
        ax.set(xlabel=LENGTH_LABEL, ylabel="tokens per vector", ylim=(0, 1.1 * ax.dataLim.ymax))
    style.share(axes.values())
    style.legend_of(ax)
    return figure
