"""What one vector reaches on each model, beside what was published."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from seqreach.analysis import curves, published
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.markup import number
from seqreach.stats.curves import Curve

PUBLISHED = "published by Meyer et al., on PG19"
TITLES = {"paper": "the paper's search, as we ran it", "grow": "our search"}


def one_vector_on_text(results: Results, search: str | None = None) -> dict[str, Curve]:
    """Each model's curve on its first source of natural text, by this search or by ours.

    A search that had only other texts is left out, since a bar does not name its source.
    """
    found = {}
    for model in results.models("cramming"):
        key = (model, _first_text(results, model), search or curves.our_search(results, model))
        family = curves.families(results).get(key)
        if family and (curve := family.curves.get(1)):
            found[model] = curve
    return found


def _first_text(results: Results, model: str) -> str:
    """Of our search, or else of any."""
    searches = [curves.our_search(results, model), *curves.soft_searches(results, model)]
    keys = (curves.first_key(results, model, search, "text") for search in searches)
    return next((key[1] for key in keys if key), "")


def bars(results: Results) -> dict[str, dict[str, Curve | float]]:
    """By model, from the shortest reach to the longest, and then by what was run."""
    found: dict[str, dict[str, Curve | float]] = {}
    for search in curves.outside_sweeps(results, curves.soft_searches(results)):
        for model, curve in one_vector_on_text(results, search).items():
            found.setdefault(model, {})[title_of(results, search)] = curve
    order = sorted(found, key=lambda model: max(map(_length, found[model].values())))
    for model, own in found.items():
        name = published.counterpart(results, model)
        if curves.is_as_published(results) and len(n50 := published.n50_by_m(name, "pg19")):
            own[PUBLISHED] = float(n50[1])
    return {model: found[model] for model in order}


def title_of(results: Results, search: str) -> str:
    if curves.is_grow_with_other_steps(results, search):
        return f"{TITLES['grow']}, with {results.description.cramming.steps[search]} steps"
    return TITLES.get(search, f"{search} search")


def headline(results: Results) -> Figure:
    if not (by_model := bars(results)):
        return style.panels(["No search had one vector and natural text."])[0]
    titles = list(dict.fromkeys(title for own in by_model.values() for title in own))
    colours = {title: style.colour(at) for at, title in enumerate(titles)} | {PUBLISHED: "0.7"}
    count = sum(map(len, by_model.values()))
    figure, (ax,) = style.grid(1, height=0.6 + 0.17 * (count + len(by_model) / 2))
    row, middles = 0.0, []
    for own in by_model.values():
        middles.append(row + (len(own) - 1) / 2)
        for title, value in own.items():
            end, text = _length(value), number(_length(value))
            ax.barh(row, end, 0.9, color=colours[title])
            if isinstance(value, Curve):
                # Only an open end stops at the longest length that was measured.
                ends = np.nan_to_num(value.n50.interval, nan=np.nan, posinf=value.lengths[-1])
                low, end = ends.clip(min=0)
                ax.hlines(row, low, end, color="black", linewidth=0.8)
                text = text if value.status == "crossed" else f"{value.status} {text}"
            ax.annotate(
                text,
                (np.fmax(end, _length(value)), row),
                (3, 0),
                textcoords="offset points",
                va="center",
            )
            row += 1
        row += 0.5
    ax.set_yticks(middles, [style.wrapped(model, 1.6) for model in by_model])
    ax.set(xlabel="tokens of text from one vector", ylim=(row - 0.8, -0.7))
    ax.set_xlim(0, 1.15 * max(ax.dataLim.xmax, 1))
    style.legend(figure, [(title, Patch(color=colours[title])) for title in titles])
    return figure


def _length(value: Curve | float) -> float:
    return value.limit if isinstance(value, Curve) else value
