import numpy as np
import pandas as pd

from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.results import stack

SCALARS = ("length", "states", "radius", "angle", "angle_states", "enclosing_angle")


def tables(jobs: list[Job]) -> dict[str, pd.DataFrame]:
    summaries, layers, ranges = [], [], []
    for job in jobs:
        arrays, details = job.read()
        dim = arrays["low"].shape[1]
        size = {"dim": dim, "vocab": details["vocab"]}
        summaries.append((job, size | {name: arrays[name] for name in SCALARS}))
        for row, length in enumerate(arrays["length"]):
            radii = arrays["layer_radius"][row]
            layers.append(
                (job, {"length": length, "layer": np.arange(len(radii)), "radius": radii})
            )
            ends = {end: arrays[end][row] for end in ("low", "high")}
            ranges.append((job, {"length": length, "coordinate": np.arange(dim), **ends}))
    return {
        "support.csv": stack(summaries),
        "layers.csv": stack(layers),
        "ranges.parquet": stack(ranges),
    }
