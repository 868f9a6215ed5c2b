"""The support's radius, and the bounds that follow from it, against prompt length."""

from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from seqreach.render import style
from seqreach.stages.frame.results import Results
from seqreach.stages.support import analysis
from seqreach.stats import bounds

LENGTH_LABEL = "longest prompt"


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
    style.legend_of(ax)
    figure.colorbar(depth, ax=list(axes.values()), label="relative depth of inner layer", aspect=30)
    return figure


def figure9(results: Results) -> Figure:
    figure, axes = style.panels(results.models("support"))
    for model, ax in axes.items():
        support = results.table("support.csv", model)
        packings = [analysis.packings(results, model, length) for length in support["length"]]
        for index, name in enumerate(("ball", "cone", "ellipsoid")):
            slopes = [bounds.slope(each[name], support["vocab"].iloc[0]) for each in packings]
            ax.plot(support["length"], slopes, label=bounds.NAMES[name], **style.look(index))
        style.log_axis(ax, "x", base=2)
        ax.set(xlabel=LENGTH_LABEL, ylabel="tokens a vector")
    style.legend_of(ax)
    return figure
