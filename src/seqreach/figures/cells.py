"""The decoder's cells: a plane through them, their volumes, and products of those volumes."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage

from seqreach.analysis import volumes
from seqreach.analysis.results import Results
from seqreach.figures import style

LABELLED_CELLS = 14
SMALLEST_LABELLED_SHARE = 0.008
FOLDS = (1, 2, 4, 8)


def figure1(results: Results) -> Figure:
    figure, axes = style.panels(results.models, height=4.3)
    for model, ax in axes.items():
        plane = results.table("plane.parquet", model)
        tokens = plane.pivot(index="y", columns="x", values="token")
        largest_first = plane["token"].value_counts().index
        ranks = largest_first.get_indexer(tokens.to_numpy().ravel()).reshape(tokens.shape)
        extent = (plane["x"].min(), plane["x"].max(), plane["y"].min(), plane["y"].max())
        pale = 0.35 + 0.65 * colormaps["tab20"](ranks % 20)
        ax.imshow(pale, origin="lower", extent=extent, interpolation="nearest")
        _label_cells(ax, plane, tokens, LABELLED_CELLS if len(axes) == 1 else 4)
        for anchor in results.table("anchors.csv", model).itertuples():
            ax.plot(anchor.x, anchor.y, "o", color="black", markersize=9)
            ax.text(anchor.x, anchor.y, anchor.prompt, color="w", ha="center", va="center_baseline")
        ax.set(xlabel="first direction in the plane", ylabel="second direction")
    return figure


def _label_cells(ax: Axes, plane: pd.DataFrame, tokens: pd.DataFrame, most: int) -> None:
    """Each label goes at its cell's deepest point, unless another label is there."""
    shares = plane.value_counts(["token", "label"], normalize=True).head(most)
    taken: list[tuple[int, int, int]] = []
    for token, label in shares[shares >= SMALLEST_LABELLED_SHARE].index:
        depth = ndimage.distance_transform_edt(np.pad(tokens.to_numpy() == token, 1))[1:-1, 1:-1]
        row, column = map(int, np.unravel_index(depth.argmax(), depth.shape))
        lines = label.replace("><", ">\n<").split("\n")
        reach = 2 * max(map(len, lines))  # about half the label's width, in grid points
        if any(abs(row - r) < 8 and abs(column - c) < reach + other for r, c, other in taken):
            continue
        taken.append((row, column, reach))
        side = "left" if column < reach else "right" if column > len(tokens) - reach else "center"
        x, y = tokens.columns[column], tokens.index[row]
        ax.text(x, y, "\n".join(lines), ha=side, va="center", fontsize=7, clip_on=True)


def figure3(results: Results) -> Figure:
    model = results.models[0]
    figure, ((left, right),) = style.grid(1, 2, row_height=2.7)
    log_shares = results.log_shares(model)
    for index, n in enumerate(FOLDS):
        values, mass = volumes.product_distribution(log_shares, n)
        ends = values[np.searchsorted(mass.cumsum(), [1e-4, 0.9999])] + [-0.5, 0.5]
        density, edges = np.histogram(values, 40, tuple(ends), weights=mass, density=True)
        left.stairs(
            density, edges, color=style.colour(index), fill=True, alpha=0.6, label=f"n = {n}"
        )
    left.set(title=f"{model}: products of n cell volumes", ylabel="density")
    left.set_xlabel("ln of the share of the box")
    left.legend()
    _draw_median(right, results, model)
    right.set_title("their median against 1 / P")
    right.legend()
    return figure


def figure11(results: Results) -> Figure:
    figure, axes = style.panels(results.models)
    for model, ax in axes.items():
        _draw_median(ax, results, model)
    axes[results.models[0]].legend()
    return figure


def _draw_median(ax: Axes, results: Results, model: str) -> None:
    log_shares, log_packing = results.log_shares(model), results.packings(model)["ellipsoid"]
    log_vocab = np.log(results.support(model)["vocab"])
    crossing = volumes.threshold(log_shares, log_packing)
    n = np.unique(
        np.linspace(1, 1.2 * max(crossing or 0, log_packing / log_vocab, 2), 16).astype(int)
    )
    medians = [volumes.product_quantile(log_shares, each) for each in n]
    ax.plot(n, medians, color=style.colour(0), label="median product")
    ax.plot(n, -n * log_vocab, color=style.colour(1), linestyle="--", label="equal cells")
    ax.axhline(-log_packing, color=style.GREY, linestyle=":", label="1 / P for one vector")
    if crossing:
        ax.plot(crossing, -log_packing, "o", color=style.colour(0))
        where = (crossing, -log_packing)
        ax.annotate(f"n = {crossing}", where, (-4, -11), textcoords="offset points", ha="right")
    ax.set(xlabel="sequence length n (tokens)", ylabel="ln of the share of the box")


def figure10(results: Results) -> Figure:
    figure, axes = style.panels(results.models)
    for model, ax in axes.items():
        counts = results.table("counts.parquet", model)["count"].to_numpy()
        vocab = results.support(model)["vocab"]
        ranks = np.arange(1, len(counts) + 1)
        ax.plot(ranks, counts / counts.sum(), color=style.colour(0), label="counted", zorder=3)
        sampled = np.sort(results.table("volumes.csv", model)["log_share"].to_numpy())[::-1]
        ranks = (np.arange(len(sampled)) + 0.5) * vocab / len(sampled)
        resolved = sampled >= results.settings["cells"]["floor"]
        shares = np.exp(sampled[resolved])
        ax.plot(ranks[resolved], shares, ".", color=style.colour(1), label="importance sampling")
        ax.axhline(1 / vocab, color=style.GREY, linestyle=":", label="equal cells")
        style.log_axis(ax, "x")
        style.log_axis(ax, "y")
        ax.set(xlabel="rank of the cell", ylabel="share of the box")
    axes[results.models[0]].legend(loc="lower left")
    return figure
