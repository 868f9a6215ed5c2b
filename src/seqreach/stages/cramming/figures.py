"""Accessibility against length, and reach against the length of the prompt."""

import math
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from seqreach.render import style
from seqreach.render.style import Look
from seqreach.stages import published
from seqreach.stages.cramming import analysis
from seqreach.stages.cramming import pairs as pairing
from seqreach.stages.cramming.analysis import Key
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.results import Results
from seqreach.stats import fits, paired
from seqreach.stats.curves import Curve, Reaches
from seqreach.stats.families import Family

PUBLISHED: Look = {"linestyle": "--", "linewidth": 0.9, "markerfacecolor": "none"}
PUBLISHED |= {"markersize": 6.5, "zorder": 3}  # a ring round any point of ours in the same place
PUBLISHED_KEY = (
    "published (PG19 or words, the paper's search)",
    PUBLISHED | {"color": style.GREY, "marker": "o"},
)


def source_look(results: Results, source: str) -> Look:
    return style.look(list(results.sources).index(source))


def figure2(results: Results, model: str | None = None) -> Figure:
    """For each search: the curves of each source, then their n50."""
    model = model or results.models("cramming")[0]
    families = {key: f for key, f in analysis.families(results).items() if key[0] == model}
    searches, sources = analysis.searches(results, model), analysis.sources(results, model)
    all_m = sorted({m for family in families.values() for m in family.curves})
    measured = {s: [each for each in sources if (model, each, s) in families] for s in searches}
    most = max(map(len, measured.values()), default=0)
    panels = list(product(searches, range(most + 1)))
    figure, axes = style.grid(len(panels), columns=most + 1)
    has_published, lines = False, []
    for (search, column), ax in zip(panels, axes, strict=True):
        if len(measured[search]) <= column < most:
            ax.remove()  # its place stays empty, so that each row holds one search
            continue
        if column < most:
            source = measured[search][column]
            _draw_curves(ax, results, (model, source, search), all_m)
            style.title(ax, results.sources[source].title, f"{search} search")
            continue
        for source in measured[search]:
            key, look = (model, source, search), source_look(results, source)
            _draw_line(ax, families[key], look)
            style.name_lines(ax, results.sources[source].title)
            has_published |= _draw_published_line(ax, results, key, look)
        _finish_lines(ax, "n50", f"{search} search", analysis.is_typed(results, search))
        if not analysis.is_typed(results, search):
            lines.append(ax)
    top = max((ax.get_ylim()[1] for ax in lines), default=1)
    for ax in lines:  # so that heights compare from one search to the next
        ax.set_ylim(0, top)
    keys = [(f"m = {m}", style.shade(index, len(all_m))) for index, m in enumerate(all_m)]
    keys += [(results.sources[s].title, source_look(results, s)) for s in sources]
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
    keys = [key for key in analysis.families(results) if key[0] in models]
    places = {key: (analysis.is_typed(results, key[2]), key[1]) for key in keys}
    panels = sorted(dict.fromkeys(places.values()), key=lambda place: place[0])
    figure, axes = style.grid(len(panels), columns=max(len(analysis.sources(results)), 2))
    searches, every_model = analysis.searches(results), results.models("cramming")
    has_published = False
    for key, place in places.items():
        ax, look = axes[panels.index(place)], style.look(every_model.index(key[0]))
        _draw_line(ax, analysis.families(results)[key], look | style.stroke(searches.index(key[2])))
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


def pairs(results: Results) -> Figure:
    found, keys = list(pairing.of_run(results)), {}
    if not found:
        return style.panels(["No two searches or models share a target."])[0]
    figure, axes = style.grid(len(found), height=2.8)
    for (a, b, both, unit), ax in zip(found, axes, strict=True):
        ax.set_box_aspect(1)
        differs = 1 if a[0] == b[0] else 0
        for source, some in both.groupby("source"):
            title, look = results.sources[source].title, source_look(results, source)
            pairing.draw(ax, some, unit, "A", "B", look)
            style.name_lines(ax, title)
            keys[title] = look | {"linestyle": "none"}
        style.title(ax, a[1 - differs], f"A: {a[differs]}", f"B: {b[differs]}")
    style.legend(figure, list(keys.items()))
    return figure


def decoding(results: Results) -> Figure:
    """For each model and source, the first search that finds reaches."""
    reaches, ways = analysis.reaches(results), results.section(Cramming).ways
    variant = next(way.variant for way in ways if way.name in results.description.growing)
    decodings = {way.name: way.decoding for way in ways if way.variant == variant}
    panels = list(
        reaches[reaches["search"].isin(decodings)].groupby(["model", "source"], sort=False)
    )
    figure, axes = style.grid(len(panels), columns=2, height=2.6)
    for ((model, source), rows), ax in zip(panels, axes, strict=True):
        rows = rows[rows["m"] == rows["m"].min()]
        by_way = rows.pivot(index="target", columns="search", values="reach")
        by_way = by_way[[name for name in decodings if name in by_way]].dropna()
        documents = rows.groupby("target")["document"].first()[by_way.index]
        look, names = source_look(results, source), list[str]()
        ax.plot(by_way.to_numpy().T, color=look["color"], linewidth=0.5, alpha=0.35)
        style.name_lines(ax, "one target")
        ax.plot(by_way.mean().to_numpy(), label="mean", **look)
        for name, own in by_way.items():
            dtype = rows.loc[rows["search"] == name, "dtype"].iloc[0]
            ratio = paired.compare(by_way.iloc[:, 0].to_numpy(), own.to_numpy(), documents)
            title = decodings[name].changed(dtype=dtype).title.replace(", ", "\n")
            cost = "\n{ratio:.2f}\n[{ratio_low:.2f}, {ratio_high:.2f}]".format(**ratio)
            names.append(title + cost if names else title)
        ax.set_xticks(range(len(names)), names, fontsize="small")
        ax.set(xlim=(-0.4, len(names) - 0.6), ylabel="reach (tokens)", ylim=(0, None))
        style.title(ax, model, f"{results.sources[source].title}, m = {rows['m'].iloc[0]}")
    return figure


