from seqreach.measuring import cells
from seqreach.measuring.jobs import measuring
from seqreach.runs.measurements import read

with measuring(snakemake) as job:
    shard = job.settings
    decoder = cells.decoder_of(job.model, read(snakemake.input.support)[0], shard.rule)
    counts = cells.count(
        decoder, shard.points, shard.seed, shard.shard, job.checkpoint, progress=True
    )
    job.save({"counts": counts}, labels=cells.labels_of_largest(job.tokenizer, counts))
