"""The paper's own lines and ratios, recomputed from its numbers. This needs no model."""

from pathlib import Path

import pandas as pd

from seqreach.render import style
from seqreach.render.markup import Table, number
from seqreach.render.settings import Figures
from seqreach.stages import published
from seqreach.stages.cramming import figures
from seqreach.stages.settings import DEFAULT_EPSILON
from seqreach.stats import bounds, fits


def make(folder: Path) -> None:
    slopes_table().save(folder / "slopes.csv")
    ratios_table().save(folder / "table1.csv")
    with style.applied(Figures()):
        style.save(figures.published_lines(), folder / "n50.pdf", Figures().suffixes)


def lines() -> pd.DataFrame:
    """The lines through the published n50, fitted here."""
    return pd.DataFrame(
        {"model": model, "source": source}
        | vars(fits.fit_line(rows["m"].to_numpy(), rows["n50"].to_numpy()))
        for (model, source), rows in published.n50().groupby(["model", "source"], sort=False)
    )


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
    data = lines().to_dict("records")
    shown = [
        {"model": row["model"], "targets": row["source"]}
        | {"slope of the published n50": number(row["slope"]), "R²": number(row["r2"])}
        for row in data
    ]
    return Table("Published, not measured here: lines fitted to the paper's n50.", data, shown)


def ratios_table() -> Table:
    data = recomputed_ratios().to_dict("records")
    shown = [
        {"model": row["model"], "bound": bounds.NAMES[row["bound"]]}
        | {"from the published constants": f"{row['recomputed']:.2f}"}
        | {"as published": f"{row['published']:g}"}
        for row in data
    ]
    caption = "Published, not measured here: Table 1's Ball and Cone rows, recomputed from Table 2."
    return Table(caption, data, shown)
