"""One row a target. No text of a target gets in, but for a token that stopped its reach."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach.render import labels
from seqreach.stages.cramming.jobs import Point, Reach, Searching
from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import Columns, stack
from seqreach.store.witnesses import Witnesses

OF_A_REACH = ("censored", "surprisal_bits", "gain_bits", "steps")


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    points, reaches = (
        stack([(job, _columns(job)) for job in jobs if isinstance(job.settings, kind)])
        for kind in (Point, Reach)
    )
    if len(points):  # an automatic length can coincide with a fixed one
        points = points.drop_duplicates(["model", "source", "search", "m", "n", "target"])
        curve = points.groupby(["model", "source", "search"], sort=False).ngroup()
        points = points.iloc[np.lexsort([points["target"], points["n"], points["m"], curve])]
    traces = stack(
        [part for job in jobs if isinstance(job.settings, Reach) for part in _traces(job)]
    )
    return {"cramming.csv": points, "reaches.csv": reaches, "traces.parquet": traces}


def _traces(job: Job) -> Iterator[tuple[Job, Columns]]:
    found, columns = used(job)
    traces = found.traces() if "trace" in found.statistics else []
    for target, trace in zip(np.asarray(columns["target"]), traces, strict=False):
        work = dict(zip(("steps", "tokens_passed", "reach"), trace.T, strict=True))
        yield job, columns | {"target": target, "point": range(len(trace))} | work


def used(job: Job) -> tuple[Witnesses, dict[str, object]]:
    """The witnesses of the targets that the run takes from this job, and which they are."""
    settings = job.settings
    assert isinstance(settings, Searching)
    job.read(only_details=True)  # names the repair of a damaged file
    numbers = np.arange(*settings.used)
    witnesses = Witnesses.load(Path(job.path)).select(numbers - settings.first)
    curve = {"source": settings.source, "search": settings.way, "m": settings.setup.m}
    length = {"n": witnesses.tokens.shape[1]} if isinstance(settings, Point) else {}
    return witnesses, curve | length | {"target": numbers}


def _columns(job: Job) -> Columns:
    found, columns = used(job)
    statistics = found.statistics
    if isinstance(job.settings, Point):
        columns |= {"success": found.success} | {k: statistics[k] for k in ("steps", "accuracy")}
    else:
        columns |= {"reach": found.lengths} | {name: statistics[name] for name in OF_A_REACH}
    columns |= {
        "norm": np.abs(found.prompts).max((1, 2)),
        "bits": np.where(found.success, statistics.get("bits", np.nan), np.nan),
        "choices": found.details["choices"],
        "dtype": found.dtype,
        "temperature": found.temperature,
        "log10_probability": np.where(
            found.success, statistics.get("log10_probability", np.nan), np.nan
        ),
    }
    if isinstance(job.settings, Reach):
        # As a JSON string, a prompt keeps its spaces and is never a formula to a spreadsheet.
        columns["prompt"] = found.typed and list(map(json.dumps, found.typed))
        columns["prompt_choices"] = found.details.get("prompt_choices")
        columns |= {name: statistics.get(name) for name in ("characters", "content")}
        columns["tokenizer"] = found.details.get("tokenizer")
        stops = found.details.get("stops", [{}] * len(found.success))
        columns["stopped_by"] = [stop.get("stopped_by") for stop in stops]
        for name in ("token", "twin"):
            columns[name] = [stop.get(name) and labels.token_label(stop[name]) for stop in stops]
    return columns | {name[:-1]: found.details.get(name) for name in ("documents", "offsets")}
