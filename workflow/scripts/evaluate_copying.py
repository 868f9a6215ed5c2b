import numpy as np
import torch

from seqreach.measuring import copying
from seqreach.measuring.jobs import measuring
from seqreach.runs.measurements import read

with measuring(snakemake) as job:
    test, (weights, training) = job.settings, read(snakemake.input.weights)
    network = job.handle.network()
    copying.keep_rows(network, list(range(len(copying.SYMBOLS))))
    copying.set_weights(network, {name: torch.tensor(array) for name, array in weights.items()})
    copied = copying.evaluate(network.to(job.device), test.lengths, test.strings, test.seed)
    job.save(
        {"length": np.array([*copied]), "copied": np.array([*copied.values()])},
        checks=training["checks"],
        training=training["provenance"],
        longest=copying.longest_string(job.handle.window),
    )
