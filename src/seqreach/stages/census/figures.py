from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seqreach.render import style
from seqreach.stages.frame.results import Results


def exact_count(results: Results) -> Figure:
    figure, axes = style.panels(results.models("census"))
    for model, ax in axes.items():
        rows = results.table("census.csv", model)
        ax.plot(rows["length"], rows["outputs"], label="different outputs", **style.look(0))
        ax.axhline(rows["prompts"].iloc[0], color=style.GREY, linestyle=":", label="prompts")
        style.log_axis(ax, "y")
        ax.set(xlabel="output length (tokens)", ylabel="count")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend_of(ax)
    return figure
