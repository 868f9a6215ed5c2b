"""The decoder's cells: a plane through them, their volumes, and products of those volumes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import ndimage

from seqreach.analysis import cells, support
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.stats import volumes

LABELLED_CELLS = 14
SMALLEST_LABELLED_SHARE = 0.008
PLACES_TRIED = 12
FOLDS = (1, 2, 4, 8)


def figure1(results: Results) -> Figure:
    figure, axes = style.panels(results.models("cells", "support"), height=4.3)
    tints = np.array([to_rgb(colour) for colour in style.COLOURS])
    tints = np.concatenate([1 - strength * (1 - tints) for strength in (0.45, 0.2)])
    drawn = []
    for model, ax in axes.items():
        plane = results.table("plane.parquet", model)
        tokens = plane.pivot(index="y", columns="x", values="token")
        grid, largest_first = tokens.to_numpy(), plane["token"].value_counts().index
        image = tints[largest_first.get_indexer(grid.ravel()).reshape(grid.shape) % len(tints)]
        image[ndimage.maximum_filter(grid, 2) != ndimage.minimum_filter(grid, 2)] = 1  # borders
        extent = (plane["x"].min(), plane["x"].max(), plane["y"].min(), plane["y"].max())
        ax.imshow(image, origin="lower", extent=extent, interpolation="nearest")
        disc = {"boxstyle": "circle,pad=0.15", "color": "black"}
        anchors = [
            ax.text(
                a.x, a.y, a.prompt, color="w", size="small", ha="center", va="center", bbox=disc
            )
            for a in results.table("anchors.csv", model).itertuples()
        ]
        ax.set(xlabel="first direction", ylabel="second direction")
        drawn.append((ax, plane, tokens, anchors))
    figure.draw_without_rendering()  # labels are placed by their size on the finished panels
    for panel in drawn:
        _label_cells(*panel)
    return figure


def _label_cells(ax: Axes, plane: pd.DataFrame, tokens: pd.DataFrame, anchors: list[Text]) -> None:
    """Each label goes to the deepest point of its cell at which it covers nothing."""
    taken = [anchor.get_window_extent().padded(4) for anchor in anchors]
    shares = plane.value_counts(["token", "label"], normalize=True).head(LABELLED_CELLS)
    inches = ax.bbox.width / ax.figure.dpi
    for token, label in shares[shares >= SMALLEST_LABELLED_SHARE].index:
        depth = ndimage.distance_transform_edt(np.pad(tokens.to_numpy() == token, 1))[1:-1, 1:-1]
        words = style.wrapped(label, inches / 2, as_is=True)
        text = ax.text(0, 0, words, size="small", ha="center", va="center", in_layout=False)
        for _ in range(PLACES_TRIED):
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            text.set_position((tokens.columns[column], tokens.index[row]))
            box = text.get_window_extent().padded(1)
            inside = ax.bbox.contains(*box.p0) and ax.bbox.contains(*box.p1)
            if depth.max() > 1 and inside and not box.count_overlaps(taken):
                taken.append(box)
                break
            depth[max(row - 10, 0) : row + 10, max(column - 10, 0) : column + 10] = 0
        else:
            text.remove()


def figure3(results: Results) -> Figure:
    model = results.models("cells", "support")[0]
    figure, (left, right) = style.grid(2, height=2.7)
    log_shares = cells.log_shares(results, model)
    for index, n in enumerate(FOLDS):
        values, mass = volumes.product_distribution(log_shares, n)
        ends = values[np.searchsorted(mass.cumsum(), [1e-4, 0.9999])] + [-0.5, 0.5]
        density, edges = np.histogram(values, 40, tuple(ends), weights=mass, density=True)
        left.stairs(
            density, edges, color=style.colour(index), fill=True, alpha=0.6, label=f"n = {n}"
        )
    style.title(left, model, "products of n cell volumes")
    left.set(xlabel="ln of the share of the box", ylabel="density")
    left.legend()
    _draw_median(right, results, model)
    style.title(right, "their median against 1 / P")
    right.legend()
    return figure


def figure11(results: Results) -> Figure:
    figure, axes = style.panels(results.models("cells", "support"))
    for model, ax in axes.items():
        _draw_median(ax, results, model)
    style.legend_of(ax)
    return figure


def _draw_median(ax: Axes, results: Results, model: str) -> None:
    log_shares, log_packing = (
        cells.log_shares(results, model),
        support.packings(results, model)["ellipsoid"],
    )
    log_vocab = np.log(support.summary(results, model)["vocab"])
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
    ax.set(xlabel="length n (tokens)", ylabel="ln of the share")


def figure10(results: Results) -> Figure:
    figure, axes = style.panels(results.models("cells", "support"))
    for model, ax in axes.items():
        counts = results.table("counts.parquet", model)["count"].to_numpy()
        vocab = support.summary(results, model)["vocab"]
        ranks = np.arange(1, len(counts) + 1)
        ax.plot(ranks, counts / counts.sum(), color=style.colour(0), label="counted", zorder=3)
        sampled = np.sort(results.table("volumes.csv", model)["log_share"].to_numpy())[::-1]
        ranks = (np.arange(len(sampled)) + 0.5) * vocab / len(sampled)
        resolved = sampled >= results.description.cells.floor
        shares = np.exp(sampled[resolved])
        ax.plot(ranks[resolved], shares, ".", color=style.colour(1), label="importance sampling")
        ax.axhline(1 / vocab, color=style.GREY, linestyle=":", label="equal cells")
        style.log_axis(ax, "x")
        style.log_axis(ax, "y")
        ax.set(xlabel="rank of the cell", ylabel="share of the box")
    style.share(axes.values())
    style.legend_of(ax)
    return figure
