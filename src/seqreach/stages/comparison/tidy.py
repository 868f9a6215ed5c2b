"""Where each witness lies in its model's support."""

import math

import numpy as np
import pandas as pd

from seqreach.settings import Json
from seqreach.stages.cramming.jobs import Reach, Searching
from seqreach.stages.jobs import Job
from seqreach.stages.results import stack
from seqreach.store.formats import Arrays


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    supports = {job.model.name: job.read()[0] for job in jobs if job.kind == "support"}
    searches = [job for job in jobs if job.kind != "support" and job.model.name in supports]
    table = stack([(job, _columns(job, supports[job.model.name])) for job in searches])
    return {"containment.csv": table.drop_duplicates()}


def _columns(job: Job, support: Arrays) -> Json:
    (arrays, _), settings = job.read(), job.settings
    assert isinstance(settings, Searching)
    found = arrays["success"].nonzero()[0]
    prompts = arrays["prompts"][found]  # [witnesses, m, d]
    outside = (prompts < support["low"][-1]) | (prompts > support["high"][-1])
    angles = np.full(len(found), math.nan)
    if "axis" in support:  # the first release did not keep it
        cosines = prompts @ support["axis"][-1] / np.linalg.norm(prompts, axis=2)
        angles = np.arccos(cosines.min(1).clip(-1, 1))
    grows = isinstance(settings, Reach)
    return {
        "source": settings.source,
        "search": settings.variant.name,
        "m": settings.setup.m,
        "n": arrays["lengths"][found] if grows else arrays["tokens"].shape[1],
        "target": found + (settings.first if isinstance(settings, Reach) else 0),
        "outside_box": outside.mean((1, 2)),
        "angle_to_axis": angles,
    }
