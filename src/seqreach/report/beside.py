"""Each number that the paper publishes for a model of this run, beside ours."""

import math
from collections.abc import Iterator

import pandas as pd

from seqreach.render.markup import Table, shown
from seqreach.stages.cells import tables as cells
from seqreach.stages.comparison import tables as comparison
from seqreach.stages.copying import tables as copying
from seqreach.stages.cramming import tables as cramming
from seqreach.stages.cramming.analysis import caveats
from seqreach.stages.frame.results import Results
from seqreach.stages.support import tables as support

Pair = tuple[str, str, str, float]  # the model, the quantity, ours as text, and the published value


def beside_published(results: Results) -> Table:
    pairs = [pair for pair in _pairs(results) if math.isfinite(pair[3])]
    rows = pd.DataFrame(pairs, columns=["model", "quantity", "ours", "published"])
    rows = rows.sort_values(
        "model", key=lambda names: names.map(results.models().index), kind="stable"
    )
    caption = (
        "The paper's numbers for the models of this run, beside ours. Reaches and ratios are for "
        "the paper's own search, and brackets are 95% intervals."
    )
    caption = " ".join([caption, *caveats(results)])
    return Table(caption, rows.reset_index(drop=True), {name: name for name in rows})


def _pairs(results: Results) -> Iterator[Pair]:
    def rows(table: Table) -> Iterator[pd.Series]:
        return (row for _, row in table.frame.astype(object).iterrows())

    def title(row: pd.Series) -> str:
        return results.sources[row["source"]].title

    stages = set(results.stages)
    if "cramming" in stages:
        for row in rows(cramming.n50(results)):
            ours = cramming.n50_by_both_fits(row)
            if row["m"] == 1:
                yield row["model"], f"n50 at m = 1, {title(row)}", ours, row["published"]
        for row in rows(cramming.slopes(results)):
            if math.isfinite(row["slope"]):
                yield row["model"], f"slope, {title(row)}", shown(row, "slope"), row["published"]
    if {"cramming", "support"} <= stages:
        for row in rows(comparison.table1(results)):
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
