"""Predicted beside measured reaches, and what each knob costs."""

import math

import pandas as pd

from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.frame.results import Results, remembered
from seqreach.stats import cones, paired
from seqreach.store.spaces import MAX_BITS


@remembered
def predictions(results: Results) -> pd.DataFrame:
    """One row a reach that ended before its text did, by each model's first search of vectors."""
    reaches, predicted = cramming.reaches(results), results.table("predictions.csv")
    if reaches.empty or predicted.empty:
        return pd.DataFrame(columns=["model", "source", "search", "reach", "predicted"])
    soft = reaches[~reaches["search"].isin(results.description.typed) & ~reaches["censored"]]
    soft = soft[soft["search"] == soft.groupby("model")["search"].transform("first")]
    return soft.merge(predicted, on=["model", "source", "m", "target"])


@remembered
def limits(results: Results) -> pd.DataFrame:
    """One row for each value of a knob. `ratio` is its reach over that under no knob."""
    rows, table = [], results.table("knobs.csv")
    for (model, m), own in table.groupby(["model", "m"], sort=False) if len(table) else []:
        whole, choices = m * own["dim"].iloc[0], int(own["choices"].iloc[0])
        by_knob = own.pivot(index="target", columns=["bits", "free"], values="reach")
        for bits, free in sorted(by_knob, key=lambda knob: (knob[1] < whole, -knob[0], -knob[1])):
            both = by_knob[[(MAX_BITS, whole), (bits, free)]].dropna().to_numpy().T
            knob = "bits" if bits < MAX_BITS else "free" if free < whole else "none"
            count, reach = (bits * free + 1) / math.log2(choices), both[1].mean()
            row = {"model": model, "m": m, "knob": knob, "bits": bits, "free": free, "reach": reach}
            row |= {"count": count, "law": free / cones.uniform_cost(choices)}
            rows.append(row | {"gap": count / reach if reach else math.nan} | paired.compare(*both))
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["model", "knob"])
