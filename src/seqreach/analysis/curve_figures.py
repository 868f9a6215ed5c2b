"""Accessibility against length, and n50 against the length of the prompt."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seqreach.analysis import curves, published
from seqreach.analysis.curves import Key
from seqreach.analysis.results import Results
from seqreach.render import labels, style
from seqreach.render.style import Look
from seqreach.stats import fits
from seqreach.stats.curves import Curve, Reaches
from seqreach.stats.families import Family, curve_rows

LOG_AXIS_FROM = 10  # the ratio of the largest x to the smallest
PUBLISHED: Look = {"linestyle": "--", "linewidth": 0.9, "markerfacecolor": "none"}
PUBLISHED |= {"markersize": 6.5, "zorder": 3}  # a ring round any point of ours in the same place
PUBLISHED_KEY = (
    "published (PG19 or words, the paper's search)",
    PUBLISHED | {"color": style.GREY, "marker": "o"},
)


def source_look(results: Results, source: str) -> Look:
    return style.look(list(results.sources).index(source))


def figure2(results: Results, model: str | None = None) -> Figure:
    model = model or results.models("cramming")[0]
    searches = curves.outside_sweeps(results, curves.searches(results, model))
    return _of_model(
        results, model, [s for s in searches if curves.is_first(results, s)] or searches
    )


def reproduced(results: Results) -> Figure:
    """The paper's search alone, on the first model that has it."""
    model = next((key[0] for key in curves.families(results) if key[2] == "paper"), None)
    return _of_model(results, model, ["paper"]) if model else style.panels(["No results."])[0]


def _of_model(results: Results, model: str, searches: list[str]) -> Figure:
    """For each search: the curves of each source, and their n50 if there is more than one m."""
    every = curves.families(results).items()
    families = {key: family for key, family in every if key[0] == model and key[2] in searches}
    sources = list(dict.fromkeys(key[1] for key in families))
    all_m = sorted({m for family in families.values() for m in family.curves})
    measured = {s: [each for each in sources if (model, each, s) in families] for s in searches}
    lined = {s: [x for x in measured[s] if len(families[model, x, s].curves) > 1] for s in searches}
    by_search = {s: [*measured[s], *[None] * bool(lined[s])] for s in searches}
    panels = [(search, shown) for search, own in by_search.items() for shown in own]
    widths = {len(own) for own in by_search.values()}
    # A row holds one search if all have equally many sources.
    columns = widths.pop() if len(widths) == 1 else style.columns_for(len(panels))
    figure, axes = style.grid(len(panels), columns)
    has_published, lines = False, []
    for (search, shown), ax in zip(panels, axes, strict=True):
        title = f"search: {curves.search_title(results, model, search)}"
        if shown is not None:
            has_published |= _draw_curves(ax, results, (model, shown, search), all_m)
            style.title(ax, results.sources[shown].title, title)
            continue
        for source in lined[search]:
            key, look = (model, source, search), source_look(results, source)
            _draw_line(ax, families[key], look)
            style.name_lines(ax, results.sources[source].title)
            has_published |= _draw_published_line(ax, results, key, look)
        _finish_lines(ax, "n50", title, curves.is_typed(results, search))
        if not curves.is_typed(results, search):
            lines.append(ax)
    style.share(lines)
    keys = [(f"m = {m}", style.shade(index, len(all_m))) for index, m in enumerate(all_m)]
    in_lines = (s for s in sources if any(s in own for own in lined.values()))
    keys += [(results.sources[s].title, source_look(results, s)) for s in in_lines]
    style.legend(figure, [*keys, PUBLISHED_KEY] if has_published else keys)
    room = 0.8 * figure.get_figwidth()  # bold letters are wider
    figure.suptitle(style.wrapped(model, room), fontweight="bold")
    return figure


def figure7(results: Results) -> Figure:
    """The models that share the first one's family: its name up to the first hyphen."""
    models = results.models("cramming")
    return _compare(results, [n for n in models if n.split("-")[0] == models[0].split("-")[0]])


def figure8(results: Results) -> Figure:
    return _compare(results, results.models("cramming"))


