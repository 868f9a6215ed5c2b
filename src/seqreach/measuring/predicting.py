"""A job's predictions: each target's reach at each m, from one forward pass."""

import numpy as np

from seqreach.measuring import searching
from seqreach.measuring.jobs import Job
from seqreach.search import budget
from seqreach.stats.prediction import reach_within


def reaches(job: Job, draw: str) -> np.ndarray:
    """[targets, m], for the job's targets in the file `draw`."""
    asked = job.settings
    model = job.model.at(asked.decoding.temperature)
    model = model.within(asked.context.frame(job.tokenizer, model.vocab, model.name))
    drawn = searching.drawn(job, draw, asked.first_token)
    wanted = drawn.part(asked.first, len(drawn)).cut(model.room(1))
    coordinates, is_cued = max(asked.m) * model.dim, asked.first_token == "given"
    rows = []
    for tokens, length in zip(wanted.tokens, wanted.lengths, strict=True):
        costs = budget.costs(model, job.tokenizer, tokens[:length], coordinates, is_cued)
        rows.append([min(reach_within(costs, m * model.dim), model.room(m)) for m in asked.m])
    return np.array(rows)
