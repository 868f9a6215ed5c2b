"""Accessibility against length, and n50 against the number of prompt vectors."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seqreach import labels
from seqreach.analysis import fits, published
from seqreach.analysis.curves import Curve, Family
from seqreach.analysis.results import Results
from seqreach.figures import style


def figure2(results: Results) -> Figure:
    return of_model(results, results.models[0])


def of_model(results: Results, model: str) -> Figure:
    """One row a search: the curves of each source, then their n50."""
    figure, axes = style.grid(len(results.searches), len(results.sources) + 1)
    for search, (*curve_axes, line_ax) in zip(results.searches, axes, strict=True):
        for index, (source, ax) in enumerate(zip(results.sources, curve_axes, strict=True)):
            family, label = results.families[model, source, search], _label(results, source)
            draw_curves(ax, family)
            ax.set_title(f"{label}, {search} search")
            draw_line(line_ax, family, index, label)
        _finish_lines(line_ax, f"n50, {search} search")
        line_ax.legend(loc="upper left")
    handles, names = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 8))
    figure.suptitle(model, fontweight="bold")
    return figure


def figure7(results: Results) -> Figure:
    """The models that share the first one's family: its name up to the first hyphen."""
    family = results.models[0].split("-")[0]
    return _compare(results, [name for name in results.models if name.split("-")[0] == family])


def figure8(results: Results) -> Figure:
    return _compare(results, results.models)


def _compare(results: Results, models: list[str]) -> Figure:
    panels = list(product(results.searches, results.sources))
    rows = 1 if len(panels) <= 2 else len(results.searches)
    figure, axes = style.grid(rows, len(panels) // rows, row_height=2.0)
    for (search, source), ax in zip(panels, axes.flat, strict=True):
        for index, model in enumerate(models):
            draw_line(ax, results.families[model, source, search], index, model)
        _finish_lines(ax, f"{_label(results, source)}, {search} search")
    handles, names = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 6))
    return figure


def published_lines() -> Figure:
    figure, (axes,) = style.grid(1, 2, row_height=3.2)
    lines, n50 = published.lines(), published.n50()
    for ax, (source, title) in zip(
        axes, [("pg19", "PG19"), ("words", "random words")], strict=True
    ):
        for index, line in enumerate(lines[lines["source"] == source].itertuples()):
            points = n50[(n50["source"] == source) & (n50["model"] == line.model)]
            look = _look(index)
            ax.plot(points["m"], points["n50"], linestyle="none", label=line.model, **look)
            ax.plot(points["m"], line.slope * points["m"] + line.intercept, color=look["color"])
        _finish_lines(ax, title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("Published values (Meyer, Michelessa, Chaux and Tan), not measured here")
    return figure


def _label(results: Results, source: str) -> str:
    return labels.readable(results.sources[source]["label"])


def _look(index: int) -> dict[str, Any]:
    # Past the palette's end the markers shift, so that no two models look the same.
    return {
        "color": style.colour(index),
        "marker": style.marker(index + index // len(style.COLOURS)),
    }


def draw_sigmoid(ax: Axes, curve: Curve, colour: str) -> None:
    if curve.fit.status == "crossed":
        n = np.linspace(curve.lengths[0], curve.lengths[-1], 400)
        ax.plot(n, fits.sigmoid(n, curve.fit.n50, curve.fit.steepness), color=colour)
    else:
        ax.plot(curve.lengths, curve.rates, color=colour, linestyle=":")


def draw_curves(ax: Axes, family: Family) -> None:
    ax.axhline(0.5, color="0.85", linewidth=0.8, zorder=0)
    for index, (m, curve) in enumerate(family.curves.items()):
        ax.plot(curve.lengths, curve.rates, linestyle="none", label=f"m = {m}", **_look(index))
        draw_sigmoid(ax, curve, style.colour(index))
    ax.set(xlabel="target length n (tokens)", ylabel="share reached", ylim=(-0.04, 1.04))
    ax.set_xlim(left=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def draw_line(ax: Axes, family: Family, index: int, label: str) -> None:
    look, crossing = _look(index), family.crossing
    m = np.array(list(crossing))
    ax.plot(
        m, [curve.fit.n50 for curve in crossing.values()], linestyle="none", label=label, **look
    )
    ax.plot(m, family.line.slope * m + family.line.intercept, color=look["color"])
    for each, curve in family.curves.items():
        ends = curve.lengths[0], curve.lengths[-1]
        low, high = curve.n50.interval
        ax.vlines(each, *np.clip([low, high], *ends), color=look["color"], linewidth=0.9)
        # An arrowhead marks an n50, or an end of its interval, beyond the measured lengths.
        for end, beyond, arrowhead in [(ends[0], -np.inf, 7), (ends[1], np.inf, 6)]:
            if beyond in (curve.fit.n50, low, high):
                ax.plot(each, end, marker=arrowhead, color=look["color"], markersize=4)


def _finish_lines(ax: Axes, title: str) -> None:
    low, high = ax.dataLim.intervalx
    ax.set(
        title=title, xlabel="prompt vectors m", ylabel="n50 (tokens)", xlim=(low - 0.4, high + 0.4)
    )
    ax.set_ylim(0, 1.25 * ax.dataLim.ymax)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