def _compare(results: Results, models: list[str]) -> Figure:
    """A panel a source, with all searches on its one axis. Typed prompts have another m."""
    searches = [search for search in curves.searches(results) if curves.is_first(results, search)]
    keys = [key for key in curves.families(results) if key[0] in models and key[2] in searches]
    keys = [key for key in keys if len(curves.families(results)[key].curves) > 1] or keys
    models, searches = (
        [x for x in xs if any(x == k[i] for k in keys)] for xs, i in [(models, 0), (searches, 2)]
    )
    places = {key: (curves.is_typed(results, key[2]), key[1]) for key in keys}
    panels = sorted(dict.fromkeys(places.values()), key=lambda place: place[0])
    figure, axes = style.grid(len(panels), columns=2 if len(panels) in (0, 1, 2, 4) else 3)
    every_model = results.models("cramming")
    has_published = False
    for key, place in places.items():
        ax, look = axes[panels.index(place)], style.look(every_model.index(key[0]))
        _draw_line(ax, curves.families(results)[key], look | style.stroke(searches.index(key[2])))
        style.name_lines(ax, f"{key[0]}, {key[2]} search")
        has_published |= _draw_published_line(ax, results, key, look)
    for (typed, source), ax in zip(panels, axes, strict=True):
        _finish_lines(ax, results.sources[source].title, typed=typed)
    legend = [(model, {"color": style.colour(every_model.index(model))}) for model in models]
    legend += [
        (f"{s} search", {"color": style.GREY} | style.stroke(i)) for i, s in enumerate(searches)
    ]
    style.legend(figure, [*legend, PUBLISHED_KEY] if has_published else legend)
    return figure


def sweep(results: Results) -> Figure:
    """A panel for each source and search, and in it a line for each m."""
    xs = {model.name: model.x for model in results.description.models if model.x is not None}
    rows = curve_rows(curves.families(results)).query("model in @xs")
    rows = rows.assign(x=rows["model"].map(xs))
    panels, every_m = list(rows.groupby(["source", "search"], sort=False)), sorted(set(rows["m"]))
    figure, axes = style.grid(len(panels), style.columns_for(len(panels)), height=2.6)
    looks = {m: style.shade(index, len(every_m)) for index, m in enumerate(every_m)}
    for ((source, search), own), ax in zip(panels, axes, strict=True):
        for m, line in own.sort_values("x").groupby("m"):
            draw_n50(ax, line, f"m = {m}", looks[m])
        if 0 < LOG_AXIS_FROM * min(xs.values()) <= max(xs.values()):
            style.log_axis(ax, "x")
        title = curves.search_title(results, own["model"].iloc[0], search)
        style.title(ax, results.sources[source].title, f"search: {title}")
        x_label = labels.readable(results.description.figures.x_label)
        ax.set(xlabel=x_label, ylabel="n50 (tokens)", ylim=(0, None))
    style.share(axes)
    style.legend(figure, [(f"m = {m}", look) for m, look in looks.items()])
    return figure


def draw_n50(ax: Axes, rows: pd.DataFrame, label: str, look: Look) -> None:
    """Against the column `x`, with intervals, and arrowheads beyond the measured lengths."""
    n50, low, high = (rows[f"n50{end}"].clip(0, rows["longest"]) for end in ("", "_low", "_high"))
    ax.plot(rows["x"], n50, label=label, **look)
    ax.vlines(rows["x"], low, high, color=look["color"], linewidth=0.9)
    for status, arrow in [("above", 6), ("below", 7)]:
        beyond = rows["status"] == status
        ax.plot(rows["x"][beyond], n50[beyond], marker=arrow, linestyle="none", color=look["color"])


def published_lines() -> Figure:
    figure, axes = style.grid(2, height=3.2)
    models = list(published.n50()["model"].unique())
    for ax, (source, title) in zip(axes, published.SOURCE_TITLES.items(), strict=True):
        for index, model in enumerate(models):
            _draw_points_and_line(ax, published.n50_by_m(model, source), style.look(index))
        _finish_lines(ax, title)
    style.legend(figure, [(model, style.look(index)) for index, model in enumerate(models)])
    figure.suptitle("Published values (Meyer, Michelessa, Chaux and Tan), not measured here")
    return figure