def effort(results: Results) -> Figure:
    """For each model, its first source."""
    units = {"steps": "steps", "tokens_passed": "tokens passed through the model"}
    models, searches = results.models("cramming"), analysis.searches(results)
    figure, axes = style.grid(2 * len(models), columns=2 if len(models) < 3 else 4)
    drawn: dict[str, Look] = {}
    for (model, unit), ax in zip(product(models, units), axes, strict=True):
        source = analysis.sources(results, model)[0]
        for index, search in enumerate(searches):
            if (key := (model, source, search)) in analysis.families(results):
                means = analysis.effort(results, key, unit)
                if len(means := means[means.index > 0]):
                    name, look = f"{search} search", style.look(index)
                    ax.plot(means, label=name, drawstyle="steps-post", markevery=[-1], **look)
                    drawn[name] = look
        style.title(ax, model, results.sources[source].title)
        if ax.lines:
            style.log_axis(ax, "x")
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))  # 10k fits where 10000 does not
        else:
            ax.set(xticks=[], yticks=[])
            ax.text(0.5, 0.5, "not recorded", ha="center", transform=ax.transAxes)
        ax.set(xlabel=style.wrapped(units[unit], 1.2), ylabel="mean reach (tokens)", ylim=(0, None))
    style.legend(figure, list(drawn.items()))
    return figure


def capacity(results: Results) -> Figure:
    keys = [key for key in analysis.families(results) if key[2] in results.description.growing]
    panels = list(dict.fromkeys((model, search) for model, _, search in keys))
    figure, axes = style.grid(len(panels), style.columns_for(len(panels)))
    sources = [source for source in results.sources if any(key[1] == source for key in keys)]
    legend = {results.sources[source].title: source_look(results, source) for source in sources}
    for (model, search), ax in zip(panels, axes, strict=False):
        typed = analysis.is_typed(results, search)
        for source in sources:
            if (key := (model, source, search)) not in keys:
                continue
            rows, look = analysis.rows(results, key), source_look(results, source)
            bits = rows["surprisal_bits"]
            if typed and results.sources[source].kind == "random":
                per_token = math.log2(analysis.choices(results, key))
                bits, m = (
                    (rows["reach"] - analysis.families(results)[key].given) * per_token,
                    np.array([0, rows["m"].max()]),
                )
                # A prompt token may be any token, also where the targets draw from a subset.
                most = math.log2(rows["prompt_choices"].iloc[0])
                legend["exact bound on typed prompts"] = style.BOUND
                ax.plot(m, m * most, label="exact bound", **style.BOUND)
            _draw_bits(ax, rows["m"], bits, rows["censored"], look)
            style.name_lines(ax, results.sources[source].title)
        style.title(ax, model, f"{search} search")
        ax.set(xlabel=f"prompt {'tokens' if typed else 'vectors'} m", ylabel="reach (bits)")
        ax.set_ylim(bottom=0)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    style.legend(figure, list(legend.items()))
    return figure


def _draw_bits(ax: Axes, m: pd.Series, bits: pd.Series, censored: pd.Series, look: Look) -> None:
    faint: Look = {"color": look["color"], "linestyle": "none", "markeredgewidth": 0}
    ax.plot(m[~censored], bits[~censored], marker=".", alpha=0.35, **faint)
    ax.plot(m[censored], bits[censored], marker=6, markersize=5, **faint)
    medians = bits.groupby(m).median()
    ax.plot(medians.index, medians, **look)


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


def _draw_curves(ax: Axes, results: Results, key: Key, all_m: list[int]) -> None:
    ax.axhline(0.5, color="0.85", linewidth=0.8, zorder=0, label="_one half")
    name = (
        published.counterpart(results, key[0]),
        analysis.published_source(results, key[1]) or "",
        "" if analysis.is_typed(results, key[2]) else "paper",
    )
    theirs = published.pythia_curves().get(name, Family({})).curves
    for m, curve in analysis.families(results)[key].curves.items():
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
        ends = analysis.rows(results, key).query("m == @m and censored")["reach"]
        ax.plot(ends, np.interp(ends, curve.lengths, curve.rates), "x", color=look["color"])
        style.name_lines(ax, f"m = {m}, measured")
    ax.set(xlabel="target length n (tokens)", ylabel="share reached", ylim=(-0.04, 1.04))
    ax.set_xlim(left=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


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
    theirs = analysis.published_n50(results, *key[:2])
    if theirs.empty or analysis.is_typed(results, key[2]):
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
