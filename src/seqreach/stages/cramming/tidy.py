"""One row a target. No text or token of a target gets in."""

import json

import numpy as np
import pandas as pd

from seqreach.settings import Json
from seqreach.stages.cramming.jobs import Point, Reach
from seqreach.stages.jobs import Job
from seqreach.stages.results import stack


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    points, reaches = (
        stack([(job, _columns(job)) for job in jobs if isinstance(job.settings, kind)])
        for kind in (Point, Reach)
    )
    if len(points):  # an automatic length can coincide with a fixed one
        points = points.drop_duplicates(["model", "source", "search", "m", "n", "target"])
        curve = points.groupby(["model", "source", "search"], sort=False).ngroup()
        points = points.iloc[np.lexsort([points["target"], points["n"], points["m"], curve])]
    return {"cramming.csv": points, "reaches.csv": reaches}


def _columns(job: Job) -> Json:
    (arrays, details), settings = job.read(), job.settings
    assert isinstance(settings, Point | Reach)
    curve = {"source": settings.source, "search": settings.variant.name, "m": settings.setup.m}
    number = np.arange(len(arrays["success"]))
    bits = pd.Series(arrays.get("bits", [None] * len(number)), dtype="Int64")
    prompts = {
        "norm": np.abs(arrays["prompts"]).max((1, 2)),
        "bits": bits.where(arrays["success"]),
        "choices": details["choices"],
    }
    if isinstance(settings, Point):
        outcome = {name: arrays[name] for name in ("success", "steps", "accuracy")}
        return curve | {"n": arrays["tokens"].shape[1], "target": number} | outcome | prompts
    outcome = {name: arrays[name] for name in ("censored", "surprisal_bits", "gain_bits", "steps")}
    # As a JSON string, a prompt keeps its spaces and is never a formula to a spreadsheet.
    typed = list(map(json.dumps, json.loads(details["typed"]))) if "typed" in details else None
    reach = {"target": settings.first + number, "reach": arrays["lengths"]}
    return (
        curve
        | reach
        | outcome
        | prompts
        | {"prompt": typed, "prompt_choices": details.get("prompt_choices")}
    )
