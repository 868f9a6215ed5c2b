import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import stack


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    tested, checks = [], []
    for job in jobs:
        arrays, details = job.read()
        sizes = {"strings": job.settings.plain()["strings"], "longest": details["longest"]}
        tested.append((job, {"length": arrays["length"], "copied": arrays["copied"]} | sizes))
        checks.append((job, pd.DataFrame(details["checks"]).to_dict("list")))
    return {"copying.csv": stack(tested), "training.csv": stack(checks)}
