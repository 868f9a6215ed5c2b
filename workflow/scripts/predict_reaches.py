import numpy as np

from seqreach.measuring import searching
from seqreach.measuring.jobs import measuring
from seqreach.search import budget
from seqreach.stats.prediction import reach_within

asked = snakemake.params.settings

with measuring(snakemake, asked.decoding.dtype) as job:
    model = job.model.at(asked.decoding.temperature)
    model = model.within(asked.context.frame(job.tokenizer, model.vocab, model.name))
    drawn = searching.drawn(job, snakemake.input.targets, asked.first_token)
    wanted, given = (
        drawn.part(asked.first, len(drawn)).cut(model.room(1)),
        asked.first_token == "given",
    )
    reaches = []  # [targets, m]
    for tokens, length in zip(wanted.tokens, wanted.lengths, strict=True):
        costs = budget.costs(model, job.tokenizer, tokens[:length], max(asked.m) * model.dim, given)
        reaches.append([min(reach_within(costs, m * model.dim), model.room(m)) for m in asked.m])
    job.save({"reaches": np.array(reaches)})
