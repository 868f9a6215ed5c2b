"""Single targets' reaches: in bits, against the work for them, and under each decoding."""

import math
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from seqreach.analysis import curves
from seqreach.analysis.curve_figures import source_look
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.style import Look
from seqreach.stats import paired


def decoding(results: Results) -> Figure:
    """For each model and source, the first search that finds reaches."""
    reaches, conditions = curves.reaches(results), results.description.cramming.conditions
    variant = next(
        c.variant for name, c in conditions.items() if name in results.description.growing
    )
    decodings = {name: c.decoding for name, c in conditions.items() if c.variant == variant}
    groups = reaches[reaches["search"].isin(decodings)].groupby(["model", "source"], sort=False)
    panels = [(key, rows) for key, rows in groups if rows["search"].nunique() > 1]
    figure, axes = style.grid(len(panels), columns=3 if len(decodings) < 4 else 1, height=2.6)
    for ((model, source), rows), ax in zip(panels, axes, strict=True):
        rows = rows[rows["m"] == rows["m"].min()]
        by_decoding = rows.pivot(index="target", columns="search", values="reach")
        by_decoding = by_decoding[[name for name in decodings if name in by_decoding]].dropna()
        documents = rows.groupby("target")["document"].first()[by_decoding.index]
        look, names = source_look(results, source), list[str]()
        ax.plot(by_decoding.to_numpy().T, color=look["color"], linewidth=0.5, alpha=0.35)
        style.name_lines(ax, "one target")
        ax.plot(by_decoding.mean().to_numpy(), label="mean", **look)
        for name, own in by_decoding.items():
            dtype = rows.loc[rows["search"] == name, "dtype"].iloc[0]
            ratio = paired.compare(by_decoding.iloc[:, 0].to_numpy(), own.to_numpy(), documents)
            title = decodings[name].changed(dtype=dtype).title.replace(", ", "\n")
            cost = f"\n{ratio['ratio']:.0%}" if math.isfinite(ratio["ratio"]) else ""
            names.append(title + cost if names else title)
        ax.set_xticks(range(len(names)), names, fontsize="small")
        ax.set(xlim=(-0.4, len(names) - 0.6), ylabel="reach (tokens)", ylim=(0, None))
        style.title(ax, model, f"{results.sources[source].title}, m = {rows['m'].iloc[0]}")
    style.share(axes)
    return figure


def effort(results: Results) -> Figure:
    """For each model, its first source."""
    units = {"steps": "steps", "tokens_passed": "tokens passed through the model"}
    models, searches = results.models("cramming"), curves.searches(results)
    figure, axes = style.grid(2 * len(models), columns=2 if len(models) < 3 else 4)
    drawn: dict[str, Look] = {}
    for (model, unit), ax in zip(product(models, units), axes, strict=True):
        source = curves.sources(results, model)[0]
        for index, search in enumerate(searches):
            if (key := (model, source, search)) in curves.families(results):
                means = curves.effort(results, key, unit)
                if len(means := means[means.index > 0]):
                    name = f"{curves.search_title(results, model, search)} search"
                    look = style.look(index)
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
    style.share(axes)
    style.legend(figure, list(drawn.items()))
    return figure


def capacity(results: Results) -> Figure:
    """Under the first decoding. The figure `decoding` has the others."""
    searches = [name for name in results.description.growing if curves.is_first(results, name)]
    keys = [key for key in curves.families(results) if key[2] in searches]
    panels = list(dict.fromkeys((model, search) for model, _, search in keys))
    figure, axes = style.grid(len(panels), style.columns_for(len(panels)))
    sources = [source for source in results.sources if any(key[1] == source for key in keys)]
    legend = {results.sources[source].title: source_look(results, source) for source in sources}
    for (model, search), ax in zip(panels, axes, strict=False):
        typed = curves.is_typed(results, search)
        for source in sources:
            if (key := (model, source, search)) not in keys:
                continue
            rows, look = curves.rows(results, key), source_look(results, source)
            bits = rows["surprisal_bits"]
            if typed and results.sources[source].kind == "random":
                per_token = math.log2(curves.choices(results, key))
                bits, m = (
                    (rows["reach"] - curves.families(results)[key].given) * per_token,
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
    for is_typed in (False, True):
        style.share(
            ax
            for (_, s), ax in zip(panels, axes, strict=True)
            if curves.is_typed(results, s) == is_typed
        )
    style.legend(figure, list(legend.items()))
    return figure


def _draw_bits(ax: Axes, m: pd.Series, bits: pd.Series, censored: pd.Series, look: Look) -> None:
    faint: Look = {"color": look["color"], "linestyle": "none", "markeredgewidth": 0}
    ax.plot(m[~censored], bits[~censored], marker=".", alpha=0.35, **faint)
    ax.plot(m[censored], bits[censored], marker=6, markersize=5, **faint)
    medians = bits.groupby(m).median()
    ax.plot(medians.index, medians, **look)
