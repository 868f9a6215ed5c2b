from pathlib import Path

import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import Columns, stack
from seqreach.stages.law import Confined, Predict
from seqreach.store.witnesses import Witnesses


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    predictions: list[tuple[Job, Columns]] = []
    knobs: list[tuple[Job, Columns]] = []
    for job in jobs:
        settings, (arrays, details) = job.settings, job.read()
        if isinstance(settings, Predict):
            numbers = range(settings.first, settings.first + len(arrays["reaches"]))
            for m, reaches in zip(settings.m, arrays["reaches"].T, strict=True):
                columns = {"source": settings.source, "m": m, "target": numbers}
                predictions.append((job, columns | {"predicted": reaches}))
        elif isinstance(settings, Confined):
            found = Witnesses.load(Path(job.path))
            _, m, dim = found.prompts.shape
            # A prompt under no knob has the 16 bits of fp16, and all its coordinates.
            knob = {"bits": settings.setup.bits or 16, "free": settings.setup.free or m * dim}
            shape = {"m": m, "dim": dim, "choices": details["choices"], **knob}
            knobs.append((job, shape | {"target": range(settings.stop), "reach": found.lengths}))
    knobs_table = (
        stack(knobs).drop_duplicates(["model", "bits", "free", "target"]) if knobs else stack([])
    )
    return {"predictions.csv": stack(predictions), "knobs.csv": knobs_table}
