import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import stack


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    parts = []
    for job in jobs:
        arrays, details = job.read()
        counts = {name: arrays[name] for name in ("length", "outputs", "near_ties")}
        parts.append((job, counts | {name: details[name] for name in ("prompts", "vocab")}))
    return {"census.csv": stack(parts)}
