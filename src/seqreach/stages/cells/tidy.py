import numpy as np
import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import stack


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    counts, volumes, planes, anchors = [], [], [], []
    for job in jobs:
        arrays, details = job.read()
        if job.kind == "count":
            seen = arrays["counts"].nonzero()[0]
            hits = {
                "token": seen,
                "count": arrays["counts"][seen],
                "label": _labels(seen, details["labels"]),
            }
            counts.append((job, hits))
        elif job.kind == "sample":
            volumes.append((job, {k: arrays[k] for k in ("token", "log_share", "error", "hits")}))
        else:
            x, y = np.meshgrid(arrays["x"], arrays["y"])
            tokens, (across, up) = arrays["winners"].ravel(), arrays["anchors"].T
            grid = {"x": x.ravel(), "y": y.ravel(), "token": tokens}
            planes.append((job, grid | {"label": _labels(tokens, details["labels"])}))
            anchors.append((job, {"prompt": [1, 2, 3], "x": across, "y": up}))
    shards = stack(counts).groupby(["model", "token"], as_index=False, sort=False)
    total = shards.agg({"count": "sum", "label": "max"})
    return {
        "counts.parquet": total.sort_values(
            ["model", "count", "token"], ascending=[True, False, True]
        ),
        "volumes.csv": stack(volumes),
        "plane.parquet": stack(planes),
        "anchors.csv": stack(anchors),
    }


def _labels(tokens: np.ndarray, labels: dict[str, str]) -> list[str]:
    return [labels.get(str(token), "") for token in tokens]
