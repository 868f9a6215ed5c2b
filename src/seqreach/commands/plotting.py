"""The plots of one result."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.render import labels
from seqreach.stats.quantiles import share_reached as estimate

MOST_NAMED = 40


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
    return _figure_of(ax)


def evidence(table: DataFrame, needed: float, title: str, ax: Axes | None) -> Figure:
    """One bar a row, in the table's order. Many rows are numbered and not named."""
    count = len(table)
    size = (6, 1.8 + 0.22 * min(count, MOST_NAMED))
    ax = ax or pyplot.subplots(figsize=size, layout="constrained")[1]
    places, bits = np.arange(1, count + 1), table["evidence_bits"]
    ax.barh(places, bits, color=np.where(bits >= needed, "C3", "0.6"))
    if table["known"].notna().all():
        ax.axvline(needed, color="black", linestyle="--", label=f"known from {needed:.1f} bits")
        ax.legend(fontsize="small")
    if count <= MOST_NAMED:
        ax.set_yticks(places, map(labels.readable, table["name"]), parse_math=False)
    else:
        ax.set_ylabel("row")
    ax.set(xlabel="evidence that the model holds the secret (bits)", ylim=(count + 0.6, 0.4))
    ax.set_title(labels.readable(title), fontsize="small", parse_math=False)
    return _figure_of(ax)


def _figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
