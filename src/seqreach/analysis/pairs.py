"""Two sides' reaches of the same targets."""

import math
from collections.abc import Iterator
from itertools import combinations

import pandas as pd
from matplotlib.axes import Axes

from seqreach.analysis import curves
from seqreach.analysis.results import Results
from seqreach.render import labels
from seqreach.render.style import Look
from seqreach.stats import paired as statistics

Side = tuple[str, str]  # a model and a search


def paired(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """One row a shared content, with the reaches `a` and `b`, and their unit."""
    unit = "tokens" if set(a["tokenizer"]) == set(b["tokenizer"]) else "characters"
    # A text that stands twice on both sides makes two pairs.
    a, b = (side.assign(copy=side.groupby("content").cumcount()) for side in (a, b))
    pairs = a.merge(b, on=["content", "copy"], suffixes=("_a", "_b"))
    column = "reach" if unit == "tokens" else "characters"
    censored = pairs["censored_a"] | pairs["censored_b"]
    return pairs.assign(a=pairs[f"{column}_a"], b=pairs[f"{column}_b"], censored=censored), unit


def summary(pairs: pd.DataFrame, unit: str) -> dict[str, object]:
    found = statistics.compare(pairs["a"].to_numpy(), pairs["b"].to_numpy(), pairs["document_a"])
    if pairs["censored"].all():  # equal lower limits say nothing of the reaches
        found |= {name: math.nan for name in found if name.endswith(("_low", "_high"))}
    return {"unit": unit, **found, "censored": int(pairs["censored"].sum())}


def draw(ax: Axes, pairs: pd.DataFrame, unit: str, a: str, b: str, look: Look) -> None:
    for marker, some in [(look["marker"], ~pairs["censored"]), ("x", pairs["censored"])]:
        ax.plot(pairs["a"][some], pairs["b"][some], marker, color=look["color"], alpha=0.7)
    top = 1.08 * max(ax.dataLim.xmax, ax.dataLim.ymax, 1)
    ax.axline((0, 0), slope=1, color="0.7", linewidth=0.8, zorder=0)
    ax.set(xlim=(0, top), ylim=(0, top))
    ax.set(xlabel=f"{labels.readable(a)} ({unit})", ylabel=f"{labels.readable(b)} ({unit})")


def of_run(results: Results) -> Iterator[tuple[Side, Side, pd.DataFrame, str]]:
    """Each search against its model's first, and each model against its search's first."""
    reaches = curves.reaches(results)
    reaches = reaches.assign(reach=reaches["reach"] - curves.given_tokens(results, reaches))
    sides = dict(iter(reaches.groupby(["model", "search"], sort=False)))
    compared: set[tuple[Side, bool]] = set()
    for a, b in combinations(sides, 2):
        same_model = a[0] == b[0]
        if (same_model or a[1] == b[1]) and (b, same_model) not in compared:
            pairs, unit = paired(*(_keyed(sides[side], same_model) for side in (a, b)))
            if len(pairs):
                compared.add((b, same_model))
                yield a, b, pairs.rename(columns={"source_a": "source", "m_a": "m"}), unit


def _keyed(rows: pd.DataFrame, same_model: bool) -> pd.DataFrame:
    """Within a model, a target's number tells its content. Tables of format 2 have no other."""
    rows = rows.reindex(columns=dict.fromkeys([*rows, "content", "characters", "document"]))
    rows = rows.assign(content=rows["target"], tokenizer="") if same_model else rows
    rows = rows.dropna(subset="content")
    keys = zip(rows["source"], rows["m"], rows["content"], strict=True)
    return rows.assign(content=list(map(str, keys)), tokenizer=rows.get("tokenizer"))
