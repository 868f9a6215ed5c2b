"""n50 against the one setting in which some searches differ."""

import pandas as pd
from matplotlib.figure import Figure

from seqreach.analysis import curve_tables, curves
from seqreach.analysis.curve_figures import LOG_AXIS_FROM, draw_n50
from seqreach.analysis.results import Results
from seqreach.render import labels, style
from seqreach.render.markup import n50_text, shown
from seqreach.search import sweeps
from seqreach.stats.families import curve_rows, of_table

PANEL = ["model", "source", "m", "setting"]


def swept_rows(results: Results) -> pd.DataFrame:
    """The curves of each sweep in the order of `x`, the value of its setting."""
    points = [
        {"search": name, "origin": each.origin, "sweep": each.title}
        | {"setting": each.setting, "x": value}
        for each in sweeps.among(results.description.cramming.searches)
        for name, value in each.values.items()
    ]
    table = pd.DataFrame(points, columns=["search", "origin", "sweep", "setting", "x"])
    return table.merge(curve_rows(curves.families(results)), on="search")


def tuning(results: Results) -> Figure:
    if (rows := swept_rows(results)).empty:
        return style.panels(["No search of a sweep has results."])[0]
    panels, every = list(rows.groupby(PANEL, sort=False)), curve_rows(curves.families(results))
    figure, axes = style.grid(len(panels), style.columns_for(len(panels)))
    titles = list(rows["sweep"].unique())
    for ((model, source, m, setting), own), ax in zip(panels, axes, strict=True):
        for title, line in own.groupby("sweep", sort=False):
            label = f"{labels.readable(title)} search"
            draw_n50(ax, line, label, style.look(1 + titles.index(title)))
        others = set(curves.soft_searches(results, model)) - set(rows["search"])
        same = (every[PANEL[:3]] == [model, source, m]).all(axis=1) & every["search"].isin(others)
        for at, row in enumerate(every[same & (every["status"] == "crossed")].itertuples()):
            look = {"color": style.GREY, "linestyle": style.stroke(at)["linestyle"]}
            ax.axhline(row.n50, label=f"{row.search} search, with its own settings", **look)
        if 0 < LOG_AXIS_FROM * own["x"].min() <= own["x"].max():
            style.log_axis(ax, "x")
        style.title(ax, f"{model}, {results.sources[source].title}, m = {m}")
        ax.set(xlabel=labels.readable(setting.replace("_", " ")), ylabel="n50 (tokens)")
        ax.set_ylim(0, 1.1 * max(ax.dataLim.ymax, 1))
    style.legend_of(*axes)
    return figure


def summaries(results: Results) -> list[dict[str, str]]:
    """For each sweep's first panel: its smallest value and its best, and that beside `grow`."""
    found = []
    for origin, rows in swept_rows(results).groupby("origin", sort=False):
        own = rows[(rows[PANEL] == rows[PANEL].iloc[0]).all(axis=1)]
        first, best = own.iloc[0], own.sort_values("n50", kind="stable").iloc[-1]
        facts = {"origin": origin, "model": best["model"], "title": best["sweep"]}
        facts |= {"setting": best["setting"].replace("_", " "), "last": f"{own['x'].iloc[-1]:g}"}
        for name, row in [("first", first), ("best", best)]:
            facts |= {name: f"{row['x']:g}", f"{name}_n50": n50_text(row)}
        found.append(facts | (_over_grow(results, best) or _grow_on_its_targets(results, best)))
    return found


def _over_grow(results: Results, curve: pd.Series) -> dict[str, str]:
    """On the targets that both have. Only a growing search has reaches to pair."""
    columns = ["model_b", "source", "m", "search", "search_b"]
    pairs = curve_tables.paired(results).numbers
    wanted = [curve["model"], curve["source"], curve["m"], "grow", curve["search"]]
    pairs = pairs[(pairs.reindex(columns=columns) == wanted).all(axis=1)]
    if pairs.empty:
        return {}
    return {"ratio": shown(pairs.iloc[0], "ratio"), "pairs": str(pairs["pairs"].iloc[0])}


def _grow_on_its_targets(results: Results, curve: pd.Series) -> dict[str, str]:
    """The n50 of `grow`, if it had every target of this curve."""

    def rows_of(search: str) -> pd.DataFrame:
        rows = curves.rows(results, (curve["model"], curve["source"], search))
        return rows[rows["m"] == curve["m"]]

    if (curve["model"], curve["source"], "grow") not in curves.families(results):
        return {}
    targets, grown = rows_of(curve["search"])["target"].unique(), rows_of("grow")
    shared = grown[grown["target"].isin(targets)]
    if len(shared) < len(targets):
        return {}
    fitted = curve_rows(of_table(shared, results.description.cramming.cued)).iloc[0]
    return {"grow_n50": n50_text(fitted), "pairs": str(len(targets))}
