from seqreach.measuring import support
from seqreach.measuring.jobs import measuring
from seqreach.texts import targets

with measuring(snakemake) as job:
    model, settings = job.model, job.settings
    pool = targets.ordinary_tokens(job.tokenizer, model.vocab)
    arrays = support.measure(model, pool, settings, settings.seed, job.batch_tokens, progress=True)
    job.save(arrays, vocab=model.head.vocab)
