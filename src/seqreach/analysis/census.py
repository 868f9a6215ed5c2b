"""The exact number of outputs from one token."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.markup import ColumnSpec, Table


def census(results: Results) -> Table:
    rows = results.table("census.csv")
    share = np.log10(rows["outputs"]) - rows["length"] * np.log10(rows["vocab"])
    columns: dict[str, ColumnSpec] = {
        "model": "model",
        "length": "length",
        "prompts": lambda row: f"{row['prompts']:,}",
        "different outputs": lambda row: f"{row['outputs']:,}",
        "near-ties": lambda row: f"{row['near_ties']:,}",
        "log10 of their share of all sequences": lambda row: f"{row['log10_share']:.1f}",
    }
    caption = (
        "Greedy decoding from every ordinary token. Near-ties are the prompts whose output so far "
        "hangs on rounding: on another machine the count may move by that much."
    )
    return Table(caption, rows.assign(log10_share=share), columns)


def exact_count(results: Results) -> Figure:
    figure, axes = style.panels(results.models("census"))
    for model, ax in axes.items():
        rows = results.table("census.csv", model)
        ax.plot(rows["length"], rows["outputs"], label="different outputs", **style.look(0))
        ax.axhline(rows["prompts"].iloc[0], color=style.GREY, linestyle=":", label="prompts")
        style.log_axis(ax, "y")
        ax.set(xlabel="output length (tokens)", ylabel="count")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.share(axes.values())
    style.legend_of(ax)
    return figure
