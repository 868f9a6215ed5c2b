import numpy as np

from seqreach.render.markup import MISSING, Table, estimate_text, number
from seqreach.settings import Json
from seqreach.stages import published
from seqreach.stages.cells import Cells, analysis
from seqreach.stages.results import Results
from seqreach.stages.support import analysis as support
from seqreach.stats import volumes
from seqreach.stats.estimates import binomial_interval

LARGEST_CELLS = 5


def table3(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models("cells", "support"):
        counts = results.table("counts.parquet", model)
        points = counts["count"].sum()
        for rank, cell in enumerate(counts.head(LARGEST_CELLS).to_dict("records"), start=1):
            low, high = binomial_interval(cell["count"], points)
            share = {"share": cell["count"] / points, "share_low": low, "share_high": high}
            label = cell["label"] or f"token {cell['token']}"
            data.append(
                {"model": model, "rank": rank, "token": cell["token"], "label": label} | share
            )
    shown = [
        {"model": row["model"], "rank": str(row["rank"]), "token": row["label"]}
        | {
            "share of the box": estimate_text(row, "share"),
            "published": _published_top_cell(results, row),
        }
        for row in data
    ]
    rule = results.section(Cells).rule
    return Table(f"The largest cells under the {rule} rule, with 95% intervals.", data, shown)


def _published_top_cell(results: Results, row: Json) -> str:
    name = published.counterpart(results, row["model"])
    if row["rank"] > 1 or name not in published.models().index:
        return MISSING
    theirs = published.models().loc[name]
    return f"{theirs['top_cell_token']}: {theirs['top_cell_share']:g}"


def cell_volumes(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models("cells", "support"):
        counts, mean = (
            results.table("counts.parquet", model)["count"],
            analysis.mean_log_share(results, model),
        )
        log_packing = support.packings(results, model)["ellipsoid"]
        slope, low, high = mean.slopes(log_packing)
        data.append(
            {
                "model": model,
                "points": counts.sum(),
                "unseen": 1 - len(counts) / support.summary(results, model)["vocab"],
                "counted_mean": np.log(counts / counts.sum()).mean(),
                "sampled_tokens": len(analysis.log_shares(results, model)),
                "mean": mean.mean,
                "standard_error": mean.standard_error,
                "censored": mean.censored,
                "mean_low": mean.low,
                "mean_high": mean.high,
                "slope": slope,
                "slope_low": low,
                "slope_high": high,
                "threshold": volumes.threshold(analysis.log_shares(results, model), log_packing),
                "published_mean": published.value(results, model, "log_cell_rate"),
            }
        )
    shown = [
        {
            "model": row["model"],
            "unseen by counting": f"{row['unseen']:.1%}",
            "mean ln p, seen cells": f"{row['counted_mean']:.2f}",
            "mean ln p, sampled": estimate_text(row, "mean"),
            "censored": f"{row['censored']:.1%}",
            "published": number(row["published_mean"]),
            "slope bound": estimate_text(row, "slope"),
        }
        for row in data
    ]
    caption = (
        "Cell volumes by counting, which misses small cells, and by importance sampling. Censored "
        f"cells count at ln p = {results.section(Cells).floor:g}. The 95% interval covers "
        "sampling, the bias of the logarithm and that floor: a cell that was never hit may be of "
        "any size, which leaves the interval open below, where the bound would be tighter."
    )
    return Table(caption, data, shown)