def draw_sigmoid(ax: Axes, curve: Curve, colour: str) -> None:
    if curve.fit.status == "crossed":
        n = np.linspace(curve.lengths[0], curve.lengths[-1], 400)
        ax.plot(n, fits.sigmoid(n, curve.fit.n50, curve.fit.steepness), color=colour)
    else:
        ax.plot(curve.lengths, curve.rates, ":", color=colour)


def _draw_curves(ax: Axes, results: Results, key: Key, all_m: list[int]) -> bool:
    """Says whether any published curve is among them."""
    ax.axhline(0.5, color="0.85", linewidth=0.8, zorder=0, label="_one half")
    name = (
        published.counterpart(results, key[0]),
        curves.published_source(results, key[1]) or "",
        "" if curves.is_typed(results, key[2]) else "paper",
    )
    theirs = published.pythia_curves().get(name, Family({})).curves
    for m, curve in curves.families(results)[key].curves.items():
        look = style.shade(all_m.index(m), len(all_m))
        draw_sigmoid(ax, curve, look["color"])
        style.name_lines(ax, f"m = {m}")
        if m in theirs:
            ax.plot(theirs[m].lengths, theirs[m].rates, color=look["color"], **PUBLISHED)
            style.name_lines(ax, f"m = {m}, published")
        if not isinstance(curve, Reaches):
            ax.plot(curve.lengths, curve.rates, linestyle="none", **look)
            style.name_lines(ax, f"m = {m}, measured")
            continue
        ax.step(curve.lengths, curve.rates, where="mid", color=look["color"], linewidth=0.6)
        ends = curves.rows(results, key).query("m == @m and censored")["reach"]
        ax.plot(ends, np.interp(ends, curve.lengths, curve.rates), "x", color=look["color"])
        style.name_lines(ax, f"m = {m}, measured")
    ax.set_xlabel(style.within(ax, "target length n (tokens)"))
    ax.set(ylabel="share reached", ylim=(-0.04, 1.04))
    ax.set_xlim(left=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    return bool(theirs.keys() & curves.families(results)[key].curves.keys())


def _draw_line(ax: Axes, family: Family, look: Look) -> None:
    crossing, colour = family.crossing, look["color"]
    ax.plot(list(crossing), [c.n50.value for c in crossing.values()], **look)[0].set_linestyle(
        "none"
    )
    ax.plot(family.m, family.line.slope * family.m + family.line.intercept, **look)[0].set_marker(
        ""
    )
    for m, curve in family.curves.items():
        low, high = curve.n50.interval
        # An arrowhead marks an n50, or an end of its interval, beyond the measured lengths.
        if curve.status == "below" or low < curve.lengths[0]:
            ax.plot(m, low := curve.lengths[0], marker=7, color=colour, markersize=4)
        if curve.status == "above" or high == math.inf:
            ax.plot(m, high := curve.lengths[-1], marker=6, color=colour, markersize=4)
        ax.vlines(m, low, max(low, high), color=colour, linewidth=0.9)


def _draw_published_line(ax: Axes, results: Results, key: Key, look: Look) -> bool:
    theirs = curves.published_n50(results, *key[:2])
    if theirs.empty or curves.is_typed(results, key[2]):
        return False
    _draw_points_and_line(ax, theirs, look | PUBLISHED)
    style.name_lines(ax, f"{key[0]}, published")
    return True


def _draw_points_and_line(ax: Axes, n50: pd.Series, look: Look) -> None:
    m = n50.index.to_numpy()
    line = fits.fit_line(m, n50.to_numpy())
    ax.plot(m, line.slope * m + line.intercept, **look)[0].set_marker("")
    ax.plot(m, n50, **look)[0].set_linestyle("none")


def _finish_lines(ax: Axes, title: str, subtitle: str = "", typed: bool = False) -> None:
    low, high = ax.dataLim.intervalx
    margin = max(0.4, 0.04 * (high - low))
    style.title(ax, title, subtitle)
    ax.set(xlabel=f"prompt {'tokens' if typed else 'vectors'} m", ylabel="n50 (tokens)")
    ax.set(xlim=(low - margin, high + margin), ylim=(0, 1.1 * max(ax.dataLim.ymax, 1)))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
