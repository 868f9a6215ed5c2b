import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import Columns, stack


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    tokens: list[tuple[Job, Columns]] = []
    coordinates: list[tuple[Job, Columns]] = []
    for job in jobs:
        arrays, details = job.read()
        columns = {"token": arrays["tokens"], "label": details["labels"], "twin": details["twins"]}
        columns |= {name: arrays[name] for name in ("most_lead", "most_probability", "never_wins")}
        if len(arrays["tokens"]):
            tokens.append((job, columns | {"ordinary": details["is_ordinary"]}))
        whole = {name: details[name] for name in ("low", "high", "choices", "has_rules")}
        coordinates.append((job, {"coordinate": range(len(details["low"])), **whole}))
    return {"blocked.csv": stack(tokens), "exact.csv": stack(coordinates)}
