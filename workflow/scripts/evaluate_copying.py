from pathlib import Path

import numpy as np
import torch

from seqreach.measuring import copying
from seqreach.measuring.jobs import measuring
from seqreach.runs.measurements import read
from seqreach.store.formats import read_array

with measuring(snakemake) as job:
    test, training = job.settings, read(snakemake.input.weights, only_details=True)[1]
    network = job.handle.network()
    copying.keep_rows(network, list(range(len(copying.SYMBOLS))))
    for name, weight in copying.weights(network).items():  # one at a time, to hold no second copy
        weight.copy_(torch.tensor(read_array(Path(snakemake.input.weights), name)))
    copied = copying.evaluate(network.to(job.device), test.lengths, test.strings, test.seed)
    job.save(
        {"length": np.array([*copied]), "copied": np.array([*copied.values()])},
        checks=training["checks"],
        training=training["provenance"],
        longest=copying.longest_string(job.handle.window),
    )
