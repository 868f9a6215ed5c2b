"""The paper's own numbers. They stand beside ours, and never in for them."""

from functools import cache

import numpy as np
import pandas as pd

from seqreach.analysis.results import Results, remembered
from seqreach.bundle import CONFIG
from seqreach.runs.config import catalogue
from seqreach.stats import fits
from seqreach.stats.families import Families, of_table

FOLDER = CONFIG / "published"
# The paper's "random" targets were random words, so uniform tokens have no counterpart.
SOURCE_OF_KIND = {"text": "pg19", "words": "words"}
SOURCE_TITLES = {"pg19": "PG19", "words": "random words"}
COPYING_R2 = 0.95  # the median over its models
LEAST_SIGMOID_R2, LINE_R2 = 0.88, (0.995, 0.999)  # as its text states them, for Figure 2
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


@cache
def related() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "related.csv")


def lines() -> pd.DataFrame:
    """The lines through the published n50, fitted here."""
    return pd.DataFrame(
        {"model": model, "source": source}
        | vars(fits.fit_line(rows["m"].to_numpy(), rows["n50"].to_numpy()))
        for (model, source), rows in n50().groupby(["model", "source"], sort=False)
    )


@cache
def pythia_curves() -> Families:
    return of_table(pd.read_csv(FOLDER / "curves-pythia-160m.csv").assign(search="paper"))


@remembered
def listed_as(results: Results, model: str) -> str:
    """A model's name in config/models.yaml, or "". A nickname proves nothing."""
    record = next((record for record in results.records if record.name == model), None)
    if record is None or "local-" in record.revision or "+" in record.revision:
        return ""
    for known in catalogue("models").values():
        is_final = record.revision == known.get("revision") or (
            "revision" not in known and record.asked_revision in (None, "main")
        )
        if known["path"].lower() == record.model.lower() and is_final:
            return known["name"]
    return ""


def counterpart(results: Results, model: str) -> str:
    """The paper's name for a model of this run, or ""."""
    name = listed_as(results, model)
    return name if name in set(n50()["model"]) else ""


def value(results: Results, model: str, column: str | None) -> float:
    """NaN where the paper has none."""
    return models()[column].get(counterpart(results, model), np.nan) if column else np.nan


def n50_by_m(name: str, source: str | None) -> pd.Series:
    return n50()[(n50()["model"] == name) & (n50()["source"] == source)].set_index("m")["n50"]
