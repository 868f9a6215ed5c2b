"""A model's sampled support, and the packing numbers that follow from it."""

import pandas as pd

from seqreach.stages.frame.results import Results, remembered
from seqreach.stats import bounds


def summary(results: Results, model: str, length: int | None = None) -> pd.Series:
    """Over prompts up to `length`; by default over all."""
    rows = results.table("support.csv", model).set_index("length", drop=False)
    return rows.loc[length or rows.index.max()]


@remembered
def packings(results: Results, model: str, length: int | None = None) -> dict[str, float]:
    row, ranges = summary(results, model, length), results.table("ranges.parquet", model)
    ranges = ranges[ranges["length"] == row["length"]]
    box = ranges["low"].to_numpy(), ranges["high"].to_numpy()
    angles = row["angle"], row["enclosing_angle"]
    return bounds.packings(row["dim"], row["radius"], results.description.epsilon, *angles, box)
