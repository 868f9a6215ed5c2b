import numpy as np

from seqreach.measuring import cells
from seqreach.measuring.jobs import measuring
from seqreach.texts import targets

with measuring(snakemake) as job:
    prompts = [targets.encode(job.tokenizer, text) for text in job.settings.prompts]
    for prompt in prompts:
        targets.check_known(job.tokenizer, prompt, job.model.vocab, "cells.plane")
    plane = cells.plane(job.model, prompts)
    counts = np.bincount(plane["winners"].ravel())
    job.save(plane, labels=cells.labels_of_largest(job.tokenizer, counts))
