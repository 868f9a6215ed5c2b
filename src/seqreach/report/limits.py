"""What the law stage found, in sentences: how good predictions are, and which limit binds where."""

import pandas as pd

from seqreach.render.markup import listed, number, span
from seqreach.stages.frame.results import Results
from seqreach.stages.law import analysis
from seqreach.stats.prediction import Error
from seqreach.store.spaces import MAX_BITS

KEPT_SHARE = 0.8  # of the reach: a grid that keeps less is limited by its precision
PERCENT = "{:.0%}".format


def predicted(results: Results) -> list[str]:
    if "law" not in results.stages or (rows := analysis.predictions(results)).empty:
        return []
    # Pooled, the error would be that of the model with the most targets.
    errors = [
        Error.of(own["predicted"].to_numpy(), own["reach"].to_numpy()).median
        for _, own in rows.groupby("model")
    ]
    return [
        "A text's surprisal, from one forward pass, predicts its reach with a median error of "
        + span(pd.Series(errors), PERCENT)
        + (", depending on the model." if len(errors) > 1 else ".")
    ]


def binding(results: Results) -> list[str]:
    if "law" not in results.stages or (rows := analysis.limits(results)).empty:
        return []
    sentences = []
    for (model, m), own in rows.dropna(subset="ratio").groupby(["model", "m"], sort=False):
        grids, free = (own[own["knob"] == knob] for knob in ("bits", "free"))
        if len(free):
            most, whole = free.iloc[0], own["free"].max()
            sentences.append(
                f"On {model} at m = {m}, {most['free'] / whole:.0%} of the coordinates keep "
                f"{most['ratio']:.0%} of the reach."
            )
        if len(grids):
            sentences += _of_grids(str(model), grids)
    return sentences


def in_brief(results: Results) -> list[str]:
    """What half the coordinates leave of the reach, beside what half the bits leave."""
    if "law" not in results.stages or (rows := analysis.limits(results)).empty:
        return []
    rows = rows.dropna(subset="ratio")
    whole = rows.groupby(["model", "m"])["free"].transform("max")
    fewer = rows[(rows["knob"] == "free") & (2 * rows["free"] == whole)]
    coarser = rows[(rows["knob"] == "bits") & (2 * rows["bits"] == MAX_BITS)]
    both = fewer.merge(coarser, on=["model", "m"], suffixes=("_fewer", "_coarser"))
    if both.empty:
        return []
    return [
        f"For random tokens on {listed(list(both['model'].unique()))}, half of a prompt's "
        f"coordinates keep {span(both['ratio_fewer'], PERCENT)} of the reach, "
        f"and half of its bits keep {span(both['ratio_coarser'], PERCENT)}."
    ]


def _of_grids(model: str, grids: pd.DataFrame) -> list[str]:
    """The grids run from fine to coarse."""
    finest = grids.iloc[0]
    if finest["ratio"] >= KEPT_SHARE:
        is_kept = (grids["ratio"] >= KEPT_SHARE).cummin()
        last = grids[is_kept].iloc[-1]
        sentences = [
            f"A grid of {_bits(last['bits'])} keeps {last['ratio']:.0%} on {model}, so down to "
            "there dimension binds, and not precision."
        ]
    else:
        is_kept = (grids["ratio"] >= KEPT_SHARE * finest["ratio"]).cummin()
        sentences = [
            f"The finest grid, of {_bits(finest['bits'])}, keeps only {finest['ratio']:.0%} on "
            f"{model}. A grid also limits the size of each coordinate, so precision need not be "
            "the cause."
        ]
    if len(coarse := grids[~is_kept]):
        closest = coarse.sort_values("gap").iloc[0]
        sentences.append(
            f"The grid binds on {model} from {_bits(coarse['bits'].iloc[0])} down, where "
            f"{coarse['ratio'].iloc[0]:.0%} is left. From there down, the exact count comes "
            f"closest at {_bits(closest['bits'])}, with {number(closest['gap'])} times the reach."
        )
    return sentences


def _bits(count: int) -> str:
    return "1 bit" if count == 1 else f"{count} bits"
