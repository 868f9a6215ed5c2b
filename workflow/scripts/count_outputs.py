from seqreach.lm import devices
from seqreach.measuring import census
from seqreach.measuring.jobs import measuring
from seqreach.store.witnesses import Frame
from seqreach.texts import targets

with measuring(snakemake) as job:
    model = job.model.within(Frame(tuple(targets.opening(job.tokenizer))))
    pool = targets.ordinary_tokens(job.tokenizer, model.vocab)
    batch = min(job.batch_tokens or devices.default_batch_tokens(model.device), 1024)
    found = census.count(model, pool, job.settings.length, batch, progress=True)
    job.save(found, prompts=len(pool), vocab=model.head.vocab)
