"""The paper's own numbers. They stand beside ours, and never in for them."""

from functools import cache

import numpy as np
import pandas as pd

from seqreach.analysis import bounds, curves, fits
from seqreach.analysis.markup import Table, number
from seqreach.bundle import CONFIG

FOLDER = CONFIG / "published"
# The paper's "random" targets were random words, so uniform tokens have no counterpart.
SOURCE_OF_KIND = {"text": "pg19", "words": "words"}
RATIO_COLUMNS = {
    "ball": "ball",
    "cone": "cone",
    "ellipsoid": "ellipsoid",
    "ellipsoid_cells": "ellipsoid_cells",
    "variable_epsilon": "ellipsoid_variable_eps",
}


@cache
def models() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "models.csv", index_col="model")


@cache
def n50() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "n50.csv")


def value(model: str, column: str | None) -> float:
    """NaN where the paper has none."""
    return models()[column].get(model, np.nan) if column else np.nan


def n50_of(model: str, kind: str, m: int) -> float:
    known = n50().set_index(["model", "source", "m"])["n50"]
    return known.get((model, SOURCE_OF_KIND.get(kind, ""), m), np.nan)


def lines() -> pd.DataFrame:
    """The lines through the published n50, fitted here."""
    return pd.DataFrame(
        {"model": model, "source": source}
        | vars(fits.fit_line(rows["m"].to_numpy(), rows["n50"].to_numpy()))
        for (model, source), rows in n50().groupby(["model", "source"], sort=False)
    )


def pythia_curves() -> curves.Families:
    return curves.from_rates(curves.read_rates(FOLDER / "curves-pythia-160m.csv"))


def recomputed_ratios(epsilon: float = bounds.DEFAULT_EPSILON) -> pd.DataFrame:
    """Table 1's Ball and Cone rows, from Table 2's constants and the published slopes."""
    return pd.DataFrame(
        {
            "model": name,
            "bound": bound,
            "recomputed": bounds.slope(log_packing, row["vocab"]) / row["table1_slope"],
            "published": row[bound],
        }
        for name, row in models().iterrows()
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
