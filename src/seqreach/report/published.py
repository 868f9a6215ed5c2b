"""The paper's numbers: beside a run's, and with its lines and ratios recomputed from them."""

import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from seqreach.analysis import (
    cells,
    copying,
    curve_figures,
    curve_tables,
    curves,
    gap_tables,
    published,
    support,
)
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.markup import ColumnSpec, Table, shown
from seqreach.render.settings import Figures
from seqreach.runs.config import DEFAULT_EPSILON
from seqreach.stats import bounds

Pair = tuple[str, str, str, float]  # the model, the quantity, ours as text, and the published value


def beside_published(results: Results) -> Table:
    pairs = [pair for pair in _pairs(results) if math.isfinite(pair[3])]
    rows = pd.DataFrame(pairs, columns=["model", "quantity", "ours", "published"])
    rows = rows.sort_values(
        "model", key=lambda names: names.map(results.models().index), kind="stable"
    )
    caption = (
        "The paper's numbers for the models of this run, beside ours. Reaches and ratios are for "
        "the paper's own search, and brackets are 95% intervals. Where we have one m, its ratio is "
        "rescaled from its slope to its n50 / m. Texts and recipes may differ."
    )
    caption = " ".join([caption, *curves.caveats(results)])
    return Table(caption, rows.reset_index(drop=True), {name: name for name in rows})


def _pairs(results: Results) -> Iterator[Pair]:
    def rows(table: Table) -> Iterator[pd.Series]:
        return (row for _, row in table.numbers.astype(object).iterrows())

    def title(row: pd.Series) -> str:
        return results.sources[row["source"]].title

    stages = set(results.stages)
    if "cramming" in stages:
        for row in rows(curve_tables.n50(results)):
            ours = curve_tables.n50_by_both_fits(row)
            if row["m"] == 1:
                yield row["model"], f"n50 at m = 1, {title(row)}", ours, row["published"]
        for row in rows(curve_tables.slopes(results)):
            if math.isfinite(row["slope"]):
                yield row["model"], f"slope, {title(row)}", shown(row, "slope"), row["published"]
    if {"cramming", "support"} <= stages:
        for row in rows(gap_tables.table1(results)):
            if row["bound"] == "ball":
                quantity = f"ball bound over {row['basis']}, {title(row)}"
                yield row["model"], quantity, shown(row, "ratio"), row["published"]
    for row in rows(support.table2(results)) if "support" in stages else []:
        yield row["model"], "radius r of the states", shown(row, "radius"), row["published_radius"]
        yield row["model"], "their largest angle θ", shown(row, "angle"), row["published_angle"]
    for row in rows(cells.cell_volumes(results)) if "cells" in stages else []:
        yield row["model"], "mean ln p of a cell", shown(row, "mean"), row["published_mean"]
    for row in rows(copying.copying(results)) if "copying" in stages else []:
        yield row["model"], "R² of copying's sigmoid", shown(row, "r2"), row["published_r2"]


def make(folder: Path) -> None:
    slopes_table().save(folder / "slopes.csv")
    ratios_table().save(folder / "table1.csv")
    with style.applied(Figures()):
        style.save(curve_figures.published_lines(), folder / "n50.pdf", Figures())


def recomputed_ratios(epsilon: float = DEFAULT_EPSILON) -> pd.DataFrame:
    """Table 1's Ball and Cone rows, from Table 2's constants and the published slopes."""
    return pd.DataFrame(
        {
            "model": name,
            "bound": bound,
            "recomputed": bounds.slope(log_packing, row["vocab"]) / row["table1_slope"],
            "published": row[bound],
        }
        for name, row in published.models().iterrows()
        for bound, log_packing in bounds.packings(
            row["d"], row["radius"], epsilon, row["angle"]
        ).items()
        if bound in ("ball", "cone")
    )


def slopes_table() -> Table:
    columns = {"model": "model", "targets": "source", "slope of the published n50": "slope"}
    caption = "Published, not measured here: lines fitted to the paper's n50."
    return Table(caption, published.lines(), columns | {"R²": "r2"})


def ratios_table() -> Table:
    columns: dict[str, ColumnSpec] = {
        "model": "model",
        "bound": lambda row: bounds.NAMES[row["bound"]],
        "from the published constants": lambda row: f"{row['recomputed']:.2f}",
        "as published": lambda row: f"{row['published']:g}",
    }
    caption = "Published, not measured here: Table 1's Ball and Cone rows, recomputed from Table 2."
    return Table(caption, recomputed_ratios(), columns)
