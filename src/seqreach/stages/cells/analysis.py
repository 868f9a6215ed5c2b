"""A model's sampled cell volumes, under the run's floor."""

import numpy as np

from seqreach.stages.cells import Cells
from seqreach.stages.frame.results import Results
from seqreach.stats.volumes import MeanLogShare


def log_shares(results: Results, model: str) -> np.ndarray:
    sampled = results.table("volumes.csv", model)["log_share"].to_numpy()
    return np.maximum(sampled, results.section(Cells).floor)


def mean_log_share(results: Results, model: str) -> MeanLogShare:
    shares, errors = results.table("volumes.csv", model)[["log_share", "error"]].to_numpy().T
    return MeanLogShare.of(shares, errors, results.section(Cells).floor)
