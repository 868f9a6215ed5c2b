"""The decoder's cells: their volumes, and the tables of those."""

import numpy as np
import pandas as pd

from seqreach.analysis import published, support
from seqreach.analysis.results import Results
from seqreach.render.markup import MISSING, ColumnSpec, Table, percent
from seqreach.stats import volumes
from seqreach.stats.estimates import binomial_interval
from seqreach.stats.volumes import MeanLogShare

LARGEST_CELLS = 5


def log_shares(results: Results, model: str) -> np.ndarray:
    sampled = results.table("volumes.csv", model)["log_share"].to_numpy()
    return np.maximum(sampled, results.description.cells.floor)


def mean_log_share(results: Results, model: str) -> MeanLogShare:
    shares, errors = results.table("volumes.csv", model)[["log_share", "error"]].to_numpy().T
    return MeanLogShare.of(shares, errors, results.description.cells.floor)


def table3(results: Results) -> Table:
    def published_top_cell(row: pd.Series) -> str:
        name = published.counterpart(results, row["model"])
        if row["rank"] > 1 or name not in published.models().index:
            return MISSING
        theirs = published.models().loc[name]
        return f"{theirs['top_cell_token']}: {theirs['top_cell_share']:g}"

    rows = []
    for model in results.models("cells", "support"):
        counts = results.table("counts.parquet", model)
        points = counts["count"].sum()
        for rank, cell in enumerate(counts.head(LARGEST_CELLS).to_dict("records"), start=1):
            low, high = binomial_interval(cell["count"], points)
            row = {"model": model, "rank": rank, "token": cell["token"]}
            row |= {"label": cell["label"] or f"token {cell['token']}"}
            rows.append(
                row | {"share": cell["count"] / points, "share_low": low, "share_high": high}
            )
    columns = {"model": "model", "rank": "rank", "token": "label", "share of the box": "share"}
    caption = (
        f"The largest cells under the {results.description.cells.rule} rule, with 95% intervals."
    )
    return Table(caption, rows, columns | {"published": published_top_cell})


def cell_volumes(results: Results) -> Table:
    rows = []
    for model in results.models("cells", "support"):
        counts = results.table("counts.parquet", model)["count"]
        mean, sampled = mean_log_share(results, model), log_shares(results, model)
        log_packing = support.packings(results, model)["ellipsoid"]
        slope, low, high = mean.slopes(log_packing)
        rows.append(
            {
                "model": model,
                "points": counts.sum(),
                "unseen": 1 - len(counts) / support.summary(results, model)["vocab"],
                "counted_mean": np.log(counts / counts.sum()).mean(),
                "sampled_tokens": len(sampled),
                "mean": mean.mean,
                "standard_error": mean.standard_error,
                "censored": mean.censored,
                "mean_low": mean.low,
                "mean_high": mean.high,
                "slope": slope,
                "slope_low": low,
                "slope_high": high,
                "threshold": volumes.threshold(sampled, log_packing),
                "published_mean": published.value(results, model, "log_cell_rate"),
            }
        )
    columns: dict[str, ColumnSpec] = {
        "model": "model",
        "unseen by counting": percent("unseen"),
        "mean ln p, seen cells": lambda row: f"{row['counted_mean']:.2f}",
        "mean ln p, sampled": "mean",
        "censored": percent("censored"),
        "published": "published_mean",
        "slope bound": "slope",
    }
    caption = (
        "Cell volumes by counting, which misses small cells, and by importance sampling. Censored "
        f"cells count at ln p = {results.description.cells.floor:g}. The 95% interval covers "
        "sampling, the bias of the logarithm and that floor: a cell that was never hit may be of "
        "any size, which leaves the interval open below, where the bound would be tighter."
    )
    return Table(caption, rows, columns)
