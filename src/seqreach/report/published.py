"""The paper's own lines and ratios, recomputed from its numbers. This needs no model."""

from pathlib import Path

import pandas as pd

from seqreach.render import style
from seqreach.render.markup import Cell, Table
from seqreach.render.settings import Figures
from seqreach.stages import published
from seqreach.stages.cramming import figures
from seqreach.stages.frame.settings import DEFAULT_EPSILON
from seqreach.stats import bounds, fits


def make(folder: Path) -> None:
    slopes_table().save(folder / "slopes.csv")
    ratios_table().save(folder / "table1.csv")
    with style.applied(Figures()):
        style.save(figures.published_lines(), folder / "n50.pdf", Figures())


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
    columns = {"model": "model", "targets": "source", "slope of the published n50": "slope"}
    caption = "Published, not measured here: lines fitted to the paper's n50."
    return Table(caption, lines(), columns | {"R²": "r2"})


def ratios_table() -> Table:
    columns: dict[str, Cell] = {
        "model": "model",
        "bound": lambda row: bounds.NAMES[row["bound"]],
        "from the published constants": lambda row: f"{row['recomputed']:.2f}",
        "as published": lambda row: f"{row['published']:g}",
    }
    caption = "Published, not measured here: Table 1's Ball and Cone rows, recomputed from Table 2."
    return Table(caption, recomputed_ratios(), columns)
