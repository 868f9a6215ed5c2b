"""Where each witness lies in its model's support."""

import math

import numpy as np
import pandas as pd

from seqreach.stages.cramming.tidy import used
from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import Columns, stack
from seqreach.store.formats import Arrays


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    supports = {job.model.name: job.read()[0] for job in jobs if job.kind == "support"}
    searches = [job for job in jobs if job.kind != "support" and job.model.name in supports]
    table = stack([(job, _columns(job, supports[job.model.name])) for job in searches])
    return {"containment.csv": table.drop_duplicates()}


def _columns(job: Job, support: Arrays) -> Columns:
    witnesses, which = used(job)
    found, prompts = witnesses.success, witnesses.prompts[witnesses.success]  # [witnesses, m, d]
    outside = (prompts < support["low"][-1]) | (prompts > support["high"][-1])
    angles = np.full(len(prompts), math.nan)
    if "axis" in support:  # format 1 did not keep it
        cosines = prompts @ support["axis"][-1] / np.linalg.norm(prompts, axis=2)
        angles = np.arccos(cosines.min(1).clip(-1, 1))
    return {name: which[name] for name in ("source", "search", "m")} | {
        "n": witnesses.claimed_lengths[found],
        "target": np.asarray(which["target"])[found],
        "outside_box": outside.mean((1, 2)),
        "angle_to_axis": angles,
    }
