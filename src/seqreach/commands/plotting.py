"""The plot of one result."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.render import labels
from seqreach.stats.quantiles import share_reached as estimate


def share_reached(table: DataFrame, title: str, is_predicted: bool, ax: Axes | None) -> Figure:
    """With pyplot, so that a notebook shows it, and several results can share one `ax`."""
    if "reach" not in table:
        raise SeqreachError("a prediction from constants has no targets to plot")
    ax = ax or pyplot.subplots(figsize=(6, 3.6), layout="constrained")[1]
    reaches = table["reach"].to_numpy()
    censored = np.asarray(table.get("censored", table.get("success", False)), dtype=bool)
    censored = np.broadcast_to(censored, reaches.shape)
    lengths = np.arange(reaches.max() + 1 + (not censored[reaches.argmax()]))
    shares = estimate(reaches, censored, lengths)
    (line,) = ax.step(lengths, shares, where="pre", label=labels.readable(title))
    ends = reaches[censored]
    ax.plot(ends, shares[ends], "x", color=line.get_color(), label="_ran out of text")
    reached = "predicted to be reached" if is_predicted else "reached"
    ax.set(xlabel="target length n (tokens)", ylabel=f"share {reached}", ylim=(-0.04, 1.04))
    for text in ax.legend(fontsize="small", loc="lower left").get_texts():
        text.set_parse_math(False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
